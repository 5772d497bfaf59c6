"""A figure with its interval."""

import math
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Estimate:
    """A figure and the ends of its 95% interval. Each is NaN where it is undefined."""

    value: float
    low: float = math.nan
    high: float = math.nan

    # TRANSITIONAL: for callers that still treat this as a dictionary
    def keys(self) -> Any:
        return vars(self).keys()

    def __getitem__(self, key: str) -> Any:
        return getattr(self, key)


@dataclass(frozen=True)
class Difference(Estimate):
    """One figure less another, with its p-value, and that p-value after Holm's correction."""

    p: float = math.nan
    p_holm: float = math.nan
