import json
import os
import shutil
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from captum import attr

from crohnlab.errors import UserError
from crohnlab.models.classifier import Classifier, ModelSpec, load_classifier, save_classifier
from crohnlab.saliency.explainer import Explainer
from crohnlab.saliency.map_store import TESTED, MapStore
from crohnlab.saliency.rise import rise
from crohnlab.stats.maps import correlation

pytestmark = pytest.mark.filterwarnings("ignore:Setting backward hooks")


def network_of(name, size=64):
    torch.manual_seed(0)
    network = Classifier(ModelSpec(name, ["N", "E", "S"], size))
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):  # timm starts residual branches at zero
            torch.nn.init.uniform_(layer.weight, 0.5, 1)
            torch.nn.init.normal_(layer.running_mean, std=0.1)
    return network.eval()


def frames_of(size=64):
    return np.random.default_rng(0).integers(0, 256, (2, size, size, 3), np.uint8)


def magnitude(attributions):
    return attributions.detach().abs().sum(dim=1).numpy()


@pytest.mark.parametrize(("name", "layer"), [("resnet34", "layer4"), ("vgg16", "features.29")])
def test_each_method_equals_a_direct_captum_call(name, layer):
    network, frames = network_of(name), frames_of()
    explainer = Explainer(network, "N")
    maps, model = explainer(frames).maps, network.backbone
    assert explainer.layer == layer
    inputs = network.normalise(torch.tensor(frames)).contiguous().requires_grad_()
    target, layer = model(inputs).argmax(dim=1), model.get_submodule(layer)
    direct = {
        "gradients": attr.Saliency(model).attribute(inputs, target),
        "guided-backprop": attr.GuidedBackprop(model).attribute(inputs, target),
        "guided-grad-cam": attr.GuidedGradCam(model, layer).attribute(
            inputs, target, interpolate_mode="bilinear"
        ),
    }
    for method, expected in direct.items():
        assert (correlation(maps[method], magnitude(expected)) >= 0.999).all()
    cam = attr.LayerGradCam(model, layer).attribute(inputs, target, relu_attributions=True)
    cam = magnitude(F.interpolate(cam, 64, mode="bilinear"))
    assert np.abs(maps["grad-cam"] - cam).max() <= 1e-4 * cam.max()


@pytest.mark.parametrize("name", ["resnet34", "vgg16"])
def test_the_sampling_methods_equal_direct_captum_calls(name):
    network, frame = network_of(name, 32), frames_of(32)[:1]
    maps = Explainer(network, "N", ["integrated-gradients", "smoothgrad"], "S")(frame).maps
    inputs, black = (network.normalise(torch.tensor(one)) for one in (frame, 0 * frame))
    path = attr.IntegratedGradients(network.backbone).attribute(inputs, black, 2, n_steps=32)
    torch.manual_seed(0)
    noisy = attr.NoiseTunnel(attr.Saliency(network.backbone)).attribute(
        inputs.requires_grad_(),
        nt_samples=24,
        stdevs=float((0.15 * 255 / network.std).mean()),
        target=2,
        abs=False,
    )
    assert correlation(maps["integrated-gradients"], magnitude(path)) >= 0.999
    assert correlation(maps["smoothgrad"], magnitude(noisy)) >= 0.999


def test_any_lesion_is_the_log_odds_against_normal():
    network, frames = network_of("test_resnet"), frames_of()
    found = Explainer(network, "N", ["gradients"], "lesion")(frames)
    inputs = network.normalise(torch.tensor(frames)).requires_grad_()
    normal = network.backbone(inputs).softmax(dim=1)[:, 0]
    expected = magnitude(torch.autograd.grad(((1 - normal) / normal).log().sum(), inputs)[0])
    assert found.targets == ["lesion"] * 2
    assert (correlation(found.maps["gradients"], expected) > 0.999).all()


@pytest.mark.parametrize(
    ("name", "size", "grid", "methods"),
    [
        ("test_efficientnet", 64, 2, ["gradients", "grad-cam"]),
        ("mobilenetv2_050", 64, 2, ["gradients", "grad-cam"]),
        ("test_convnext", 96, 3, ["gradients", "grad-cam"]),
        ("test_vit", 64, 4, ["gradients", "grad-cam", "rollout"]),
        ("swin_tiny_patch4_window7_224", 96, 3, ["gradients", "grad-cam"]),
    ],
)
def test_methods_and_layouts_suit_the_network(name, size, grid, methods):
    network = network_of(name, size)
    explainer, shapes = Explainer(network, "N"), []
    explainer.anatomy.tap.register_forward_hook(lambda *call: shapes.append(call[2].shape[2:]))
    maps = explainer(frames_of(size)).maps
    assert (list(maps), shapes) == (methods, [(grid, grid)])
    assert all(one.shape == (2, size, size) for one in maps.values())
    with pytest.raises(UserError, match=r"not all ReLU\. Choose from: gradients, grad-cam"):
        Explainer(network, "N", ["guided-backprop"])


def test_rollout_equals_the_papers_product():
    network, frames = network_of("test_vit"), frames_of()[:1]
    model, total = network.backbone, torch.eye(17)
    tokens = model._pos_embed(model.patch_embed(network.normalise(torch.tensor(frames))))
    for block in model.blocks:
        query, key, _ = (
            block.attn.qkv(block.norm1(tokens))[0]
            .view(17, 3, block.attn.num_heads, -1)
            .permute(1, 2, 0, 3)
        )
        attention = (query @ key.mT * block.attn.scale).softmax(dim=-1).mean(dim=0)
        total, tokens = (attention + torch.eye(17)) / 2 @ total, block(tokens)
    expected = magnitude(F.interpolate(total[0, 1:].view(1, 1, 4, 4), 64, mode="bilinear"))
    assert np.allclose(
        Explainer(network, "N", ["rollout"])(frames).maps["rollout"], expected, atol=1e-6
    )


def test_rise_finds_the_pixels_that_a_score_reads():
    found = rise(
        lambda images: images[:, 0, 8:12, 40:44].mean(dim=(1, 2)), torch.ones(3, 56, 56), 100, 600
    )
    assert np.abs(np.subtract(divmod(int(found.argmax()), 56), (9.5, 41.5))).max() < 4


def test_the_callback_leaves_training_exactly_as_it_was(cli, tiny, run, tmp_path):
    methods = "saliency.methods=gradients,guided-grad-cam,smoothgrad"
    cli("fit", *tiny, "data.folds=1", "saliency.frames=6", methods, f"out={tmp_path}")
    assert (tmp_path / "fold1/model.safetensors").read_bytes() == (
        run / "fold1/model.safetensors"
    ).read_bytes()
    store = MapStore(tmp_path / "fold1/maps")
    assert store.epochs() == [0, 1, 2]
    saved = pd.read_csv(run / "fold1/predictions.csv", index_col="image").loc[store.index.images]
    assert np.allclose(store.read(TESTED).probabilities, saved.filter(like="p_"), atol=1e-5)
    assert "Over the epochs" in (tmp_path / "report.html").read_text()


def test_two_processes_train_alike_with_and_without_the_callback(cli, tiny, tmp_path):
    fit = ["fit", *tiny, "data.folds=1", "trainer.devices=2", "trainer.accelerator=cpu"]
    for frames in (0, 3):
        with mock.patch.dict(os.environ):  # Lightning leaves the processes' meeting point there
            cli(*fit, f"saliency.frames={frames}", f"out={tmp_path / str(frames)}")
    assert len({(tmp_path / name / "fold1/model.safetensors").read_bytes() for name in "03"}) == 1
    assert MapStore(tmp_path / "3/fold1/maps").epochs() == [0, 1, 2]
    assert pd.read_csv(tmp_path / "3/predictions.csv")["image"].is_unique


def test_explain_writes_each_fold_and_their_mean(cli, run, study, tmp_path):
    cli("explain", run, study / "gaze/stimuli", "--out", tmp_path / "maps", "--target", "ua")
    folds = np.array(
        [np.load(tmp_path / f"maps/gradients/fold{n}/stimulus001.npy") for n in (1, 2, 3)]
    )
    mean = (folds / folds.max(axis=(1, 2), keepdims=True)).mean(axis=0)
    assert np.allclose(np.load(tmp_path / "maps/gradients/stimulus001.npy"), mean)
    assert set(pd.read_csv(tmp_path / "maps/maps.csv")["target"]) == {"AU"}
    assert len(list((tmp_path / "maps/overlays").rglob("*.jpg"))) == 4 * 16
    assert "other files" in cli.error("explain", run, study / "images", "--out", tmp_path)
    assert "not a plain vision transformer" in cli.error(
        "explain", run, study / "images", "--out", tmp_path / "m", "--methods", "rollout"
    )


def test_an_all_zero_grad_cam_is_blank_and_flagged(cli, run, study, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    network = load_classifier(copy / "fold1/model.safetensors")
    network.backbone.get_classifier().weight.data.fill_(-1)
    save_classifier(copy / "fold1/model.safetensors", network)
    found = cli(
        "explain",
        copy,
        study / "images/00001.jpg",
        "--fold",
        1,
        "--human-like",
        "--out",
        tmp_path / "maps",
    )
    assert (found["blank"]["grad-cam"], found["blank"]["gradients"]) == (1, 0)
    assert (np.load(tmp_path / "maps/grad-cam/00001.npy") == 0).all()


def test_maps_point_at_synthetic_lesions_far_more_than_the_centre_does(cli, learned):
    rows = {
        row["method"]: row
        for row in cli(
            "sanity", learned / "run", "--frames", 30, "--methods", "gradients", "smoothgrad"
        )["methods"]
    }
    assert rows["gradients"]["pointing"]["value"] > 0.7 > 0.25 > rows["centre"]["pointing"]["value"]
    assert rows["gradients"]["gain_over_random"]["low"] > 0
    assert rows["gradients"]["permuted_labels"]["value"] < 1
    control = json.loads((learned / "run/fold1/permuted/metrics.json").read_text())
    assert control["multiclass"]["balanced_accuracy"]["value"] < 0.3


def test_stability_uses_only_frames_that_no_fold_saw(cli, learned, run, study):
    found = cli("stability", learned / "run", "--methods", "gradients")["stability"]
    by_label = {row["label"]: row for row in found}
    assert (
        sum(row["frames"] for row in found)
        == (pd.read_csv(learned / "run/splits.csv")["fold"] == 0).sum()
    )
    assert by_label["lesion"]["cc"]["value"] > by_label["normal"]["cc"]["value"]
    assert "data.holdout" in cli.error("stability", run)
    assert "trained on all" in cli.error("stability", run, "--images", study / "images")
