import copy
import re
import threading
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import torch.nn.functional as F
from captum import attr
from torch import nn
from torchvision import models

from crohnlab.data.classes import Classes
from crohnlab.errors import UserError
from crohnlab.saliency import METHODS, Method, saliency_maps
from crohnlab.saliency.map_maker import MapMaker

pytestmark = pytest.mark.filterwarnings("ignore:Setting backward hooks")


class HandWritten(nn.Module):
    """Its head comes first, it reuses a layer, calls functions, and has a branch that is unused."""

    def __init__(self, activation=F.relu):
        super().__init__()
        self.activation = activation
        self.head = nn.Linear(8 * 4 * 4, 3)
        self.first, self.norm = nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8)
        self.second, self.side = nn.Conv2d(8, 8, 3, padding=1), nn.Conv2d(8, 4, 1)
        self.pool = nn.MaxPool2d(2)

    def forward(self, images):
        features = self.pool(self.activation(self.norm(self.first(images))))
        features = self.pool(self.activation(self.second(features)))
        self.kept = self.side(features)
        return self.head(F.adaptive_avg_pool2d(features, 4).view(len(images), -1))


class AroundTimm(nn.Module):
    def __init__(self, name, **options):
        super().__init__()
        self.encoder = timm.create_model(name, num_classes=0, **options)
        self.head = nn.Linear(self.encoder.num_features, 3)

    def forward(self, images):
        return self.head(self.encoder(images))


def images_of(height=32, width=32):
    torch.manual_seed(0)
    return torch.randn(2, 3, height, width)


def captum_grad_cam(network, layer, images, target):
    coarse = attr.LayerGradCam(network, layer).attribute(images, target, relu_attributions=True)
    return F.interpolate(coarse, images.shape[2:], mode="bilinear")[:, 0].detach().numpy()


def assert_same_maps(maps, expected):
    assert expected.max() > 0
    np.testing.assert_allclose(maps, expected, atol=1e-4 * expected.max())


def small_resnet():
    return models.ResNet(models.resnet.BasicBlock, [1, 1, 1, 1], num_classes=3)


def small_vit():
    network = models.VisionTransformer(32, 8, 2, 2, 16, 32, num_classes=3)
    nn.init.normal_(network.heads.head.weight)
    return network


@pytest.mark.parametrize(
    ("build", "shape", "layer"),
    [
        (small_resnet, (64, 96), "layer4"),
        (lambda: models.DenseNet(4, (1, 1), 8, num_classes=3), (32, 32), "features"),
        (lambda: models.mobilenet_v3_small(width_mult=0.25), (64, 64), "features"),
        (HandWritten, (32, 48), "second"),
        (lambda: AroundTimm("test_convnext"), (64, 64), "encoder.norm_pre"),
    ],
)
def test_grad_cam_finds_the_last_features_and_equals_captum(build, shape, layer):
    images, network = images_of(*shape), build().eval()
    assert MapMaker(network, images.shape[1:]).layer == layer
    expected = np.concatenate(
        [captum_grad_cam(network, network.get_submodule(layer), images, k) for k in range(3)]
    )
    assert_same_maps(
        saliency_maps(network, images.repeat(3, 1, 1, 1), target=[0, 0, 1, 1, 2, 2]), expected
    )


@pytest.mark.parametrize(
    ("build", "layer", "methods"),
    [
        (small_vit, "encoder.layers.encoder_layer_1.ln_1", ["gradients", "grad-cam"]),
        (
            lambda: AroundTimm("test_vit", img_size=32, patch_size=8),
            "encoder.blocks.5.norm1",
            ["gradients", "grad-cam", "rollout"],
        ),
    ],
)
def test_a_transformer_is_read_at_the_input_of_its_last_attention(build, layer, methods):
    images, network = images_of(), build().eval()
    maker = MapMaker(network, images.shape[1:], target="1")
    assert (maker.layer, maker.methods) == (layer, methods)
    seen = []
    network.get_submodule(layer).register_forward_hook(lambda *call: seen.append(call[2]))
    (gradient,) = torch.autograd.grad(network(images)[:, 1].sum(), seen)
    weighted = (seen[0][:, 1:] * gradient[:, 1:].mean(dim=1, keepdim=True)).sum(dim=2)
    expected = F.interpolate(weighted.relu().view(2, 1, 4, 4), 32, mode="bilinear")[:, 0]
    assert_same_maps(maker.explain(images).maps["grad-cam"], expected.detach().numpy())


def test_a_chosen_layer_is_used_by_name_or_as_a_module():
    images, network = images_of(), HandWritten().eval()
    expected = captum_grad_cam(network, network.first, images, 2)
    for layer in ("first", network.first):
        assert_same_maps(saliency_maps(network, images, target=2, layer=layer), expected)


def test_relus_that_are_functions_are_guided_like_layers():
    images, network = images_of(), HandWritten().eval()
    twin = copy.deepcopy(network)
    del twin.activation
    twin.activation = nn.ReLU()
    guided = attr.GuidedBackprop(twin).attribute(images.clone().requires_grad_(), 1)
    for activation in (F.relu, torch.relu, torch.Tensor.relu_):
        network.activation = activation
        maps = saliency_maps(network, images, "guided-backprop", 1)
        assert_same_maps(maps, guided.abs().sum(dim=1).numpy())


@pytest.mark.parametrize(
    "method", ["gradients", "guided-grad-cam", "smoothgrad", "integrated-gradients"]
)
def test_the_network_and_the_random_state_are_left_alone(method):
    images, network = images_of(16, 24), HandWritten()
    network(images)  # it now keeps a tensor with a graph
    before, state = copy.deepcopy(network.state_dict()), torch.get_rng_state()
    with torch.inference_mode(), torch.autocast("cpu"):
        maps = saliency_maps(network, images.clone(), method)
    assert (maps.shape, maps.dtype, maps.min() >= 0) == ((2, 16, 24), np.float32, True)
    assert torch.equal(state, torch.get_rng_state())
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)
    assert all(layer.training and not layer._forward_hooks for layer in network.modules())
    assert all(weights.grad is None and weights.requires_grad for weights in network.parameters())
    assert_same_maps(saliency_maps(network, images.numpy(), method), maps)


def test_classes_give_names_to_targets():
    images, network, classes = images_of(), HandWritten(), Classes(("N", "E", "S"), "N")
    by_name = saliency_maps(network, images, "gradients", "stenosis", classes=classes)
    assert (by_name == saliency_maps(network, images, "gradients", torch.tensor(2))).all()


class WithoutGradient(HandWritten):
    @torch.no_grad()
    def forward(self, images):
        return super().forward(images)


class TwoOutputs(HandWritten):
    def forward(self, images):
        return super().forward(images), self.kept


def with_lock():
    network = HandWritten()
    network.lock = threading.Lock()
    return network


@pytest.mark.parametrize(
    ("build", "arguments", "reason"),
    [
        (lambda: HandWritten(F.gelu), {"method": "guided-backprop"}, "not all ReLU"),
        (lambda: nn.Sequential(nn.Flatten(), nn.Linear(3072, 2)), {}, "no grid of features"),
        (small_vit, {"method": "rollout"}, "not a plain vision transformer from timm"),
        (WithoutGradient, {"method": "gradients"}, r"no gradient .* Choose from: rise\."),
        (TwoOutputs, {}, "gives a tuple"),
        (lambda: timm.create_model("test_resnet", features_only=True), {}, "gives a list"),
        (with_lock, {}, "cannot be copied"),
        (HandWritten, {"layer": "secnod"}, "Did you mean 'second'"),
        (HandWritten, {"layer": "head"}, r"gives \(1, 3\)"),
        (HandWritten, {"layer": "side"}, "No gradient passes"),
        (HandWritten, {"layer": "first", "method": "gradients"}, "plays no part"),
        (HandWritten, {"target": 3}, "from 0 to 2"),
        (HandWritten, {"method": "gradcam"}, "Did you mean 'grad-cam'"),
        (HandWritten, {"images": torch.zeros(1, 32, 32, 3, dtype=torch.uint8)}, "Give floats"),
    ],
)
def test_what_would_mean_nothing_is_refused_with_the_reason(build, arguments, reason):
    with pytest.raises(UserError, match=reason):
        saliency_maps(build(), **{"images": images_of()} | arguments)


def test_rise_needs_no_gradient_and_takes_oblong_images():
    network = nn.Sequential(nn.Flatten(), nn.Linear(3 * 14 * 28, 1))
    weights = network[1].weight.data.zero_().view(3, 14, 28)
    weights[:, 2:4, 22:24] = 0.2
    (peak,) = saliency_maps(network, torch.ones(1, 3, 14, 28), "rise")
    assert np.abs(np.subtract(divmod(int(peak.argmax()), 28), (2.5, 22.5))).max() < 2


def test_a_new_method_is_one_function_and_one_entry(monkeypatch):
    def times_input(batch):
        return batch.maps_by("gradients") * batch.inputs.abs().sum(dim=1)

    monkeypatch.setattr("crohnlab.saliency.gradient_maps.times_input", times_input, raising=False)
    monkeypatch.setitem(METHODS, "new", Method("New", "gradient_maps:times_input"))
    images, network = images_of(), HandWritten()
    expected = saliency_maps(network, images, "gradients") * images.abs().sum(dim=1).numpy()
    assert_same_maps(saliency_maps(network, images, "new"), expected)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_torchscript_gives_gradients_and_hides_its_layers():
    images = images_of(8, 8)
    network = nn.Sequential(nn.Conv2d(3, 2, 3), nn.ReLU(), nn.Flatten(), nn.Linear(72, 2))
    scripted = torch.jit.script(network)
    assert MapMaker(scripted, images.shape[1:]).methods == ["gradients"]
    expected = attr.Saliency(network).attribute(images.clone().requires_grad_(), 0).sum(dim=1)
    assert_same_maps(saliency_maps(scripted, images, "gradients", 0), expected.numpy())


def test_the_manuals_example_runs():
    page = (Path(__file__).parents[2] / "docs/saliency.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(example, names := {})
    assert names["maps"].shape == (2, 64, 64)
