"""An embedding and an activation map from any network, found by watching it score two frames."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Call:
    """One call of a layer. A network may use a layer, such as its ReLU, several times."""

    layer: str
    number: int


Watcher = Callable[[Call, nn.Module, tuple[Any, ...], Any], Tensor | None]


@contextmanager
def _watching(network: nn.Module, watcher: Watcher) -> Iterator[None]:
    """Show the watcher each call as it ends. A tensor that it returns replaces the output."""
    counts: Counter[str] = Counter()

    def hook(name: str, layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> Tensor | None:
        counts[name] += 1
        return watcher(Call(name, counts[name]), layer, inputs, output)

    with ExitStack() as hooks:
        for name, layer in network.named_modules():
            if not isinstance(layer, torch.jit.ScriptModule):  # these take no hooks
                hooks.enter_context(layer.register_forward_hook(partial(hook, name)))
        yield


@dataclass(frozen=True)
class Trace:
    """Where a network keeps what screening needs. Either place is None if it has none.

    Attributes:
        head: Its last linear or convolutional layer, whose input is the embedding.
        grid: Its last layer that gives a grid of features (N, C, H, W), if the rest of the network
            can score each cell of that grid alone.
    """

    head: Call | None
    grid: Call | None

    @classmethod
    def of(cls, network: nn.Module, images: Tensor) -> Self:
        """Trace a network in eval mode on normalised images (2, 3, H, W)."""
        last: dict[str, Call | None] = {"head": None, "grid": None}

        def note(call: Call, layer: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
            if (
                isinstance(layer, nn.Linear | nn.Conv2d)
                and inputs
                and len(inputs[0]) == len(images)
            ):
                last["head"] = call
            if isinstance(output, Tensor) and output.ndim == 4 and min(output.shape[2:]) > 1:
                last["grid"] = call

        with torch.no_grad():
            with _watching(network, note):
                network(images)
            trace = cls(**last)
            try:
                trace.outputs(network, images)
            except Exception:  # a user's network may fail on single cells in any way
                return replace(trace, grid=None)
        return trace

    def outputs(self, network: nn.Module, images: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """Logits (N, classes), an embedding (N, width), and a map (N, classes, H, W) or None."""
        seen: dict[str, Tensor] = {}

        def keep(call: Call, _: nn.Module, inputs: tuple[Any, ...], output: Any) -> None:
            if call == self.head:
                seen["embedding"] = _pooled(inputs[0])
            if call == self.grid:
                seen["grid"] = output.clone()  # the next layer may work in place

        with _watching(network, keep):
            logits = network(images)
        embedding = seen.get("embedding", logits - logits.mean(dim=1, keepdim=True))
        if self.grid is None:
            return logits, embedding, None

        def head(cells: Tensor) -> Tensor:
            # What comes before the grid is unused this time, so the exporter drops it.
            with _watching(network, lambda call, *_: cells if call == self.grid else None):
                return network(images)

        return logits, embedding, scores_of_cells(seen["grid"], head, logits.shape[1])


def scores_of_cells(grid: Tensor, head: Callable[[Tensor], Tensor], classes: int) -> Tensor:
    """The head's logits (N, classes, H, W) for each cell of a grid (N, C, H, W) alone.

    Where the head takes the mean and is linear, this is Zhou et al.'s (2016) class activation map.
    """
    cells = grid.permute(0, 2, 3, 1).flatten(0, 2)[..., None, None]
    logits = head(cells).reshape(grid.shape[0], *grid.shape[2:], classes)
    return logits.permute(0, 3, 1, 2)


def _pooled(features: Tensor) -> Tensor:
    """A vector for each frame, from vectors, tokens (N, T, C) or a grid (N, C, H, W)."""
    if features.ndim == 4:
        return features.mean(dim=(2, 3))
    return features.mean(dim=1) if features.ndim == 3 else features.flatten(1)
