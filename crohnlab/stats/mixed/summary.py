"""Everything that the `mixed` verb says about a model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations, product
from typing import Any

import numpy as np
from scipy import special

from crohnlab.errors import UserError
from crohnlab.files.sheets import TableSource
from crohnlab.stats.estimate import Estimate
from crohnlab.stats.mixed.design import build_design
from crohnlab.stats.mixed.formula import parse_formula
from crohnlab.stats.mixed.model import Covariance, MixedModel, Test, fit_design
from crohnlab.stats.mixed.table import read_model_table
from crohnlab.stats.mixed.variables import BINOMIAL
from crohnlab.stats.significance import holm

MAX_CONTRASTS = 2000


class _Row:
    """A row of results, which is stored with its test's fields among its own."""

    test: Test

    def as_stored(self) -> dict[str, Any]:
        stored: dict[str, Any] = {}
        for name, value in vars(self).items():
            if value is not None:
                stored |= asdict(self.test) if name == "test" else {name: value}
        return stored


@dataclass(frozen=True)
class Coefficient(_Row):
    """A fixed effect. For the intercept of a binomial model, `odds_ratio` is plain odds."""

    term: str
    test: Test
    odds_ratio: Estimate | None


@dataclass(frozen=True)
class MarginalMean(_Row):
    """The mean at some levels. A binomial model's probability holds where random effects are 0."""

    at: dict[str, str]
    test: Test
    probability: Estimate | None


@dataclass(frozen=True)
class Contrast(_Row):
    """The difference between two levels' marginal means."""

    factor: str
    contrast: str
    at: dict[str, str]
    test: Test
    p_holm: float
    odds_ratio: Estimate | None


@dataclass(frozen=True)
class Summary:
    """A model's results, under the keys that `mixed --json` prints."""

    formula: str
    family: str
    engine: str
    n: int
    dropped: int
    levels: dict[str, int]  # of each grouping factor
    fixed: list[Coefficient]
    variances: dict[str, float]
    covariances: list[Covariance]
    minus_2_log_likelihood: float
    singular: bool
    converged: bool
    means: list[MarginalMean]
    contrasts: list[Contrast]
    notes: list[str]


def analyse_table(
    source: TableSource,
    formula: str,
    family: str | None = None,
    means: str | None = None,
    by: str | None = None,
    engine: str = "reml",
) -> Summary:
    """Read a table, fit a model to it, and summarise the model."""
    parsed = parse_formula(formula)
    table, notes = read_model_table(source, parsed)
    summary = summarise(fit_design(build_design(parsed, table, family), engine), means, by)
    return replace(summary, notes=[*notes, *summary.notes])


def summarise(model: MixedModel, means: str | None = None, by: str | None = None) -> Summary:
    """Marginal means and contrasts cover `means` within `by`; by default, each factor alone."""
    design, estimates = model.design, model.estimates
    strata = [{by: level} for level in model.levels_of(by)] if by else [{}]
    factors = [means] if means else [name for name in design.levels if name != by]
    if by and factors in ([], [by]):
        raise UserError(
            f"--by {by} needs another factor, whose means it splits. Write --means {by}."
        )
    cases = list(product(factors, strata))
    engine = "laplace" if model.family == BINOMIAL else "reml"
    if model.family != BINOMIAL and estimates.sensitivity is None:
        engine = "statsmodels"
    return Summary(
        formula=design.formula.text,
        family=model.family,
        engine=engine,
        n=len(design.response),
        dropped=design.dropped,
        levels={term.group: term.levels for term in design.effects},
        fixed=[
            Coefficient(name, test, _odds_ratio(model, test)) for name, test in model.fixed.items()
        ],
        variances=model.variances,
        covariances=model.covariances,
        minus_2_log_likelihood=estimates.minus_2_log_likelihood,
        singular=model.singular,
        converged=estimates.converged,
        means=[
            _marginal_mean(model, {factor: level} | stratum)
            for factor, stratum in cases
            for level in model.levels_of(factor)
        ],
        contrasts=_contrasts(model, cases),
        notes=model.notes,
    )


def _marginal_mean(model: MixedModel, at: dict[str, str]) -> MarginalMean:
    test = model.mean(at)
    probability = Estimate(*special.expit([test.estimate, test.low, test.high]))
    return MarginalMean(at, test, probability if model.family == BINOMIAL else None)


def _odds_ratio(model: MixedModel, test: Test) -> Estimate | None:
    if model.family != BINOMIAL:
        return None
    with np.errstate(over="ignore"):
        return Estimate(*np.exp([test.estimate, test.low, test.high]))


def _contrasts(model: MixedModel, cases: Sequence[tuple[str, dict[str, str]]]) -> list[Contrast]:
    contrasts = []
    for factor, stratum in cases:
        levels = model.levels_of(factor)
        rows = {level: model.design.mean_row({factor: level} | stratum) for level in levels}
        pairs = list(combinations(levels, 2))
        if len(pairs) > MAX_CONTRASTS:  # each level against the first, then
            pairs = pairs[: len(levels) - 1]
        for first, second in pairs:
            test = model.test(rows[second] - rows[first])
            name = f"{second} - {first}"
            contrasts.append(
                Contrast(factor, name, stratum, test, test.p, _odds_ratio(model, test))
            )
    adjusted = holm([contrast.test.p for contrast in contrasts])
    return [replace(row, p_holm=p) for row, p in zip(contrasts, adjusted, strict=True)]
