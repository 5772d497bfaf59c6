"""What holds for every verb and every package."""

import argparse
import importlib
import inspect
import json
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from torch import nn

import crohnlab
from crohnlab import api
from crohnlab.cli.main import build_parser
from crohnlab.config import kinds

PACKAGES = [info.name for info in pkgutil.iter_modules(crohnlab.__path__) if info.ispkg]
WITHOUT_TORCH = """
import json, sys
from crohnlab.cli.main import build_parser, main
build_parser().format_help()
assert not {"numpy", "omegaconf", "yaml"} & set(sys.modules), "--help"
for words in json.loads(sys.argv[1]):
    assert main(words) == 0 and "torch" not in sys.modules, words
"""


def verbs(parser, prefix=""):
    for action in parser._actions:
        for name, below in (
            action.choices.items() if isinstance(action, argparse._SubParsersAction) else ()
        ):
            yield from list(verbs(below, f"{prefix}{name}_")) or [prefix + name.replace("-", "_")]


def test_every_verb_has_a_function():
    assert set(verbs(build_parser())) == set(api.__all__) - {"Result"}


def test_the_benchmarks_time_every_verb_and_public_function(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    commands, functions = importlib.import_module("verbs"), importlib.import_module("functions")
    timed = {"_".join(commands.verb_of(name)).replace("-", "_") for name in commands.COMMANDS}
    assert timed == set(verbs(build_parser())) - {"complexity_fetch"}
    public = {
        f"{package}.{name}"
        for package in set(PACKAGES) - {"api", "cli"}
        for name in importlib.import_module(f"crohnlab.{package}").__all__
        if inspect.isfunction(inspect.unwrap(functions.public(f"{package}.{name}")))
    }
    assert public == {*functions.ARGUMENTS, *functions.THE_WHOLE_OF_A_VERB}
    assert set(functions.THE_WHOLE_OF_A_VERB.values()) <= set(commands.COMMANDS)


@pytest.mark.parametrize("package", sorted(set(PACKAGES) - {"cli"}))
def test_each_package_declares_documented_public_names(package):
    module = importlib.import_module(f"crohnlab.{package}")
    public = [getattr(module, name) for name in module.__all__]
    assert public and not any(map(inspect.ismodule, public))
    assert [thing for thing in public if callable(thing) and not inspect.getdoc(thing)] == []


def test_no_analysis_verb_imports_torch(learned, exported, screened, tmp_path):
    run, study = str(shutil.copytree(learned / "run", tmp_path / "run")), learned / "study"
    gaze, readings = str(study / "gaze"), str(study / "readings.csv")
    commands = [
        ["audit", "--config", "demo", f"data.root={study}", "--tables-only"],
        ["agreement", readings],
        ["labels", readings, "--out", "labels.csv"],
        ["evaluate", run, "--by", "site"],
        ["report", run],
        ["fit", "--config", f"{run}/config.yaml", f"out={run}"],  # which is finished
        ["sweep", "--config", "phases", f"data.root={study}", "--list"],
        ["gaze", "score", gaze, "--maps", run, "--metrics", "nss", "--out", "scores.csv"],
        ["mixed", "scores.csv", "--formula", "nss ~ group + (1|observer)"],
        ["predict", str(exported), f"{gaze}/stimuli", "--out", "scored.csv"],
        ["screen", f"{gaze}/stimuli", "--model", str(exported), "--out", "exam"],
    ]
    command = [sys.executable, "-c", WITHOUT_TORCH, json.dumps(commands)]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr[-2000:]


def test_the_library_leaves_the_callers_allocator_alone(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("crohnlab.allocator.ctypes", None)  # so that any use of it fails
    result = api.fit(*tiny[1:], f"out={tmp_path}", "data.folds=1")
    assert result["report"].exists() and "Accuracy" in str(result)


def test_a_new_model_kind_is_one_entry_of_the_registry(cli, tiny, study, tmp_path, monkeypatch):
    def build(spec, pretrained):
        pooled = nn.Sequential(nn.AdaptiveAvgPool2d(spec.init_args["side"]), nn.Flatten())
        return nn.Sequential(pooled, nn.Linear(3 * spec.init_args["side"] ** 2, len(spec.classes)))

    monkeypatch.setattr(kinds, "build_probe", build, raising=False)
    entry = kinds.ModelKind("crohnlab.config.kinds:build_probe", uses_timm=False)
    monkeypatch.setitem(kinds.KINDS, "probe", entry)
    settings = ["model.kind=probe", "model.init_args.side=2", "data.folds=1"]
    assert cli("fit", *tiny, *settings, f"out={tmp_path / 'run'}")["n"] == 60
    assert "The network was a probe" in (tmp_path / "run/report.html").read_text()
    cli("explain", tmp_path / "run", study / "images/00001.jpg", "--out", tmp_path / "maps")
