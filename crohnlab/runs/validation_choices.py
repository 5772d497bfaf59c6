"""Choices made on validation frames and scored on test frames: temperature and threshold.

Each fold uses its own validation set alone, since the other folds validate on its test frames.
"""

from dataclasses import dataclass, replace

import numpy as np

from crohnlab.runs.figures import Bins, Estimates, Subscriptable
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
from crohnlab.stats.estimate import Estimate
from crohnlab.stats.jackknife import estimate


@dataclass(frozen=True)
class Calibration(Subscriptable):
    """The test frames' calibration, once each fold's temperature has been applied."""

    temperatures: dict[int, float]  # by fold
    brier: Estimate
    reliability: Bins


@dataclass(frozen=True)
class OperatingPoint:
    """The test frames' metrics at thresholds that were chosen without them."""

    wanted_sensitivity: float
    thresholds: dict[int, float] | dict[str, float]  # by fold, or their "median"
    binary: Estimates | None  # None if there was no lesion to choose some threshold on


def read_validation(run: Run, negative: str | None) -> dict[int, Predictions]:
    """By fold. Empty if the run has no validation sets or no normal class."""
    folds = run.finished_folds()
    if negative is None or not all(fold.validation.exists() for fold in folds):
        return {}
    return {fold.number: read_predictions(fold.validation, negative, False) for fold in folds}


def calibrate(tested: Predictions, validation: dict[int, Predictions]) -> Calibration:
    probabilities = tested.probabilities.copy()
    temperatures = {}
    for fold, held in validation.items():
        temperatures[fold] = fit_temperature(held.truth, held.probabilities)
        rows = (tested.table["fold"] == fold).to_numpy()
        probabilities[rows] = with_temperature(probabilities[rows], temperatures[fold])
    scaled = replace(tested, probabilities=probabilities)
    brier = estimate(resample_binary(scaled)["brier"])
    return Calibration(temperatures, brier, reliability(scaled.positive, scaled.scores))


def fold_thresholds(validation: dict[int, Predictions], wanted: float) -> dict[int, float]:
    return {
        fold: threshold_for_sensitivity(held.positive, held.scores, wanted)
        for fold, held in validation.items()
    }


def operating_point(tested: Predictions, thresholds: np.ndarray | float) -> Estimates | None:
    """None if some validation set had no lesion to choose a threshold on."""
    if np.isnan(thresholds).any():
        return None
    flagged = tested.scores >= thresholds
    return estimates(decision_metrics(tested.positive, flagged, tested.codes))
