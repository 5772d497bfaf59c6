"""W&B's real client against a stand-in for its server, on loopback."""

import gzip
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

# Stops fold 1 after its first epoch, resumes it, and takes the server down before fold 2 ends.
SCRIPT = """
import sys, urllib.request, os
from crohnlab.cli.main import main
from crohnlab.tracking import wandb_runs
from crohnlab.training.classification import ClassificationTask

def interrupt(task, *_):
    if task.current_epoch == 1:
        raise KeyboardInterrupt

def take_down(task, *_):
    wandb_runs.SECONDS_TO_WAIT = 2.0
    urllib.request.urlopen(os.environ["WANDB_BASE_URL"] + "/down", b"{}")

fit = sys.argv[1:]
ClassificationTask.on_train_batch_start = interrupt
assert main([*fit, "data.folds=1"]) == 130
del ClassificationTask.on_train_batch_start
assert main([*fit, "data.folds=1"]) == 0
wandb_runs.SECONDS_TO_WAIT = 5.0
ClassificationTask.on_train_epoch_start = take_down
assert main([*fit, "data.folds=2,3"]) == 0
"""


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.is_down, self.runs, self.history = False, {}, {}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        server, request = self.server, json.loads(body)
        if self.path == "/down":
            server.is_down = True
        # Logging a table asks these first, and would wait 20 seconds for each answer.
        elif server.is_down and not re.search("viewer|ArtifactType", request.get("query", "")):
            return self.reply(503, {})
        if self.path.endswith("/file_stream"):
            lines = request.get("files", {}).get("wandb-history.jsonl", {}).get("content", [])
            server.history.setdefault(self.path.split("/")[-2], []).extend(map(json.loads, lines))
        query = request.get("query", "")
        if "createArtifact" in query:  # tables go as artifacts, which this server does not keep
            return self.reply(200, {"errors": [{"message": "no artifacts here"}]})
        self.reply(200, {"data": self.answer(query, request.get("variables", {}))})

    def answer(self, query, variables):
        project = {"name": "crohnlab", "entity": {"name": "lab"}}
        if "upsertBucket" in query:
            name = variables.get("name") or variables["id"]
            self.server.runs.setdefault(name, variables.get("displayName"))
            bucket = {"id": name, "name": name, "displayName": name, "project": project}
            return {"upsertBucket": {"bucket": bucket, "inserted": True}}
        if "createRunFiles" in query:
            return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": []}}
        if "viewer" in query:
            return {"viewer": {"id": "1", "entity": "lab", "username": "lab", "flags": "{}"}}
        return {"model": None, "serverInfo": {"features": []}}

    def reply(self, status, content):
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def server():
    with Server() as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield running
        running.shutdown()


def test_a_resumed_fold_is_one_run_and_an_outage_holds_nothing_up(server, tiny, tmp_path):
    private = {f"WANDB_{kind}_DIR": str(tmp_path / kind) for kind in ("DATA", "CONFIG", "CACHE")}
    environment = (
        os.environ
        | private
        | {
            "WANDB_MODE": "online",
            "WANDB_BASE_URL": f"http://127.0.0.1:{server.server_port}",
            "WANDB_API_KEY": "0" * 40,
            "WANDB_ERROR_REPORTING": "false",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
    )
    options = {"env": environment, "capture_output": True, "text": True, "timeout": 240}
    fit = ["fit", *tiny, f"out={tmp_path / 'run'}"]
    trained = subprocess.run([sys.executable, "-c", SCRIPT, *fit], **options)
    assert trained.returncode == 0, trained.stderr
    assert sorted(server.runs.values()) == ["run-fold1", "run-fold2"], trained.stderr
    first = next(iter(server.runs))
    assert {row["epoch"] for row in server.history[first] if "train_loss" in row} == {0, 1}
    assert "kept offline" in trained.stderr

    server.is_down = False
    (offline,) = (tmp_path / "run/fold3").rglob("offline-run-*")
    sync = subprocess.run([Path(sys.executable).with_name("wandb"), "sync", offline], **options)
    assert "run-fold3" in server.runs.values(), sync.stderr
    third = next(name for name, title in server.runs.items() if title == "run-fold3")
    assert any("train_loss" in row for row in server.history[third])
