"""All that can be said of a run from its folder."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crohnlab.files.formats import FORMAT_VERSION
from crohnlab.runs.figures import Subset, Summary
from crohnlab.runs.holdout import HoldoutFigures, holdout_figures
from crohnlab.runs.predictions import Predictions
from crohnlab.runs.run import Run
from crohnlab.runs.summary import DEFAULT_SPECIFICITY, summarise, summarise_subset
from crohnlab.runs.validation_choices import (
    Calibration,
    OperatingPoint,
    calibrate,
    cross_validated_point,
    read_validation,
)


@dataclass(frozen=True)
class RunMetrics(Summary):
    """The content of `metrics.json`: the pooled summary, and what only a run's folder can tell."""

    synthetic: bool
    excluded: dict[str, int]  # frames left out before training, by reason
    folds: dict[str, Subset]  # by the fold's name
    calibration: Calibration | None
    operating_point: OperatingPoint | None
    holdout: HoldoutFigures | None

    def as_stored(self) -> dict[str, Any]:
        """The summary's stored form, with the version of the format."""
        return {"format": FORMAT_VERSION, **super().as_stored()}


def run_metrics(
    run: Run,
    tested: Predictions,
    sensitivity: float | None = None,
    specificity: float = DEFAULT_SPECIFICITY,
) -> RunMetrics:
    """The metrics of `tested`, which is `pool_folds(run)`.

    `sensitivity` is that of the operating point, and defaults to the run's own setting.
    `specificity` is where on the ROC curve `sensitivity_at_specificity` is read.
    """
    calibration = point = None
    if negative := tested.classes.negative:
        validation = read_validation(run, negative)
        wanted = sensitivity or run.config.evaluation.sensitivity
        calibration = calibrate(tested, validation) if validation else None
        point = cross_validated_point(tested, validation, wanted)
    rows_by_fold = tested.table.groupby("fold").indices
    return RunMetrics(
        **vars(summarise(tested, specificity)),
        synthetic=run.record.synthetic,
        excluded=run.record.excluded,
        folds={
            tested.fold_name(fold): summarise_subset(tested.take(rows))
            for fold, rows in rows_by_fold.items()
        },
        calibration=calibration,
        operating_point=point,
        holdout=holdout_figures(run, tested),
    )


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
