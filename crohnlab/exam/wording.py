"""Sentences and tables that the export, the screening and the cohort reports share."""

from collections.abc import Sequence

from crohnlab.errors import counted, listed
from crohnlab.exam.operating import CrossValidated, OperatingPoint, point_for_sensitivity
from crohnlab.reporting.document import Block, Notes, Number, Rows, Table, number, percent
from crohnlab.stats.estimate import Estimate

SHOWN_SENSITIVITIES = (0.8, 0.9, 0.95, 0.99)
FRAMES_IN_AN_EXAM = 50_000


def clock(seconds: float | None) -> str:
    """A playback time such as 12:07.4, or nothing for a frame that has none."""
    if seconds is None:
        return ""
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def leak_note(exams: Sequence[str]) -> str:
    """What must be said of any figures on exams that the model learned from."""
    return (
        f"LEAK: the model learned from {listed(exams)}, so its results there are too good. Leave "
        "those exams out, or screen each with the fold that held it out (`export --fold`)."
    )


def basis(figures: CrossValidated) -> str:
    """Which frames the figures come from."""
    return (
        f"{figures.frames:,} held-out frames of {counted(figures.groups, 'group')} "
        f"({'fold' if len(figures.folds) == 1 else 'folds'} {listed(figures.folds)})"
    )


def false_frames(point: OperatingPoint) -> Number:
    """How many of a whole normal exam's frames would be flagged at this point's specificity."""
    passed = point.specificity
    flagged = Estimate(1 - passed.value, 1 - passed.high, 1 - passed.low)
    return number(flagged, ",.0f", FRAMES_IN_AN_EXAM)


def cross_validated_blocks(figures: CrossValidated, curve: Sequence[OperatingPoint]) -> list[Block]:
    """The run's own rule beside a few points of the curve."""
    points = {"The run's rule": figures.point} | {
        f"--sensitivity {wanted:g}": point_for_sensitivity(curve, wanted)
        for wanted in SHOWN_SENSITIVITIES
    }
    rows: Rows = [
        [
            name,
            "top class" if point.threshold is None else number(point.threshold, ".3g"),
            percent(point.sensitivity),
            percent(point.specificity),
            false_frames(point),
        ]
        for name, point in points.items()
    ]
    header = ["Choice", "Threshold", "Sensitivity, %", "Specificity, %", "False frames"]
    note = (
        f"The cross-validated AUROC is {number(figures.auroc)}. False frames are those expected "
        f"among {FRAMES_IN_AN_EXAM:,} normal ones."
    )
    return [Table(f"Cross-validated on {basis(figures)}", header, rows, note), Notes(figures.notes)]
