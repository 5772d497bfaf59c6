"""Measuring one trained network on its training set."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from crohnlab.complexity.formulas import Ingredients, all_measures
from crohnlab.complexity.sigma import Perturbation, Sigma, logits_of
from crohnlab.errors import UserError
from crohnlab.models.classifier import Classifier
from crohnlab.models.families import VggUnet
from crohnlab.models.folding import fold_batch_norm, frozen_copy
from crohnlab.models.hardware import exact_float32

MARGIN_QUANTILE = 0.1
# A path's product of weights means something only through these.
PATH_LAYERS = (
    nn.Conv2d,
    nn.Linear,
    nn.ReLU,
    nn.Identity,
    nn.Flatten,
    nn.Dropout,
    nn.MaxPool2d,
    nn.AvgPool2d,
    nn.AdaptiveAvgPool2d,
    nn.Sequential,
)


@dataclass(frozen=True)
class Measured:
    """One network's complexity measures, and the figures behind them."""

    values: dict[str, float]  # by measure; NaN where unavailable
    train_error: float
    margin: float
    sigmas: dict[str, Sigma]
    notes: list[str]  # why anything is unavailable


@exact_float32()
def measure(
    trained: Classifier, initial: Classifier | None, frames: Tensor, labels: Tensor
) -> Measured:
    """Every complexity measure of a network. It works on a copy, on the network's device.

    Args:
        trained: The network, as `load_classifier` gives it.
        initial: The same network before training. Without it, distances are unavailable.
        frames: The unaugmented training set, as uint8 (m, H, W, 3) on the CPU.
        labels: Each frame's class (m,), by index.
    """
    network = prepared(trained)
    layers = _layers(network)
    logits = logits_of(network, frames).double()
    right, margin = logits.argmax(dim=1) == labels, _margin(logits, labels)
    search = Perturbation(network, frames, labels, right)
    sigmas = {
        "sigma": search.find_sigma(by_magnitude=False),
        "magnitude_sigma": search.find_sigma(by_magnitude=True),
    }
    parts = Ingredients(
        layers=layers,
        starts=_layers(prepared(initial)) if initial else None,
        margin=margin if margin > 0 else math.nan,
        path_norm=path_norm(network),
        sigma=sigmas["sigma"].if_reached,
        magnitude_sigma=sigmas["magnitude_sigma"].if_reached,
        frames=len(frames),
    )
    train_error = 1 - float(right.double().mean())
    return Measured(all_measures(parts), train_error, margin, sigmas, _notes(parts, sigmas))


def prepared(network: Classifier) -> Classifier:
    """A frozen copy of the part that classifies, with batch norm folded in."""
    copy, size = frozen_copy(network), network.spec.size
    if isinstance(copy.backbone, VggUnet):
        copy.backbone.decoder = None
    probe = torch.linspace(0, 255, size * size * 3, device=network.mean.device)
    return fold_batch_norm(copy, probe.view(1, size, size, 3), required=True)


def path_norm(network: Classifier) -> float:
    """The sum over all paths of their squared weights. It is NaN unless all is linear or ReLU."""
    leaves = [layer for layer in network.backbone.modules() if not any(layer.children())]
    shape = (1, 3, network.spec.size, network.spec.size)
    if not all(isinstance(layer, PATH_LAYERS) for layer in leaves):
        return math.nan
    if not _scales_with_its_input(network.backbone, shape):
        return math.nan
    squared = frozen_copy(network.backbone).cpu().double()  # the products overflow float32
    for parameter in squared.parameters():
        parameter.square_()
    return float(squared(torch.ones(shape, dtype=torch.float64)).sum())


def _scales_with_its_input(network: nn.Module, shape: tuple[int, ...]) -> bool:
    """Without its biases a network of ReLUs does. One whose `forward` calls another non-linear
    function does not, though its layers look the same."""
    copy = frozen_copy(network).cpu().double()
    for name, parameter in copy.named_parameters():
        if name.endswith("bias"):
            parameter.zero_()
    images = torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    return torch.allclose(copy(4 * images), 4 * copy(images), rtol=1e-9, atol=0)


def _layers(network: Classifier) -> list[Tensor]:
    """They are chosen by type, so that no bias or normalisation scale counts as a layer."""
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
    if not layers:
        raise UserError(f"{network.spec.name} has no Conv2d or Linear layer to measure.")
    return [layer.weight.cpu().double() for layer in layers]


def _margin(logits: Tensor, labels: Tensor) -> float:
    own = logits.gather(1, labels[:, None])[:, 0]
    others = logits.scatter(1, labels[:, None], -math.inf).amax(dim=1)
    return float((own - others).quantile(MARGIN_QUANTILE))


def _notes(parts: Ingredients, sigmas: dict[str, Sigma]) -> list[str]:
    notes = []
    if math.isnan(parts.margin):
        notes.append("The margin is not positive, so the measures over it are unavailable.")
    if math.isnan(parts.path_norm):
        notes.append("Path norm is unavailable: the network is not all linear and ReLU.")
    if parts.starts is None:
        notes.append("Distances from the start need a run with model.keep_initial=true.")
    for name, sigma in sigmas.items():
        if not sigma.reached:
            notes.append(f"No {name} costs ten points, so its measures are unavailable.")
    return notes
