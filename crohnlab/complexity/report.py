"""Rosa's tables, and a scatter plot for each measure."""

from typing import Any

import numpy as np

from crohnlab.complexity.ranking import Models
from crohnlab.reporting import plots
from crohnlab.reporting.document import Block, Cell, Figure, Notes, Number, Rows, Table, count

MOST_POINTS = 600


def ranking_cell(row: dict[str, Any] | None, name: str) -> Cell:
    if row is None:
        return ""
    if name.startswith("sign_error") and not row["n_environments"]:
        return "no environments"
    return Number(row[name], **row.get("intervals", {}).get(name, {}))


def ranking_blocks(rankings: dict[str, dict[str, Any]]) -> list[Block]:
    """The first data set is the one that the others are set against."""
    columns = {
        "tau_a": "Tau-a",
        "tau_b": "Tau-b",
        "tau_b_test_error": "Tau-b, test error",
        "psi": "Psi",
        "sign_error_mean": "Sign-error",
        "sign_error_p90": "90th percentile",
    }
    blocks: list[Block] = []
    for name, ranking in rankings.items():
        rows: Rows = [
            [
                row["measure"],
                *(ranking_cell(row, column) for column in columns),
                count(row["n_environments"]),
            ]
            for row in ranking["measures"]
        ]
        title = f"{name}: {ranking['models']:,} models (Rosa's table 1)"
        blocks += [
            Table(title, ["Measure", *columns.values(), "Environments"], rows),
            Notes(ranking["notes"]),
        ]
    return [*blocks, *([signs_table(rankings)] if len(rankings) > 1 else [])]


def signs_table(rankings: dict[str, dict[str, Any]]) -> Table:
    by_set = {
        name: {row["measure"]: row for row in one["measures"]} for name, one in rankings.items()
    }
    first, *others = by_set
    rows: Rows = []
    for measure, row in by_set[first].items():
        agreeing = [
            name
            for name in others
            if by_set[name].get(measure, {}).get("tau_b", 0) * row["tau_b"] > 0
        ]
        rows.append(
            [
                measure,
                *(ranking_cell(one.get(measure), "tau_b") for one in by_set.values()),
                ", ".join(agreeing),
            ]
        )
    note = "A sign means little where its interval spans 0."
    return Table(
        "Tau-b by data set (Rosa's table 2)",
        ["Measure", *by_set, f"Same sign as {first}"],
        rows,
        note,
    )


def scatter_plots(sets: dict[str, Models], target: str) -> list[Block]:
    figures: list[Block] = []
    for measure in dict.fromkeys(name for models in sets.values() for name in models.measures):
        having = {name: models for name, models in sets.items() if measure in models.measures}
        values = np.concatenate([models.measures[measure] for models in having.values()])
        with plots.drawing(figure := Figure(measure, b""), (3.4, 2.6)) as axes:
            for name, models in having.items():
                shown = np.random.default_rng(0).permutation(len(models.target))[:MOST_POINTS]
                axes.plot(
                    models.measures[measure][shown],
                    models.target[shown],
                    ".",
                    label=name,
                    alpha=0.6,
                )
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
            if low > 0 and high > 100 * low:
                axes.set_xscale("log")
                axes.xaxis.set_major_formatter("{x:g}")
            axes.set(ylabel=target)
            if len(sets) > 1:
                axes.legend()
        figures.append(figure)
    return [
        f"Each plot shows at most {MOST_POINTS} models of a data set, drawn at random.",
        *figures,
    ]
