"""Classification metrics, each with its value without every group."""

from dataclasses import dataclass

import numpy as np

from crohnlab.stats.jackknife import SHARE, Resampled, average, bounded, mean_of
from crohnlab.stats.reweighting import WeightedMean, unseen_rows
from crohnlab.stats.roc import auroc


def decision_metrics(
    positive: np.ndarray, flagged: np.ndarray, codes: np.ndarray
) -> dict[str, Resampled]:
    """The figures of a two-way decision by name. All arrays have shape (N,)."""
    right = positive == flagged
    sensitivity, specificity = mean_of(codes, right, positive), mean_of(codes, right, ~positive)
    return {
        "accuracy": mean_of(codes, right),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "f1": _f1(positive, flagged, codes, sensitivity.groups),
        "balanced_accuracy": average([sensitivity, specificity]),
        "precision": _precision(positive, flagged, codes, sensitivity.groups),
    }


def _f1(positive: np.ndarray, flagged: np.ndarray, codes: np.ndarray, groups: int) -> Resampled:
    """It rests on the `groups` that have a positive: false alarms do not make a class common."""
    weights = positive.astype(int) + flagged
    values = mean_of(codes, positive == flagged, weights).values
    if not positive.any():
        values[:] = np.nan
    return bounded(values, np.bincount(codes, weights), groups)


@dataclass(frozen=True)
class _WeightedPrecision:
    """Precision for any weights of the groups, in which one more error raises neither end.

    Were the unseen group sized by the flagged rows, a missed positive would shrink it. So one that
    is all right is sized by the positives, and one that is all wrong by those and the false alarms.
    """

    flags: np.ndarray  # (G,)
    hits: np.ndarray  # (G,)
    unseen_if_wrong: float
    unseen_if_right: float

    def at(self, weights: np.ndarray, unseen: float) -> tuple[float, np.ndarray]:
        size = self.unseen_if_right if unseen else self.unseen_if_wrong
        return WeightedMean(np.append(self.flags, size), self.hits).at(weights, unseen)


def _precision(
    positive: np.ndarray, flagged: np.ndarray, codes: np.ndarray, groups: int
) -> Resampled:
    mean = mean_of(codes, positive, flagged)
    weighted = _WeightedPrecision(
        flags=np.bincount(codes, flagged),
        hits=np.bincount(codes, positive & flagged),
        unseen_if_wrong=unseen_rows((positive | flagged).sum(), groups),
        unseen_if_right=unseen_rows(positive.sum(), groups),
    )
    return Resampled(mean.values, min(mean.groups, groups), SHARE, weighted, fixed_groups=groups)


def binary_metrics(
    positive: np.ndarray, flagged: np.ndarray, scores: np.ndarray, codes: np.ndarray
) -> dict[str, Resampled]:
    """Accuracy, sensitivity, specificity, F1, balanced accuracy, precision, AUROC and Brier score.

    All arrays have shape (N,): the truth, the decision, the probability of being positive, and
    each row's group from `group_codes`.

    Example:
        >>> metrics = binary_metrics(is_lesion, scores >= 0.5, scores, group_codes(patients))
        >>> estimate(metrics["sensitivity"])
    """
    return decision_metrics(positive, flagged, codes) | {
        "auroc": auroc(positive, scores, codes),
        "brier": mean_of(codes, (scores - positive) ** 2),
    }


def class_metrics(
    truth: np.ndarray, probabilities: np.ndarray, codes: np.ndarray
) -> list[dict[str, Resampled]]:
    """Each class's `binary_metrics` against the rest, deciding by the most likely class."""
    top = probabilities.argmax(axis=1)
    return [
        binary_metrics(truth == index, top == index, scores, codes)
        for index, scores in enumerate(probabilities.T)
    ]


def multiclass_metrics(
    truth: np.ndarray,
    probabilities: np.ndarray,
    codes: np.ndarray,
    by_class: list[dict[str, Resampled]],
) -> dict[str, Resampled]:
    """Macro means go over the classes that occur: an absent class has no score, not a zero."""
    present = [by_class[index] for index in np.unique(truth)]
    return {
        "accuracy": mean_of(codes, probabilities.argmax(axis=1) == truth),
        "balanced_accuracy": average([metrics["sensitivity"] for metrics in present]),
        "macro_f1": average([metrics["f1"] for metrics in present]),
        "macro_auroc": average([metrics["auroc"] for metrics in present]),
    }


def confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """The counts as a (true class, predicted class) array."""
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)
