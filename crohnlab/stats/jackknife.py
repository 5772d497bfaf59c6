"""Intervals and paired tests that resample whole groups, by leaving out one at a time.

With the 20 or so patients of a typical study, a percentile bootstrap is too narrow. The jackknife
with Student's t keeps its coverage there, has no random error, and has a closed form for counts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from crohnlab.stats.estimate import Difference, Estimate

LEAST_GROUPS = 5
MOST_GROUPS = 2000
TAIL = 0.025
SHARE = (0.0, 1.0)
UNBOUNDED = (-np.inf, np.inf)


def group_codes(groups: Any) -> np.ndarray:
    """Number the groups from 0, whatever the rows' order. Thousands are bundled at random, which
    bounds time and memory and leaves the variance unbiased."""
    codes, names = pd.factorize(np.asarray(groups), sort=True)
    if len(names) <= MOST_GROUPS:
        return codes
    return np.random.default_rng(0).permutation(len(names))[codes] % MOST_GROUPS


def sums_without(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The sum of `values` over all rows, then over the rows outside each group in turn."""
    by_group = np.zeros((codes.max() + 1, *values.shape[1:]))
    np.add.at(by_group, codes, values.astype(float))
    total = by_group.sum(axis=0, keepdims=True)
    return np.concatenate([total, total - by_group])


def ratio(numerator: Any, denominator: Any) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return numerator / np.where(np.abs(denominator) < 1e-9, np.nan, denominator)


@dataclass
class Resampled:
    values: np.ndarray  # on all the data, then without each group
    groups: int  # how many groups bear on it: for sensitivity, those with a lesion
    bounds: tuple[float, float] = SHARE

    @property
    def value(self) -> float:
        return float(self.values[0])

    @property
    def variance(self) -> float:
        return float(np.var(self.values[1:]) * (len(self.values) - 2))


def mean_of(codes: np.ndarray, values: np.ndarray, weights: np.ndarray | None = None) -> Resampled:
    weights = np.ones(len(codes)) if weights is None else weights
    means = ratio(sums_without(codes, values * weights), sums_without(codes, weights))
    return Resampled(means, int(np.count_nonzero(np.bincount(codes, weights))))


def average(parts: Sequence[Resampled]) -> Resampled:
    values = np.mean([part.values for part in parts], axis=0)
    return Resampled(values, min(part.groups for part in parts), parts[0].bounds)


def _over_seeds(seeds: Sequence[Resampled]) -> tuple[float, int]:
    """The variance that training's luck adds to a mean over seeds, with its degrees of freedom.

    Seeds also differ because they err on different groups. Resampling the groups already counts
    that part, so it is taken out.
    """
    count = len(seeds)
    if count == 1:
        return 0.0, 1
    mean = average(seeds)
    counted = sum(Resampled(seed.values - mean.values, 0).variance for seed in seeds) / (count - 1)
    between = float(np.var([seed.value for seed in seeds], ddof=1))
    return max(0.0, between - counted) / count, count - 1


def _combine(parts: Sequence[tuple[float, int]]) -> tuple[float, float]:
    """A standard error, and Satterthwaite's degrees of freedom, from (variance, df) parts."""
    variance = sum(part for part, _ in parts)
    spread = sum(part**2 / df for part, df in parts)
    return variance**0.5, variance**2 / spread if spread > 0 else parts[0][1]


def _logit_interval(value: float, margin: float) -> tuple[float, float]:
    centre, width = special.logit(value), margin / (value * (1 - value))
    return special.expit(centre - width), special.expit(centre + width)


def plain_interval(value: float, margin: float) -> tuple[float, float]:
    return value - margin, value + margin


def estimate(
    *seeds: Resampled, interval: Callable[[float, float], tuple[float, float]] = _logit_interval
) -> Estimate:
    """The mean over seeds with its 95% interval. By default it is a share, between 0 and 1."""
    mean = average(seeds)
    value, low, high = mean.value, np.nan, np.nan
    if mean.groups >= LEAST_GROUPS and np.isfinite(mean.values).all():
        error, df = _combine([(mean.variance, mean.groups - 1), _over_seeds(seeds)])
        if mean.bounds != SHARE:
            margin = special.stdtrit(df, 1 - TAIL) * error
            low, high = np.clip(plain_interval(value, margin), *mean.bounds)
        elif interval is _logit_interval and error < 1e-9:
            low, high = exact_interval(value, mean.groups)
        else:
            low, high = interval(value, special.stdtrit(df, 1 - TAIL) * error)
    return Estimate(value, float(low), float(high))


def exact_interval(share: float, trials: int) -> tuple[float, float]:
    """Clopper-Pearson. A perfect score has no spread to resample, yet is not certain."""
    hits = min(max(share, 0), 1) * trials
    low = special.betaincinv(hits, trials - hits + 1, TAIL) if hits > 1e-9 else 0.0
    high = special.betaincinv(hits + 1, trials - hits, 1 - TAIL) if hits < trials - 1e-9 else 1.0
    return low, high


def paired_difference(first: Sequence[Resampled], second: Sequence[Resampled]) -> Difference:
    """First less second on the same groups, each averaged over its seeds, with a p-value."""
    a, b = average(first), average(second)
    difference = Resampled(a.values - b.values, min(a.groups, b.groups))
    value, margin, p = difference.value, np.nan, np.nan
    if difference.groups >= LEAST_GROUPS and np.isfinite(difference.values).all():
        over_groups = (difference.variance, difference.groups - 1)
        error, df = _combine([over_groups, _over_seeds(first), _over_seeds(second)])
        if error > 1e-12:
            margin = special.stdtrit(df, 1 - TAIL) * error
            p = 2 * special.stdtr(df, -abs(value) / error)
        else:  # every group moved alike: a sign test
            p = 1.0 if abs(value) < 1e-12 else 2.0 ** (1 - difference.groups)
    return Difference(value, value - margin, value + margin, float(p))


def defined_mean(values: np.ndarray, groups: np.ndarray, share: bool = False) -> Estimate:
    """The mean of the values that are not NaN. The caller reports how many were."""
    defined = np.isfinite(values)
    mean = mean_of(group_codes(groups), np.where(defined, values, 0), defined)
    return estimate(mean) if share else estimate(mean, interval=plain_interval)
