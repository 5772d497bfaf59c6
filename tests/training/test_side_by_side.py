import json
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest
import torch

from crohnlab.config.loading import load_config
from crohnlab.models import memory
from crohnlab.training import sharing
from crohnlab.training.experiment import plan_experiment
from crohnlab.training.sharing import Sharing, best_count, plan_sharing

GB = 2**30
TWO = ["data.folds=1,2", "trainer.max_epochs=3", "model.dropout=0.3"]


@pytest.mark.parametrize(
    ("folds", "threads", "most", "expected"),
    [(5, 1, 9, 1), (1, 16, 9, 1), (5, 16, 9, 5), (4, 2, 9, 2), (5, 2, 9, 3), (5, 16, 0, 1)],
)
def test_the_count_that_finishes_soonest(folds, threads, most, expected):
    assert best_count(folds, threads, most) == expected


@pytest.fixture
def plan(tiny, tmp_path, monkeypatch):
    def planned(*settings, threads=16, limit=64 * GB, free=64 * GB):
        monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
        monkeypatch.setattr(sharing, "memory_limit", lambda: limit)
        monkeypatch.setattr(sharing, "free_memory", lambda: free)
        long = ["trainer.max_epochs=50", "trainer.accelerator=cpu", f"out={tmp_path}"]
        return plan_sharing(plan_experiment(load_config("demo", [*tiny[2:], *long, *settings])))

    return planned


def test_folds_share_a_machine_only_where_that_pays_and_fits(plan):
    assert plan() == Sharing(3, 5)
    assert plan("trainer.parallel_folds=2") == Sharing(2, 8)
    assert plan("trainer.parallel_folds=1") is None
    assert plan("trainer.max_epochs=1") is None
    assert plan("trainer.max_time=00:01:00:00") is None
    assert plan(threads=1) is None
    assert plan(limit=3 * GB) is None


def test_a_busy_machine_changes_the_count_but_not_the_threads(plan):
    assert plan(free=GB) == Sharing(1, 5)


def test_the_memory_limit_is_the_tightest_of_machine_groups_and_slurm(tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=64 * GB))
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    assert memory.memory_limit() == 64 * GB
    (tmp_path / "own").write_text("0::/job/step\n")
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (tmp_path / "job/memory.max").write_text(f"{8 * GB}\n")
    assert memory.memory_limit() == 8 * GB
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "1024")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "4")
    assert memory.memory_limit() == 4 * GB


def test_a_killed_fit_leaves_no_process_and_resumes_to_the_same_bytes(cli, tiny, tmp_path):
    alone, together = tmp_path / "alone", tmp_path / "together"
    long = [*tiny, *TWO, "trainer.max_epochs=8"]
    cli("fit", *long, f"out={alone}")
    fit = ["fit", *long, f"out={together}", "trainer.parallel_folds=2"]
    parent = subprocess.Popen([sys.executable, "-m", "crohnlab", *fit], stderr=subprocess.DEVNULL)
    while not list(together.glob("fold*/history.csv")):
        assert parent.poll() is None
        time.sleep(0.01)
    children = psutil.Process(parent.pid).children()
    parent.kill()
    parent.wait()
    assert len(children) >= 2
    while any(child.is_running() and child.status() != "zombie" for child in children):
        time.sleep(0.05)
    assert not all((together / f"fold{fold}/done.json").exists() for fold in (1, 2))
    cli(*fit)
    assert "2 folds at once" in cli.log
    assert any(json.loads(done.read_text())["resumed"] for done in together.glob("*/done.json"))
    for name in ("predictions.csv", "fold1/model.safetensors", "fold2/history.csv"):
        assert (together / name).read_bytes() == (alone / name).read_bytes()


def test_a_folds_mistake_reaches_the_user_once(cli, tiny, tmp_path):
    fit = ["fit", *tiny, *TWO, f"out={tmp_path}", "trainer.parallel_folds=2"]
    assert "NaN or infinite" in cli.error(*fit, "optim.name=sgd", "optim.lr=1e6")


def test_folds_that_already_span_devices_cannot_be_set_side_by_side(cli, tiny, tmp_path):
    devices = ["trainer.accelerator=cpu", "trainer.devices=2", "trainer.parallel_folds=2"]
    assert "several devices" in cli.error("fit", *tiny, *devices, f"out={tmp_path}")
    assert not (tmp_path / "run.json").exists()
