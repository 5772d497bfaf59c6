"""The measures. docs/generalization.md gives their formulas."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from crohnlab.complexity.sigma import EPSILON, Perturbation, Sigma, logits_of
from crohnlab.models.classifier import Classifier
from crohnlab.models.folding import fold_batch_norm, frozen_copy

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


@dataclass
class Measured:
    values: dict[str, float]  # NaN where unavailable
    train_error: float
    margin: float
    sigmas: dict[str, Sigma]
    notes: list[str]  # why anything is unavailable


def prepared(network: Classifier) -> Classifier:
    """A frozen copy of the part that classifies, with batch norm folded in."""
    copy, size = frozen_copy(network), network.spec.size
    if getattr(copy.backbone, "decoder", None) is not None:
        copy.backbone.decoder = None
    probe = torch.linspace(0, 255, size * size * 3, device=network.mean.device)
    return fold_batch_norm(copy, probe.view(1, size, size, 3))


def _layers(network: nn.Module) -> list[Tensor]:
    """By type, so that no bias or normalisation scale counts as a layer."""
    kinds = (nn.Conv2d, nn.Linear)
    return [layer.weight.double().cpu() for layer in network.modules() if isinstance(layer, kinds)]


def _squared_spectral_norm(weights: Tensor) -> Tensor:
    matrix = weights.flatten(1)
    gram = matrix @ matrix.T if len(matrix) < matrix.shape[1] else matrix.T @ matrix
    return torch.linalg.eigvalsh(gram)[-1]


def path_norm(network: Classifier) -> float:
    leaves = [layer for layer in network.backbone.modules() if not any(layer.children())]
    if not all(isinstance(layer, PATH_LAYERS) for layer in leaves):
        return math.nan
    squared = frozen_copy(network.backbone).cpu().double()  # the products overflow float32
    for parameter in squared.parameters():
        parameter.square_()
    return float(squared(torch.ones(1, 3, network.spec.size, network.spec.size).double()).sum())


def measure(
    trained: Classifier, initial: Classifier | None, frames: Tensor, labels: Tensor
) -> Measured:
    """`frames` is the unaugmented training set, as uint8 (m, H, W, 3)."""
    network = prepared(trained)
    logits = logits_of(network, frames).double()
    right = logits.argmax(dim=1) == labels
    others = logits.scatter(1, labels[:, None], -math.inf).amax(dim=1)
    margin = float((logits.gather(1, labels[:, None])[:, 0] - others).quantile(MARGIN_QUANTILE))
    search = Perturbation(network, frames, labels, right)
    sigmas = {"sigma": search.find_sigma(False), "magnitude_sigma": search.find_sigma(True)}
    paths = path_norm(network)
    values = formulas(
        _layers(network),
        _layers(prepared(initial)) if initial else None,
        margin if margin > 0 else math.nan,
        paths,
        [sigma.value if sigma.reached else math.nan for sigma in sigmas.values()],
        len(frames),
    )
    notes = {
        "The margin is not positive, so the measures over it are unavailable.": margin <= 0,
        "Path norm is unavailable: the network is not all linear and ReLU.": math.isnan(paths),
        "Distances from the start need a run with model.keep_initial=true.": initial is None,
    }
    for name, sigma in sigmas.items():
        notes[f"No {name} costs ten points, so its measures are unavailable."] = not sigma.reached
    return Measured(
        values,
        1 - float(right.double().mean()),
        margin,
        sigmas,
        [note for note, applies in notes.items() if applies],
    )


def formulas(
    layers: list[Tensor],
    starts: list[Tensor] | None,
    margin: float,
    paths: float,
    sigmas: list[float],
    m: int,
) -> dict[str, float]:
    """A NaN among the inputs makes just the measures that use it unavailable."""
    depth, count = len(layers), sum(map(torch.numel, layers))
    moves = [now - start for now, start in zip(layers, starts, strict=True)] if starts else None
    unknown = torch.full((depth,), math.nan)
    spectral = torch.stack([_squared_spectral_norm(one) for one in layers])
    frobenius = torch.stack([one.square().sum() for one in layers])
    distances = torch.stack([one.square().sum() for one in moves]) if moves else unknown
    sigma, relative = sigmas
    log_margin = 2 * math.log(margin)

    def constant(noise: float) -> float:
        return math.log(m / noise) + 10

    def magnitude_aware(squared_norm: Tensor) -> Tensor | float:
        if moves is None:
            return math.nan
        prior = (EPSILON**2 + (relative**2 + 1) * squared_norm / count).log()
        posterior = sum((EPSILON**2 + (relative * move) ** 2).log().sum() for move in moves)
        return (count * prior - posterior) / 4 + constant(relative)

    found: dict[str, Any] = {
        "params": sum(one[0].numel() * (len(one) + 1) for one in layers),
        "inverse_margin": margin**-2,
        "fro_dist": distances.sum(),
        "param_norm": frobenius.sum(),
        "path_norm": paths,
        "path_norm_over_margin": paths / margin**2,
        "pacbayes_flatness": sigma**-2,
        "pacbayes_init": distances.sum() / (4 * sigma**2) + constant(sigma),
        "pacbayes_orig": frobenius.sum() / (4 * sigma**2) + constant(sigma),
        "pacbayes_mag_flatness": relative**-2,
        "pacbayes_mag_init": magnitude_aware(distances.sum()),
        "pacbayes_mag_orig": magnitude_aware(frobenius.sum()),
    }
    for name, norms in (("spec", spectral), ("fro", frobenius)):
        for suffix, product in (
            ("", norms.log().sum()),
            ("_over_margin", norms.log().sum() - log_margin),
        ):
            found[f"log_prod_of_{name}{suffix}"] = product
            found[f"log_sum_of_{name}{suffix}"] = math.log(depth) + product / depth
    main = found["log_prod_of_spec_over_margin"]
    found |= {
        "fro_over_spec": (frobenius / spectral).sum(),
        "log_spec_orig_main": main + (frobenius / spectral).sum().log(),
        "log_spec_init_main": main + (distances / spectral).sum().log(),
        "dist_spec_init": sum(map(_squared_spectral_norm, moves)) if moves else math.nan,
    }
    return {name: float(value) for name, value in found.items()}
