import json
import multiprocessing
import sys

import pandas as pd
import pytest

from crohnlab.reporting.document import Table
from crohnlab.reporting.text import as_latex, as_markdown

SMALL = ["data.size=32", "trainer.max_epochs=1", "data.folds=1"]
DEFAULT_PROCESS = multiprocessing.get_all_start_methods()[0]
SPY = """
import json, multiprocessing, pathlib, lightning

class Spy(lightning.Callback):
    seen = []

    def on_save_checkpoint(self, *_):
        kind = multiprocessing.get_start_method()
        self.seen.append(sorted((kind, child.pid) for child in multiprocessing.active_children()))
        pathlib.Path("workers.json").write_text(json.dumps(self.seen))
"""


def states(found):
    return [run["state"] for run in found["runs"]]


def test_the_four_versions_from_one_config_to_one_table(cli, study, tmp_path):
    sweep = [
        "sweep",
        "--config",
        "phases",
        *SMALL,
        f"data.root={study}",
        f"out={tmp_path}",
        "sweep.seed=[0,1]",
    ]
    assert states(cli(*sweep, "--index", 1)) == ["done"]
    assert states(cli(*sweep, "--list")) == ["pending", "done", *["pending"] * 6]
    assert states(cli(*sweep)) == ["done"] * 8
    assert "Run 1 of" not in cli.log
    found = cli("table", "phases", f"out={tmp_path}")
    assert list(found["own_labels"]) == ["phase1", "phase2", "phase3", "phase3-multiclass"]
    assert len({(row["n"], row["prevalence"]) for row in found["against_consensus"].values()}) == 1
    assert (
        found["own_labels"]["phase1"]["prevalence"]
        != found["against_consensus"]["phase1"]["prevalence"]
    )
    assert {"Accuracy, %", "Specificity, % low", "F1, % high"} <= set(
        pd.read_csv(tmp_path / "table.csv")
    )
    assert all(
        "synthetic" in (tmp_path / f"table.{kind}").read_text() for kind in ("md", "csv", "tex")
    )
    versus = cli("evaluate", tmp_path / "version=phase3", "--against", tmp_path / "version=phase1")
    assert versus["comparison"]["seeds"] == [2, 2]
    assert cli("report", tmp_path)["report"].endswith("report.html")


def test_one_failure_spares_the_rest_and_shows(cli, tiny, tmp_path):
    found = cli(
        "sweep",
        *tiny,
        *SMALL[:2],
        f"out={tmp_path}",
        "sweep.optim.lr=[1e30,1e-3]",
        "sweep.data.folds=[1,2]",
        status=1,
    )
    assert states(found) == ["failed", "failed", "done", "done"]
    assert "NaN" in (tmp_path / "optim.lr=1e+30/failure-fold1.txt").read_text()
    assert list(cli("table", tmp_path)["own_labels"]) == ["0.001"]


@pytest.mark.parametrize(
    ("axes", "expected"),
    [
        (["sweep.data.size=[32,1]"], "run 1 (data.size=1)"),
        (["sweep.data.sise=[32]"], "Did you mean 'data.size'"),
        (["sweep.model.name=[test_resnet,nonesuch]"], "timm has no model"),
        (["sweep.data.labels=[phase1,opinion]"], "no column 'opinion'"),
        (["sweep.seed=[1,01]"], "repeats a value"),
        (["sweep.seed=[1]", "sweep.kind={a: {seed: 2}}"], "is set by"),
        (
            [f"sweep.{key}={list(range(50))}" for key in ("seed", "data.size", "optim.lr")],
            "over the limit",
        ),
    ],
)
def test_everything_is_checked_before_anything_starts(cli, tiny, tmp_path, axes, expected):
    assert expected in cli.error("sweep", *tiny, f"out={tmp_path / 's'}", *axes)
    assert not (tmp_path / "s").exists()


def test_a_level_cannot_leave_the_sweeps_folder(cli, tiny, tmp_path):
    found = cli(
        "sweep",
        *tiny,
        f"out={tmp_path}",
        "sweep.a={../../x: {seed: 1}, .._.._x: {seed: 2}}",
        "--list",
    )
    folders = {run["out"].removeprefix(f"{tmp_path}/") for run in found["runs"]}
    assert len(folders) == 2
    assert not any("/" in folder for folder in folders)


def test_names_stay_text_in_markdown_and_latex():
    table = Table("t", ["a"], [["U>10 | \\input{x} 5%"]])
    assert r"U\>10 \| \\input{x} 5%" in as_markdown(table)
    assert r"U\textgreater{}10 \textbar{} \textbackslash{}input\{x\} 5\%" in as_latex(table)


def test_a_segmentation_sweep_over_sizes_can_run_again(cli, tiny, tmp_path):
    family = ["model.kind=vgg-unet", "family.width=4", "family.segmentation=0.5"]
    sweep = ["sweep", *tiny, *SMALL[1:], *family, "sweep.data.size=[16,32]", f"out={tmp_path}"]
    assert states(cli(*sweep)) == states(cli(*sweep)) == ["done", "done"]


def test_a_sweep_run_with_fewer_seeds_remembers_the_others(cli, tiny, tmp_path):
    sweep = ["sweep", *tiny, *SMALL, f"out={tmp_path}"]
    cli(*sweep, "sweep.seed=[0,1]")
    cli(*sweep, "sweep.seed=[1]")
    assert [row["seeds"] for row in cli("table", tmp_path)["own_labels"].values()] == [2]
    (tmp_path / "mine.csv").write_text("notes")
    assert "--overwrite" in cli.error("table", tmp_path, "--out", tmp_path / "mine")


def test_the_stop_rules_workers_are_forked_once_for_a_fold(cli, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "spy.py").write_text(SPY)
    rule = ["optim.stop_loss=1e-9", "optim.schedule=constant", "data.validation=0"]
    settings = [*rule, "data.workers=1", "trainer.max_epochs=3", "trainer.callbacks=[spy.Spy]"]
    cli("sweep", *tiny, *SMALL, *settings, "out=grid", "sweep.seed=[0]")
    seen = json.loads((tmp_path / "workers.json").read_text())
    assert len(seen) == 3 and seen[0] == seen[-1]
    assert [kind for kind, _ in seen[0]] == [DEFAULT_PROCESS] * 2
