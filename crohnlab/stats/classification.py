"""Classification metrics, each with its value without every group."""

import numpy as np

from crohnlab.stats.jackknife import Resampled, average, bounded, mean_of
from crohnlab.stats.roc import auroc


def decision_metrics(
    positive: np.ndarray, flagged: np.ndarray, codes: np.ndarray
) -> dict[str, Resampled]:
    """The figures of a two-way decision by name. All arrays have shape (N,)."""
    right = positive == flagged
    sensitivity, specificity = mean_of(codes, right, positive), mean_of(codes, right, ~positive)

    def share_right(weights: np.ndarray) -> Resampled:
        # False alarms in many groups do not make a class common.
        mean = mean_of(codes, right, weights)
        groups = min(mean.groups, sensitivity.groups)
        return bounded(mean.values, np.bincount(codes, weights), groups)

    metrics = {
        "accuracy": mean_of(codes, right),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "f1": share_right(positive.astype(int) + flagged),
        "balanced_accuracy": average([sensitivity, specificity]),
        "precision": share_right(flagged),
    }
    if not positive.any():
        metrics["f1"].values[:] = np.nan
    return metrics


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
