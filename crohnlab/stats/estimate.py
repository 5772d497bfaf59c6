"""A figure with its interval."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """A figure and the ends of its 95% interval. Each is NaN where it is undefined."""

    value: float
    low: float = math.nan
    high: float = math.nan


@dataclass(frozen=True)
class Difference(Estimate):
    """One figure minus another, with its p-value, and that p-value after Holm's correction."""

    p: float = math.nan
    p_holm: float = math.nan
