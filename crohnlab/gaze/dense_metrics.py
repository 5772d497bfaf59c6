"""The metrics that need a full-size map (Bylinskii et al. 2019)."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from crohnlab.gaze.viewing import Viewing
from crohnlab.stats.maps import centre_blob, is_blank

EPSILON = 2.2204e-16


def as_distribution(saliency: np.ndarray) -> np.ndarray:
    """The map with no negative value, scaled to sum to 1."""
    shifted = saliency - min(saliency.min(), 0)
    return shifted / np.float32(shifted.sum(dtype=float))


def auc_judd(ranked: np.ndarray, fixated: np.ndarray) -> float:
    """The area under the ROC curve of fixated pixels against all the others.

    `ranked` holds all the map's values in order. The thresholds are the fixated values.
    """
    fixated = np.sort(fixated)
    thresholds = fixated[::-1]
    hits = len(fixated) - np.searchsorted(fixated, thresholds)
    alarms = len(ranked) - np.searchsorted(ranked, thresholds) - hits
    rates = [
        np.r_[0, counts / total, 1]
        for counts, total in ((hits, len(fixated)), (alarms, len(ranked) - len(fixated)))
    ]
    return float(np.trapezoid(*rates))


def auc(ranked_negatives: np.ndarray, positives: np.ndarray) -> float:
    """The chance that a positive is above a negative, with a tie counted as half."""
    below = sum(np.searchsorted(ranked_negatives, positives, side) for side in ("left", "right"))
    return float(np.mean(below) / (2 * len(ranked_negatives))) if len(ranked_negatives) else np.nan


class DenseScorer:
    """Scores full-size maps of one image by the given `metrics`.

    `elsewhere` holds the fixations (K, 2) on the other images, as shares of their sides.
    """

    def __init__(self, viewing: Viewing, elsewhere: np.ndarray, metrics: Sequence[str]) -> None:
        self.viewing, self.metrics = viewing, metrics
        self.shuffled_x, self.shuffled_y = (elsewhere * viewing.shape[::-1]).astype(int).T
        centre = as_distribution(centre_blob(viewing.shape))
        self.centre_bits = np.log2(centre[viewing.y, viewing.x] + EPSILON)

    @cached_property
    def heat(self) -> np.ndarray:
        """Each observer's heat map as a row."""
        return self.viewing.heat_maps().reshape(len(self.viewing.spans), -1)

    @cached_property
    def _negative_entropy(self) -> np.ndarray:
        return np.array([heat @ np.log(heat + np.float32(1e-37)) for heat in self.heat])

    def score(self, saliency: np.ndarray, observers: Sequence[int]) -> dict[str, list[float]]:
        """By metric, the map's score for each of these observers. A constant map has none."""
        if is_blank(saliency):
            return {}
        viewing, wanted = self.viewing, self.metrics
        spans = [viewing.spans[observer] for observer in observers]
        fixated, density = saliency[viewing.y, viewing.x], as_distribution(saliency)
        flat, scores = density.ravel(), {}
        if "sim" in wanted:
            scores["sim"] = [float(np.minimum(flat, self.heat[at]).sum()) for at in observers]
        if "kl" in wanted:
            logs = np.log(flat + np.float32(EPSILON))
            scores["kl"] = [self._negative_entropy[at] - self.heat[at] @ logs for at in observers]
        if "auc_judd" in wanted:
            ranked = np.sort(saliency, axis=None)
            scores["auc_judd"] = [auc_judd(ranked, fixated[span]) for span in spans]
        if "auc_shuffled" in wanted:
            negatives = np.sort(saliency[self.shuffled_y, self.shuffled_x])
            scores["auc_shuffled"] = [auc(negatives, fixated[span]) for span in spans]
        if "information_gain" in wanted:
            bits = np.log2(density[viewing.y, viewing.x] + EPSILON) - self.centre_bits
            scores["information_gain"] = [float(bits[span].mean()) for span in spans]
        return scores
