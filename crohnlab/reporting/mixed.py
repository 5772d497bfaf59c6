"""A mixed model as tables."""

from collections.abc import Mapping

from crohnlab.reporting.document import (
    Block,
    Cell,
    Notes,
    Number,
    Table,
    count,
    number,
    p_value,
    percent,
)
from crohnlab.stats.mixed.model import RESIDUAL, Test
from crohnlab.stats.mixed.summary import Coefficient, Contrast, Summary
from crohnlab.stats.mixed.variables import BINOMIAL

ESTIMATE = "Estimate (95% interval)"
LOG_ODDS = "Log odds (95% interval)"


def effect(test: Test, style: str = ".3g") -> Number:
    """A test's estimate with its interval, as a table's cell."""
    return Number(test.estimate, test.low, test.high, style)


def mixed_blocks(summary: Summary) -> list[Block]:
    """The sentences and tables that the `mixed` verb prints."""
    is_binomial = summary.family == BINOMIAL
    header = (
        [LOG_ODDS, "SE", "z", "Odds ratio", "p"]
        if is_binomial
        else [ESTIMATE, "SE", "df", "t", "p"]
    )
    fixed = [[row.term, *_test_cells(row)] for row in summary.fixed]
    contrasts = [
        [", ".join([row.contrast, *_levels(row.at)]), *_test_cells(row), p_value(row.p_holm)]
        for row in summary.contrasts
    ]
    tables = [
        Table("Fixed effects", ["Term", *header], fixed),
        _variances(summary),
        _covariances(summary),
        _means(summary),
        Table("Contrasts", ["Contrast", *header, "p (Holm)"], contrasts),
    ]
    notes = list(summary.notes)
    if summary.engine == "statsmodels":
        notes.append("statsmodels gives z-tests, which are too generous with few levels.")
    if is_binomial:
        notes.append("These are Wald z-tests, which are too generous with few levels.")
    method = "as a logistic model by Laplace's approximation" if is_binomial else "by REML"
    return [
        f"{summary.formula}, {method} on {summary.n:,} rows.",
        *(table for table in tables if table.rows),
        Notes(notes),
    ]


def _test_cells(row: Coefficient | Contrast) -> list[Cell]:
    test = row.test
    statistic = number(test.t, ".2f")
    if row.odds_ratio is None:
        details = [number(test.df, ".1f"), statistic]
    else:
        details = [statistic, number(row.odds_ratio, ".3g")]
    return [effect(test, ".4g"), number(test.se, ".4g"), *details, p_value(test.p)]


def _levels(at: Mapping[str, str]) -> list[str]:
    return [f"{factor} {level}" for factor, level in at.items()]


def _variances(summary: Summary) -> Table:
    levels = {RESIDUAL: summary.n} | summary.levels
    rows: list[list[Cell]] = [
        [
            name,
            count(levels[name if name in levels else name.rpartition("|")[2]]),
            number(variance, ".4g"),
            number(variance**0.5, ".4g"),
        ]
        for name, variance in summary.variances.items()
    ]
    if summary.variances.keys() <= levels.keys():
        return Table("Random intercepts", ["Factor", "Levels", "Variance", "SD"], rows)
    note = "A factor's name stands for its intercept, and x|factor for its slope on x."
    return Table("Random effects", ["Effect", "Levels", "Variance", "SD"], rows, note)


def _covariances(summary: Summary) -> Table:
    rows: list[list[Cell]] = [
        [row.group, row.first, row.second, number(row.covariance, ".4g"), number(row.correlation)]
        for row in summary.covariances
    ]
    header = ["Factor", "Effect", "Other effect", "Covariance", "Correlation"]
    return Table("Correlations of random effects", header, rows)


def _means(summary: Summary) -> Table:
    rows: list[list[Cell]] = [
        [", ".join(_levels(row.at)), effect(row.test, ".4g")] for row in summary.means
    ]
    if summary.family != BINOMIAL:
        return Table("Marginal means", ["At", ESTIMATE], rows)
    for cells, row in zip(rows, summary.means, strict=True):
        cells.append(percent(row.probability))
    note = (
        "A probability holds for a typical level of each grouping factor, whose random effects "
        "are zero. The rate over all levels lies nearer to 50%."
    )
    return Table("Marginal means", ["At", LOG_ODDS, "Probability, %"], rows, note)
