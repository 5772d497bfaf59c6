"""The metrics of one set of predictions, with intervals."""

from dataclasses import replace

from crohnlab.errors import listed
from crohnlab.runs.figures import ClassFigures, Estimates, Headline, Subset, Summary
from crohnlab.runs.predictions import Predictions
from crohnlab.stats import classification
from crohnlab.stats.calibration import reliability
from crohnlab.stats.clinical import clinical_metrics, decision_curve
from crohnlab.stats.estimate import Estimate
from crohnlab.stats.jackknife import LEAST_GROUPS, Resampled, estimate, mean_of
from crohnlab.stats.roc import delong_interval, delong_is_reliable

PER_CLASS = ("sensitivity", "specificity", "precision", "f1", "auroc")
DEFAULT_SPECIFICITY = 0.9


def resample_binary(predictions: Predictions) -> dict[str, Resampled]:
    """The main two-way metrics, each with its values without one group at a time."""
    return classification.binary_metrics(
        predictions.positive, predictions.flagged, predictions.scores, predictions.codes
    )


def resample_further(predictions: Predictions, specificity: float) -> dict[str, Resampled]:
    """The two-way metrics that are too slow or too many to give for every fold and subset."""
    arguments = (predictions.positive, predictions.flagged, predictions.scores, predictions.codes)
    return clinical_metrics(*arguments, specificity)


def resample_classes(
    predictions: Predictions,
) -> tuple[dict[str, Resampled], list[dict[str, Resampled]]]:
    """The metrics over all classes, and those of each class against the rest."""
    arguments = (predictions.truth, predictions.probabilities, predictions.codes)
    by_class = classification.class_metrics(*arguments)
    return classification.multiclass_metrics(*arguments, by_class), by_class


def estimates(metrics: dict[str, Resampled]) -> Estimates:
    """Each metric with its 95% interval."""
    return {name: estimate(metric) for name, metric in metrics.items()}


def headline(predictions: Predictions) -> Headline:
    """The counts, and the two-way metrics if there is a normal class."""
    frames, groups = len(predictions.table), predictions.table["group"].nunique()
    if predictions.classes.negative is None:
        return Headline(frames, groups, None, None)
    binary = estimates(resample_binary(predictions))
    if predictions.independent and delong_is_reliable(predictions.positive, binary["auroc"].value):
        binary["auroc"] = delong_interval(predictions.positive, predictions.scores)
    return Headline(frames, groups, float(predictions.positive.mean()), binary)


def summarise(predictions: Predictions, specificity: float = DEFAULT_SPECIFICITY) -> Summary:
    """Every metric of these predictions, each with a 95% interval over their groups.

    `specificity` is where on the ROC curve `sensitivity_at_specificity` is read.

    Example:
        >>> summarise(pool_folds(Run("runs/quick"))).binary["auroc"].low
    """
    classes = predictions.classes
    multiclass, by_class = resample_classes(predictions)
    per_class = _per_class(predictions, by_class)
    top = predictions.probabilities.argmax(axis=1)
    has_consensus = "consensus" in predictions.table
    counts = headline(predictions)
    bins = curve = None
    if counts.binary:
        further = estimates(resample_further(predictions, specificity))
        counts = replace(counts, binary=counts.binary | further)
        bins = reliability(predictions.positive, predictions.scores)
        curve = decision_curve(predictions.positive, predictions.scores, predictions.codes)
    return Summary(
        **vars(counts),
        multiclass=estimates(multiclass),
        two_way=predictions.two_way,
        wanted_specificity=specificity,
        leaks=predictions.leaks,
        notes=(*predictions.notes, *_notes(predictions, per_class)),
        classes=classes.names,
        negative=classes.negative,
        rule=predictions.rule,
        per_class=per_class,
        confusion=classification.confusion(predictions.truth, top, len(classes.names)),
        reliability=bins,
        decision_curve=curve,
        against_consensus=headline(predictions.against_consensus()) if has_consensus else None,
    )


def _per_class(
    predictions: Predictions, by_class: list[dict[str, Resampled]]
) -> dict[str, ClassFigures]:
    frames = predictions.table["label"].value_counts()
    groups = predictions.table.groupby("label")["group"].nunique()
    per_class = {}
    for name, metrics in zip(predictions.classes.names, by_class, strict=True):
        figures = estimates({metric: metrics[metric] for metric in PER_CLASS})
        if groups.get(name, 0) < LEAST_GROUPS:
            figures = {metric: Estimate(figure.value) for metric, figure in figures.items()}
        per_class[name] = ClassFigures(frames.get(name, 0), groups.get(name, 0), **figures)
    return per_class


def _notes(predictions: Predictions, per_class: dict[str, ClassFigures]) -> list[str]:
    no_rule = "No class is known to be the normal one. Name it with --negative or data.negative."
    two_way = predictions.two_way
    notes = [predictions.rule.describe(two_way) if two_way else no_rule]
    if absent := [name for name, figures in per_class.items() if not figures.n]:
        notes.append(f"No frame is {listed(absent)}, so the macro means cover the other classes.")
    if rare := [name for name, figures in per_class.items() if 0 < figures.groups < LEAST_GROUPS]:
        notes.append(f"Under {LEAST_GROUPS} groups have {listed(rare)}, too few for an interval.")
    return notes


def summarise_subset(subset: Predictions) -> Subset:
    """The headline and the accuracy of the most likely class, for one part of the frames."""
    right = subset.probabilities.argmax(axis=1) == subset.truth
    accuracy = estimate(mean_of(subset.codes, right))
    return Subset(**vars(headline(subset)), multiclass={"accuracy": accuracy})
