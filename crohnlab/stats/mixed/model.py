"""A fitted mixed model: tests, intervals, marginal means and contrasts."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from crohnlab.errors import UserError, suggestion
from crohnlab.stats.jackknife import TAIL
from crohnlab.stats.mixed.design import Design, build_design
from crohnlab.stats.mixed.formula import parse_formula
from crohnlab.stats.mixed.reml import Estimates, Reml
from crohnlab.stats.significance import holm

SINGULAR = 1e-4  # lme4's bound on a factor's deviation over the residual's
MAX_CONTRASTS = 2000

Test = dict[str, float]  # estimate, se, df, t, p, low, high


@dataclass
class MixedModel:
    design: Design
    estimates: Estimates

    @property
    def variances(self) -> dict[str, float]:
        return dict(zip([*self.design.random, "residual"], self.estimates.variances, strict=True))

    @property
    def singular(self) -> bool:
        *factors, residual = self.estimates.variances
        return bool(min(factors) < SINGULAR**2 * residual)

    def test(self, weights: np.ndarray) -> Test:
        """Of a weighted sum of the coefficients, against zero."""
        found = self.estimates
        estimate, variance = weights @ found.coefficients, weights @ found.covariance @ weights
        df = np.inf  # statsmodels gives only z-tests
        if found.slopes is not None:
            gradient = found.slopes @ weights @ weights
            df = 2 * variance**2 / (gradient @ found.parameter_covariance @ gradient)
        se = variance**0.5
        margin = special.stdtrit(df, 1 - TAIL) * se
        t = estimate / se
        p = 2 * special.stdtr(df, -abs(t))
        return {
            "estimate": estimate,
            "se": se,
            "df": df,
            "t": t,
            "p": p,
            "low": estimate - margin,
            "high": estimate + margin,
        }

    def mean(self, at: Mapping[str, str]) -> Test:
        return self.test(self.design.mean_row(at))

    def difference(self, first: Mapping[str, str], second: Mapping[str, str]) -> Test:
        return self.test(self.design.mean_row(first) - self.design.mean_row(second))

    def summary(self, means: str | None = None, by: str | None = None) -> dict[str, Any]:
        """Marginal means and contrasts cover `means` within `by`; by default, each factor alone."""
        design = self.design
        for name in filter(None, (means, by)):
            if name not in design.levels:
                raise UserError(
                    f"'{name}' is not a fixed factor. {suggestion(name, design.levels)}"
                )
        wanted = [name for name in ([means] if means else design.levels) if name != by]
        fixed = zip(design.names, np.eye(len(design.names)), strict=True)
        return {
            "formula": design.formula.text,
            "n": len(design.response),
            "dropped": design.dropped,
            "levels": {name: codes.max() + 1 for name, codes in design.random.items()},
            "fixed": [{"term": name, **self.test(weights)} for name, weights in fixed],
            "variances": self.variances,
            "singular": self.singular,
            "converged": self.estimates.converged,
            **self._marginal(wanted, by),
        }

    def _marginal(self, factors: Sequence[str], by: str | None) -> dict[str, Any]:
        levels = self.design.levels
        strata = [{by: level} for level in levels[by]] if by else [{}]
        means: list[dict[str, Any]] = []
        contrasts: list[dict[str, Any]] = []
        for factor, stratum in product(factors, strata):
            rows = {
                level: self.design.mean_row({factor: level} | stratum) for level in levels[factor]
            }
            means += [
                {"at": {factor: level} | stratum, **self.test(row)} for level, row in rows.items()
            ]
            pairs = list(combinations(rows, 2))
            if len(pairs) > MAX_CONTRASTS:  # each level against the first, then
                pairs = pairs[: len(rows) - 1]
            contrasts += [
                {
                    "factor": factor,
                    "contrast": f"{b} - {a}",
                    "at": stratum,
                    **self.test(rows[b] - rows[a]),
                }
                for a, b in pairs
            ]
        for contrast, p in zip(contrasts, holm([one["p"] for one in contrasts]), strict=True):
            contrast["p_holm"] = p
        return {"means": means, "contrasts": contrasts}


def fit_mixed(formula: str, table: pd.DataFrame, engine: str = "reml") -> MixedModel:
    design = build_design(parse_formula(formula), table)
    estimates = Reml(design).fit(design.response) if engine == "reml" else _fit_statsmodels(design)
    return MixedModel(design, estimates)


def _fit_statsmodels(design: Design) -> Estimates:
    """One group for all rows: with a factor as the groups, MixedLM would nest the others in it."""
    from statsmodels.regression.mixed_linear_model import MixedLM, VCSpec

    cells = len(design.response) * sum(codes.max() + 1 for codes in design.random.values())
    if cells > 2e8:
        raise UserError("This table is too large for statsmodels. Use the default engine.")
    matrices = [np.eye(codes.max() + 1)[codes] for codes in design.random.values()]
    columns = [[list(map(str, range(matrix.shape[1])))] for matrix in matrices]
    components = VCSpec(list(design.random), columns, [[matrix] for matrix in matrices])
    model = MixedLM(
        design.response, design.fixed, np.zeros(len(design.response)), exog_vc=components
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # what they warn of is in `converged` and `singular`
        result = model.fit(reml=True)
    width = len(design.names)
    variances = np.append(result.vcomp, result.scale)
    return Estimates(
        result.fe_params, result.cov_params()[:width, :width], variances, result.converged
    )
