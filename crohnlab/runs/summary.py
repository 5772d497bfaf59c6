"""The metrics of one set of predictions, with intervals."""

from typing import Any

from natsort import natsorted

from crohnlab.errors import UserError, listed, suggestion
from crohnlab.files.sheets import name_key, same_spelling
from crohnlab.runs.predictions import Predictions
from crohnlab.stats import classification
from crohnlab.stats.calibration import reliability
from crohnlab.stats.estimate import Estimate
from crohnlab.stats.jackknife import LEAST_GROUPS, Resampled, estimate, mean_of
from crohnlab.stats.roc import delong_interval

PER_CLASS = ("sensitivity", "specificity", "precision", "f1", "auroc")
MAX_SUBSETS = 2000


def resample_binary(predictions: Predictions) -> dict[str, Resampled]:
    return classification.binary_metrics(
        predictions.positive, predictions.flagged, predictions.scores, predictions.codes
    )


def resample_classes(
    predictions: Predictions,
) -> tuple[dict[str, Resampled], list[dict[str, Resampled]]]:
    arguments = (predictions.truth, predictions.probabilities, predictions.codes)
    by_class = classification.class_metrics(*arguments)
    return classification.multiclass_metrics(*arguments, by_class), by_class


def estimates(metrics: dict[str, Resampled]) -> dict[str, Estimate]:
    return {name: estimate(metric) for name, metric in metrics.items()}


def headline(predictions: Predictions) -> dict[str, Any]:
    """Counts, and the lesion-or-normal metrics if there is a normal class."""
    counts = {"n": len(predictions.table), "groups": predictions.table["group"].nunique()}
    if predictions.classes.negative is None:
        return counts | {"prevalence": None, "binary": None}
    binary = estimates(resample_binary(predictions))
    if predictions.independent and binary["auroc"]["low"] > 0 and binary["auroc"]["high"] < 1:
        binary["auroc"] = delong_interval(predictions.positive, predictions.scores)
    return counts | {"prevalence": predictions.positive.mean(), "binary": binary}


def summarise(predictions: Predictions) -> dict[str, Any]:
    classes, table = predictions.classes, predictions.table
    multiclass, by_class = resample_classes(predictions)
    frames = table["label"].value_counts()
    groups = table.groupby("label")["group"].nunique()
    per_class: dict[str, dict[str, Any]] = {
        name: {"n": frames.get(name, 0), "groups": groups.get(name, 0)}
        | estimates({metric: metrics[metric] for metric in PER_CLASS})
        for name, metrics in zip(classes.names, by_class, strict=True)
    }
    for figures in per_class.values():
        if figures["groups"] < LEAST_GROUPS:
            for metric in PER_CLASS:
                figures[metric] = Estimate(figures[metric].value)
    top = predictions.probabilities.argmax(axis=1)
    summary = headline(predictions) | {
        "multiclass": estimates(multiclass),
        "classes": classes.names,
        "negative": classes.negative,
        "rule": vars(predictions.rule),
        "per_class": per_class,
        "confusion": classification.confusion(predictions.truth, top, len(classes.names)),
        "notes": [*predictions.notes, *_notes(predictions, per_class)],
    }
    if classes.negative is not None:
        summary["reliability"] = reliability(predictions.positive, predictions.scores)
    if "consensus" in table:
        summary["against_consensus"] = headline(predictions.against_consensus())
    return summary


def _notes(predictions: Predictions, per_class: dict[str, Any]) -> list[str]:
    notes = [str(predictions.rule)]
    if predictions.classes.negative is None:
        notes = [
            "No class is known to be the normal one. Name it with --negative or data.negative."
        ]
    if absent := [name for name, figures in per_class.items() if not figures["n"]]:
        notes.append(f"No frame is {listed(absent)}: macro means cover the other classes.")
    if rare := [name for name, row in per_class.items() if 0 < row["groups"] < LEAST_GROUPS]:
        notes.append(f"Under {LEAST_GROUPS} groups have {listed(rare)}, too few for an interval.")
    return notes


def summarise_by(predictions: Predictions, column: str) -> dict[str, dict[str, Any]]:
    """The headline for each patient, site, device or other value of `column`."""
    known = {name_key(name): name for name in predictions.table}
    if name_key(column) not in known:
        hint = suggestion(column, predictions.table.columns)
        raise UserError(f"{predictions.source} has no column '{column}'. {hint}")
    values = same_spelling(predictions.table[known[name_key(column)]].astype(str))
    subsets = values.groupby(values.replace("", "(empty)").to_numpy()).indices
    if len(subsets) > MAX_SUBSETS:
        raise UserError(f"'{column}' has over {MAX_SUBSETS:,} values. Choose a coarser column.")
    found = {}
    for value in natsorted(subsets):
        subset = predictions.take(subsets[value])
        right = subset.probabilities.argmax(axis=1) == subset.truth
        accuracy = estimate(mean_of(subset.codes, right))
        found[str(value)] = headline(subset) | {"multiclass": {"accuracy": accuracy}}
    return found
