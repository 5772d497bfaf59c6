"""A user's classes in a config: what is refused, and what each mistake is told."""

import sys

import pandas as pd
import pytest

PARTS = """
import torch
from lightning import Callback
from torch import nn

class Base(nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.depthwise = nn.Conv2d(3, 3, 3, padding=1, groups=3)
        self.head = nn.Linear(3, num_classes)
    def forward(self, images):
        assert type(self.depthwise) is nn.Conv2d
        return self.head(self.depthwise(images).view(len(images), 3, -1).mean(2))

class Softmax(Base):
    def forward(self, images):
        return super().forward(images).softmax(1)

class Auxiliary(Base):
    def forward(self, images):
        logits = super().forward(images)
        return (logits, logits) if self.training else logits

class Fixed(Base):
    def __init__(self, num_classes):
        super().__init__(1000)

class NoClasses(Base):
    def __init__(self):
        super().__init__(7)

class Stop(Callback):
    def on_train_epoch_end(self, trainer, task):
        task.log("mine", 5.0)
        trainer.should_stop = trainer.current_epoch == 1

def run_me(num_classes):
    open("ran", "w")
"""


@pytest.fixture
def fit(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "parts", raising=False)
    (tmp_path / "parts.py").write_text(PARTS)
    return ["fit", *tiny, "data.folds=1", "out=run"]


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("model.class_path=parts.Softmax", "softmax would be applied twice"),
        ("model.class_path=parts.Auxiliary", "In training mode, parts.Auxiliary gives a tuple"),
        ("model.class_path=parts.Fixed", "the shape (4, 1000)"),
        ("model.class_path=parts.NoClasses", "It must take num_classes"),
        ("model.class_path=parts.run_me", "not a subclass of torch's Module"),
        ("model.class_path=parts.Missing", "cannot import 'parts.Missing'"),
        ("optim.loss.class_path=torch.nn.BCEWithLogitsLoss", "class indices (N,)"),
        ("optim.loss={class_path: torch.nn.NLLLoss, init_args: {reduction: none}}", "one number"),
        ("augment.transform.class_path=albumentations.Normalize", "Leave out normalising"),
        (
            "augment.transform={class_path: albumentations.GaussNoise, init_args: {var_limit: 9}}",
            "var_limit",
        ),
        ("trainer.callbacks=[subprocess.Popen]", "not a subclass of lightning's Callback"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(cli, fit, tmp_path, setting, expected):
    assert expected in cli.error(*fit, setting)
    assert not (tmp_path / "run").exists() and not (tmp_path / "ran").exists()


def test_a_users_network_keeps_its_layers_and_their_callback_can_stop_it(cli, fit):
    transform = "{class_path: torchvision.transforms.v2.ColorJitter, init_args: {brightness: 0.2}}"
    own = ["model.class_path=parts.Base", "trainer.callbacks=[parts.Stop]"]
    cli(*fit, *own, f"augment.transform={transform}", "trainer.max_epochs=9")
    assert pd.read_csv("run/fold1/history.csv")["mine"].tolist() == [5, 5]


def test_fast_dev_run_tries_a_torchvision_builder_and_keeps_nothing(cli, fit, tmp_path):
    settings = [
        "model.class_path=torchvision.models.shufflenet_v2_x0_5",
        "trainer.fast_dev_run=true",
    ]
    assert "Nothing was kept" in cli.text(*fit, *settings)
    assert not (tmp_path / "run").exists()
