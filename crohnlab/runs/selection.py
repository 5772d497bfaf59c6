"""Choosing among a sweep's recipes without looking at test frames, and what that choice scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from crohnlab.errors import UserError, listed, suggestion
from crohnlab.reporting.document import Rows, Table, count, number, percent
from crohnlab.runs.comparison import align, over_seeds, same_classes
from crohnlab.runs.figures import SeedSummary
from crohnlab.runs.metric_tables import (
    INTERVAL_NOTE,
    TITLES,
    estimates_table,
    in_percent,
    main_metrics,
)
from crohnlab.runs.predictions import Predictions, pool_folds
from crohnlab.runs.run import Run
from crohnlab.runs.summary import resample_binary, resample_classes
from crohnlab.runs.validation_choices import read_validation

# The first of each is the default for choosing.
TWO_WAY_METRICS = ("auroc", "balanced_accuracy", "accuracy", "f1")
ALL_CLASS_METRICS = ("balanced_accuracy", "accuracy", "macro_f1", "macro_auroc")
TIE_BREAKER = "brier"


@dataclass(frozen=True)
class Candidate:
    """One run's predictions: out of fold, and on each fold's validation set."""

    tested: Predictions
    validation: dict[int, Predictions]  # by fold; empty if the recipe has no validation

    @staticmethod
    def of(run: Run) -> "Candidate":
        """Read both from a run's folder."""
        return Candidate(pool_folds(run), read_validation(run))


@dataclass(frozen=True)
class NestedEstimate:
    """The test figures of searching: each fold uses the recipe that won on its validation set."""

    winners: dict[str, str]  # by the fold's name
    figures: SeedSummary


@dataclass(frozen=True)
class Selection:
    """Validation figures to choose a recipe by, and the honest estimate of having chosen."""

    metric: str  # what decides
    validation: dict[str, dict[str, float]]  # by recipe and metric: the mean over folds and seeds
    chosen: str | None  # the recipe with the best such mean
    nested: NestedEstimate | None
    notes: tuple[str, ...]  # what was left out, and why there is no nested estimate


def select_recipe(recipes: Mapping[str, Sequence[Run]], metric: str | None = None) -> Selection:
    """Compare recipes on their validation sets, each given as the finished runs of its seeds.

    `metric` defaults to AUROC, or to balanced accuracy where there is no normal class.

    Example:
        >>> selection = select_recipe({"lr=1e-3": [Run("a0"), Run("a1")], "lr=1e-4": [Run("b0")]})
        >>> selection.chosen, selection.nested.figures.binary["auroc"]
    """
    candidates = {name: [Candidate.of(run) for run in runs] for name, runs in recipes.items()}
    return select_among(candidates, metric)


def select_among(
    recipes: Mapping[str, Sequence[Candidate]], metric: str | None = None
) -> Selection:
    """`select_recipe` for predictions that are already in memory."""
    two_way = all(seed.tested.classes.negative for seeds in recipes.values() for seed in seeds)
    metrics = TWO_WAY_METRICS if two_way else ALL_CLASS_METRICS
    metric = metric or metrics[0]
    if metric not in metrics:
        raise UserError(f"Recipes cannot be chosen by '{metric}'. {suggestion(metric, metrics)}")
    # Validation sets with different labels could not be compared.
    usable = {
        name: [_against_consensus(seed) for seed in seeds]
        for name, seeds in recipes.items()
        if all(seed.validation for seed in seeds)
    }
    notes = []
    if without := [name for name in recipes if name not in usable]:
        notes.append(
            f"With no validation sets, {listed(without)} can only be judged on test frames. To "
            "search settings, set data.validation above 0."
        )
    if not usable:
        return Selection(metric, {}, None, None, tuple(notes))
    everyone = [seed for seeds in usable.values() for seed in seeds]
    if any("consensus" in seed.tested.table for seed in everyone):
        notes.append("Every recipe is scored on the consensus labels here.")
    folds = sorted(set.intersection(*(set(seed.validation) for seed in everyone)))
    if not folds:
        return Selection(metric, {}, None, None, (*notes, "No fold is finished in every run."))
    if any(len(seed.validation) > len(folds) for seed in everyone):
        notes.append(f"Only the folds that every run has finished count here: {listed(folds)}.")

    scores = _validation_scores(usable, folds, two_way)
    means = scores.groupby("recipe", sort=False).mean()
    nested = None
    if len(usable) > 1:
        winners = {fold: _best(scores.xs(fold, level="fold"), metric) for fold in folds}
        try:
            nested = _nested_estimate(usable, winners)
        except UserError as error:  # such as a sweep over data sets or splits
            notes.append(f"There is no nested estimate. {error}")
    validation = means[list(metrics)].to_dict("index")
    return Selection(metric, validation, _best(means, metric), nested, tuple(notes))


def _against_consensus(seed: Candidate) -> Candidate:
    validation = {fold: held.against_consensus() for fold, held in seed.validation.items()}
    return Candidate(seed.tested.against_consensus(), validation)


def _validation_scores(
    recipes: Mapping[str, Sequence[Candidate]], folds: Sequence[int], two_way: bool
) -> pd.DataFrame:
    """A row for each recipe and fold, with each metric's mean over the seeds."""
    rows = [
        {"recipe": name, "fold": fold, **_values(seed.validation[fold], two_way)}
        for name, seeds in recipes.items()
        for seed in seeds
        for fold in folds
    ]
    return pd.DataFrame(rows).groupby(["recipe", "fold"], sort=False).mean()


def _values(held: Predictions, two_way: bool) -> dict[str, float]:
    if two_way:
        return {name: metric.value for name, metric in resample_binary(held).items()}
    overall, by_class = resample_classes(held)
    brier = sum(metrics["brier"].value for metrics in by_class)
    return {name: metric.value for name, metric in overall.items()} | {TIE_BREAKER: brier}


def _best(by_recipe: pd.DataFrame, metric: str) -> str:
    """Small validation sets often tie, or have no lesion and so no AUROC."""
    ranked = by_recipe.round(12).sort_values([metric, TIE_BREAKER], ascending=[False, True])
    return str(ranked.index[0])


def _nested_estimate(
    recipes: Mapping[str, Sequence[Candidate]], winners: dict[int, str]
) -> NestedEstimate:
    tested = [
        seed.tested.take(seed.tested.table["fold"].isin(winners).to_numpy())
        for seeds in recipes.values()
        for seed in seeds
    ]
    models, notes = align(tested)
    folds = models[0].table["fold"].to_numpy()
    if any((model.table["fold"].to_numpy() != folds).any() for model in models):
        raise UserError("The runs have different folds, so a choice would rest on test frames.")
    if not same_classes(models):
        models = [model.as_two_way() for model in models]
    in_order = iter(models)
    aligned = {name: [next(in_order) for _ in seeds] for name, seeds in recipes.items()}
    counts = {len(aligned[name]) for name in winners.values()}
    if len(counts) > 1:
        notes.append(
            f"The winners have different numbers of seeds, so each is cut to {min(counts)}."
        )
    seeds = [
        _patchwork({fold: aligned[name][index] for fold, name in winners.items()}, notes)
        for index in range(min(counts))
    ]
    shown = {models[0].fold_name(fold): winner for fold, winner in winners.items()}
    return NestedEstimate(shown, over_seeds(seeds))


def _patchwork(by_fold: Mapping[int, Predictions], notes: Sequence[str]) -> Predictions:
    """Aligned predictions, with each fold's frames taken from that fold's model."""
    first = next(iter(by_fold.values()))
    probabilities = first.probabilities.copy()
    decisions = np.zeros(len(first.table), bool) if first.classes.negative else None
    for fold, model in by_fold.items():
        rows = (first.table["fold"] == fold).to_numpy()
        columns = pd.Index(model.classes.names).get_indexer(first.classes.names)
        probabilities[rows] = model.probabilities[rows][:, columns]
        if decisions is not None:
            decisions[rows] = model.flagged[rows]
    models = by_fold.values()
    return replace(
        first,
        probabilities=probabilities,
        decisions=decisions,
        leaks=tuple(leak for model in models for leak in model.leaks),
        notes=(*(note for model in models for note in model.notes), *notes),
    )


def selection_tables(selection: Selection, heading: str = "Recipe") -> list[Table]:
    """The validation figures and the nested estimate. With neither, show `selection.notes`."""
    if not selection.validation:
        return []
    metrics = list(next(iter(selection.validation.values())))
    decider = TITLES[selection.metric].removesuffix(", %")
    winners = list(selection.nested.winners.values()) if selection.nested else []
    rows: Rows = [
        [
            name,
            *(percent(values[m]) if in_percent(m) else number(values[m]) for m in metrics),
            *([count(winners.count(name))] if winners else []),
        ]
        for name, values in selection.validation.items()
    ]
    header = [heading, *(TITLES[name] for name in metrics), *(["Folds won"] if winners else [])]
    note = (
        f"Means over the folds' validation sets and the seeds. The best by {decider} is "
        f"{selection.chosen}; the Brier score breaks ties. Choose by this table and not by the "
        "test figures, whose best is too high by the luck of the search."
    )
    tables = [Table("For choosing: validation", header, rows, " ".join([note, *selection.notes]))]
    if nested := selection.nested:
        figures = nested.figures
        choices = "; ".join(f"fold {fold}, {name}" for fold, name in nested.winners.items())
        note = (
            f"Each fold is tested with the recipe that won on its own validation set ({choices}). "
            f"Report this as the result of the search. {INTERVAL_NOTE}"
        )
        estimates = figures.binary or figures.multiclass or {}
        title = "For reporting: the nested estimate"
        tables.append(
            estimates_table(title, main_metrics(estimates), " ".join([note, *figures.notes]))
        )
    return tables
