"""The measures, from a network's weights and a few figures. See docs/generalization.md."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from crohnlab.complexity.sigma import EPSILON


@dataclass(frozen=True)
class Ingredients:
    """What the measures are made of. A NaN makes just the measures that use it unavailable."""

    layers: list[Tensor]  # each layer's weights, as float64 on the CPU
    starts: list[Tensor] | None  # the same before training, if they were kept
    margin: float
    path_norm: float
    sigma: float
    magnitude_sigma: float
    frames: int  # in the training set

    @cached_property
    def moves(self) -> list[Tensor]:
        """How each layer's weights changed in training. It is empty without `starts`."""
        if self.starts is None:
            return []
        return [now - start for now, start in zip(self.layers, self.starts, strict=True)]

    @cached_property
    def frobenius(self) -> Tensor:
        """Each layer's squared Frobenius norm."""
        return torch.stack([weights.square().sum() for weights in self.layers])

    @cached_property
    def distances(self) -> Tensor:
        """Each layer's squared distance from its start."""
        if not self.moves:
            return torch.full((len(self.layers),), math.nan)
        return torch.stack([move.square().sum() for move in self.moves])


def all_measures(parts: Ingredients) -> dict[str, float]:
    """Every measure, by name."""
    measures = _size_measures(parts) | _pac_bayes_measures(parts) | _spectral_measures(parts)
    return {name: float(value) for name, value in measures.items()}


def _size_measures(parts: Ingredients) -> dict[str, Tensor | float]:
    return {
        "params": sum(weights[0].numel() * (len(weights) + 1) for weights in parts.layers),
        "inverse_margin": parts.margin**-2,
        "fro_dist": parts.distances.sum(),
        "param_norm": parts.frobenius.sum(),
        "path_norm": parts.path_norm,
        "path_norm_over_margin": parts.path_norm / parts.margin**2,
    }


def _pac_bayes_measures(parts: Ingredients) -> dict[str, Tensor | float]:
    sigma, relative = parts.sigma, parts.magnitude_sigma
    count = sum(map(torch.numel, parts.layers))

    def constant(noise: float) -> float:
        return math.log(parts.frames / noise) + 10

    def magnitude_aware(squared_norm: Tensor) -> Tensor | float:
        if not parts.moves:
            return math.nan
        prior = (EPSILON**2 + (relative**2 + 1) * squared_norm / count).log()
        posterior = sum((EPSILON**2 + (relative * move) ** 2).log().sum() for move in parts.moves)
        return (count * prior - posterior) / 4 + constant(relative)

    return {
        "pacbayes_flatness": sigma**-2,
        "pacbayes_init": parts.distances.sum() / (4 * sigma**2) + constant(sigma),
        "pacbayes_orig": parts.frobenius.sum() / (4 * sigma**2) + constant(sigma),
        "pacbayes_mag_flatness": relative**-2,
        "pacbayes_mag_init": magnitude_aware(parts.distances.sum()),
        "pacbayes_mag_orig": magnitude_aware(parts.frobenius.sum()),
    }


def _spectral_measures(parts: Ingredients) -> dict[str, Tensor | float]:
    """These include the Frobenius analogues of the products over layers."""
    depth, log_margin = len(parts.layers), 2 * math.log(parts.margin)
    spectral = torch.stack([_squared_spectral_norm(weights) for weights in parts.layers])
    measures: dict[str, Tensor | float] = {}
    for name, norms in (("spec", spectral), ("fro", parts.frobenius)):
        for suffix, offset in (("", 0.0), ("_over_margin", log_margin)):
            product = norms.log().sum() - offset
            measures[f"log_prod_of_{name}{suffix}"] = product
            measures[f"log_sum_of_{name}{suffix}"] = math.log(depth) + product / depth
    main = measures["log_prod_of_spec_over_margin"]
    moved = sum(map(_squared_spectral_norm, parts.moves)) if parts.moves else math.nan
    return measures | {
        "fro_over_spec": (parts.frobenius / spectral).sum(),
        "log_spec_orig_main": main + (parts.frobenius / spectral).sum().log(),
        "log_spec_init_main": main + (parts.distances / spectral).sum().log(),
        "dist_spec_init": moved,
    }


def _squared_spectral_norm(weights: Tensor) -> Tensor:
    matrix = weights.flatten(1)
    gram = matrix @ matrix.T if len(matrix) < matrix.shape[1] else matrix.T @ matrix
    return torch.linalg.eigvalsh(gram)[-1]
