"""A fitted mixed model, with its tests, marginal means and contrasts."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from crohnlab.errors import UserError, counted, listed, suggestion
from crohnlab.stats.jackknife import TAIL
from crohnlab.stats.mixed.cross_check import fit_statsmodels
from crohnlab.stats.mixed.design import INTERCEPT, Design, build_design
from crohnlab.stats.mixed.estimates import Estimates
from crohnlab.stats.mixed.formula import parse_formula
from crohnlab.stats.mixed.laplace import Laplace
from crohnlab.stats.mixed.reml import Reml
from crohnlab.stats.mixed.variables import BINOMIAL, GAUSSIAN

ENGINES = ("reml", "statsmodels")
RESIDUAL = "residual"


@dataclass(frozen=True)
class Test:
    """An estimate with its 95% interval and its test against zero. `Test()` is undefined.

    Where `df` is infinite, as in a binomial model, `t` is a z statistic.
    """

    estimate: float = math.nan
    se: float = math.nan
    df: float = math.nan
    t: float = math.nan
    p: float = math.nan
    low: float = math.nan
    high: float = math.nan


@dataclass(frozen=True)
class Covariance:
    """How two random effects of one grouping factor vary together."""

    group: str
    first: str
    second: str
    covariance: float
    correlation: float


@dataclass(frozen=True, repr=False)
class MixedModel:
    """A fitted model. In a binomial one, every estimate is in log odds."""

    design: Design
    estimates: Estimates

    def __repr__(self) -> str:
        heading = f"{self.design.formula.text} ({self.family}, {len(self.design.response):,} rows)"
        return "\n".join([heading, self.coefficients.to_string(), *self.notes])

    @property
    def family(self) -> str:
        """Either "gaussian" or "binomial"."""
        return GAUSSIAN if self.design.trials is None else BINOMIAL

    @property
    def fixed(self) -> dict[str, Test]:
        """The test of each fixed coefficient, under the name that R gives it."""
        names = self.design.names
        return dict(zip(names, map(self.test, np.eye(len(names))), strict=True))

    @property
    def coefficients(self) -> pd.DataFrame:
        """The fixed coefficients as a table, with a column for each field of `Test`."""
        rows = {name: asdict(test) for name, test in self.fixed.items()}
        return pd.DataFrame.from_dict(rows, orient="index")

    @property
    def variances(self) -> dict[str, float]:
        """The variances: `group` for an intercept, `x|group` for a slope, and `residual`."""
        variances = {
            variance_name(name, term.group): float(variance)
            for term, matrix in zip(
                self.design.effects, self.estimates.random_covariances, strict=True
            )
            for name, variance in zip(term.names, matrix.diagonal(), strict=True)
        }
        residual = self.estimates.residual_variance
        return variances if residual is None else variances | {RESIDUAL: float(residual)}

    @property
    def covariances(self) -> list[Covariance]:
        """One for each pair of random effects that the formula lets correlate."""
        pairs = []
        for term, matrix in zip(
            self.design.effects, self.estimates.random_covariances, strict=True
        ):
            for (i, first), (j, second) in combinations(enumerate(term.names), 2):
                covariance, spread = float(matrix[i, j]), math.sqrt(matrix[i, i] * matrix[j, j])
                correlation = covariance / spread if spread else math.nan
                pairs.append(Covariance(term.group, first, second, covariance, correlation))
        return pairs

    @property
    def singular(self) -> bool:
        """Whether a variance is estimated at zero, or a correlation at its limit."""
        return self.estimates.singular

    @property
    def notes(self) -> list[str]:
        """What a reader of the figures must know, in sentences."""
        design = self.design
        notes = list(design.doubts)
        if design.dropped:
            gaps = listed(f"{name} in {count:,}" for name, count in design.missing.items())
            rows = counted(
                design.dropped, "row with a missing value is", "rows with a missing value are"
            )
            notes.append(f"{rows} left out: {gaps}.")
        if self.singular:
            limit = ", or a correlation at its limit" if self.covariances else ""
            notes.append(f"The fit is singular: a variance is estimated at zero{limit}.")
        if not self.estimates.converged:
            notes.append("The optimiser did not converge: do not rely on these figures.")
        return notes

    def test(self, weights: np.ndarray) -> Test:
        """Test a weighted sum of the fixed coefficients against zero."""
        fitted = self.estimates
        estimate, variance = weights @ fitted.coefficients, weights @ fitted.covariance @ weights
        df = np.inf
        if sensitivity := fitted.sensitivity:  # Satterthwaite's approximation
            gradient = sensitivity.gradient @ weights @ weights
            df = 2 * variance**2 / (gradient @ sensitivity.covariance @ gradient)
        se = variance**0.5
        margin = special.stdtrit(df, 1 - TAIL) * se
        t = estimate / se
        p = 2 * special.stdtr(df, -abs(t))
        return Test(*map(float, (estimate, se, df, t, p, estimate - margin, estimate + margin)))

    def mean(self, at: Mapping[str, str]) -> Test:
        """The marginal mean at some factors' levels, such as `{"group": "expert"}`."""
        return self.test(self._mean_row(at))

    def difference(self, first: Mapping[str, str], second: Mapping[str, str]) -> Test:
        """The first marginal mean minus the second."""
        return self.test(self._mean_row(first) - self._mean_row(second))

    def levels_of(self, factor: str) -> list[str]:
        """A fixed factor's levels, of which the first is the reference."""
        levels = self.design.levels
        if factor in self.design.covariate_means:
            raise UserError(
                f"{factor} is fitted as a slope. Write factor({factor}) in the formula."
            )
        if factor not in levels:
            hint = suggestion(factor, levels) if levels else "The formula has none."
            raise UserError(f"'{factor}' is not a fixed factor. {hint}")
        return levels[factor]

    def _mean_row(self, at: Mapping[str, str]) -> np.ndarray:
        for factor, level in at.items():
            if level not in (levels := self.levels_of(factor)):
                raise UserError(
                    f"{factor} has no level {level!r}. {suggestion(str(level), levels)}"
                )
        return self.design.mean_row(at)


def variance_name(effect: str, group: str) -> str:
    """The key of a random effect in `MixedModel.variances`."""
    return group if effect == INTERCEPT else f"{effect}|{group}"


def fit_design(design: Design, engine: str = "reml") -> MixedModel:
    """Fit a design: by REML if its outcome is Gaussian, and by Laplace's approximation if not."""
    if engine not in ENGINES:
        raise UserError(f"There is no engine '{engine}'. {suggestion(engine, ENGINES)}")
    if engine == "statsmodels":
        return MixedModel(design, fit_statsmodels(design))
    if design.trials is None:
        return MixedModel(design, Reml(design).fit(design.response))
    return MixedModel(design, Laplace(design).fit())


def fit_mixed(
    formula: str, data_frame: pd.DataFrame, engine: str = "reml", *, family: str | None = None
) -> MixedModel:
    """Fit a mixed model that is written in lme4's notation.

    Args:
        formula: Such as `"score ~ group * x + (x|observer) + (1|image)"`, or
            `"cbind(found, lesions - found) ~ mode + (1|reader)"` for counts.
        data_frame: One row for each observation. Numeric columns are covariates, and the others
            are factors. A Categorical's first category is its reference level. Rows with a
            missing value are left out, and `notes` says so.
        engine: "statsmodels" is a slow cross-check for Gaussian random intercepts.
        family: "gaussian" or "binomial". An outcome with only two values needs one of them.

    Example:
        >>> model = fit_mixed("found ~ mode + (1|reader) + (1|lesion)", table, family="binomial")
        >>> model.coefficients
        >>> model.difference({"mode": "assisted"}, {"mode": "alone"}).p
    """
    design = build_design(parse_formula(formula), data_frame, family)
    for doubt in design.doubts:
        warnings.warn(doubt, stacklevel=2)
    return fit_design(design, engine)
