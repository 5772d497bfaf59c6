"""Agreement between readers beyond chance."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from crohnlab.errors import UserError
from crohnlab.stats.estimate import Estimate
from crohnlab.stats.jackknife import Resampled, estimate, optional_group_codes, ratio, sums_without


def _means(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    return ratio(sums_without(codes, values).T, sums_without(codes, np.ones(len(codes)))).T


def _kappa(observed: np.ndarray, by_chance: np.ndarray, codes: np.ndarray) -> Estimate:
    values = ratio(observed - by_chance, 1 - by_chance)
    kappa = estimate(Resampled(values, codes.max() + 1, bounds=(-1.0, 1.0)))
    if kappa.high - kappa.low < 1e-12:  # no disagreement at all gives no spread to go by
        return Estimate(kappa.value)
    return kappa


def fleiss_kappa(votes: ArrayLike, groups: ArrayLike | None = None) -> Estimate:
    """Fleiss' kappa for any number of readers, with its 95% interval.

    Args:
        votes: (items, categories). How many readers put each item in each category. Every item
            needs at least two votes. Their number may vary, and every item then weighs the same.
        groups: (items,). Each item's patient or video. Without it, items count as independent.

    Example:
        >>> fleiss_kappa([[3, 0], [2, 1], [0, 3], [0, 3]]).value
        0.657...
    """
    counts = np.asarray(votes)
    are_counts = counts.dtype.kind in "iuf" and ((counts >= 0) & (counts == counts.round())).all()
    if counts.ndim != 2 or not are_counts or (counts.sum(axis=1) < 2).any():
        raise UserError(
            "fleiss_kappa takes counts, with a row for each item, a column for each category, and "
            "at least two votes in each row. From a long table of readings, "
            "pandas.crosstab(readings.image, readings.label) makes them."
        )
    if not len(counts):
        return Estimate(np.nan)
    counts, codes = counts.astype(float), optional_group_codes(groups, len(counts))
    readers = counts.sum(axis=1)
    agreeing_pairs = (counts * (counts - 1)).sum(axis=1) / (readers * (readers - 1))
    shares = _means(codes, counts / readers[:, None])
    return _kappa(_means(codes, agreeing_pairs), (shares**2).sum(axis=1), codes)


def cohen_kappa(
    first: ArrayLike,
    second: ArrayLike,
    categories: int | None = None,
    groups: ArrayLike | None = None,
    weighted: bool = False,
) -> Estimate:
    """Cohen's kappa for two readers, with its 95% interval.

    Args:
        first: (items,). One reader's answers.
        second: (items,). The other reader's answers to the same items.
        categories: Says that the answers are the numbers 0 to `categories - 1`. Without it they
            may be any labels, and the categories are those that occur, in sorted order.
        groups: (items,). Each item's patient or video. Without it, items count as independent.
        weighted: Gives a near miss partial credit, quadratic in the distance between categories.

    Example:
        >>> cohen_kappa(["N", "N", "U", "U"], ["N", "U", "U", "U"]).value
        0.5
    """
    if np.shape(first) != np.shape(second):
        raise UserError("cohen_kappa needs both readers' answers to the same items.")
    answers = np.array([first, second])
    if not answers.size:
        return Estimate(np.nan)
    if categories is None:
        numbers, labels = pd.factorize(np.array([first, second], object).ravel(), sort=True)
        answers, categories = numbers.reshape(2, -1), len(labels)
    if not np.isin(answers, np.arange(categories)).all():
        raise UserError("cohen_kappa got an answer that is missing, or is none of the categories.")
    codes = optional_group_codes(groups, answers.shape[1])
    identity = credit = np.eye(categories)
    if weighted:
        ranks = np.arange(categories) / max(1, categories - 1)
        credit = 1 - (ranks[:, None] - ranks) ** 2
    first_shares, second_shares = (_means(codes, identity[reader]) for reader in answers)
    by_chance = (first_shares @ credit * second_shares).sum(axis=1)
    return _kappa(_means(codes, credit[answers[0], answers[1]]), by_chance, codes)
