import argparse
import os

import pytest
import safetensors.torch
import timm
import torch
import torchvision
from timm.layers import resample_abs_pos_embed
from torch import nn

from crohnlab.errors import UserError
from crohnlab.models import load_weights
from crohnlab.models.stages import freeze_stages, stage_numbers


def prefixed(prefix, weights):
    return {prefix + name: value for name, value in weights.items()}


def body(network):
    weights = network.state_dict()
    return {name: value for name, value in weights.items() if not name.startswith(("head", "fc."))}


def vit(size=32, **options):
    return timm.create_model("test_vit", img_size=size, **{"num_classes": 2} | options)


WRAPPERS = {
    "plain": lambda own, _: own,
    "lightning": lambda own, _: {"epoch": 3, "state_dict": prefixed("model.", own)},
    "mae": lambda own, _: {
        "model": own | {"decoder_pos_embed": torch.zeros(1, 5, 8)},
        "args": argparse.Namespace(lr=1),
    },
    "dino": lambda own, other: {
        "student": prefixed("module.backbone.", other),
        "teacher": prefixed("backbone.", own) | {"dino_head.mlp.0.weight": torch.zeros(3, 3)},
    },
    "dinov2": lambda own, _: {
        "teacher": {
            f"backbone.{name.replace('blocks.', 'blocks.0.')}": value for name, value in own.items()
        }
    },
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_nested_and_prefixed_files_fill_the_network_at_another_size(tmp_path, wrapper):
    source, network = vit(48, num_classes=1000), vit()
    torch.save(WRAPPERS[wrapper](source.state_dict(), vit(48).state_dict()), tmp_path / "w.pth")
    head = network.head.weight.clone()
    load_weights(network, tmp_path / "w.pth")
    expected = body(source) | {"pos_embed": resample_abs_pos_embed(source.pos_embed, [2, 2])}
    torch.testing.assert_close(body(network), expected)
    assert network.head.weight.equal(head)


def test_a_users_wrapper_takes_its_backbones_weights(tmp_path):
    source = timm.create_model("test_resnet")
    safetensors.torch.save_file(source.state_dict(), tmp_path / "w.safetensors")
    network = nn.ModuleDict(
        {"encoder": timm.create_model("test_resnet", num_classes=0), "out": nn.Linear(96, 2)}
    )
    load_weights(network, tmp_path / "w.safetensors")
    torch.testing.assert_close(body(network["encoder"]), body(source))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (lambda: vit(depth=5), "fills only"),
        (lambda: vit(embed_dim=32), "fills only"),
        (lambda: timm.create_model("test_resnet"), "fills only 0"),
        (lambda: vit(depth=7), "larger or different"),
        (lambda: vit(init_values=1.0), "blocks.0.ls1.gamma"),
    ],
)
def test_a_file_for_another_network_loads_nothing(tmp_path, source, expected):
    torch.save(source().state_dict(), tmp_path / "w.pth")
    network = vit()
    before = {name: value.clone() for name, value in network.state_dict().items()}
    with pytest.raises(UserError, match=expected):
        load_weights(network, tmp_path / "w.pth")
    torch.testing.assert_close(network.state_dict(), before)


def test_code_in_a_file_is_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return (os.mkdir, (str(tmp_path / "sprung"),))

    torch.save({"model": vit().state_dict(), "extra": Trap()}, tmp_path / "w.pth")
    with pytest.raises(UserError, match="as weights alone"):
        load_weights(vit(), tmp_path / "w.pth")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("resnet18", {"conv1": 0, "bn1": 0, "layer1.1.bn2": 1, "layer4.0.conv1": 4, "fc": 5}),
        ("vgg11", {"features.0": 1, "features.3": 2, "classifier.0": 9, "classifier.6": 9}),
        ("mobilenet_v3_small", {"features.0.0": 1, "features.12.1": 13, "classifier.0": 14}),
    ],
)
def test_the_stages_of_networks_that_are_not_timms(name, expected):
    with torch.device("meta"):
        network = getattr(torchvision.models, name)(num_classes=2)
    numbers = stage_numbers(network, coarse=True)
    assert {layer: numbers[f"{layer}.weight"] for layer in expected} == expected
    with pytest.raises(UserError, match=f"has {max(expected.values()) - 1}"):
        freeze_stages(network, 99)
