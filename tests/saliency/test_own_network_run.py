import json
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

PARTS = """
import torch.nn.functional as F
from torch import nn


class Network(nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.head = nn.Linear(8 * 4 * 4, num_classes)
        self.first, self.norm = nn.Conv2d(3, 8, 3, 2), nn.BatchNorm2d(8)
        self.second = nn.Conv2d(8, 8, 3, 2)

    def forward(self, images):
        features = F.relu(self.second(F.relu(self.norm(self.first(images)))))
        return self.head(F.adaptive_avg_pool2d(features, 4).view(len(images), -1))


class Loss(nn.CrossEntropyLoss):
    pass
"""
QUICK = ["trainer.max_epochs=1", "data.folds=1,2", "data.holdout=0.1", "optim.monitor=accuracy"]


@pytest.fixture(autouse=True)
def parts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("mapped_parts.py").write_text(PARTS)
    yield
    sys.modules.pop("mapped_parts", None)


def test_a_run_of_the_users_network_is_explained_checked_and_measured(cli, tiny, study):
    own = ["model.class_path=mapped_parts.Network", "saliency.frames=2", "saliency.layer=first"]
    cli("fit", *tiny, *QUICK, *own, "model.keep_initial=true", "out=run")
    assert json.loads(Path("run/fold1/maps/index.json").read_text())["layer"] == "first"
    commands = [
        ["explain", "run", study / "images/00001.jpg", "--out", "maps"],
        ["stability", "run", "--frames", 4],
        ["sanity", "run", "--frames", 3, "--methods", "guided-grad-cam"],
        ["complexity", "measure", "run"],
    ]
    assert all("--trust-code" in cli.error(*command) for command in commands)
    explained, stable, sane, measured = (
        cli(*command, "--trust-code", "--device", "cpu") for command in commands
    )
    assert (explained["layer"], len(explained["methods"])) == ("second", 4)
    assert sum(row["frames"] for row in stable["stability"]) == 4 * 4
    assert sane["methods"][0]["permuted_labels"]["value"] < 1
    assert all(model["path_norm"] > 0 and model["fro_dist"] > 0 for model in measured["models"])


def test_the_control_imports_the_users_loss_only_if_it_is_trusted(cli, tiny):
    cli("fit", *tiny, *QUICK, "optim.loss.class_path=mapped_parts.Loss", "out=run")
    del sys.modules["mapped_parts"]
    assert "--trust-code" in cli.error("sanity", "run", "--frames", 2)
    assert "mapped_parts" not in sys.modules

    rows = [(f"{colour}.png", "Polyp", colour) for colour in ("red", "green", "blue")]
    for name, _, colour in rows:
        Image.new("RGB", (32, 32), colour).save(name)
    pd.DataFrame(rows, columns=["image", "label", "who"]).to_csv("other.csv", index=False)
    reading = ["--data", "other.csv", "--map", "Polyp=lesion", "--columns", "patient=who"]
    (row,) = cli("stability", "run", *reading, "--methods", "gradients")["stability"]
    assert (row["label"], row["frames"]) == ("lesion", 3)
