"""All that can be said of a run from its folder."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crohnlab.files.formats import FORMAT_VERSION
from crohnlab.runs import validation_choices
from crohnlab.runs.figures import Subset, Summary
from crohnlab.runs.predictions import Predictions
from crohnlab.runs.run import Run
from crohnlab.runs.summary import summarise, summarise_by
from crohnlab.runs.validation_choices import Calibration, OperatingPoint


@dataclass(frozen=True)
class RunMetrics(Summary):
    """The content of `metrics.json`: the pooled summary, and what only a run's folder can tell."""

    synthetic: bool
    excluded: dict[str, int]  # frames left out before training, by reason
    folds: dict[str, Subset]
    calibration: Calibration | None
    operating_point: OperatingPoint | None

    def as_stored(self) -> dict[str, Any]:
        return {"format": FORMAT_VERSION, **super().as_stored()}


def run_metrics(run: Run, tested: Predictions, sensitivity: float | None = None) -> RunMetrics:
    """The metrics of `tested`, which is `pool_folds(run)`.

    `sensitivity` is that of the operating point. It defaults to the run's own setting.
    """
    calibration = point = None
    if validation := validation_choices.read_validation(run, tested.classes.negative):
        wanted = sensitivity or run.config.evaluation.sensitivity
        thresholds = validation_choices.fold_thresholds(validation, wanted)
        per_frame = tested.table["fold"].map(thresholds).to_numpy()
        calibration = validation_choices.calibrate(tested, validation)
        binary = validation_choices.operating_point(tested, per_frame)
        point = OperatingPoint(wanted, thresholds, binary)
    return RunMetrics(
        **vars(summarise(tested)),
        synthetic=run.record.synthetic,
        excluded=run.record.excluded,
        folds=summarise_by(tested, "fold"),
        calibration=calibration,
        operating_point=point,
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
