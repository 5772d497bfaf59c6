"""Choices made without a fold's test frames and then scored on them: temperature and threshold.

A fold that has a validation set uses that alone, since the other folds validate on its test frames.
"""

from dataclasses import dataclass, replace

import numpy as np

from crohnlab.runs.figures import Estimates
from crohnlab.runs.predictions import Predictions, read_predictions
from crohnlab.runs.run import Run
from crohnlab.runs.summary import estimates, resample_binary
from crohnlab.stats.calibration import (
    ReliabilityBin,
    fit_temperature,
    reliability,
    threshold_for_sensitivity,
    with_temperature,
)
from crohnlab.stats.classification import decision_metrics
from crohnlab.stats.clinical import negative_predictive_value
from crohnlab.stats.estimate import Estimate
from crohnlab.stats.jackknife import estimate

VALIDATION = "validation"
OTHER_FOLDS = "other folds"
OUT_OF_FOLD = "out-of-fold predictions"


@dataclass(frozen=True)
class Calibration:
    """The test frames' calibration, once each fold's temperature has been applied."""

    temperatures: dict[str, float]  # by the fold's name
    brier: Estimate
    reliability: list[ReliabilityBin]


@dataclass(frozen=True)
class OperatingPoint:
    """The test frames' metrics at thresholds that were chosen without them."""

    wanted_sensitivity: float
    chosen_on: str  # VALIDATION or OTHER_FOLDS; for outside data, VALIDATION or OUT_OF_FOLD
    thresholds: dict[str, float]  # by the fold's name; for outside data, one for all frames
    binary: Estimates | None  # None if there was no positive frame to choose some threshold on


def read_validation(run: Run, negative: str | None = None) -> dict[int, Predictions]:
    """Each finished fold's predictions on its validation set. Empty if the run has none."""
    folds = run.finished_folds()
    if not all(fold.validation.exists() for fold in folds):
        return {}
    negative = negative or run.record.negative
    return {
        fold.number: replace(read_predictions(fold.validation, negative), rule=run.rule)
        for fold in folds
    }


def calibrate(tested: Predictions, validation: dict[int, Predictions]) -> Calibration:
    """Fit each fold's temperature on its validation set, and apply it to its test frames."""
    probabilities = tested.probabilities.copy()
    temperatures = {}
    for fold, held in validation.items():
        temperature = fit_temperature(held.truth, held.probabilities)
        rows = (tested.table["fold"] == fold).to_numpy()
        probabilities[rows] = with_temperature(probabilities[rows], temperature)
        temperatures[tested.fold_name(fold)] = temperature
    scaled = replace(tested, probabilities=probabilities)
    brier = estimate(resample_binary(scaled)["brier"])
    return Calibration(temperatures, brier, reliability(scaled.positive, scaled.scores))


def cross_validated_point(
    tested: Predictions, validation: dict[int, Predictions], wanted: float
) -> OperatingPoint | None:
    """Each fold's threshold comes from its validation set, or else from the other folds' frames.

    It is None if there is neither, as for a single fold with no validation.
    """
    if "fold" not in tested.table:
        return None
    folds = tested.table["fold"]
    if validation:
        chosen = {fold: _threshold(held, wanted) for fold, held in validation.items()}
    elif folds.nunique() > 1:
        positive, scores = tested.positive, tested.scores
        others = {fold: (folds != fold).to_numpy() for fold in sorted(folds.unique())}
        chosen = {
            fold: threshold_for_sensitivity(positive[rows], scores[rows], wanted)
            for fold, rows in others.items()
        }
    else:
        return None
    return OperatingPoint(
        wanted,
        VALIDATION if validation else OTHER_FOLDS,
        {tested.fold_name(fold): threshold for fold, threshold in chosen.items()},
        _metrics_at(tested, folds.map(chosen).to_numpy()),
    )


def frozen_point(
    outside: Predictions, own: Predictions, validation: dict[int, Predictions], wanted: float
) -> OperatingPoint:
    """Outside data at one threshold from the run's own data, which `own` and `validation` hold."""
    if validation:
        threshold = float(np.median([_threshold(held, wanted) for held in validation.values()]))
        chosen_on, name = VALIDATION, "median"
    else:
        threshold, chosen_on, name = _threshold(own, wanted), OUT_OF_FOLD, "pooled"
    return OperatingPoint(wanted, chosen_on, {name: threshold}, _metrics_at(outside, threshold))


def _threshold(predictions: Predictions, wanted: float) -> float:
    return threshold_for_sensitivity(predictions.positive, predictions.scores, wanted)


def _metrics_at(tested: Predictions, thresholds: np.ndarray | float) -> Estimates | None:
    if np.isnan(thresholds).any():
        return None
    arguments = (tested.positive, tested.scores >= thresholds, tested.codes)
    return estimates(decision_metrics(*arguments) | {"npv": negative_predictive_value(*arguments)})
