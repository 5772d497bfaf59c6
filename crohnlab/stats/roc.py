"""ROC curves, and the area under them with groups or for independent frames (DeLong 1988)."""

import numpy as np
from scipy import special

from crohnlab.stats.estimate import Estimate
from crohnlab.stats.jackknife import TAIL, Resampled, ratio, sums_without


def _wins(positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each frame, how many of the other class it is rightly ranked against. Ties count half."""
    level = np.unique(scores, return_inverse=True)[1]
    positives, negatives = np.bincount(level, positive), np.bincount(level, ~positive)
    negatives_below = np.cumsum(negatives) - negatives / 2
    positives_above = positives.sum() - np.cumsum(positives) + positives / 2
    return np.where(positive, negatives_below[level], positives_above[level])


def auroc(positive: np.ndarray, scores: np.ndarray, codes: np.ndarray) -> Resampled:
    """Leaving out a group removes its frames' wins, which count its inner pairs twice."""
    wins = _wins(positive, scores)
    positives, negatives = np.bincount(codes, positive), np.bincount(codes, ~positive)
    level = np.unique(scores, return_inverse=True)[1]
    by_group_then_score = _wins(positive, codes * len(scores) + level)
    in_earlier_groups = (np.cumsum(negatives) - negatives)[codes]
    inner = np.bincount(codes, (by_group_then_score - in_earlier_groups) * positive)
    removed = np.concatenate([[0], np.bincount(codes, wins) - inner])
    pairs = sums_without(codes, positive) * sums_without(codes, ~positive)
    groups = min(np.count_nonzero(positives), np.count_nonzero(negatives))
    return Resampled(ratio(wins[positive].sum() - removed, pairs), int(groups))


def _delong(positive: np.ndarray, wins: np.ndarray) -> tuple[float, float]:
    of_positives, of_negatives = (
        wins[positive] / (~positive).sum(),
        wins[~positive] / positive.sum(),
    )
    variance = sum(np.var(side, ddof=1) / len(side) for side in (of_positives, of_negatives))
    return float(of_positives.mean()), float(variance) ** 0.5


def delong_interval(positive: np.ndarray, scores: np.ndarray) -> Estimate:
    area, error = _delong(positive, _wins(positive, scores))
    margin = special.ndtri(1 - TAIL) * error
    return Estimate(area, max(0.0, area - margin), min(1.0, area + margin))


def delong_test(positive: np.ndarray, first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    if min(positive.sum(), (~positive).sum()) < 2:
        return {"z": np.nan, "p": np.nan}
    difference, error = _delong(positive, _wins(positive, first) - _wins(positive, second))
    z = float(ratio(difference, error)) if difference else 0.0
    return {"z": z, "p": float(2 * special.ndtr(-abs(z)))}


def roc_curve(positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates, from the highest threshold down."""
    level = np.unique(-scores, return_inverse=True)[1]
    false, true = (
        np.append(0, np.cumsum(np.bincount(level, side))) for side in (~positive, positive)
    )
    return ratio(false, false[-1]), ratio(true, true[-1])
