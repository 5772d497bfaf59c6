import shutil

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image

from crohnlab.models.classifier import Classifier, ModelSpec, load_classifier
from crohnlab.models.reactive_bias import key_masks, start_reacting
from crohnlab.saliency.explainer import Explainer
from crohnlab.training.biased_attention import ReactiveBiasTask
from crohnlab.training.mask_choice import Lending, MaskChoice

BIASED = ["model.kind=reactive-bias", "model.name=test_vit", "data.folds=1"]


def biased(name="test_vit"):
    torch.manual_seed(0)
    return Classifier(ModelSpec(name, ["N", "E"], 48, kind="reactive-bias")).eval()


@pytest.mark.parametrize("name", ["deit_tiny_patch16_224", "deit_tiny_distilled_patch16_224"])
def test_a_zero_bias_equals_timm_in_both_stages(name):
    ours, inputs = biased(name).backbone, torch.randn(2, 3, 48, 48)
    theirs = timm.create_model(name, num_classes=2, img_size=48).eval()
    assert not theirs.load_state_dict(ours.state_dict(), strict=False).missing_keys
    torch.testing.assert_close(ours(inputs), theirs(inputs), atol=1e-5, rtol=0)
    start_reacting(ours)
    masks = key_masks(ours, torch.rand(2, 48, 48))
    torch.testing.assert_close(ours(inputs, attn_mask=masks), theirs(inputs), atol=1e-5, rtol=0)


@pytest.mark.parametrize("stage", [1, 2])
@pytest.mark.parametrize("gradients", [True, False])  # the plain kernel and the fused one
def test_attention_equals_the_papers_formula(stage, gradients):
    layer = biased().backbone.blocks[0].attn
    layer.table.data.normal_(std=3)
    layer.reactive.weight.data.normal_(std=0.05)
    layer.reacts = stage == 2
    x, mask, d = torch.randn(10, 64), torch.rand(10), layer.head_dim
    q, k, v = layer.qkv(x).chunk(3, dim=1)
    reactive_q, reactive_k = layer.reactive(x).chunk(2, dim=1)
    heads = []
    for head in range(layer.num_heads):
        own, bias = slice(head * d, (head + 1) * d), layer.table[head]
        if stage == 2:
            bias = bias * (reactive_q[:, own] @ reactive_k[:, own].T) * mask[None, :]
        heads.append(((q[:, own] @ k[:, own].T + bias) / d**0.5).softmax(dim=1) @ v[:, own])
    with torch.set_grad_enabled(gradients):
        found = layer(x[None], attn_mask=mask[None])[0]
    torch.testing.assert_close(found, layer.proj(torch.cat(heads, dim=1)), atol=1e-5, rtol=0)


def test_stage_two_changes_only_what_the_paper_lists(cli, tiny, tmp_path, monkeypatch):
    snapshots = []

    def keep(module):
        snapshots.append({name: one.clone() for name, one in module.network.named_parameters()})

    monkeypatch.setattr(ReactiveBiasTask, "on_train_epoch_end", keep)
    cli("fit", *tiny, *BIASED, f"out={tmp_path}")
    assert len(snapshots) == 4

    def changed(first, second):
        return {name for name in first if not torch.equal(first[name], second[name])}

    everything = set(snapshots[0])
    assert changed(*snapshots[:2]) == {name for name in everything if ".reactive." not in name}
    listed = (".attn.qkv.", ".attn.proj.", ".attn.reactive.", ".head.")
    assert changed(snapshots[1], snapshots[3]) == {
        name for name in everything if any(part in f".{name}" for part in listed)
    }
    assert load_classifier(tmp_path / "fold1/model.safetensors").backbone.blocks[0].attn.reacts


def test_rollout_includes_the_bias():
    network, frames = biased(), np.zeros((1, 48, 48, 3), np.uint8)
    for block in network.backbone.blocks:
        block.attn.table.data[:, :, 1 + 2] = 40  # every query, towards the top right patch
    found = Explainer(network, "N", ["rollout"])(frames).maps["rollout"][0]
    assert found[:16, 32:].sum() > 0.5 * found.sum()


@pytest.mark.parametrize("masks", ["real", "shuffled"])
def test_having_a_mask_says_nothing_of_the_label_and_no_test_mask_is_lent(masks):
    store = np.zeros((30, 2, 2), np.uint8)
    store[:10], store[20:] = np.arange(1, 11)[:, None, None], 99  # lesions, normals, test frames
    choose = MaskChoice(store, np.arange(20), 0, Lending(0.5, shuffled=masks == "shuffled"))
    given = np.array([[choose(row, epoch)[0, 0] for epoch in range(100)] for row in range(20)])
    assert [(given[:10] > 0).mean(), (given[10:] > 0).mean()] == pytest.approx([0.5, 0.5], abs=0.05)
    assert given.max() == 10
    assert (set(given[3]) == {0, 4}) == (masks == "real")


def test_masks_change_training_but_are_not_needed_to_predict(cli, tiny, own_study, tmp_path):
    fit = ["fit", *tiny, *BIASED, f"data.root={own_study}", "trainer.precision=32"]
    for masks in ("real", "ones"):
        cli(*fit, f"reactive.masks={masks}", f"out={tmp_path / masks}")
    real, ones = (pd.read_csv(tmp_path / name / "predictions.csv") for name in ("real", "ones"))
    assert not real.equals(ones)
    shutil.rmtree(own_study / "masks")
    cli("predict", tmp_path / "real", own_study / real["image"][0], "--out", tmp_path / "p.csv")
    assert pd.read_csv(tmp_path / "p.csv")["p_N"][0] == pytest.approx(real["p_N"][0], abs=1e-5)


def test_a_cnn_and_missing_masks_are_refused(cli, tiny, own_study, tmp_path):
    fit = ["fit", *tiny, f"data.root={own_study}", f"out={tmp_path / 'run'}"]
    assert "test_resnet is not one" in cli.error(*fit, "model.kind=reactive-bias")
    pd.read_csv(own_study / "manifest.csv").drop(columns="mask").to_csv(
        own_study / "manifest.csv", index=False
    )
    assert "names none" in cli.error(*fit, *BIASED, "reactive.masks=real")


def test_gaze_writes_masks_and_is_never_scored_where_it_trained(cli, study, tmp_path):
    assert (
        cli("gaze", "masks", study / "gaze", "--group", "expert", "--out", tmp_path / "m")["masks"]
        == 16
    )
    assert np.asarray(Image.open(tmp_path / "m/masks/stimulus001.png")).max() == 255
    settings = [
        f"data.root={tmp_path / 'm'}",
        "data.size=32",
        "trainer.max_epochs=1",
        "reactive.masks=real",
    ]
    tested = cli("fit", "--config", "demo", *BIASED, *settings, f"out={tmp_path / 'run'}")
    found = cli(
        "gaze", "analyze", study / "gaze", "--maps", tmp_path / "run", "--out", tmp_path / "a"
    )
    assert tested["synthetic"]
    assert found["account"]["sources"]["rollout"]["maps"] == tested["n"] < 16


@pytest.mark.parametrize("release", [2010, 2011])
def test_cubs_layout_with_a_folder_of_masks(cli, tmp_path, release):
    names = [f"00{n % 2 + 1}.Bird/bird_{n}.jpg" for n in range(12)]
    rng = np.random.default_rng(0)
    for name in names:
        for path in (tmp_path / "images" / name, (tmp_path / "gaze" / name).with_suffix(".png")):
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(rng.integers(0, 256, (30, 40), np.uint8)).save(path)
    files = {"lists/train.txt": names[:8], "lists/test.txt": names[8:]}
    if release == 2011:
        files = {
            "images.txt": [f"{n + 1} {name}" for n, name in enumerate(names)],
            "train_test_split.txt": [f"{n + 1} {int(n < 8)}" for n in range(12)],
        }
    for name, lines in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("\n".join(lines))
    small = [
        "model.name=test_vit",
        "model.pretrained=false",
        "data.size=32",
        "trainer.max_epochs=1",
    ]
    data = [f"data.root={tmp_path}", "data.masks=gaze", f"out={tmp_path / 'out'}"]
    cli("sweep", "--config", "reactive-bias-cub", *small, *data)
    assert [row["n"] for row in cli("table", tmp_path / "out")["own_labels"].values()] == [4, 4]
