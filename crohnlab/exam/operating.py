"""What each threshold achieved in cross-validation. An exported model carries these figures."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from crohnlab.stats.calibration import threshold_for_sensitivity
from crohnlab.stats.estimate import Estimate
from crohnlab.stats.jackknife import estimate, mean_of

if TYPE_CHECKING:
    from crohnlab.runs.predictions import Predictions

# The curve has a point at each hundredth of both scales, and is finer where screening works.
THRESHOLDS = np.r_[1:10, 10:1000:10, 991:1000] / 1000
SENSITIVITIES = np.r_[10:900:10, 900:990:5, 990:1001] / 1000


def _stored_estimate(stored: Mapping[str, float | None]) -> Estimate:
    return Estimate(**{key: math.nan if end is None else end for key, end in stored.items()})


@dataclass(frozen=True)
class OperatingPoint:
    """What flagging from a threshold achieved on held-out frames, with intervals over groups.

    The threshold is None for the rule that flags a frame whose likeliest class is a lesion.
    """

    threshold: float | None
    sensitivity: Estimate
    specificity: Estimate

    @classmethod
    def measure(cls, tested: "Predictions", threshold: float | None) -> Self:
        """The point of a threshold, or with None that of the predictions' own rule."""
        positive, codes = tested.positive, tested.codes
        right = positive == (tested.flagged if threshold is None else tested.scores >= threshold)
        if threshold is None and tested.rule.kind == "threshold":
            threshold = tested.rule.threshold
        shares = (estimate(mean_of(codes, right, side)) for side in (positive, ~positive))
        return cls(threshold, *shares)

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """The point that was saved as JSON."""
        shares = (_stored_estimate(stored[name]) for name in ("sensitivity", "specificity"))
        return cls(stored["threshold"], *shares)


@dataclass(frozen=True)
class CrossValidated:
    """How a model's recipe did in cross-validation. It is no test of the exported file itself.

    Attributes:
        folds: The folds whose held-out frames gave the figures.
        frames: How many frames those were.
        groups: How many patients, or other groups, they came from.
        point: What the run's own decision rule achieved.
        notes: Sentences on what limits these figures.
    """

    folds: list[int]
    frames: int
    groups: int
    auroc: Estimate
    point: OperatingPoint
    notes: list[str]

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """The figures that were saved as JSON."""
        auroc, point = (
            _stored_estimate(stored["auroc"]),
            OperatingPoint.from_stored(stored["point"]),
        )
        return cls(**{**stored, "auroc": auroc, "point": point})


def operating_curve(tested: "Predictions") -> list[OperatingPoint]:
    """About 230 points, from the highest threshold down. It needs lesions and normal frames."""
    positive, scores = tested.positive, tested.scores
    reaching = [threshold_for_sensitivity(positive, scores, wanted) for wanted in SENSITIVITIES]
    thresholds = np.unique([*THRESHOLDS, *reaching])[::-1]
    return [OperatingPoint.measure(tested, threshold) for threshold in thresholds.tolist()]


def point_for_sensitivity(curve: Sequence[OperatingPoint], wanted: float) -> OperatingPoint:
    """The point with the highest threshold that flagged at least this share of lesion frames."""
    return next(point for point in curve if point.sensitivity.value >= wanted - 1e-9)


def point_near(curve: Sequence[OperatingPoint], threshold: float) -> OperatingPoint:
    """The point whose threshold is nearest to this one."""
    return min(curve, key=lambda point: abs((point.threshold or 0) - threshold))
