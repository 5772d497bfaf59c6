"""What a timm network is made of, which decides the methods that mean something for it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from crohnlab.errors import UserError, listed
from crohnlab.models.glimpse import GlimpseAgent
from crohnlab.models.reactive_bias import attention_layers
from crohnlab.saliency.methods import METHODS

DEFAULT_METHODS = (
    "glimpses",
    "gradients",
    "guided-backprop",
    "grad-cam",
    "guided-grad-cam",
    "rollout",
)


class FeatureTap(nn.Module):
    """Shows a layer's output as (N, C, H, W), which Grad-CAM assumes, whatever its own layout."""

    def __init__(self, layer: nn.Module, name: str, layout: str, backbone: Any) -> None:
        super().__init__()
        self.name, self.layout, self._layer = name, layout, [layer]
        if layout == "tokens":
            self.prefix, self.grid = backbone.num_prefix_tokens, backbone.patch_embed.grid_size

    def forward(self, features: Tensor) -> Tensor:
        return features.view_as(features)

    @contextmanager
    def inserted(self) -> Iterator[None]:
        with self._layer[0].register_forward_hook(lambda _, __, output: self._through(output)):
            yield

    def _through(self, output: Tensor) -> Tensor:
        if self.layout == "channels first":
            return self(output)
        if self.layout == "channels last":
            return self(output.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        patches = self(output[:, self.prefix :].transpose(1, 2).unflatten(2, self.grid))
        return torch.cat([output[:, : self.prefix], patches.flatten(2).transpose(1, 2)], dim=1)


def _is_plain_transformer(backbone: Any) -> bool:
    embedding = getattr(backbone, "patch_embed", None)
    return (
        hasattr(backbone, "num_prefix_tokens")
        and getattr(embedding, "grid_size", None) is not None
        and hasattr(getattr(backbone, "blocks", [None])[-1], "norm1")
    )


def find_tap(backbone: Any, probe: Tensor) -> FeatureTap | None:
    """Grad-CAM's layer: the last feature map, or in a ViT the input of the last attention, since
    after that only the class token matters."""
    if isinstance(backbone, GlimpseAgent):
        return None
    names = {layer: name for name, layer in backbone.named_modules()}
    calls: list[tuple[nn.Module, Any]] = []
    with ExitStack() as hooks:
        for layer in names:
            hooks.enter_context(
                layer.register_forward_hook(lambda *call: calls.append((call[0], call[2])))
            )
        features = backbone.forward_features(probe)
    if not isinstance(features, Tensor):
        return None
    if features.ndim == 3 and _is_plain_transformer(backbone):
        layer = backbone.blocks[-1].norm1
        return FeatureTap(layer, names[layer], "tokens", backbone)
    makers = [index for index, (_, output) in enumerate(calls) if output is features]
    if features.ndim != 4 or not makers:
        return None
    pooled = isinstance(calls[makers[0]][0], nn.MaxPool2d)  # VGG: the paper takes what comes before
    layer = calls[makers[0] - 1 if pooled else makers[-1]][0]
    last = getattr(backbone, "output_fmt", "") == "NHWC"
    return FeatureTap(layer, names[layer], "channels last" if last else "channels first", backbone)


def _is_rectified(backbone: nn.Module) -> bool:
    """Captum guides nn.ReLU alone, and silently gives the plain gradient through anything else."""
    activations = {
        type(layer)
        for layer in backbone.modules()
        if "activation" in type(layer).__module__ and "sigmoid" not in type(layer).__name__.lower()
    }
    return activations == {nn.ReLU}


def unsuitable_methods(backbone: nn.Module, tap: FeatureTap | None) -> dict[str, str]:
    """Each with its reason."""
    reasons: dict[str, str] = {}
    if tap is None:
        reasons |= dict.fromkeys(("grad-cam", "guided-grad-cam"), "it has no grid of features")
    if not _is_rectified(backbone):
        reasons |= dict.fromkeys(
            ("guided-backprop", "guided-grad-cam"), "its activations are not all ReLU"
        )
    if not attention_layers(backbone):
        reasons["rollout"] = "it is not a plain vision transformer"
    if isinstance(backbone, GlimpseAgent):
        return reasons | {"guided-backprop": "its memory has no ReLU to guide"}
    return reasons | {"glimpses": "it is not a glimpse agent"}


def choose_methods(
    wanted: Sequence[str] | None, unsuitable: dict[str, str], model: str
) -> list[str]:
    for method in wanted or ():
        if method in unsuitable:
            raise UserError(
                f"{METHODS[method].title} means nothing for {model}: {unsuitable[method]}. "
                f"Choose from: {listed(name for name in METHODS if name not in unsuitable)}."
            )
    return [
        method for method in dict.fromkeys(wanted or DEFAULT_METHODS) if method not in unsuitable
    ]
