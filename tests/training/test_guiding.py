import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from crohnlab.training.batches import Batch
from crohnlab.training.guiding import GuidedTask, share_inside

GUIDED = ["model.kind=guided", "data.folds=1", "data.validation=0"]


def test_the_share_inside_counts_positive_evidence_by_how_much_of_its_cell_is_masked():
    evidence = torch.tensor([[[3.0, 1.0], [-5.0, 4.0]]])
    mask = torch.zeros(1, 4, 4, dtype=torch.uint8)
    mask[0, :2, :3] = 255  # all of the first cell, and half of the second
    assert share_inside(evidence, mask).item() == pytest.approx((3 + 0.5) / 8)
    assert share_inside(-evidence.abs(), mask).item() == 0


def pooled_network():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(3, 4, 4, 4), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 2)
    )


def added_loss(network, batch, **options):
    losses = []
    for weight in (0, 1):
        task = GuidedTask(network, classes=["N", "L"], guidance=weight, **options)
        task.log = task.log_dict = lambda *_, **__: None
        losses.append(task.training_loss(batch))
    return losses[1] - losses[0]


@pytest.fixture
def batch():
    masks = torch.zeros(3, 16, 16, dtype=torch.uint8)
    masks[0, :8], masks[2, :, 12:] = 255, 255
    images = torch.randn(3, 3, 16, 16, generator=torch.Generator().manual_seed(1))
    return Batch(images, torch.tensor([1, 0, 1]), masks)


@pytest.mark.parametrize("shuffled", [False, True])
def test_the_loss_and_its_gradient_are_those_of_the_class_activation_map(batch, shuffled):
    network = pooled_network()
    head = network[4].weight
    maps = torch.einsum("nchw,c->nhw", network[:2](batch.images), head[1] - head[0]).relu()
    top, right = (0, 2) if not shuffled else (2, 0)
    inside = maps[top, :2].sum() / maps[top].sum() + maps[right, :, 3].sum() / maps[right].sum()
    expected, found = 1 - inside / 2, added_loss(network, batch, layer="1", shuffle_masks=shuffled)
    torch.testing.assert_close(found, expected)
    weights = [network[0].weight, head]
    torch.testing.assert_close(*(torch.autograd.grad(loss, weights) for loss in (found, expected)))


def test_a_batch_with_no_mask_is_only_classified(batch):
    assert added_loss(pooled_network(), batch._replace(masks=batch.masks * 0)) == 0


@pytest.mark.parametrize("network", ["test_resnet", "test_vit"])
def test_guidance_moves_the_map_into_the_masks(cli, tiny, tmp_path, network):
    shares = []
    for weight in (0, 5):
        out, settings = tmp_path / str(weight), [f"model.name={network}", "data.size=64"]
        cli("fit", *tiny, *GUIDED, *settings, f"guidance.weight={weight}", f"out={out}")
        shares.append(pd.read_csv(out / "fold1/history.csv")["inside_mask"].iloc[-1])
    assert shares[1] > shares[0]
    assert "pulled its activation map" in (out / "report.html").read_text()


def test_with_no_weight_it_is_the_plain_classifier(cli, tiny, tmp_path):
    fit = ["fit", *tiny, *GUIDED, "trainer.precision=32"]
    cli(*fit, "guidance.weight=0", f"out={tmp_path / 'guided'}")
    cli(*fit, "model.kind=classifier", f"out={tmp_path / 'plain'}")
    scores = [pd.read_csv(tmp_path / run / "predictions.csv")["p_N"] for run in ("guided", "plain")]
    np.testing.assert_allclose(*scores, atol=1e-4)


def test_what_cannot_be_guided_is_refused_before_the_folder_is_claimed(
    cli, tiny, own_study, tmp_path
):
    fit = ["fit", *tiny, *GUIDED, f"out={tmp_path / 'run'}"]
    assert "is frozen" in cli.error(*fit, "model.freeze=backbone")
    assert "layer9" in cli.error(*fit, "guidance.layer=layer9")
    manifest = own_study / "manifest.csv"
    pd.read_csv(manifest).drop(columns="mask").to_csv(manifest, index=False)
    assert "mask" in cli.error(*fit, f"data.root={own_study}")
    assert not (tmp_path / "run/run.json").exists()
