"""Intervals and paired tests that treat whole groups, such as patients, as the observations.

Every figure is first worked out without each group in turn, which has no random error and a closed
form for counts. Bounded figures then get the interval of `reweighting`. Unbounded ones, and
differences, get the jackknife's standard error with Student's t. See docs/intervals.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from crohnlab.errors import UserError
from crohnlab.stats.estimate import Difference, Estimate
from crohnlab.stats.reweighting import Average, Reweightable, WeightedMean, plausible_range

LEAST_GROUPS = 5
MOST_GROUPS = 2000
TAIL = 0.025
SHARE = (0.0, 1.0)
UNBOUNDED = (-np.inf, np.inf)
# Cross-validated groups are not independent: each trained the others' models. These allowances for
# that apply in full to a small study, and shrink beyond. They were set by simulation.
SMALL_STUDY = 20
INTERVAL_ALLOWANCE = 0.13
DIFFERENCE_ALLOWANCE = 0.32


def group_codes(groups: Any) -> np.ndarray:
    """Number each row's group from 0, in a way that does not depend on the order of the rows.

    More than 2,000 groups are bundled at random, which bounds time and memory and leaves the
    variance unbiased.

    Example:
        >>> group_codes(["p7", "p2", "p7"])
        array([1, 0, 1])
    """
    codes, names = pd.factorize(np.asarray(groups), sort=True)
    if len(names) <= MOST_GROUPS:
        return codes
    return np.random.default_rng(0).permutation(len(names))[codes] % MOST_GROUPS


def optional_group_codes(groups: Any | None, rows: int) -> np.ndarray:
    """Like `group_codes`, for a user's own `groups`. Without any, each row is its own group."""
    if groups is not None and (np.shape(groups) != (rows,) or np.any(pd.isna(groups))):
        raise UserError(f"`groups` must name a group for each of the {rows:,} rows.")
    return group_codes(np.arange(rows) if groups is None else groups)


def sums_without(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The sum of `values` over all rows, then over the rows outside each group in turn."""
    by_group = np.zeros((codes.max() + 1, *values.shape[1:]))
    np.add.at(by_group, codes, values.astype(float))
    total = by_group.sum(axis=0, keepdims=True)
    return np.concatenate([total, total - by_group])


def ratio(numerator: Any, denominator: Any) -> np.ndarray:
    """The quotient, which is NaN where there is nothing to divide by."""
    return numerator / np.where(np.abs(denominator) < 1e-9, np.nan, denominator)


@dataclass(frozen=True)
class Resampled:
    """A figure with what its interval needs. Give it to `estimate` or `paired_difference`."""

    values: np.ndarray  # (1 + G,): on all the rows, then without each group
    groups: int  # how many groups bear on it: for sensitivity, those with a lesion
    bounds: tuple[float, float] = UNBOUNDED
    reweightable: Reweightable | None = None  # only a bounded figure may have one
    fixed_groups: int = (
        0  # if errors can change `groups`: a count that they cannot, for reweighting
    )

    @property
    def value(self) -> float:
        """The figure on all the rows."""
        return float(self.values[0])

    @property
    def variance(self) -> float:
        """The jackknife's estimate of the figure's variance."""
        return float(np.var(self.values[1:]) * (len(self.values) - 2))

    @property
    def has_interval(self) -> bool:
        """Whether enough groups bear on the figure, and it is defined without any one of them."""
        return self.groups >= LEAST_GROUPS and bool(np.isfinite(self.values).all())


def bounded(
    values: np.ndarray,
    sizes: np.ndarray,
    groups: int | None = None,
    bounds: tuple[float, float] = SHARE,
) -> Resampled:
    """A figure that cannot pass its bounds, and rests on `sizes` (G,) rows of each group.

    Give `groups` where fewer groups bear on it than have such rows.
    """
    groups = int(np.count_nonzero(sizes)) if groups is None else groups
    return Resampled(values, groups, bounds, WeightedMean.of(values, sizes, groups))


def two_sided(
    values: np.ndarray,
    positive: np.ndarray,
    codes: np.ndarray,
    bounds: tuple[float, float] = SHARE,
) -> Resampled:
    """A bounded figure that needs both positives and negatives, such as average precision.

    It rests on the side that is concentrated in fewer groups.
    """
    sides = [np.bincount(codes, side) for side in (positive, ~positive)]
    scarcer = min(sides, key=lambda sizes: sizes.sum() ** 2 / max(sizes @ sizes, 1))
    return bounded(values, scarcer, groups_of_rarer_side(positive, codes), bounds)


def groups_of_rarer_side(positive: np.ndarray, codes: np.ndarray) -> int:
    """How many groups have a positive row, or a negative one, whichever is fewer."""
    return min(int(np.count_nonzero(np.bincount(codes, side))) for side in (positive, ~positive))


def mean_of(codes: np.ndarray, values: np.ndarray, weights: np.ndarray | None = None) -> Resampled:
    """The mean of values from 0 to 1, such as whether each frame was classed right.

    All arrays have shape (N,). `codes` comes from `group_codes`. `weights` says how many times
    each row counts, so a boolean mask picks the rows.

    Example:
        >>> sensitivity = estimate(mean_of(group_codes(patients), flagged, is_lesion))
    """
    weights = np.ones(len(codes)) if weights is None else weights
    means = ratio(sums_without(codes, values * weights), sums_without(codes, weights))
    return bounded(means, np.bincount(codes, weights))


def unbounded_mean(
    codes: np.ndarray, values: np.ndarray, weights: np.ndarray | None = None
) -> Resampled:
    """Like `mean_of`, for values that may lie anywhere."""
    mean = mean_of(codes, values, weights)
    return Resampled(mean.values, mean.groups)


def average(parts: Sequence[Resampled]) -> Resampled:
    """The mean of several figures of one kind on the same groups, such as each class's recall."""
    values = np.mean([part.values for part in parts], axis=0)
    reweightable = [part.reweightable for part in parts if part.reweightable]
    return Resampled(
        values,
        min(part.groups for part in parts),
        parts[0].bounds,
        Average(reweightable) if reweightable else None,
        min(part.fixed_groups for part in parts),
    )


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


def _quantile(df: float) -> float:
    return float(special.stdtrit(df, 1 - TAIL))


def _widening(allowance: float, groups: int) -> float:
    return 1 + allowance * min(1, SMALL_STUDY / groups) ** 0.5


def _margin(*parts: tuple[float, int]) -> float:
    error, df = _combine(parts)
    return _quantile(df) * error


def estimate(*seeds: Resampled) -> Estimate:
    """A figure with its 95% interval. With fewer than five groups, the ends are NaN.

    Given the same figure from several training seeds, it is their mean, and the interval includes
    the variation between them.

    Example:
        >>> accuracy = estimate(mean_of(group_codes(patients), predicted == truth))
        >>> accuracy.value, accuracy.low, accuracy.high
    """
    mean = average(seeds)
    if not mean.has_interval:
        return Estimate(mean.value)
    over_groups = (mean.variance, mean.groups - 1)
    margin = _margin(over_groups, _over_seeds(seeds))
    below = above = margin
    if mean.reweightable:
        groups = mean.fixed_groups or mean.groups
        # With fewer groups the unseen one grows, which already does what Student's t would.
        df = max(groups, SMALL_STUDY) - 1
        quantile = _widening(INTERVAL_ALLOWANCE, groups) * _quantile(df)
        from_seeds = max(0.0, margin**2 - _margin(over_groups) ** 2) ** 0.5
        ends = plausible_range(mean.reweightable, len(mean.values) - 1, mean.bounds, quantile)
        below, above = np.hypot(np.subtract(ends, mean.value), from_seeds)
    low, high = np.clip([mean.value - below, mean.value + above], *mean.bounds)
    return Estimate(mean.value, float(low), float(high))


def exact_interval(share: float, trials: int) -> tuple[float, float]:
    """The Clopper-Pearson interval for a share of independent trials."""
    hits = min(max(share, 0), 1) * trials
    low = special.betaincinv(hits, trials - hits + 1, TAIL) if hits > 1e-9 else 0.0
    high = special.betaincinv(hits + 1, trials - hits, 1 - TAIL) if hits < trials - 1e-9 else 1.0
    return low, high


def paired_difference(
    first: Sequence[Resampled], second: Sequence[Resampled], cross_validated: bool = True
) -> Difference:
    """The first figure minus the second on the same groups, with a 95% interval and a p-value.

    Each side is a list with that model's figure for each of its training seeds. Pass
    `cross_validated=False` if no model trained on any of these groups, as with a holdout or outside
    data. The test is then more powerful.

    Example:
        >>> paired_difference([mean_of(codes, ours == truth)], [mean_of(codes, theirs == truth)]).p
    """
    a, b = average(first), average(second)
    difference = Resampled(a.values - b.values, min(a.groups, b.groups))
    value, margin, p = difference.value, np.nan, np.nan
    if difference.has_interval:
        widening = _widening(DIFFERENCE_ALLOWANCE, difference.groups) if cross_validated else 1
        over_groups = (widening**2 * difference.variance, difference.groups - 1)
        error, df = _combine([over_groups, _over_seeds(first), _over_seeds(second)])
        if error > 1e-12:
            margin = _quantile(df) * error
            p = 2 * special.stdtr(df, -abs(value) / error)
        else:  # every group moved alike: a sign test
            p = 1.0 if abs(value) < 1e-12 else 2.0 ** (1 - difference.groups)
    return Difference(value, value - margin, value + margin, float(p))


def defined_mean(values: np.ndarray, groups: np.ndarray, share: bool = False) -> Estimate:
    """The mean of the values that are not NaN. The caller reports how many were.

    Both arrays have shape (N,). `share` says that the values lie from 0 to 1.
    """
    defined = np.isfinite(values)
    mean = mean_of if share else unbounded_mean
    return estimate(mean(group_codes(groups), np.where(defined, values, 0), defined))
