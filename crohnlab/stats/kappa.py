"""Agreement beyond chance, with its value without every group."""

import numpy as np

from crohnlab.stats.estimate import Estimate
from crohnlab.stats.jackknife import Resampled, estimate, plain_interval, ratio, sums_without


def _means(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    return ratio(sums_without(codes, values).T, sums_without(codes, np.ones(len(codes)))).T


def _kappa(observed: np.ndarray, by_chance: np.ndarray, codes: np.ndarray) -> Estimate:
    kappa = Resampled(ratio(observed - by_chance, 1 - by_chance), codes.max() + 1)
    plain = estimate(kappa, interval=plain_interval)
    if plain.high - plain.low < 1e-12:  # no disagreement at all gives no spread to go by
        return Estimate(plain.value)
    return Estimate(plain.value, np.maximum(plain.low, -1.0), np.minimum(plain.high, 1.0))


def fleiss_kappa(votes: np.ndarray, codes: np.ndarray) -> Estimate:
    """`votes` is (items, categories), with at least two an item. Their number may vary, in which
    case every item weighs the same."""
    readers = votes.sum(axis=1)
    agreeing_pairs = (votes * (votes - 1)).sum(axis=1) / (readers * (readers - 1))
    shares = _means(codes, votes / readers[:, None])
    return _kappa(_means(codes, agreeing_pairs), (shares**2).sum(axis=1), codes)


def cohen_kappa(
    first: np.ndarray,
    second: np.ndarray,
    categories: int,
    codes: np.ndarray,
    weighted: bool = False,
) -> Estimate:
    """Two readers' category numbers. Weights are quadratic in the distance between them."""
    if not len(first):
        return Estimate(np.nan)
    identity = credit = np.eye(categories)
    if weighted:
        ranks = np.arange(categories) / max(1, categories - 1)
        credit = 1 - (ranks[:, None] - ranks) ** 2
    by_chance = (_means(codes, identity[first]) @ credit * _means(codes, identity[second])).sum(
        axis=1
    )
    return _kappa(_means(codes, credit[first, second]), by_chance, codes)
