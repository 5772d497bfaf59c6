"""Paired comparison of two models, or of two recipes over several seeds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from crohnlab.data.groups import join_groups
from crohnlab.errors import UserError
from crohnlab.runs.figures import SeedSummary, without_absent
from crohnlab.runs.predictions import Predictions
from crohnlab.runs.summary import (
    DEFAULT_SPECIFICITY,
    resample_binary,
    resample_classes,
    resample_further,
)
from crohnlab.runs.two_way import TwoWay
from crohnlab.stats.estimate import Difference
from crohnlab.stats.jackknife import Resampled, estimate, paired_difference
from crohnlab.stats.roc import DeLongTest, delong_test
from crohnlab.stats.significance import McNemarTest, mcnemar, with_holm

COMPARED = {
    "binary": ("accuracy", "sensitivity", "specificity", "f1", "auroc", "balanced_accuracy"),
    "multiclass": ("accuracy", "balanced_accuracy"),
}
ONE_SEED_NOTE = (
    "With one seed a side, this compares two fitted models, not two recipes: it leaves out the "
    "luck of training. To compare recipes, give several seeds of each."
)


@dataclass(frozen=True)
class Comparison:
    """The first model's figures less the second's, on the frames that both have."""

    n: int
    seeds: tuple[int, int]  # on each side
    binary: dict[str, Difference] | None
    multiclass: dict[str, Difference] | None
    mcnemar: McNemarTest | None  # this test and the next need independent frames
    delong: DeLongTest | None
    two_way: TwoWay | None
    leaks: tuple[str, ...]  # of either side
    notes: tuple[str, ...]  # every caveat, the leaks included

    def as_stored(self) -> dict[str, Any]:
        """The fields, less a task that the models do not share."""
        return without_absent(self, "binary", "multiclass")


def align(models: Sequence[Predictions]) -> tuple[list[Predictions], list[str]]:
    """The models on their common frames, in one order, with one truth and one set of groups."""
    notes = []
    common = _on_common_frames(models)
    if any("consensus" in model.table for model in models) and _disagreement(common):
        common = _on_common_frames([model.against_consensus() for model in models])
        notes.append("The runs learned different label versions, so the consensus scores them all.")
    if conflict := _disagreement(common):
        raise UserError(f"{conflict} A paired comparison needs the same labels on both sides.")
    if (most := max(len(model.table) for model in models)) > len(common[0].table):
        shared = f"{len(common[0].table):,} of {most:,}"
        notes.append(f"Only the frames that every model has are scored, which are {shared}.")
    groups = common[0].table["group"].to_numpy()
    for model in common[1:]:
        groups = join_groups(groups, pd.factorize(model.table["group"])[0])
    return [replace(model, table=model.table.assign(group=groups)) for model in common], notes


def _on_common_frames(models: Sequence[Predictions]) -> list[Predictions]:
    names = [pd.Index(model.table["image"]) for model in models]
    common = reduce(pd.Index.intersection, names).sort_values()
    if common.empty:
        raise UserError(
            f"{models[0].source} and {models[-1].source} have no image in common. A paired "
            "comparison needs the same frames, under the same names."
        )
    return [model.take(own.get_indexer(common)) for model, own in zip(models, names, strict=True)]


def same_classes(models: Sequence[Predictions]) -> bool:
    """Whether the models have the same classes, in any order."""
    return len({frozenset(model.classes.names) for model in models}) == 1


def _disagreement(models: Sequence[Predictions]) -> str | None:
    first = models[0]
    if not same_classes(models) and not all(model.classes.negative for model in models):
        return "The models have different classes, and no normal class to regroup them by."
    for other in models[1:]:
        labels = [model.table["label"].to_numpy() for model in (first, other)]
        differs = (
            labels[0] != labels[1] if same_classes(models) else first.positive != other.positive
        )
        if differs.any():
            row = differs.argmax()
            return (
                f"{first.table['image'].iloc[row]} is {labels[0][row]} in {first.source} and "
                f"{labels[1][row]} in {other.source}."
            )
    return None


def resample_tasks(models: Sequence[Predictions]) -> list[dict[str, dict[str, Resampled]]]:
    """For each aligned model, the metrics of the tasks that all of them share."""
    binary = all(model.classes.negative for model in models)
    multiclass = same_classes(models) and (len(models[0].classes.names) > 2 or not binary)
    return [
        ({"binary": resample_binary(model)} if binary else {})
        | ({"multiclass": resample_classes(model)[0]} if multiclass else {})
        for model in models
    ]


def _distinct(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(lines))


def over_seeds(
    seeds: Sequence[Predictions], specificity: float = DEFAULT_SPECIFICITY
) -> SeedSummary:
    """Mean metrics, with intervals that cover both the groups and the luck of training."""
    models, notes = align(seeds)
    tasks = resample_tasks(models)
    for model, metrics in zip(models, tasks, strict=True):
        if "binary" in metrics:
            metrics["binary"] |= resample_further(model, specificity)
    means = {
        task: {name: estimate(*(seed[task][name] for seed in tasks)) for name in metrics}
        for task, metrics in tasks[0].items()
    }
    first = models[0]
    return SeedSummary(
        n=len(first.table),
        groups=first.table["group"].nunique(),
        prevalence=float(first.positive.mean()) if first.classes.negative else None,
        binary=means.get("binary"),
        multiclass=means.get("multiclass"),
        two_way=first.two_way,
        wanted_specificity=specificity,
        leaks=_distinct(leak for model in models for leak in model.leaks),
        notes=_distinct([*(note for model in models for note in model.notes), *notes]),
        seeds=len(models),
    )


def compare(first: Sequence[Predictions], second: Sequence[Predictions]) -> Comparison:
    """The first's metrics less the second's, each side being the seeds of one recipe.

    Holm's correction goes over all the differences that are given.
    """
    models, notes = align([*first, *second])
    differences = _differences(resample_tasks(models), len(first))
    one, other = models[0], models[-1]
    mcnemar_test = delong = None
    if len(models) == 2 and one.independent:
        binary = "binary" in differences
        mcnemar_test = mcnemar(_is_right(one, binary), _is_right(other, binary))
        delong = delong_test(one.positive, one.scores, other.scores) if binary else None
    if min(len(first), len(second)) == 1:
        notes.append(ONE_SEED_NOTE)
    leaks = _distinct(
        f"In {side[0].source}: {leak}"
        for side in (first, second)
        for seed in side
        for leak in seed.leaks
    )
    return Comparison(
        n=len(one.table),
        seeds=(len(first), len(second)),
        binary=differences.get("binary"),
        multiclass=differences.get("multiclass"),
        mcnemar=mcnemar_test,
        delong=delong,
        two_way=one.two_way,
        leaks=leaks,
        notes=(*leaks, *notes),
    )


def _differences(
    tasks: list[dict[str, dict[str, Resampled]]], first_seeds: int
) -> dict[str, dict[str, Difference]]:
    gaps = {}
    for task in tasks[0]:
        for name in COMPARED[task]:
            values = [model[task][name] for model in tasks]
            gaps[task, name] = paired_difference(values[:first_seeds], values[first_seeds:])
    gaps = with_holm(gaps)
    return {task: {name: gaps[task, name] for name in COMPARED[task]} for task in tasks[0]}


def _is_right(model: Predictions, binary: bool) -> np.ndarray:
    if binary:
        return model.flagged == model.positive
    return model.probabilities.argmax(axis=1) == model.truth
