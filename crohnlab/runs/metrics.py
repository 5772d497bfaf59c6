"""All that can be said of a run from its folder."""

from typing import Any

import numpy as np
import pandas as pd

from crohnlab.data.leakage import describe_leaks
from crohnlab.files.formats import FORMAT_VERSION
from crohnlab.runs import validation_choices
from crohnlab.runs.predictions import Predictions
from crohnlab.runs.run import Run
from crohnlab.runs.summary import summarise, summarise_by


def run_metrics(run: Run, tested: Predictions, sensitivity: float | None = None) -> dict[str, Any]:
    record = run.record
    metrics = {"format": FORMAT_VERSION, **summarise(tested)}
    metrics["notes"] += describe_leaks(record.checks)
    metrics |= {
        "synthetic": record.synthetic,
        "excluded": record.excluded,
        "folds": summarise_by(tested, "fold"),
        "calibration": None,
        "operating_point": None,
    }
    if validation := validation_choices.read_validation(run, tested.classes.negative):
        wanted = sensitivity or run.config.evaluation.sensitivity
        thresholds = validation_choices.fold_thresholds(validation, wanted)
        per_frame = tested.table["fold"].map(thresholds).to_numpy()
        metrics["calibration"] = validation_choices.calibrate(tested, validation)
        metrics["operating_point"] = {
            "wanted_sensitivity": wanted,
            "thresholds": thresholds,
            "binary": validation_choices.operating_point(tested, per_frame),
        }
    return metrics


def likely_label_errors(tested: Predictions) -> pd.DataFrame:
    """Frames whose label a model that never saw them rejects, the most firmly rejected first."""
    rows = np.arange(len(tested.table))
    top = tested.probabilities.argmax(axis=1)
    table = tested.table.filter(items=["image", "fold", "label"]).assign(
        predicted=np.array(tested.classes.names)[top],
        label_probability=tested.probabilities[rows, tested.truth],
        predicted_probability=tested.probabilities[rows, top],
    )
    return table[top != tested.truth].sort_values("label_probability", kind="stable")


def saved_metrics(predictions: Predictions, sensitivity: float | None = None) -> dict[str, Any]:
    """Of a run folder, or of anyone's table."""
    if predictions.source.is_dir():
        return run_metrics(Run(predictions.source), predictions, sensitivity)
    return summarise(predictions)
