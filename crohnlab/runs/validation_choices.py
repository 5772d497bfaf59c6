"""Choices made on validation frames and scored on test frames: temperature and threshold.

Each fold uses its own validation set alone, since the other folds validate on its test frames.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from crohnlab.runs.predictions import Predictions, read_predictions
from crohnlab.runs.run import Run
from crohnlab.runs.summary import estimates, resample_binary
from crohnlab.stats.calibration import (
    fit_temperature,
    reliability,
    threshold_for_sensitivity,
    with_temperature,
)
from crohnlab.stats.classification import decision_metrics
from crohnlab.stats.jackknife import estimate


def read_validation(run: Run, negative: str | None) -> dict[int, Predictions]:
    """By fold. Empty if the run has no validation sets or no normal class."""
    folds = run.finished_folds()
    if negative is None or not all(fold.validation.exists() for fold in folds):
        return {}
    return {fold.number: read_predictions(fold.validation, negative, False) for fold in folds}


def calibrate(tested: Predictions, validation: dict[int, Predictions]) -> dict[str, Any]:
    probabilities = tested.probabilities.copy()
    temperatures = {}
    for fold, held in validation.items():
        temperatures[fold] = fit_temperature(held.truth, held.probabilities)
        rows = (tested.table["fold"] == fold).to_numpy()
        probabilities[rows] = with_temperature(probabilities[rows], temperatures[fold])
    scaled = replace(tested, probabilities=probabilities)
    return {
        "temperatures": temperatures,
        "brier": estimate(resample_binary(scaled)["brier"]),
        "reliability": reliability(scaled.positive, scaled.scores),
    }


def fold_thresholds(validation: dict[int, Predictions], wanted: float) -> dict[int, float]:
    return {
        fold: threshold_for_sensitivity(held.positive, held.scores, wanted)
        for fold, held in validation.items()
    }


def operating_point(tested: Predictions, thresholds: np.ndarray | float) -> dict[str, Any] | None:
    """None if some validation set had no lesion to choose a threshold on."""
    if np.isnan(thresholds).any():
        return None
    flagged = tested.scores >= thresholds
    return estimates(decision_metrics(tested.positive, flagged, tested.codes))
