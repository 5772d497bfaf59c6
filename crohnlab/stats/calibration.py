"""Whether probabilities mean what they say, and thresholds for a wanted sensitivity."""

from typing import TypedDict

import numpy as np
from scipy import special

BINS = 10
TEMPERATURES = np.geomspace(0.05, 20, 241)  # 2.5% apart, far finer than a validation set can tell


class ReliabilityBin(TypedDict):
    """The frames whose scores lie in one tenth of the scale."""

    n: int
    predicted: float  # their mean score
    observed: float  # their share of positives


def reliability(positive: np.ndarray, scores: np.ndarray) -> list[ReliabilityBin]:
    """The points of a reliability plot: one for each tenth of the scale that has frames."""
    bins = (scores * BINS).astype(int).clip(0, BINS - 1)
    return [
        {"n": int(rows.sum()), "predicted": scores[rows].mean(), "observed": positive[rows].mean()}
        for rows in (bins == index for index in np.unique(bins))
    ]


def with_temperature(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    """(rows, classes) probabilities, softened by a temperature above 1 or sharpened below it."""
    return special.softmax(np.log(probabilities.clip(1e-300)) / temperature, axis=1)


def fit_temperature(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """The temperature with the lowest cross-entropy (Guo et al. 2017).

    Targets are smoothed as in Platt (1999). Otherwise a validation set with no error would drive
    the temperature to zero.
    """
    logits = np.log(probabilities.clip(1e-300))
    smoothing = 1 / (len(truth) + 2)
    target = (
        (1 - smoothing) * logits[np.arange(len(truth)), truth] + smoothing * logits.mean(axis=1)
    ).sum()
    losses = [special.logsumexp(logits / t, axis=1).sum() - target / t for t in TEMPERATURES]
    return float(TEMPERATURES[np.argmin(losses)])


def threshold_for_sensitivity(positive: np.ndarray, scores: np.ndarray, wanted: float) -> float:
    """The highest threshold at which at least `wanted` of the positives are flagged."""
    if not positive.any():
        return np.nan
    return float(np.sort(scores[positive])[-int(np.ceil(wanted * positive.sum() - 1e-9))])
