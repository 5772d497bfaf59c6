import json
import os
import socket
import struct
import subprocess
import sys

import pytest

from crohnlab.tracking import dashboard
from crohnlab.tracking.wandb_runs import import_wandb

SECRET = "0123456789abcdef" * 2 + "01234567"
BLOCK, HEADER = 32768, 7


def records(path):
    """An offline run is a LevelDB log of protobuf records."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, at, parts = path.read_bytes(), HEADER, b""
    while at + HEADER <= len(content):
        if BLOCK - at % BLOCK < HEADER:
            at += BLOCK - at % BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", content, at)
        parts, at = parts + content[at + HEADER : at + HEADER + length], at + HEADER + length
        if kind in (1, 4):  # whole, or a last part
            yield Record.FromString(parts)
            parts = b""


def items(some):
    return {one.key or ".".join(one.nested_key): json.loads(one.value_json) for one in some}


@pytest.fixture(scope="module")
def logged(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("private-folder")
    environment = {key: value for key, value in os.environ.items() if key != "WANDB_MODE"}
    environment |= {"WANDB_DATA_DIR": str(folder / "staging"), "WANDB_API_KEY": SECRET}
    run, gaze = str(folder / "run"), str(study / "gaze")
    agent = ["model.kind=glimpse", "glimpse.stage=1", "glimpse.size=16", "glimpse.width=16"]
    settings = [f"data.root={study}", f"out={run}", "data.size=32", "trainer.max_epochs=2", *agent]
    commands = [
        ["fit", "--config", "demo", *settings, "data.folds=1,2", f"saliency.images={gaze}"],
        ["gaze", "analyze", gaze, "--maps", run, "--out", str(folder / "gaze")],
        ["stability", run, "--images", f"{gaze}/stimuli", "--frames", "4"],
    ]
    code = f"from crohnlab.cli.main import main; assert not any(map(main, {commands}))"
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    return folder, {path: list(records(path)) for path in sorted(folder.rglob("*.wandb"))}


def test_offline_runs_hold_the_curves_and_tables_that_the_dashboard_shows(logged, cli):
    folder, runs = logged
    starts = [one.run for some in runs.values() for one in some if one.HasField("run")]
    assert sorted(run.job_type for run in starts) == ["fit", "fit", "gaze", "stability"]
    assert {run.run_group for run in starts} == {"run"}
    assert items(starts[0].config.update)["version"] == "label, multiclass"
    every = [one for some in runs.values() for one in some]
    history = [items(one.history.item) for one in every if one.HasField("history")]
    assert [row["epoch"] for row in history if "train_loss" in row] == [0, 1, 0, 1]
    keys = {key.split(".")[0] for row in history for key in row}
    keys |= {key for one in every for key in items(one.summary.update)}
    assert {
        *dashboard.CURVES,
        *dashboard.AGENT,
        "test/confusion",
        "gaze/table1",
        "stability/table1",
    } <= keys
    assert {f"test/binary/{name}" for name in dashboard.TEST_METRICS} | {
        "gaze/nss",
        "gaze/cc",
    } <= keys
    (table,) = folder.glob("run/wandb/offline-*/files/media/table/gaze/*.json")
    assert "NSS low" in json.loads(table.read_text())["columns"]
    assert len(cli("dashboard", "--entity", "lab", "--dry-run")["sections"]) == 6
    assert (
        "test/binary/auroc" in dashboard.workspace("lab", "crohnlab")._to_model().model_dump_json()
    )


def test_offline_runs_hold_no_frame_path_or_secret(logged, study):
    folder, runs = logged
    for some in runs.values():
        for entry in (entry for one in some for entry in one.artifact.manifest.contents):
            entry.ClearField(
                "local_path"
            )  # where `wandb sync` finds the table, which it keeps back
    files = [path for run in runs for path in (run.parent / "files").rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json"}
    text = str(list(runs.values())) + "".join(path.read_text() for path in files)
    private = (
        SECRET,
        folder.name,
        str(study),
        sys.prefix,
        ".jpg",
        "synthetic0-p",
        "expert0",
        f'"{socket.gethostname()}"',
    )
    assert [word for word in private if word in text] == []


@pytest.mark.parametrize("failing", ["init", "log"])
def test_a_wandb_failure_never_stops_training(cli, tiny, tmp_path, monkeypatch, failing):
    wandb = import_wandb()
    monkeypatch.setenv("WANDB_DATA_DIR", str(tmp_path / "staging"))
    monkeypatch.setattr(wandb if failing == "init" else wandb.Run, failing, lambda *_, **__: 1 / 0)
    assert cli("fit", *tiny, f"out={tmp_path / 'run'}", "data.folds=1", "wandb.mode=offline")["n"]
    assert "W&B failed" in cli.log
