import json
import runpy
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from crohnlab.saliency.map_store import TESTED, MapStore
from crohnlab.training.classification import ClassificationTask

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """A working folder with the examples, whose module no earlier test has imported."""
    monkeypatch.chdir(shutil.copytree(EXAMPLES, tmp_path / "desk"))
    monkeypatch.setattr(sys, "path", [path for path in sys.path if not path.endswith("desk")])
    monkeypatch.delitem(sys.modules, "own_parts", raising=False)


def test_the_plain_script_trains_tests_explains_and_predicts(desk, study, cli):
    runpy.run_path("plain_lightning.py")["main"](str(study), 32)
    store = MapStore(Path("maps"))
    assert store.epochs() == [0, 1, 2]
    assert store.read(TESTED).maps["grad-cam"].shape == (8, 32, 32)
    assert cli("evaluate", "predictions.csv")["n"] == len(pd.read_csv("predictions.csv")) > 20


def test_a_users_network_goes_through_every_verb(desk, study, learned, cli, monkeypatch):
    settings = ["--config", "own_parts.yaml", f"data.root={study}", "data.size=32"]
    settings += ["trainer.max_epochs=3", "data.folds=1"]
    cli("fit", *settings, "out=run")
    report = Path("run/report.html").read_text()
    for name in ("own_parts.SmallNet(width=16)", "FocalLoss(gamma=2)", "GaussianBlur", "EarlyStop"):
        assert name in report

    def interrupt(task, *_):
        if task.current_epoch == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ClassificationTask, "on_train_batch_start", interrupt)
        cli.text("fit", *settings, "out=stopped", status=130)
    assert "Run the same command to continue" in cli.log
    cli("fit", *settings, "out=stopped", "data.workers=1")
    for name in ("predictions.csv", "fold1/model.safetensors"):
        assert Path("stopped", name).read_bytes() == Path("run", name).read_bytes()

    cli("sweep", *settings, "out=grid", "sweep.optim.loss.init_args.gamma=[0,2]")
    gamma = "optim.loss.init_args.gamma"
    assert Path(f"grid/{gamma}=2/predictions.csv").read_bytes() == (
        Path("run/predictions.csv").read_bytes()
    )
    assert list(cli("table", "grid")["own_labels"]) == ["0", "2"]

    stimuli = study / "gaze/stimuli"
    assert "--trust-code" in cli.error("explain", "run", stimuli, "--out", "refused")
    assert cli("evaluate", "run")["n"]
    maps = cli("explain", "run", stimuli, "--out", "maps", "--trust-code")
    assert {"gradients", "grad-cam", "guided-backprop"} <= set(maps["methods"])
    analysis = cli("gaze", "analyze", study / "gaze", "--maps", "run", "--out", "g", "--trust-code")
    assert analysis["primary"]["source"] == "gradients"
    card = cli("export", "run", "--out", "model.onnx", "--trust-code")
    assert card["check"]["largest_difference"] < 1e-4
    Path("own_parts.py").rename("gone.py")
    sys.modules.pop("own_parts")
    exam = cli("screen", learned / "study/exam.mpg", "--model", "model.onnx", "--out", "exam")
    assert exam["complete"] and exam["frames"] == 600


def test_a_class_that_changed_between_folds_is_refused(desk, study, cli):
    fit = ["fit", "--config", "own_parts.yaml", f"data.root={study}", "data.size=32", "out=run"]
    fit += ["trainer.max_epochs=1"]
    cli(*fit, "data.folds=1")
    source = Path("own_parts.py").read_text()

    def edit(old, new):
        Path("own_parts.py").write_text(source.replace(old, new))
        sys.modules.pop("own_parts")

    edit("nn.Dropout(0.1)", "nn.Dropout(0.25)")
    assert "own_parts.SmallNet changed" in cli.error(*fit, "data.folds=2")
    edit("nn.Dropout(0.1)", "nn.Dropout(0.1)  # a little")
    cli(*fit, "data.folds=2")
    assert json.loads(Path("run/fold2/done.json").read_text())["epochs"] == 1
