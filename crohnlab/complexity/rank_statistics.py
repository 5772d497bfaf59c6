"""How well complexity measures rank models by their generalization gap."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import kendalltau

from crohnlab.errors import UserError

LEAST_EFFECTIVE_SIZE = 12
ROUNDING = 1e-6  # twelve all but saturated weights count as twelve
MAX_PAIRS = 20_000_000


def kendall(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Tau-a and tau-b, over the models that have both. A constant gives 0 and NaN."""
    both = np.isfinite(x) & np.isfinite(y)
    x, y = x[both], y[both]
    if len(x) < 2:
        return np.nan, np.nan
    pairs = len(x) * (len(x) - 1) / 2
    untied = [
        pairs - (counts * (counts - 1) / 2).sum()
        for _, counts in (np.unique(values, return_counts=True) for values in (x, y))
    ]
    if not all(untied):
        return 0.0, np.nan
    tau_b = float(kendalltau(x, y, method="asymptotic" if len(x) > 2 else "exact").statistic)
    return tau_b * (untied[0] * untied[1]) ** 0.5 / pairs, tau_b


def codes_of(table: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """A number for each row, which the rows that agree in these columns share."""
    return (
        table.groupby(list(columns)).ngroup().to_numpy() if columns else np.zeros(len(table), int)
    )


@dataclass(frozen=True)
class AxisPairs:
    """The pairs of models that differ in one hyper-parameter and in no other."""

    first: np.ndarray
    second: np.ndarray
    environment: np.ndarray  # which two configurations
    same_repeat: np.ndarray
    line: np.ndarray  # for those of one repeat: which setting of all the rest

    @staticmethod
    def along(
        table: pd.DataFrame, axis: str, axes: Sequence[str], repeat: str | None
    ) -> "AxisPairs":
        """The pairs of rows that differ in `axis` and agree in the other `axes`."""
        others = [name for name in axes if name != axis]
        rest, configuration = codes_of(table, others), codes_of(table, axes)
        if (np.bincount(rest).astype(float) ** 2).sum() > 2 * MAX_PAIRS:
            raise UserError(f"'{axis}' gives over {MAX_PAIRS:,} pairs of models. Name more --axes.")
        rows = pd.DataFrame({"rest": rest, "row": np.arange(len(table))})
        first, second = rows.merge(rows, on="rest")[["row_x", "row_y"]].to_numpy().T
        ordered = configuration[first] < configuration[second]
        first, second = first[ordered], second[ordered]
        line = codes_of(table, [*others, *filter(None, [repeat])])
        environment = pd.factorize(configuration[first] * len(table) + configuration[second])[0]
        return AxisPairs(first, second, environment, line[first] == line[second], line[first])

    def agreement(self, measure: np.ndarray, gap: np.ndarray) -> np.ndarray:
        """1 for each pair that the measure orders as the gap does, -1 if not, 0 for a tie."""
        return np.sign(measure[self.first] - measure[self.second]) * np.sign(
            gap[self.first] - gap[self.second]
        )

    def taus(self, agreement: np.ndarray) -> np.ndarray:
        """Tau-a along each line of two or more models."""
        kept = self.same_repeat & np.isfinite(agreement)
        pairs = np.bincount(self.line[kept])
        return np.bincount(self.line[kept], agreement[kept])[pairs > 0] / pairs[pairs > 0]

    def confidence(self, gap: np.ndarray, test_size: int) -> np.ndarray:
        """Each pair's weight: zero where the test set is too small to tell the two gaps apart."""
        sure = (1 - 2 * np.exp(-test_size * (gap[self.first] - gap[self.second]) ** 2 / 2)).clip(0)
        return (sure**2 - 0.5).clip(0)

    def sign_errors(self, agreement: np.ndarray, confidence: np.ndarray) -> np.ndarray:
        """The sign-error of each environment with enough weight (Dziugaite et al. 2020)."""
        weights = np.where(np.isfinite(agreement), confidence, 0)
        total, squares, wrong = (
            np.bincount(self.environment, terms)
            for terms in (weights, weights**2, weights * np.nan_to_num(1 - agreement) / 2)
        )
        kept = (total > 0) & (total**2 >= (LEAST_EFFECTIVE_SIZE - ROUNDING) * squares)
        return wrong[kept] / total[kept]
