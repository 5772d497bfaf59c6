"""From frames to one score for each patient or video, judged against a diagnosis."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crohnlab.data.groups import join_groups
from crohnlab.data.identity import ID_COLUMNS, id_keys, same_ids
from crohnlab.errors import UserError, check_range, listed, suggestion
from crohnlab.reporting.document import Block, Notes
from crohnlab.runs.comparison import align
from crohnlab.runs.decision import reaches
from crohnlab.runs.diagnoses import read_diagnoses
from crohnlab.runs.figures import Estimates
from crohnlab.runs.metric_tables import estimates_table
from crohnlab.runs.predictions import Predictions
from crohnlab.stats import clinical
from crohnlab.stats.classification import decision_metrics
from crohnlab.stats.jackknife import Resampled, estimate, group_codes
from crohnlab.stats.roc import auroc


@dataclass(frozen=True)
class Aggregation:
    """How a unit's frames become one score and one call.

    Attributes:
        method: `max` for the highest score, `topK` (such as `top5`) for the mean of the K highest,
            or `share` for the share of its frames that are flagged.
        cutoff: The score from which a unit is flagged. Without it, `topK` takes the frames'
            threshold, and the others flag a unit that has any flagged frame.
    """

    method: str = "max"
    cutoff: float | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"max|share|top-?[1-9]\d*", self.method):
            raise UserError(
                f"--aggregate is '{self.method}'. Give max, share, or top with a number of frames, "
                "as in top5."
            )
        check_range("--cutoff", self.cutoff, 0, 1)

    @property
    def frames(self) -> int:
        """How many of a unit's highest scores are averaged."""
        return int(re.sub(r"\D", "", self.method) or 1)

    def apply(self, frames: Predictions, units: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's score and whether it is flagged, in the order of their sorted names."""
        table = pd.DataFrame(
            {"unit": units.to_numpy(), "score": frames.scores, "flagged": frames.flagged}
        )
        share = table.groupby("unit")["flagged"].mean().to_numpy()
        highest = table.sort_values("score").groupby("unit").tail(self.frames)
        top = highest.groupby("unit")["score"].mean().to_numpy()
        scores = share if self.method == "share" else top
        cutoff = self.cutoff_for(frames)
        return scores, share > 0 if cutoff is None else reaches(scores, cutoff)

    def cutoff_for(self, frames: Predictions) -> float | None:
        """The cutoff in force, or None if any flagged frame flags its unit."""
        return frames.rule.threshold if self.cutoff is None and self.frames > 1 else self.cutoff

    def describe(self, frames: Predictions, unit: str) -> str:
        """The score and the call, as a sentence."""
        if self.method == "share":
            score = "the share of its frames that are flagged"
        elif self.frames == 1:
            score = "its highest frame score"
        else:
            score = (
                f"the mean of its {self.frames:,} highest frame scores, or of all if it has fewer"
            )
        cutoff = self.cutoff_for(frames)
        call = "any of its frames is" if cutoff is None else f"that is at least {cutoff:g}"
        return f"Each {unit} gets {score}, and is flagged when {call}."


@dataclass(frozen=True)
class PatientFigures:
    """The metrics over patients or videos. In JSON each metric is a key beside the counts."""

    unit: str
    n: int
    positives: int
    left_out: int  # units with no diagnosis
    aggregate: str
    cutoff: float | None
    metrics: Estimates
    notes: tuple[str, ...]

    def as_stored(self) -> dict[str, Any]:
        """The fields, with the metrics among them."""
        fields = {name: value for name, value in vars(self).items() if name != "metrics"}
        return fields | self.metrics


def per_patient(
    seeds: Sequence[Predictions],
    unit: str = "patient",
    truth: str | None = None,
    aggregation: Aggregation | None = None,
) -> PatientFigures:
    """Score each patient or video against its diagnosis, averaging over a recipe's seeds.

    The intervals resample the frames' groups, so one patient's videos stay together.

    Example:
        >>> per_patient([pool_folds(run)], "patient", "diagnosis=Crohn", Aggregation("top5"))
    """
    aggregation = aggregation or Aggregation()
    models = align(seeds)[0]
    first = models[0]
    if not all(model.classes.negative for model in models):
        raise UserError("--per needs to know the normal class. Name it with --negative.")
    units = _unit_names(first, unit)
    diagnoses = read_diagnoses(first, units, truth)
    known, positive = diagnoses.known, diagnoses.positive[diagnoses.known]
    groups = join_groups(first.table["group"].to_numpy(), pd.factorize(units)[0])
    group_of_unit = pd.Series(groups).groupby(units.to_numpy()).first()
    codes = group_codes(group_of_unit[known])
    resampled = []
    for model in models:
        scores, flagged = aggregation.apply(model, units)
        resampled.append(_resample(positive, flagged[known], scores[known], codes))
    notes = [aggregation.describe(first, unit), diagnoses.description]
    if unknown := list(group_of_unit.index[~known]):
        notes.append(f"Left out, with no diagnosis: {len(unknown):,} ({listed(unknown)}).")
    return PatientFigures(
        unit=unit,
        n=len(positive),
        positives=int(positive.sum()),
        left_out=len(unknown),
        aggregate=aggregation.method,
        cutoff=aggregation.cutoff_for(first),
        metrics={name: estimate(*(seed[name] for seed in resampled)) for name in resampled[0]},
        notes=tuple(notes),
    )


def _unit_names(frames: Predictions, unit: str) -> pd.Series:
    if unit not in ID_COLUMNS:
        raise UserError(f"--per is '{unit}'. {suggestion(unit, ID_COLUMNS)}")
    table = frames.table
    if unit not in table or (id_keys(table[unit]) == "").any():
        raise UserError(
            f"{frames.source} does not give every frame's {unit}. Name its column with --columns "
            f"{unit}=COLUMN, take it from the frames' names with --pattern, or add a table that "
            "has it with --labels."
        )
    names = same_ids(table[unit])
    if unit == "video" and "patient" in table:  # each patient may have a video named 1
        return same_ids(table["patient"]) + "/" + names
    return names


def _resample(
    positive: np.ndarray, flagged: np.ndarray, scores: np.ndarray, codes: np.ndarray
) -> dict[str, Resampled]:
    """The scores are not probabilities of the diagnosis, so calibration is left out."""
    return decision_metrics(positive, flagged, codes) | {
        "npv": clinical.negative_predictive_value(positive, flagged, codes),
        "mcc": clinical.matthews_correlation(positive, flagged, codes),
        "auroc": auroc(positive, scores, codes),
        "average_precision": clinical.average_precision(positive, scores, codes),
    }


def per_patient_blocks(figures: PatientFigures) -> list[Block]:
    """The table of metrics, and how the scores and the truth were made."""
    title = f"Per {figures.unit} ({figures.positives:,} of {figures.n:,} are positive)"
    return [estimates_table(title, figures.metrics), Notes(figures.notes)]
