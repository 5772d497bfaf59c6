"""Saliency maps of any network, with the passes shared between methods."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from crohnlab.data.classes import Classes
from crohnlab.errors import UserError, listed
from crohnlab.models.folding import fold_batch_norm
from crohnlab.models.hardware import exact_float32
from crohnlab.saliency.anatomy import examine, is_familiar, working_copy
from crohnlab.saliency.batch import Batch, Normalisation, TargetScore
from crohnlab.saliency.gradient_maps import first_pass
from crohnlab.saliency.methods import METHODS, PREDICTED, Need, choose_methods
from crohnlab.saliency.targets import target_code, target_name

PIXELS_PER_BATCH = 4 * 320 * 320

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Explanations:
    """The maps of a few images by one network, and what it predicted for them."""

    maps: dict[str, np.ndarray]  # by method: float32 (N, H, W), never negative or NaN
    probabilities: np.ndarray  # (N, classes)
    targets: list[str]  # the class that each image's maps explain, or "lesion"
    codes: Tensor  # the same, as `TargetScore` takes them
    windows: np.ndarray  # (N, steps, 3): the first copy's glimpses; no steps for other networks


@contextmanager
def isolated(device: torch.device) -> Iterator[None]:
    """Gradients on, full precision and a private random state, whatever Lightning has set."""
    accelerators = [] if device.type == "cpu" else [device]
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast(device.type, enabled=False),
        exact_float32(),
        torch.random.fork_rng(accelerators, device_type=device.type if accelerators else "cuda"),
    ):
        yield


def device_of(network: nn.Module) -> torch.device:
    """Where a network's weights are."""
    weights = next(chain(network.parameters(), network.buffers()), None)
    return torch.device("cpu") if weights is None else weights.device


class MapMaker:
    """Makes maps of one network by several methods, on its own frozen copy.

    Args:
        network: Any module from normalised floats (N, C, H, W) to logits (N, classes).
        shape: The shape (C, H, W) of the images to come.
        classes: The names of the network's outputs. Without them, they go by number.
        methods: Names in `METHODS`. The default is the quick ones that suit the network.
        target: `predicted`, `lesion` or a class's name.
        layer: Grad-CAM's layer, or its name. The default is the last grid of features.
        normalisation: How pixels become the network's input, if that is known.
        name: What messages call the network.
    """

    def __init__(
        self,
        network: nn.Module,
        shape: Sequence[int],
        classes: Classes | None = None,
        methods: Sequence[str] | None = None,
        target: str = PREDICTED,
        layer: str | nn.Module | None = None,
        normalisation: Normalisation | None = None,
        name: str | None = None,
    ) -> None:
        network = getattr(network, "_orig_mod", network)  # what torch.compile wraps
        name, layer = name or type(network).__name__, _layer_name(network, layer)
        self.device, self.normalisation = device_of(network), normalisation
        self.batch_size = max(1, PIXELS_PER_BATCH // (shape[1] * shape[2]))
        with isolated(self.device):
            probe = torch.randn(1, *shape).to(self.device)
            # A folded network is quicker, but its single layers no longer give what they did.
            if is_familiar(network) and layer is None:
                copy = fold_batch_norm(_in_float32(network), probe)
            else:
                copy = working_copy(network)
            self.anatomy = examine(copy, probe, layer)
        self.classes = classes or Classes(tuple(map(str, range(self.anatomy.outputs))))
        if len(self.classes.names) != self.anatomy.outputs:
            raise UserError(
                f"{name} gives {self.anatomy.outputs:,} logits for the classes "
                f"{listed(self.classes.names)}. It must give one for each class."
            )
        self.methods = choose_methods(methods, self.anatomy.met, name)
        if layer is not None and not self._uses_layer():
            raise UserError(
                f"The layer '{layer}' is for Grad-CAM, and plays no part in "
                f"{listed(self.methods)}. Leave it out, or ask for grad-cam."
            )
        self.target, self.code = target, target_code(target, self.classes)
        self.score = TargetScore(copy, self.classes.negative_index)

    @property
    def layer(self) -> str | None:
        """The name of Grad-CAM's layer, if the network has one."""
        return None if self.anatomy.tap is None else self.anatomy.tap.name

    def explain(self, inputs: Tensor, codes: Tensor | None = None) -> Explanations:
        """Maps of about `batch_size` normalised images. `codes` gives each its own target."""
        with isolated(self.device):
            codes = torch.full((len(inputs),), self.code) if codes is None else codes
            batch = Batch(
                inputs.detach().float().to(self.device, copy=True),
                codes.to(self.device, copy=True),
                self.score,
                self.anatomy,
                self.normalisation,
                self.batch_size,
            )
            shared = {"gradients"} & set(self.methods)
            batch.made |= first_pass(batch, shared | {"grad-cam"} if self._uses_layer() else shared)
            batch.codes, logits = self.score.codes, self.score.logits.cpu()
            maps = {method: _as_array(batch.maps_by(method), method) for method in self.methods}
            windows = batch.windows[:, 0] if "glimpses" in maps else torch.empty(len(inputs), 0, 3)
        return Explanations(
            maps,
            logits.double().softmax(dim=1).numpy(),
            [target_name(code, self.classes) for code in batch.codes.tolist()],
            batch.codes,
            windows.cpu().numpy(),
        )

    def _uses_layer(self) -> bool:
        return any(Need.FEATURE_GRID in METHODS[method].needs for method in self.methods)


def _in_float32(network: nn.Module) -> nn.Module:
    is_float32 = all(weights.dtype == torch.float32 for weights in network.parameters())
    return network if is_float32 else working_copy(network)


def _layer_name(network: nn.Module, layer: str | nn.Module | None) -> str | None:
    if not isinstance(layer, nn.Module):
        return layer
    for name, part in network.named_modules():
        if part is layer:
            return name
    raise UserError("The layer is not a part of this network. Give one of its modules, or a name.")


def _as_array(maps: Tensor, method: str) -> np.ndarray:
    """A map that overflowed says nothing, and becomes blank."""
    arrays = maps.detach().cpu().numpy()
    if (overflowed := ~np.isfinite(arrays).all(axis=(1, 2))).any():
        log.warning("%d %s maps were not finite, and are left blank.", overflowed.sum(), method)
        arrays[overflowed] = 0
    return arrays
