"""The plots of a run, keyed by the names that their files take in a paper's folder."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from crohnlab.files.sheets import read_sheet
from crohnlab.reporting import plots
from crohnlab.reporting.document import Figure
from crohnlab.runs.metrics import RunMetrics
from crohnlab.runs.predictions import Predictions
from crohnlab.runs.run import Run
from crohnlab.stats.clinical import NetBenefit
from crohnlab.stats.roc import roc_curve

ROC_AXES = ("1 - specificity", "Sensitivity")


def confusion_plots(metrics: RunMetrics) -> dict[str, Figure]:
    """The confusion matrix, coloured by its rows and by its columns."""
    return {
        "confusion": plots.confusion_matrix(metrics.confusion, metrics.classes, True),
        "confusion-by-prediction": plots.confusion_matrix(
            metrics.confusion, metrics.classes, False
        ),
    }


def curve_plots(tested: Predictions, metrics: RunMetrics) -> dict[str, Figure]:
    """The ROC curves and, if there is a normal class, the reliability and decision curves."""
    figures = {}
    if two_way := metrics.two_way:
        roc = {two_way.title: roc_curve(tested.positive, tested.scores)}
        figures["roc"] = plots.lines(f"ROC: {two_way.title}", roc, ROC_AXES, diagonal=True)
    if len(metrics.classes) > 2 or not two_way:
        truth = tested.truth
        by_class = {
            metrics.classes[index]: roc_curve(truth == index, tested.probabilities[:, index])
            for index in np.unique(truth)
        }
        title = "ROC: each class against the rest"
        figures["roc-by-class"] = plots.lines(title, by_class, ROC_AXES, diagonal=True)
    if two_way:
        figures["reliability"] = _reliability(metrics, two_way.noun)
    if metrics.decision_curve:
        figures["decision-curve"] = _decision_curve(metrics.decision_curve)
    return figures


def _reliability(metrics: RunMetrics, noun: str) -> Figure:
    bins = {"As trained": metrics.reliability}
    if metrics.calibration:
        bins["With temperature"] = metrics.calibration.reliability
    points = {
        name: tuple(pd.DataFrame(rows)[["predicted", "observed"]].to_numpy().T)
        for name, rows in bins.items()
    }
    labels = (f"Predicted probability of being {noun}", "Observed share")
    figure = plots.lines("Reliability", points, labels, diagonal=True, marker="o")
    figure.note = "Probabilities that mean what they say lie on the diagonal."
    return figure


def _decision_curve(curve: Sequence[NetBenefit]) -> Figure:
    note = "The model helps where it lies above both other lines. The band is its 95% interval."
    thresholds = [point.threshold for point in curve]
    lows, highs = np.transpose([(point.model.low, point.model.high) for point in curve])
    benefits, of_flagging_all = np.transpose([(p.model.value, p.flag_all) for p in curve])
    with plots.drawing(figure := Figure("Decision curve", b"", note=note)) as axes:
        axes.fill_between(thresholds, lows, highs, alpha=0.2, linewidth=0)
        axes.plot(thresholds, benefits, label="Model")
        axes.plot(thresholds, of_flagging_all, "--", color="0.4", label="Flag every frame")
        axes.axhline(0, color="0.4", linestyle=":", label="Flag none")
        # Flagging every frame falls without limit, so the view stops a little below zero.
        top = np.nanmax([*benefits, *highs, *of_flagging_all, 0.01])
        axes.set(xlabel="Threshold probability", ylabel="Net benefit", ylim=(-top / 4, top * 1.3))
        axes.legend(loc="upper right")
    return figure


def learning_plots(run: Run, fold_names: dict[int, str]) -> dict[str, Figure]:
    """The loss, the accuracy and whatever else each fold logged, over the epochs."""
    histories = {}
    for number, fold in fold_names.items():
        sheet = read_sheet(run.fold(number).history, ["epoch"])
        columns = {name: sheet.numbers(name, allow_missing=True) for name in sheet.cells}
        histories[f"Fold {fold}" if fold.isdigit() else fold] = pd.DataFrame(columns)
    figures = {name: plots.learning_curves(histories, name) for name in ("loss", "accuracy")}
    logged = dict.fromkeys(name for history in histories.values() for name in history)
    for name in logged:
        if not name.startswith(("epoch", "train_", "val_")):
            title = name.replace("_", " ").capitalize()
            curves = {
                fold: (history["epoch"], history[name])
                for fold, history in histories.items()
                if name in history
            }
            figures[name] = plots.lines(title, curves, ("Epoch", title), marker=".")
    return {f"training-{name}": figure for name, figure in figures.items()}
