"""ROC curves, and the area under them with groups or for independent frames (DeLong 1988)."""

from typing import TypedDict

import numpy as np
from scipy import sparse, special

from crohnlab.stats.estimate import Estimate
from crohnlab.stats.jackknife import (
    SHARE,
    TAIL,
    Resampled,
    groups_of_rarer_side,
    ratio,
    sums_without,
)
from crohnlab.stats.reweighting import unseen_rows

DELONG_ROWS = 40


def _levels(scores: np.ndarray) -> np.ndarray:
    """Each row's rank among the distinct scores."""
    return np.unique(scores, return_inverse=True)[1]


def _wins_at_level(positives: np.ndarray, negatives: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The negatives below each level, and the positives above it. Ties count half."""
    below = np.cumsum(negatives) - negatives / 2
    return below, positives.sum() - np.cumsum(positives) + positives / 2


def _wins(positive: np.ndarray, level: np.ndarray) -> np.ndarray:
    """For each row, how many of the other class it is rightly ranked against."""
    below, above = _wins_at_level(np.bincount(level, positive), np.bincount(level, ~positive))
    return np.where(positive, below[level], above[level])


class _WeightedArea:
    """The AUROC for any weights of the groups."""

    def __init__(self, positive: np.ndarray, level: np.ndarray, codes: np.ndarray) -> None:
        # Neighbouring levels that hold only one and the same class can be merged, and most are.
        share = np.bincount(level, positive) / np.bincount(level)
        differs = (share[1:] != share[:-1]) | (share[1:] % 1 > 0)
        stretch = np.append(0, np.cumsum(differs))[level]
        shape = (stretch.max() + 1, codes.max() + 1)
        sides = (positive, ~positive)
        self.counts = [
            sparse.csr_array((np.ones(side.sum()), (stretch[side], codes[side])), shape)
            for side in sides
        ]
        self.transposed = [counts.T for counts in self.counts]
        self.sizes = np.array([np.bincount(codes, side) for side in sides])
        # Each class brings half of the unseen group, whose rows then spoil a whole group's pairs.
        whole = [unseen_rows(sizes.sum(), int(np.count_nonzero(sizes))) for sizes in self.sizes]
        self.unseen = np.array(whole) / 2

    def at(self, weights: np.ndarray, unseen: float) -> tuple[float, np.ndarray]:
        seen = weights[:-1]
        below, above = _wins_at_level(*(counts @ seen for counts in self.counts))
        wins = self.transposed[0] @ below + self.transposed[1] @ above
        seen_rows = self.sizes @ seen
        rows = seen_rows + self.unseen * weights[-1]
        # Counting from the unseen group's own score, the pairs that it is part of add nothing.
        gains = (wins - unseen * seen_rows[::-1] @ self.sizes) / rows.prod()
        distance = seen @ gains / 2
        growth = np.append(1 / rows @ self.sizes, 1 / rows @ self.unseen)
        return unseen + distance, np.append(gains, 0) - distance * growth


def auroc(positive: np.ndarray, scores: np.ndarray, codes: np.ndarray) -> Resampled:
    """The area under the ROC curve: how often a positive row outscores a negative one.

    All arrays have shape (N,), and `codes` comes from `group_codes`.

    Example:
        >>> estimate(auroc(is_lesion, scores, group_codes(patients)))
    """
    level = _levels(scores)
    wins, negatives = _wins(positive, level), np.bincount(codes, ~positive)
    # Leaving out a group removes its rows' wins, which count its inner pairs twice.
    by_group_then_score = _wins(positive, _levels(codes * len(scores) + level))
    in_earlier_groups = (np.cumsum(negatives) - negatives)[codes]
    inner = np.bincount(codes, (by_group_then_score - in_earlier_groups) * positive)
    removed = np.concatenate([[0], np.bincount(codes, wins) - inner])
    pairs = sums_without(codes, positive) * sums_without(codes, ~positive)
    values = ratio(wins[positive].sum() - removed, pairs)
    groups = groups_of_rarer_side(positive, codes)
    return Resampled(values, groups, SHARE, _WeightedArea(positive, level, codes))


def _delong(positive: np.ndarray, wins: np.ndarray) -> tuple[float, float]:
    of_positives, of_negatives = (
        wins[positive] / (~positive).sum(),
        wins[~positive] / positive.sum(),
    )
    variance = sum(np.var(side, ddof=1) / len(side) for side in (of_positives, of_negatives))
    return float(of_positives.mean()), float(variance) ** 0.5


def delong_is_reliable(positive: np.ndarray, area: float) -> bool:
    """Whether there are enough rows of each class, and the area is far enough from 0 and 1."""
    return min(positive.sum(), (~positive).sum()) >= DELONG_ROWS and 0.1 <= area <= 0.9


def delong_interval(positive: np.ndarray, scores: np.ndarray) -> Estimate:
    """The AUROC of independent rows, with DeLong's 95% interval."""
    area, error = _delong(positive, _wins(positive, _levels(scores)))
    margin = special.ndtri(1 - TAIL) * error
    return Estimate(area, max(0.0, area - margin), min(1.0, area + margin))


class DeLongTest(TypedDict):
    """The statistic and the p-value, which are NaN if either class has under two rows."""

    z: float
    p: float


def delong_test(positive: np.ndarray, first: np.ndarray, second: np.ndarray) -> DeLongTest:
    """DeLong's paired test of two models' AUROCs on the same independent rows."""
    if min(positive.sum(), (~positive).sum()) < 2:
        return {"z": np.nan, "p": np.nan}
    more_wins = _wins(positive, _levels(first)) - _wins(positive, _levels(second))
    difference, error = _delong(positive, more_wins)
    z = float(ratio(difference, error)) if difference else 0.0
    return {"z": z, "p": float(2 * special.ndtr(-abs(z)))}


def roc_curve(positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates, from the highest threshold down."""
    level = _levels(-scores)
    false, true = (
        np.append(0, np.cumsum(np.bincount(level, side))) for side in (~positive, positive)
    )
    return ratio(false, false[-1]), ratio(true, true[-1])
