"""A sweep's finished runs as figures: one row for each recipe, averaged over its seeds."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from crohnlab.errors import UserError, listed
from crohnlab.runs.comparison import compare, over_seeds
from crohnlab.runs.figures import SeedSummary
from crohnlab.runs.predictions import Predictions, pool_folds
from crohnlab.runs.sweep_record import sweep_members
from crohnlab.stats.estimate import Difference
from crohnlab.stats.significance import holm
from crohnlab.sweeps.grid import SEED

COMPARED = {
    "binary": ("balanced_accuracy", "auroc"),
    "multiclass": ("accuracy", "balanced_accuracy"),
}


@dataclass(frozen=True)
class SweepRuns:
    """The predictions of a sweep's finished runs."""

    heading: str  # the axes that tell the recipes apart
    recipes: dict[str, list[Predictions]]  # the seeds of each
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class RecipeDifference(Difference):
    """One recipe's metric less that of the sweep's first recipe."""

    recipe: str
    metric: str


def read_sweep(folder: Path) -> SweepRuns:
    """Pool the folds of each finished run, and gather the runs that differ only in their seed."""
    members = sweep_members(folder)
    axes = [axis for axis in members[-1].levels if axis != SEED]
    recipes, unfinished = defaultdict(list), []
    for member in members:
        if member.run.metrics.exists():
            recipes[_recipe_name(member.levels, axes) or folder.name].append(pool_folds(member.run))
        else:
            unfinished.append(member.name)
    if not recipes:
        raise UserError(f"{folder} has no finished run yet. Run `crohnlab sweep` again.")
    notes = [f"Not finished, and left out: {listed(unfinished)}."] if unfinished else []
    return SweepRuns(", ".join(axes).capitalize() or "Recipe", dict(recipes), notes)


def _recipe_name(levels: dict[str, str], axes: list[str]) -> str:
    own = {axis: level for axis, level in levels.items() if axis != SEED}
    if list(own) == axes:
        return ", ".join(own.values())
    # It ran when the sweep had other axes.
    return ", ".join(f"{axis}={level}" for axis, level in own.items())


def scored_on_consensus(recipes: dict[str, list[Predictions]]) -> dict[str, SeedSummary] | None:
    """Each recipe against the consensus labels, if some recipe learned another label version."""
    if not any("consensus" in seeds[0].table for seeds in recipes.values()):
        return None
    return {
        name: over_seeds([seed.against_consensus() for seed in seeds])
        for name, seeds in recipes.items()
    }


def differences_from_first(
    recipes: dict[str, list[Predictions]], task: str
) -> tuple[list[RecipeDifference], list[str]]:
    """Paired differences with Holm's correction over them all, and the comparisons' notes."""
    (_, baseline), *others = recipes.items()
    differences, notes = [], []
    for name, seeds in others:
        try:
            comparison = compare(seeds, baseline)
        except UserError as error:  # such as a sweep over data sets
            notes.append(f"{name} is not compared: {error}")
            continue
        notes += comparison.notes
        differences += [
            RecipeDifference(**vars(getattr(comparison, task)[metric]), recipe=name, metric=metric)
            for metric in COMPARED[task]
        ]
    corrected = holm([difference.p for difference in differences])
    return [replace(row, p_holm=p) for row, p in zip(differences, corrected, strict=True)], notes
