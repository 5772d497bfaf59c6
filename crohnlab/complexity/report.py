"""Rosa's tables, and a scatter plot for each measure."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from crohnlab.complexity.model_table import Models
from crohnlab.complexity.ranking import MeasureRank, Ranking
from crohnlab.errors import counted
from crohnlab.reporting import plots
from crohnlab.reporting.document import Block, Cell, Figure, Notes, Number, Rows, Table, count

MOST_POINTS = 600
STATISTICS = {
    "tau_a": "Tau-a",
    "tau_b": "Tau-b",
    "tau_b_test_error": "Tau-b, test error",
    "psi": "Psi",
    "sign_error_mean": "Sign-error",
    "sign_error_p90": "90th percentile",
}
TERMS = {
    "Gap": "A model's test error less its training error.",
    "Tau-a, tau-b": "Kendall's rank correlations, from -1 to 1. Tau-b corrects for ties.",
    "Psi": "Tau-a among models that differ in one hyper-parameter alone, averaged over them all.",
    "Sign-error": "How often a measure puts two models in the wrong order. Chance is 0.5.",
    "Environment": "Two configurations that differ in one hyper-parameter, with all their seeds.",
}


def measures_table(models: pd.DataFrame) -> Table:
    """The range of each figure over the models that `complexity measure` found."""
    rows: Rows = []
    for name, values in models.loc[:, "train_error":].items():
        figures = [Number(figure, style=".4g") for figure in values.quantile([0, 0.5, 1])]
        rows.append(
            [str(name), *(figure if values.count() else "unavailable" for figure in figures)]
        )
    return Table(counted(len(models), "model"), ["Measure", "Lowest", "Median", "Highest"], rows)


def headline(name: str, ranking: Ranking, target: str) -> str:
    """The measure with the highest tau-b in one data set, as a sentence."""
    defined = [row for row in ranking.measures if np.isfinite(row.tau_b)]
    if not defined:
        return f"No measure can be ranked against the {target} in {name}."
    best = max(defined, key=lambda row: row.tau_b)
    return (
        f"Over the {ranking.models:,} models of {name}, {best.measure} has the highest tau-b with "
        f"the {target}: {ranking_cell(best, 'tau_b')}."
    )


def ranking_cell(row: MeasureRank | None, statistic: str) -> Cell:
    """One of a measure's statistics, with its interval if it has one."""
    if row is None:
        return ""
    if statistic.startswith("sign_error") and not row.n_environments:
        return "no environments"
    if bounds := row.intervals.get(statistic):
        return Number(getattr(row, statistic), bounds.low, bounds.high)
    return Number(getattr(row, statistic))


def ranking_blocks(rankings: Mapping[str, Ranking]) -> list[Block]:
    """A table for each data set. With several, the others are also set against the first."""
    blocks: list[Block] = []
    for name, ranking in rankings.items():
        rows: Rows = [
            [
                row.measure,
                *(ranking_cell(row, statistic) for statistic in STATISTICS),
                count(row.n_environments),
            ]
            for row in ranking.measures
        ]
        title = f"{name}: {ranking.models:,} models (Rosa's table 1)"
        header = ["Measure", *STATISTICS.values(), "Environments"]
        blocks += [Table(title, header, rows), Notes(ranking.notes)]
    return [*blocks, signs_table(rankings)] if len(rankings) > 1 else blocks


def signs_table(rankings: Mapping[str, Ranking]) -> Table:
    """Each measure's tau-b in each data set, and where its sign is that of the first."""
    by_set = {
        name: {row.measure: row for row in ranking.measures} for name, ranking in rankings.items()
    }
    first, *others = by_set
    rows: Rows = []
    for measure, row in by_set[first].items():
        agreeing = [
            name
            for name in others
            if measure in by_set[name] and by_set[name][measure].tau_b * row.tau_b > 0
        ]
        cells = [ranking_cell(ranks.get(measure), "tau_b") for ranks in by_set.values()]
        rows.append([measure, *cells, ", ".join(agreeing)])
    return Table(
        "Tau-b by data set (Rosa's table 2)",
        ["Measure", *by_set, f"Same sign as {first}"],
        rows,
        "A sign means little where its interval spans 0.",
    )


def scatter_plots(sets: Mapping[str, Models], target: str) -> list[Block]:
    """The target against each measure, with a colour for each data set."""
    measures = dict.fromkeys(name for models in sets.values() for name in models.measures)
    return [
        f"Each plot shows at most {MOST_POINTS} models of a data set, drawn at random.",
        *(_scatter_plot(measure, sets, target) for measure in measures),
    ]


def _scatter_plot(measure: str, sets: Mapping[str, Models], target: str) -> Figure:
    having = {name: models for name, models in sets.items() if measure in models.measures}
    values = np.concatenate([models.measures[measure] for models in having.values()])
    with plots.drawing(figure := Figure(measure, b""), (3.4, 2.6)) as axes:
        for name, models in having.items():
            shown = np.random.default_rng(0).permutation(len(models.target))[:MOST_POINTS]
            points = models.measures[measure][shown], models.target[shown]
            axes.plot(*points, ".", label=name, alpha=0.6)
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        if low > 0 and high > 100 * low:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
        axes.set(ylabel=target)
        if len(sets) > 1:
            axes.legend()
    return figure
