"""The two-way figures for a script's own arrays, checked and in one call."""

import numpy as np
from numpy.typing import ArrayLike

from crohnlab.errors import UserError
from crohnlab.stats.classification import binary_metrics
from crohnlab.stats.clinical import clinical_metrics
from crohnlab.stats.estimate import Difference, Estimate
from crohnlab.stats.jackknife import Resampled, estimate, optional_group_codes, paired_difference
from crohnlab.stats.significance import with_holm


def binary_estimates(
    truth: ArrayLike, scores: ArrayLike, groups: ArrayLike | None = None, threshold: float = 0.5
) -> dict[str, Estimate]:
    """Accuracy, sensitivity, AUROC and the other figures of `evaluate`, with 95% intervals.

    Args:
        truth: (N,). 1 or True for a positive row, and 0 or False for a negative one.
        scores: (N,). The model's probability that the row is positive.
        groups: (N,). Each row's patient or video. Without it, rows count as independent.
        threshold: A row is flagged when its score is at least this.

    Example:
        >>> auroc = binary_estimates(table.lesion, table.score, table.patient)["auroc"]
        >>> auroc.value, auroc.low, auroc.high
    """
    metrics = _resample(truth, scores, groups, threshold)
    return {name: estimate(metric) for name, metric in metrics.items()}


def binary_differences(
    truth: ArrayLike,
    first: ArrayLike,
    second: ArrayLike,
    groups: ArrayLike | None = None,
    threshold: float = 0.5,
    cross_validated: bool = True,
) -> dict[str, Difference]:
    """Each figure of the first model minus the second's, with a paired interval and p-value.

    `first` and `second` are two models' scores (N,) for the same rows, and the other arguments are
    those of `binary_estimates`. Pass `cross_validated=False` if neither model trained on any of
    these groups. `p_holm` is corrected over all the figures.

    Example:
        >>> binary_differences(table.lesion, table.ours, table.theirs, table.patient)["auroc"].p
    """
    ours, theirs = (_resample(truth, scores, groups, threshold) for scores in (first, second))
    gaps = {name: paired_difference([ours[name]], [theirs[name]], cross_validated) for name in ours}
    return with_holm(gaps)


def _resample(
    truth: ArrayLike, scores: ArrayLike, groups: ArrayLike | None, threshold: float
) -> dict[str, Resampled]:
    labels, probabilities = np.asarray(truth), np.asarray(scores, dtype=float)
    if labels.ndim != 1 or not labels.size or not np.isin(labels, [0, 1]).all():
        raise UserError("`truth` must hold a 0 or a 1 for each row.")
    if probabilities.shape != labels.shape or not (abs(probabilities - 0.5) <= 0.5).all():
        raise UserError(
            f"The scores must be one probability, from 0 to 1, for each of {len(labels):,} rows."
        )
    codes = optional_group_codes(groups, len(labels))
    arrays = labels.astype(bool), probabilities >= threshold, probabilities, codes
    return binary_metrics(*arrays) | clinical_metrics(*arrays)
