"""Whether a figure differs between subgroups, such as centres or age bands."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crohnlab.stats.jackknife import Resampled, paired_difference


@dataclass(frozen=True)
class SubgroupTest:
    """The test of whether a figure is the same in all subgroups that have five groups or more."""

    compared: int  # how many subgroups those are
    p: float = np.nan  # NaN if they are fewer than two
    p_holm: float = np.nan


def subgroup_test(parts: Sequence[Resampled]) -> SubgroupTest:
    """Compare each pair of subgroups, and correct the smallest p-value for the number of pairs.

    Each part is the figure on one subgroup's rows, with the groups numbered as in the whole table.
    A group may then lie in one subgroup (a patient's sex) or in several (a bowel segment).

    Example:
        >>> codes = group_codes(patients)
        >>> subgroup_test([mean_of(codes[sex == s], right[sex == s]) for s in "FM"]).p
    """
    usable = [part for part in parts if part.has_interval]
    if len(usable) < 2:
        return SubgroupTest(len(usable))
    length = max(len(part.values) for part in usable)
    aligned = [_padded(part, length) for part in usable]
    p_values = [
        paired_difference([a], [b], cross_validated=False).p
        for a, b in itertools.combinations(aligned, 2)
    ]
    return SubgroupTest(len(usable), min(1.0, min(p_values) * len(p_values)))


def _padded(part: Resampled, length: int) -> Resampled:
    """Leaving out a group that has no row in the subgroup changes nothing."""
    missing = length - len(part.values)
    return Resampled(np.pad(part.values, (0, missing), constant_values=part.value), part.groups)
