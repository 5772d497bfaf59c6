"""Grad-CAM's layer: finding it in any network, and showing its output as (N, C, H, W)."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any

import torch
from torch import Tensor, nn

from crohnlab.errors import UserError, suggestion
from crohnlab.saliency.tracing import Call, Trace, trace_call

MOST_PREFIX_TOKENS = 9  # a class token and eight registers


@dataclass(frozen=True)
class Tokens:
    """How a transformer's sequence lies on the image: some extra tokens, then rows of patches."""

    prefix: int
    grid: tuple[int, int]


class FeatureTap(nn.Module):
    """Shows a layer's output as (N, C, H, W), which Grad-CAM assumes, whatever its own layout."""

    def __init__(
        self, call: Call, channels_last: bool = False, tokens: Tokens | None = None
    ) -> None:
        super().__init__()
        self.name, self.turn = call.name, call.turn
        self.channels_last, self.tokens = channels_last, tokens
        self._hook_layer = call.layer.register_forward_hook

    def forward(self, features: Tensor) -> Tensor:
        return features.view_as(features)

    @contextmanager
    def inserted(self) -> Iterator[None]:
        """Send the layer's output through this module, for one forward pass."""
        turns = count()

        def divert(layer: nn.Module, inputs: Any, output: Tensor) -> Tensor:
            return self._through(output) if next(turns) == self.turn else output

        with self._hook_layer(divert):
            yield

    def _through(self, output: Tensor) -> Tensor:
        if self.tokens:
            extra, patches = output.tensor_split([self.tokens.prefix], dim=1)
            grid = self(patches.transpose(1, 2).unflatten(2, self.tokens.grid))
            return torch.cat([extra, grid.flatten(2).transpose(1, 2)], dim=1)
        if self.channels_last:
            return self(output.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return self(output)


def declared_tap(network: Any, probe: Tensor) -> FeatureTap | None:
    """The layer behind `forward_features`, which timm's networks and our own have.

    In a ViT it is the input of the last attention, since after that only the class token matters.
    """
    trace = trace_call(network, network.forward_features, probe)
    if not isinstance(features := trace.output, Tensor):
        return None
    if features.ndim == 3 and _has_plain_blocks(network):
        call = next(call for call in trace.calls if call.layer is network.blocks[-1].norm1)
        tokens = find_tokens(features.shape[1], probe, [network.num_prefix_tokens])
        return FeatureTap(call, tokens=tokens) if tokens else None
    if features.ndim != 4 or not (makers := trace.makers(features)):
        return None
    # In VGG, the paper takes what comes before the last pooling.
    pooled = isinstance(trace.calls[makers[0]].layer, nn.MaxPool2d)
    call = trace.calls[makers[0] - 1 if pooled else makers[-1]]
    return FeatureTap(call, channels_last=getattr(network, "output_fmt", "") == "NHWC")


def traced_tap(trace: Trace, logits: Tensor, probe: Tensor) -> FeatureTap | None:
    """The last grid of features that the logits depend on, in a network that declares nothing."""
    lengths = {call.output.shape[1] for call in trace.calls if _gives_normalised_tokens(call)}
    kinds = [isinstance(call.layer, nn.Conv2d) for call in trace.calls]
    first_convolution = kinds.index(True) if any(kinds) else len(kinds)
    last_attention = len(kinds) if trace.last_attention is None else trace.last_attention
    for position, call in reversed(list(enumerate(trace.calls))):
        if _gives_normalised_tokens(call):
            is_candidate = position < last_attention
        else:
            is_candidate = position >= first_convolution and _gives_features(call, trace, lengths)
        if is_candidate and (tap := _tap_on(call, probe)) and _depends_on(logits, call.output):
            return tap
    return None


def named_tap(name: str, trace: Trace, logits: Tensor, probe: Tensor) -> FeatureTap:
    """The layer that the user chose. If it is used in several places, its last use counts."""
    last_calls = {call.name: call for call in trace.calls}
    if name not in last_calls:
        hint = suggestion(name, filter(None, reversed(last_calls)))
        raise UserError(f"The network's forward pass uses no layer named '{name}'. {hint}")
    call = last_calls[name]
    if not isinstance(call.output, Tensor) or not (tap := _tap_on(call, probe)):
        gives = tuple(call.output.shape) if isinstance(call.output, Tensor) else "no single tensor"
        raise UserError(
            f"For one image the layer '{name}' gives {gives}, which is not a grid of features. "
            "Choose an earlier layer."
        )
    if not _depends_on(logits, call.output):
        raise UserError(f"No gradient passes from the logits to '{name}'. Choose another layer.")
    return tap


def find_tokens(length: int, images: Tensor, prefixes: Iterable[int]) -> Tokens | None:
    """The first way to read a sequence as extra tokens and a grid with the images' proportions."""
    for prefix in prefixes:
        patches = length - prefix
        for rows in range(1, patches + 1):
            if patches % rows == 0 and _is_in_proportion(rows, patches // rows, images):
                return Tokens(prefix, (rows, patches // rows))
    return None


def _has_plain_blocks(network: Any) -> bool:
    embedding = getattr(network, "patch_embed", None)
    return (
        hasattr(network, "num_prefix_tokens")
        and getattr(embedding, "grid_size", None) is not None
        and hasattr(getattr(network, "blocks", [None])[-1], "norm1")
    )


def _gives_normalised_tokens(call: Call) -> bool:
    return isinstance(call.layer, nn.LayerNorm | nn.RMSNorm) and call.output.ndim == 3


def _gives_features(call: Call, trace: Trace, sequence_lengths: set[int]) -> bool:
    """Whether it gives four axes that are not a gate, attention weights or a pooled copy."""
    if not isinstance(output := call.output, Tensor) or output.ndim != 4:
        return False
    maker = trace.calls[trace.makers(output)[0]].layer
    is_pooled = "pool" in type(maker).__name__.lower()
    return output.shape[1] > 1 and output.shape[2] not in sequence_lengths and not is_pooled


def _tap_on(call: Call, probe: Tensor) -> FeatureTap | None:
    """A tap on the call's output, with its layout read from its shape."""

    def is_grid(rows: int, columns: int) -> bool:
        return rows * columns > 1 and (rows == columns or _is_in_proportion(rows, columns, probe))

    shape = call.output.shape
    if len(shape) not in (3, 4) or shape[0] != len(probe):
        return None
    if len(shape) == 3:
        tokens = find_tokens(shape[1], probe, range(MOST_PREFIX_TOKENS + 1))
        return FeatureTap(call, tokens=tokens) if tokens and is_grid(*tokens.grid) else None
    if is_grid(*shape[2:]):
        return FeatureTap(call)
    return FeatureTap(call, channels_last=True) if is_grid(*shape[1:3]) else None


def _is_in_proportion(rows: int, columns: int, images: Tensor) -> bool:
    """Whether a grid has the images' shape, give or take the rounding of a stride."""
    height, width = images.shape[-2:]
    return abs(rows * width - columns * height) < max(height, width)


def _depends_on(logits: Tensor, features: Tensor) -> bool:
    if not (logits.requires_grad and features.requires_grad):
        return False
    (gradient,) = torch.autograd.grad(logits.sum(), features, retain_graph=True, allow_unused=True)
    return gradient is not None
