"""A sweep's results as tables."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crohnlab.config.loading import load_recipe, shipped_recipes
from crohnlab.files.formats import read_versioned
from crohnlab.files.outputs import own_outputs
from crohnlab.reporting.document import Rows, Table, count, p_value, percent
from crohnlab.reporting.text import write_tables
from crohnlab.runs.comparison import over_seeds
from crohnlab.runs.figures import SeedSummary
from crohnlab.runs.metric_tables import INTERVAL_NOTE, TITLES, cell, metric_cells, versions_table
from crohnlab.runs.run import Run
from crohnlab.runs.selection import Selection, select_recipe, selection_tables
from crohnlab.saliency.methods import METHODS
from crohnlab.stats.estimate import Estimate
from crohnlab.sweeps.results import (
    RecipeDifference,
    SweepRuns,
    differences_from_first,
    read_sweep,
    scored_on_consensus,
)
from crohnlab.tracking.wandb_runs import log_analysis

# In the order of the thesis's tables 1.5 to 1.7.
COLUMNS = {
    "binary": ("accuracy", "specificity", "sensitivity", "f1"),
    "multiclass": ("accuracy", "balanced_accuracy", "macro_f1", "macro_auroc"),
}
NOT_FOR_CHOOSING = "These are test figures: choose a recipe from the validation table below."


@dataclass(frozen=True)
class SweepFigures:
    """What `table --json` prints for a sweep. Each mapping is by recipe."""

    own_labels: dict[str, SeedSummary]
    against_consensus: dict[str, SeedSummary] | None
    differences: list[RecipeDifference]
    selection: Selection | None  # the figures for choosing a recipe, if there are several


def sweep_tables(runs: SweepRuns) -> tuple[SweepFigures, list[Table]]:
    """The figures, and the same as tables."""
    own = {name: over_seeds(seeds) for name, seeds in runs.recipes.items()}
    task = "binary" if all(summary.binary for summary in own.values()) else "multiclass"
    on_consensus = scored_on_consensus(runs.recipes)
    differences, notes = differences_from_first(runs.recipes, task)
    tables = [_own_labels_table(runs, own, task)]
    selection = None
    if len(own) > 1:
        candidates = {
            name: [Run(seed.source) for seed in seeds] for name, seeds in runs.recipes.items()
        }
        selection = select_recipe(candidates)
        choosing = selection_tables(selection, runs.heading)
        advice = [NOT_FOR_CHOOSING] if choosing else selection.notes
        tables[0].note = " ".join([tables[0].note, *advice])
        tables += choosing
    if task == "binary":
        tables.append(versions_table("Own labels: prevalence and ranking", runs.heading, own))
    if on_consensus:
        tables.append(consensus_table(on_consensus, runs.heading))
    if len(own) > 1:
        tables.append(_differences_table(runs, differences, notes))
    tables += _maps_on_lesions(runs)
    if any(seeds[0].synthetic for seeds in runs.recipes.values()):
        for table in tables:
            table.title += " (synthetic data)"
    return SweepFigures(own, on_consensus, differences, selection), tables


def write_sweep_tables(
    name: str, overrides: Sequence[str], stem: Path | None, overwrite: bool
) -> tuple[SweepFigures, list[Table], list[Path]]:
    """Write the tables of the sweep that `name` stands for, as its folder or its recipe."""
    if not (folder := Path(name).expanduser()).is_dir():
        recipe = f"table-{name}" if f"table-{name}" in shipped_recipes() else name
        folder = Path(load_recipe(recipe, overrides).config.out).expanduser()
    # In the sweep's own folder, these names have always been this verb's.
    with own_outputs("table", table_files(stem) if stem else [], overwrite):
        figures, tables = sweep_tables(read_sweep(folder))
        written = write_tables(stem or folder / "table", tables)
    log_analysis(folder, "table", tables)
    return figures, tables, written


def table_files(stem: Path) -> list[Path]:
    """The files that `write_tables` makes of a stem."""
    return [stem.with_name(f"{stem.name}.{kind}") for kind in ("md", "csv", "tex")]


def consensus_table(summaries: dict[str, SeedSummary], heading: str) -> Table:
    """The recipes scored on one set of labels."""
    why = "One truth for every row: a gain here is a better model, not an easier test."
    return versions_table("Scored on the consensus", heading, summaries, why)


def _own_labels_table(runs: SweepRuns, own: dict[str, SeedSummary], task: str) -> Table:
    caveats = dict.fromkeys(note for summary in own.values() for note in summary.notes)
    note = " ".join(
        [INTERVAL_NOTE, "With several seeds, they cover those too.", *caveats, *runs.notes]
    )
    rows: Rows = [
        [name, count(summary.seeds), *metric_cells(getattr(summary, task), COLUMNS[task])]
        for name, summary in own.items()
    ]
    header = [runs.heading, "Seeds", *(TITLES[metric] for metric in COLUMNS[task])]
    return Table("Scored on each run's own labels", header, rows, note)


def _differences_table(
    runs: SweepRuns, differences: list[RecipeDifference], notes: list[str]
) -> Table:
    rows: Rows = [
        [row.recipe, TITLES[row.metric], cell(row.metric, row), p_value(row.p), p_value(row.p_holm)]
        for row in differences
    ]
    header = [runs.heading, "Metric", "Difference", "p", "p (Holm)"]
    note = " ".join(dict.fromkeys(["Paired, with Holm's correction over this table.", *notes]))
    return Table(f"Differences from {next(iter(runs.recipes))}", header, rows, note)


def _maps_on_lesions(runs: SweepRuns) -> list[Table]:
    """From `sanity`, for the runs on which it has been run with masks."""
    shares = defaultdict(list)
    for name, seeds in runs.recipes.items():
        for checks in (Run(seed.source).sanity for seed in seeds):
            for row in read_versioned(checks)["methods"] if checks.exists() else ():
                if row["method"] in METHODS and row["on_lesion"]["value"] is not None:
                    pair = (row["on_lesion"]["value"], row["pointing"]["value"])
                    shares[name, row["method"]].append(pair)
    rows: Rows = [
        [
            name,
            METHODS[method].title,
            count(len(pairs)),
            *(
                percent(Estimate(seeds.mean(), seeds.min(), seeds.max()))
                for seeds in np.transpose(pairs)
            ),
        ]
        for (name, method), pairs in shares.items()
    ]
    header = [runs.heading, "Method", "Seeds", "Share on the lesion, %", "Peak on the lesion, %"]
    note = "The mean over seeds, with the lowest and the highest."
    return [Table("Where the maps fall", header, rows, note)] if rows else []
