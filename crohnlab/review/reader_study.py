"""A reader study: each paired reading against the reference, and the two arms side by side."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from crohnlab.data.classes import INCONCLUSIVE
from crohnlab.errors import UserError, counted, listed
from crohnlab.exam.folder import ExamFolder
from crohnlab.exam.reference import Lesion, Reference, read_reference
from crohnlab.files.sheets import TableSource
from crohnlab.reporting.document import (
    Block,
    Cell,
    Notes,
    Rows,
    Table,
    count,
    number,
    p_value,
    percent,
)
from crohnlab.review.cohort import Cohort
from crohnlab.review.gains import detection_gain, time_gain
from crohnlab.review.inference import UNDEFINED
from crohnlab.review.readers import AIDED, ARMS, NORMAL_EXAM, UNAIDED
from crohnlab.review.reference import consensus_lesions
from crohnlab.review.rules import Rules
from crohnlab.review.session import Review
from crohnlab.review.sittings import Sitting, sitting_of
from crohnlab.stats.estimate import Difference


@dataclass(frozen=True)
class Arm:
    """All the readings of one arm together. Each reader's chance at a lesion counts once."""

    readings: int
    lesions: int
    found: int
    sensitivity: float | None
    false_marks_per_reading: float
    normal_readings: int
    called_normal: int
    median_minutes: float
    median_frames_seen: float


@dataclass(frozen=True)
class ReaderStudy:
    """What the model's help did to readers.

    Attributes:
        readers: How many readers finished both readings of at least one exam.
        exams: How many exams have such a pair of readings.
        arms: The figures of the `unaided` and of the `aided` arm.
        detection_odds_ratio: Aided over unaided. Above 1, the help found more lesions.
        time_ratio: Aided over unaided. Below 1, the help saved time.
        notes: What was left out, and why a figure is undefined.
    """

    readers: int
    exams: int
    arms: dict[str, Arm]
    detection_odds_ratio: Difference
    time_ratio: Difference
    notes: list[str]

    def blocks(self) -> list[Block]:
        """The study as two tables."""
        cells: dict[str, Callable[[Arm], Cell]] = {
            "Lesions found": lambda arm: f"{arm.found:,} of {arm.lesions:,}",
            "Sensitivity, %": lambda arm: percent(arm.sensitivity),
            "False marks a reading": lambda arm: number(arm.false_marks_per_reading, ".2f"),
            "Normal exams called normal": lambda a: f"{a.called_normal} of {a.normal_readings}",
            "Median minutes": lambda arm: number(arm.median_minutes, ".1f"),
            "Median frames seen": lambda arm: count(round(arm.median_frames_seen)),
        }
        arms = [[title, *map(cell, self.arms.values())] for title, cell in cells.items()]
        ratios = {"Odds of finding a lesion": self.detection_odds_ratio, "Time": self.time_ratio}
        gains: Rows = [
            [title, number(ratio, ".2f"), p_value(ratio.p)] for title, ratio in ratios.items()
        ]
        return [
            f"{counted(self.readers, 'reader')} read {counted(self.exams, 'exam')} both unaided "
            "and aided.",
            Notes(self.notes),
            Table("Arms", ["", "Unaided", "Aided"], arms),
            Table(
                "Aided over unaided",
                ["", "Ratio (95% interval)", "p"],
                gains,
                "The intervals allow for other readers, exams and lesions, and for the order.",
            ),
        ]


class _Reading(NamedTuple):
    """One finished reading, set against the reference."""

    reader: str
    exam: str
    arm: str
    turn: int
    seconds: float
    frames_seen: int
    false_marks: int
    is_normal: bool
    called_normal: bool


class _Detection(NamedTuple):
    """Whether one reading found one lesion, as 1 or 0."""

    reader: str
    exam: str
    arm: str
    turn: int
    lesion: str
    found: int


def analyse_reader_study(
    exams: Sequence[ExamFolder],
    reference: TableSource | None = None,
    mapping: Mapping[str, str] | None = None,
) -> ReaderStudy:
    """Compare the arms of the paired readings, against a lesion list or else the consensus.

    A lesion is found if the reader gave any lesion class to any of its frames. `mapping` says what
    each label of the list is that the model does not know: `lesion`, `normal` or `skip`.
    """
    if mapping and reference is None:
        raise UserError("--map is for the labels of a --reference table. Give one.")
    _refuse_namesakes(exams)
    pairs, notes = _finished_pairs(Cohort(exams).reviews)
    truth = _truth(exams, [review.exam for review in pairs], reference, mapping or {})
    notes += truth.notes
    reading_rows, detection_rows = [], []
    for review, sittings in pairs.items():
        lesions = [lesion for lesion in truth.lesions if lesion.exam == review.exam.name]
        for sitting in sittings:
            reading, chances = _against(lesions, sitting, review.code)
            reading_rows.append(reading)
            detection_rows += chances
    readings = pd.DataFrame(reading_rows)
    detections = pd.DataFrame(detection_rows, columns=list(_Detection._fields))
    timed = readings[readings.groupby(["reader", "exam"])["seconds"].transform("min") > 0]
    if untimed := (len(readings) - len(timed)) // 2:
        notes.append(f"Pairs not timed because a reading has no recorded time: {untimed:,}.")
    if readings.loc[readings["turn"] == 1, "arm"].nunique() == 1:
        notes.append("Every pair has the same order, so the help cannot be told from practice.")
    return ReaderStudy(
        readers=readings["reader"].nunique(),
        exams=len(pairs),
        arms={arm: _arm(arm, readings, detections) for arm in (UNAIDED, AIDED)},
        detection_odds_ratio=_gain("detection", detection_gain, detections, notes),
        time_ratio=_gain("time", time_gain, timed, notes),
        notes=notes,
    )


def _refuse_namesakes(exams: Sequence[ExamFolder]) -> None:
    """A reference knows an exam by its folder's name, so namesakes would share their lesions."""
    uses = Counter(exam.name.casefold() for exam in exams)
    if alike := [exam.path for exam in exams if uses[exam.name.casefold()] > 1]:
        raise UserError(f"{listed(alike)} share a name. Give each exam once, under its own name.")


def _truth(
    exams: Sequence[ExamFolder],
    paired: Sequence[ExamFolder],
    reference: TableSource | None,
    mapping: Mapping[str, str],
) -> Reference:
    """The lesions of the exams that have a finished pair."""
    if reference is None:
        # Only where a lesion lies matters here, and the study's classes need not be the model's.
        agreed = consensus_lesions(paired)
        reference = agreed.assign(label=agreed["label"].where(agreed["label"] == INCONCLUSIVE, ""))
    left_out = {exam.name for exam in exams} - {exam.name for exam in paired}
    return read_reference(reference, paired, left_out, mapping)


def _finished_pairs(reviews: Sequence[Review]) -> tuple[dict[Review, list[Sitting]], list[str]]:
    """For each exam, the readings of those who have finished it twice; and notes on the rest."""
    pairs, unfinished = {}, 0
    for review in reviews:
        with review.store.open() as records:
            rules = Rules(records)
            readers = [reader for reader in rules.readers if reader.mode in ARMS]
            pending = {reader.name for reader in readers if reader.conclusion is None}
            unfinished += len(pending)
            if sittings := [sitting_of(rules, r) for r in readers if r.name not in pending]:
                pairs[review] = sittings
    if not pairs:
        raise UserError(
            f"Nobody has finished both readings of {listed(r.exam.path for r in reviews)}. "
            "Enrol the readers with `review --paired NAME`, and let them finish."
        )
    notes = []
    if unfinished:
        notes.append(f"Pairs of readings left out because they are not finished: {unfinished:,}.")
    if unread := [review.exam.name for review in reviews if review not in pairs]:
        notes.append(f"These exams have no finished pair: {listed(unread)}.")
    return pairs, notes


def _against(
    lesions: Sequence[Lesion], sitting: Sitting, exam: str
) -> tuple[_Reading, list[_Detection]]:
    """A reading's own row, and a row for each lesion that it could have found."""
    reader, marks = sitting.reader, [np.array(mark.frames) for mark in sitting.lesions]
    hits = np.array([[lesion.holds(mark).any() for mark in marks] for lesion in lesions], bool)
    hits = hits.reshape(len(lesions), len(marks))
    who = (reader.name.casefold(), exam, reader.mode, reader.turn)
    reading = _Reading(
        *who,
        seconds=sitting.activity.active_seconds,
        frames_seen=sitting.activity.frames_seen,
        false_marks=int((~hits.any(axis=0)).sum()),
        is_normal=not lesions,
        called_normal=not lesions and reader.conclusion == NORMAL_EXAM,
    )
    return reading, [
        _Detection(*who, lesion=f"{exam}-{place}", found=int(hits[place].any()))
        for place, lesion in enumerate(lesions)
        if lesion.label != INCONCLUSIVE
    ]


def _arm(arm: str, readings: pd.DataFrame, detections: pd.DataFrame) -> Arm:
    own, found = readings[readings["arm"] == arm], detections.loc[detections["arm"] == arm, "found"]
    return Arm(
        readings=len(own),
        lesions=len(found),
        found=int(found.sum()),
        sensitivity=found.mean() if len(found) else None,
        false_marks_per_reading=own["false_marks"].mean(),
        normal_readings=int(own["is_normal"].sum()),
        called_normal=int(own["called_normal"].sum()),
        median_minutes=own["seconds"].median() / 60,
        median_frames_seen=own["frames_seen"].median(),
    )


def _gain(
    what: str, measure: Callable[[pd.DataFrame], Difference], table: pd.DataFrame, notes: list[str]
) -> Difference:
    """The gain, or with a note in `notes` an undefined one."""
    if min(table["reader"].nunique(), table["exam"].nunique()) < 2:
        notes.append(f"The gain in {what} needs at least two readers and two exams that show it.")
        return UNDEFINED
    try:
        return measure(table)
    except UserError as error:
        notes.append(f"The gain in {what} cannot be estimated from these readings. {error}")
        return UNDEFINED
