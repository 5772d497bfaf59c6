"""A sweep's finished runs as tables: one row for each recipe, averaged over its seeds."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from crohnlab.errors import UserError, listed
from crohnlab.files.formats import read_versioned
from crohnlab.reporting.document import Rows, Table, count, p_value, percent
from crohnlab.runs.comparison import compare, over_seeds
from crohnlab.runs.metric_tables import INTERVAL_NOTE, TITLES, cell, metric_cells, versions_table
from crohnlab.runs.predictions import Predictions, pool_folds
from crohnlab.runs.run import Run
from crohnlab.runs.sweep_record import sweep_members
from crohnlab.saliency.methods import METHODS
from crohnlab.stats.estimate import Estimate
from crohnlab.stats.significance import holm

# In the order of the thesis's tables 1.5 to 1.7.
BINARY_COLUMNS = ("accuracy", "specificity", "sensitivity", "f1")
MULTICLASS_COLUMNS = ("accuracy", "balanced_accuracy", "macro_f1", "macro_auroc")


@dataclass
class SweepResults:
    heading: str
    recipes: dict[str, list[Predictions]]  # the seeds of each
    notes: list[str]


def read_sweep(folder: Path) -> SweepResults:
    members = sweep_members(folder)
    axes = [axis for axis in members[0].levels if axis != "seed"]
    recipes, unfinished = defaultdict(list), []
    for member in members:
        name, levels, run = member.name, member.levels, member.run
        if run.metrics.exists():
            recipes[", ".join(levels[axis] for axis in axes) or folder.name].append(pool_folds(run))
        else:
            unfinished.append(name)
    if not recipes:
        raise UserError(f"{folder} has no finished run yet. Run `crohnlab sweep` again.")
    notes = [f"Not finished, and left out: {listed(unfinished)}."] if unfinished else []
    return SweepResults(", ".join(axes).capitalize() or "Recipe", recipes, notes)


def sweep_tables(results: SweepResults) -> tuple[dict[str, Any], list[Table]]:
    """The figures, and the same as tables."""
    recipes, heading = results.recipes, results.heading
    own = {name: over_seeds(seeds) for name, seeds in recipes.items()}
    task = "binary" if all(one["binary"] for one in own.values()) else "multiclass"
    columns = BINARY_COLUMNS if task == "binary" else MULTICLASS_COLUMNS
    notes = [*dict.fromkeys(note for one in own.values() for note in one["notes"]), *results.notes]
    note = " ".join([INTERVAL_NOTE, "With several seeds, they cover those too.", *notes])
    rows: Rows = [
        [name, count(one["seeds"]), *metric_cells(one[task], columns)] for name, one in own.items()
    ]
    tables = [
        Table(
            "Scored on each run's own labels",
            [heading, "Seeds", *(TITLES[c] for c in columns)],
            rows,
            note,
        )
    ]
    data: dict[str, Any] = {"own_labels": own, "against_consensus": None}
    if task == "binary":
        tables.append(versions_table("Own labels: prevalence and ranking", heading, own))
    if on_consensus := scored_on_consensus(recipes, heading):
        data["against_consensus"], table = on_consensus
        tables.append(table)
    if len(recipes) > 1:
        data["differences"], differences = _differences(results, task)
        tables.append(differences)
    tables += _maps_on_lesions(results)
    if any(seeds[0].synthetic for seeds in recipes.values()):
        for table in tables:
            table.title += " (synthetic data)"
    return data, tables


def scored_on_consensus(
    recipes: dict[str, list[Predictions]], heading: str
) -> tuple[dict[str, Any], Table] | None:
    """The figures and their table, if some recipe learned another label version."""
    if not any("consensus" in seeds[0].table for seeds in recipes.values()):
        return None
    figures = {
        name: over_seeds([seed.against_consensus() for seed in seeds])
        for name, seeds in recipes.items()
    }
    why = "One truth for every row: a gain here is a better model, not an easier test."
    return figures, versions_table("Scored on the consensus", heading, figures, why)


def _maps_on_lesions(results: SweepResults) -> list[Table]:
    """From `sanity`, for the runs on which it has been run with masks."""
    found = defaultdict(list)
    for name, seeds in results.recipes.items():
        for checks in (Run(seed.source).sanity for seed in seeds):
            for row in read_versioned(checks)["methods"] if checks.exists() else ():
                if row["method"] in METHODS and row["on_lesion"]["value"] is not None:
                    found[name, row["method"]].append(
                        (row["on_lesion"]["value"], row["pointing"]["value"])
                    )
    rows: Rows = [
        [
            name,
            METHODS[method].title,
            count(len(seeds)),
            *(percent(Estimate(one.mean(), one.min(), one.max())) for one in np.transpose(seeds)),
        ]
        for (name, method), seeds in found.items()
    ]
    header = [results.heading, "Method", "Seeds", "Share on the lesion, %", "Peak on the lesion, %"]
    note = "The mean over seeds, with the lowest and the highest."
    return [Table("Where the maps fall", header, rows, note)] if rows else []


def _differences(results: SweepResults, task: str) -> tuple[list[dict[str, Any]], Table]:
    (reference, baseline), *others = results.recipes.items()
    metrics = (
        ("balanced_accuracy", "auroc") if task == "binary" else ("accuracy", "balanced_accuracy")
    )
    found, notes = [], ["Paired, with Holm's correction over this table."]
    for name, seeds in others:
        try:
            comparison = compare(seeds, baseline)
        except UserError as error:  # such as a sweep over data sets
            notes.append(f"{name} is not compared: {error}")
            continue
        notes += comparison["notes"]
        found += [
            {"recipe": name, "metric": metric, **comparison[task][metric]} for metric in metrics
        ]
    rows: Rows = []
    for one, p in zip(found, holm([one["p"] for one in found]), strict=True):
        one["p_holm"] = p
        rows.append(
            [
                one["recipe"],
                TITLES[one["metric"]],
                cell(one["metric"], one),
                p_value(one["p"]),
                p_value(p),
            ]
        )
    header = [results.heading, "Metric", "Difference", "p", "p (Holm)"]
    return found, Table(
        f"Differences from {reference}", header, rows, " ".join(dict.fromkeys(notes))
    )
