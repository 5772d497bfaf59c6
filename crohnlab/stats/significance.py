"""McNemar's test and Holm's correction. statsmodels has both, but takes a second to import."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypedDict, TypeVar

import numpy as np
from scipy import special

from crohnlab.stats.estimate import Difference
from crohnlab.stats.subgroups import SubgroupTest

Key = TypeVar("Key")
Tested = TypeVar("Tested", Difference, SubgroupTest)


class McNemarTest(TypedDict):
    """How many rows only one of two models gets right, and the p-value."""

    only_first_right: int
    only_second_right: int
    p: float


def mcnemar(first_right: np.ndarray, second_right: np.ndarray) -> McNemarTest:
    """McNemar's exact, two-sided test, from whether each of two models is right on each row."""
    only_first = int((first_right & ~second_right).sum())
    only_second = int((~first_right & second_right).sum())
    p = min(1.0, 2 * special.bdtr(min(only_first, only_second), only_first + only_second, 0.5))
    return {"only_first_right": only_first, "only_second_right": only_second, "p": float(p)}


def holm(p_values: Sequence[float]) -> np.ndarray:
    """The p-values after Holm's correction. An undefined one stays so, and is not counted.

    Example:
        >>> holm([0.01, 0.04])
        array([0.02, 0.04])
    """
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def with_holm(tests: Mapping[Key, Tested]) -> dict[Key, Tested]:
    """The same tests, each with its `p_holm` corrected over all of them."""
    corrected = holm([test.p for test in tests.values()])
    pairs = zip(tests.items(), corrected, strict=True)
    return {key: replace(test, p_holm=float(p)) for (key, test), p in pairs}
