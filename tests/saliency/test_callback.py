import random
from types import SimpleNamespace

import lightning as L
import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset, SubsetRandomSampler

from crohnlab.data.classes import Classes
from crohnlab.errors import UserError
from crohnlab.files.images import checksum, load_image
from crohnlab.runs.decision import DecisionRule
from crohnlab.saliency import TESTED, MapStore
from crohnlab.training.saliency_callback import SaliencyCallback, is_scheduled

pytestmark = pytest.mark.filterwarnings("ignore")
QUIET = {
    "logger": False,
    "accelerator": "cpu",
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}


class OwnModule(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout())
        self.head = nn.Linear(4, 2)

    def forward(self, images):
        return self.head(self.body(images).mean(dim=(2, 3)))

    def training_step(self, batch):
        return F.cross_entropy(self(batch[0]), batch[1])

    validation_step = test_step = training_step

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


class Noisy(Dataset):
    """It draws from every global generator, as augmentations do."""

    def __len__(self):
        return 24

    def __getitem__(self, index):
        return torch.randn(3, 12, 16) + random.random() + np.random.rand(), index % 2


def loaders():
    shared = torch.Generator().manual_seed(1)
    return [
        DataLoader(Noisy(), 4, sampler=SubsetRandomSampler(rows, shared), generator=shared)
        for rows in (range(16), range(16, 24))
    ]


def trained(*callbacks, epochs=2, **options):
    L.seed_everything(0, verbose=False)
    module, (training, validation) = OwnModule(), loaders()
    trainer = L.Trainer(max_epochs=epochs, callbacks=list(callbacks), **QUIET, **options)
    trainer.fit(module, training, validation)
    trainer.test(module, validation, verbose=False)
    return module


@pytest.fixture(autouse=True)
def no_global_seed(monkeypatch):
    """`seed_everything` leaves its seed in the environment."""
    for name in ("PL_GLOBAL_SEED", "PL_SEED_WORKERS"):
        monkeypatch.setenv(name, "0")


def test_a_users_own_module_and_loaders_train_exactly_as_without_it(tmp_path):
    methods = ["grad-cam", "guided-backprop", "smoothgrad"]
    watched = trained(SaliencyCallback(tmp_path, frames=3, methods=methods), precision="bf16-mixed")
    plain = trained(precision="bf16-mixed")
    torch.testing.assert_close(watched.state_dict(), plain.state_dict(), rtol=0, atol=0)
    store = MapStore(tmp_path)
    assert (store.epochs(), store.index.layer) == ([0, 1, 2], "body")
    assert store.index.images == ["item 16", "item 20", "item 23"]  # none of them trains
    assert store.index.labels == ["0", "0", "1"]
    assert store.read(TESTED).maps["smoothgrad"].max(axis=(1, 2)).tolist() == [255] * 3


def test_a_second_training_leaves_no_map_of_the_first(tmp_path):
    images = torch.randn(2, 3, 12, 16)
    trained(SaliencyCallback(tmp_path, frames=images), epochs=3)
    module = trained(SaliencyCallback(tmp_path, frames=images), epochs=1)
    store = MapStore(tmp_path)
    assert store.epochs() == [0, 1]
    expected = module.eval()(images).softmax(dim=1).detach()
    assert np.allclose(store.read(1).probabilities, expected, atol=1e-6)


def test_what_it_cannot_do_is_refused(tmp_path):
    trainer = L.Trainer(max_epochs=1, callbacks=[SaliencyCallback(tmp_path)], **QUIET)
    with pytest.raises(UserError, match="frames=TENSOR"):
        trainer.fit(OwnModule(), loaders()[0])
    (tmp_path / "index.json").write_text("[1]")
    with pytest.raises(UserError, match="not a store of saliency maps"):
        trained(SaliencyCallback(tmp_path))
    assert (tmp_path / "index.json").read_text() == "[1]"
    with pytest.raises(UserError, match="Did you mean 'thesis'"):
        SaliencyCallback(tmp_path, schedule="theses")


@pytest.mark.parametrize(("threshold", "right"), [(0.001, 0.75), (0.999, 0.25)])
def test_the_stored_accuracy_follows_the_decision_rule(study, tmp_path, threshold, right):
    paths = sorted((study / "images").iterdir())[:4]
    frames = pd.DataFrame(
        {
            "image": list("abcd"),
            "path": paths,
            "checksum": map(checksum, paths),
            "label": list("NSSS"),
        }
    )
    torch.manual_seed(0)
    task = nn.Module()
    task.tested, task.classes = OwnModule().eval(), Classes(("N", "S"), "N")
    task.rule = DecisionRule("threshold", threshold)
    data = SimpleNamespace(unseen_frames=lambda: frames, classes=task.classes, size=16)
    data.mean, data.std = (0.5, 0.4, 0.3), (0.2, 0.2, 0.2)
    SaliencyCallback(tmp_path, frames=4).record_tested(task, data)
    tested = MapStore(tmp_path).read(TESTED)
    pixels = np.stack([load_image(path, 16) for path in paths]) / 255
    inputs = torch.tensor((pixels - data.mean) / data.std).float().permute(0, 3, 1, 2)
    assert np.allclose(tested.probabilities, task.tested(inputs).softmax(dim=1).detach(), atol=1e-5)
    assert tested.accuracy == right


def test_the_thesis_schedule_thins_out_after_ten_epochs():
    assert [epoch for epoch in range(21) if is_scheduled("thesis", epoch)] == [*range(11), 15, 20]
