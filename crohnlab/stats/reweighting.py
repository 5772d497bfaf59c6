"""The interval of a bounded figure: how far it moves when the groups are plausibly reweighted.

This is Owen's empirical likelihood over groups, with one addition. Twenty patients often include
none of a rare hard kind, so each end also weighs in a small unseen group at that extreme. Which
weights are plausible does not depend on the results, so one more error cannot raise either end.
docs/intervals.md has the simulations behind the constants.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import optimize

UNSEEN_COUNT = 0.25  # the unseen group counts as this much of an observation
UNSEEN_SHARE = 1 / 60  # its rows, as a share of all the rows
UNSEEN_SIZES = (1 / 3, 3 / 4)  # the least and the most, as multiples of an average group
MOST_STEPS = 60
TOLERANCE = 1e-8


class Reweightable(Protocol):
    """A figure that can be worked out for any weights of its G groups."""

    def at(self, weights: np.ndarray, unseen: float) -> tuple[float, np.ndarray]:
        """The figure and its gradient (G + 1,). The last weight is the unseen group's, and that
        group's own figure is `unseen`."""
        ...


def unseen_rows(rows: float, groups: int) -> float:
    """The size of the unseen group. It is at least one row, as when each patient has only one."""
    average = rows / max(groups, 1)
    return max(1.0, float(np.clip(UNSEEN_SHARE * rows, *np.multiply(UNSEEN_SIZES, average))))


@dataclass(frozen=True)
class WeightedMean:
    """A mean over rows. Other figures are treated as one, which is right to first order."""

    sizes: np.ndarray  # (G + 1,): the rows of each group, and of the unseen one
    sums: np.ndarray  # (G,)

    @classmethod
    def of(cls, values: np.ndarray, sizes: np.ndarray, groups: int) -> "WeightedMean":
        """From a figure's values (on all rows, then without each group) and the groups' sizes."""
        rows = sizes.sum()
        pulls = (values[0] - values[1:]) * (rows - sizes)
        sums = pulls + sizes * (values[0] - pulls.sum() / max(rows, 1))
        return cls(np.append(sizes, unseen_rows(rows, groups)), sums)

    def at(self, weights: np.ndarray, unseen: float) -> tuple[float, np.ndarray]:
        sums, rows = np.append(self.sums, unseen * self.sizes[-1]), weights @ self.sizes
        mean = weights @ sums / rows
        return mean, (sums - mean * self.sizes) / rows


@dataclass(frozen=True)
class Average:
    """The plain mean of several figures on the same groups."""

    parts: Sequence[Reweightable]

    def at(self, weights: np.ndarray, unseen: float) -> tuple[float, np.ndarray]:
        values, gradients = zip(*(part.at(weights, unseen) for part in self.parts), strict=True)
        return sum(values) / len(values), np.mean(gradients, axis=0)


def plausible_range(
    figure: Reweightable, groups: int, bounds: tuple[float, float], quantile: float
) -> tuple[float, float]:
    """The figure's lowest and highest value over the plausible weights of its `groups` groups.

    Weights are plausible while their likelihood-ratio statistic is at most `quantile` squared.
    """
    counts = np.append(np.ones(groups), UNSEEN_COUNT)
    return (
        _extreme(figure, counts, quantile, bounds[0], direction=-1),
        _extreme(figure, counts, quantile, bounds[1], direction=1),
    )


def _extreme(
    figure: Reweightable, counts: np.ndarray, quantile: float, bound: float, direction: int
) -> float:
    """Frank and Wolfe's method: step towards the weights that the present gradient favours."""
    weights = counts
    value, gradient = figure.at(weights, bound)
    for _ in range(MOST_STEPS):
        if np.ptp(gradient) < 1e-14:
            break
        step = _weights_favouring(direction * gradient, counts, quantile) - weights
        while direction * gradient @ step > TOLERANCE:
            further, its_gradient = figure.at(weights + step, bound)
            if direction * (further - value) > 0:
                break
            step /= 2
        else:  # nothing is left to gain
            break
        weights, value, gradient = weights + step, further, its_gradient
    return float(value)


def _weights_favouring(gains: np.ndarray, counts: np.ndarray, quantile: float) -> np.ndarray:
    """The plausible weights with the highest `weights @ gains`. They sum as `counts` do."""
    shortfalls, total = (gains.max() - gains) / np.ptp(gains), counts.sum()

    def factors(log_tilt: float) -> np.ndarray:
        tilted = 1 / (1 + np.exp(log_tilt) * shortfalls)
        return tilted * (total / (counts @ tilted))

    def excess(log_tilt: float) -> float:
        statistic = -2 * counts @ np.log(factors(log_tilt))
        return abs(statistic) ** 0.5 - quantile

    return counts * factors(optimize.brentq(excess, -8, 60, xtol=1e-9))
