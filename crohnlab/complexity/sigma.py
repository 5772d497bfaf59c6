"""The size of weight noise that costs ten points of training accuracy.

The textbook search bisects [0, 2] with ten passes over the training set at each step. Draws of the
noise differ far more than samples of frames do, so here more draws each see a slice of the frames.
Every sigma gets the same draws, which makes the loss of accuracy smooth enough to interpolate.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from crohnlab.models.folding import frozen_copy

TARGET, TOLERANCE = 0.1, 0.01
EPSILON = 1e-3
SMALLEST, LARGEST = 1e-5, 2.0
ROUGH_STEPS, ROUGH_DRAWS = 6, 3
FINE_STEPS, FINE_DRAWS, FINE_STRIDE = 12, 24, math.log(1.25)
SLICES, SMALLEST_SLICE, LARGEST_SLICE = 12, 32, 128
PIXELS_PER_BATCH = 256 * 32 * 32


@dataclass(frozen=True)
class Sigma:
    """Where a search ended, and whether that much noise does cost ten points."""

    value: float
    reached: bool

    @property
    def if_reached(self) -> float:
        """The value, or NaN if the search missed its target."""
        return self.value if self.reached else math.nan


def logits_of(network: nn.Module, frames: Tensor) -> Tensor:
    """The logits of uint8 frames, on the CPU, from batches on the network's device."""
    device = next(network.parameters()).device
    size = max(8, PIXELS_PER_BATCH // (frames.shape[1] * frames.shape[2]))
    with torch.inference_mode():
        return torch.cat([network(batch.to(device)).cpu() for batch in frames.split(size)])


class Perturbation:
    """Adds noise to a copy's weights. `right` marks the frames that the original gets right."""

    def __init__(
        self, network: nn.Module, frames: Tensor, labels: Tensor, right: Tensor, seed: int = 0
    ) -> None:
        self.weights, self.noisy = list(network.parameters()), frozen_copy(network)
        self.frames, self.labels, self.right, self.seed = frames, labels, right, seed
        order = torch.randperm(len(frames), generator=torch.Generator().manual_seed(seed))
        self.slices = order.tensor_split(max(1, min(SLICES, len(frames) // SMALLEST_SLICE)))
        if len(frames) > SLICES * LARGEST_SLICE:  # more frames would add time, and no precision
            self.slices = order.split(LARGEST_SLICE)[: len(frames) // LARGEST_SLICE]

    def accuracy_lost(self, sigma: float, by_magnitude: bool, draws: int) -> float:
        """The mean change in accuracy over draws of noise, each on a slice of the frames."""
        generator = torch.Generator(self.weights[0].device).manual_seed(self.seed)
        spreads = [
            (sigma**2 * weights**2 + EPSILON**2).sqrt() if by_magnitude else sigma
            for weights in self.weights
        ]
        losses = []
        for draw in range(draws):
            for noisy, weights, spread in zip(
                self.noisy.parameters(), self.weights, spreads, strict=True
            ):
                # Through a flat view: torch draws several times slower into channels-last memory.
                noisy.as_strided([noisy.numel()], [1]).normal_(generator=generator)
                noisy.mul_(spread).add_(weights)
            rows = self.slices[draw % len(self.slices)]
            right = logits_of(self.noisy, self.frames[rows]).argmax(dim=1) == self.labels[rows]
            losses.append(float(self.right[rows].float().mean() - right.float().mean()))
        return abs(float(np.mean(losses)))

    def find_sigma(self, by_magnitude: bool) -> Sigma:
        """Bisect roughly, then step until the target is crossed, and interpolate."""

        def excess(log_sigma: float, draws: int) -> float:
            return self.accuracy_lost(math.exp(log_sigma), by_magnitude, draws) - TARGET

        low, high = floor, ceiling = math.log(SMALLEST), math.log(LARGEST)
        for _ in range(ROUGH_STEPS):
            middle = (low + high) / 2
            low, high = (low, middle) if excess(middle, ROUGH_DRAWS) > 0 else (middle, high)
        here = (low + high) / 2
        over = excess(here, FINE_DRAWS)
        for step in range(FINE_STEPS):
            stride = FINE_STRIDE * max(1, step - 1)  # the rough search can be far out
            there = min(max(here - math.copysign(stride, over), floor), ceiling)
            if there == here:
                break
            beyond = excess(there, FINE_DRAWS)
            if beyond * over <= 0 and beyond != over:
                return Sigma(math.exp(here + (there - here) * over / (over - beyond)), True)
            here, over = there, beyond
        return Sigma(math.exp(here), abs(over) <= TOLERANCE)
