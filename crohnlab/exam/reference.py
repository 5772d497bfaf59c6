"""A table of the lesions that some exams really hold, checked against those exams."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.data.classes import CROHN_CLASSES, INCONCLUSIVE, LESION, NORMAL, Classes
from crohnlab.data.identity import declared_id, id_keys, same_ids
from crohnlab.data.label_map import SKIP, LabelMap
from crohnlab.errors import UserError, counted, listed
from crohnlab.exam import reference_doubts
from crohnlab.exam.cohort_folder import CohortFolder, exams_in, expand_wildcards
from crohnlab.exam.folder import ExamFolder
from crohnlab.exam.record import ExamRecord
from crohnlab.files.sheets import Sheet, TableSource, read_sheet

REQUIRED, OPTIONAL = ("exam", "first_frame", "last_frame"), ("label", "patient", "lesion")


@dataclass(frozen=True)
class Lesion:
    """One lesion, with the first and last frame of each time that the capsule saw it.

    The label `inconclusive` marks frames that count as neither a lesion nor normal.
    """

    exam: str
    label: str
    sightings: tuple[tuple[int, int], ...]

    def holds(self, frames: np.ndarray) -> np.ndarray:
        """Which of these frame numbers show the lesion."""
        return np.any([(first <= frames) & (frames <= last) for first, last in self.sightings], 0)


@dataclass(frozen=True)
class Reference:
    """What is true of some exams.

    Attributes:
        lesions: Every lesion of those exams. An exam with none is normal.
        patients: Each exam's patient, by the exam's name.
        notes: What was left out or assumed, for the user to see.
    """

    lesions: list[Lesion]
    patients: dict[str, str]
    notes: list[str]


def screened_exams(paths: Sequence[Path]) -> tuple[list[ExamFolder], list[str]]:
    """The exams in these exam or cohort folders, and the names of those that are not screened."""
    exams: list[ExamFolder] = []
    unscreened: list[str] = []
    for path in expand_wildcards(paths):
        ready, waiting = ([], []) if ExamFolder(path).exists() else exams_in(path)
        if ready or waiting:
            # If its last screening failed, a folder may hold an earlier copy of the video.
            failed = [row.exam for row in CohortFolder(path).rows() if row.frames is None]
            exams += [exam for exam in ready if exam.path.name not in failed]
            unscreened += dict.fromkeys([*failed, *waiting])
        elif path.name not in CohortFolder.OWN_FILES:  # which `cohort/*` gives too
            exams.append(ExamFolder(path))
    if not exams:
        raise UserError(f"{listed(paths)} holds no screened exam yet. Run `screen` first.")
    for what, keys in {
        "have one name": [exam.name.casefold() for exam in exams],
        "hold the same frames": [exam.finished_record().source for exam in exams],
    }.items():
        if (repeated := pd.Index(keys).duplicated()).any():
            twins = [
                exam.path
                for exam, key in zip(exams, keys, strict=True)
                if key == keys[repeated.argmax()]
            ]
            raise UserError(f"{listed(twins)} {what}. Give each exam once, under its own name.")
    return exams, unscreened


def read_reference(
    source: TableSource,
    exams: Sequence[ExamFolder],
    unscreened: Collection[str] = (),
    mapping: Mapping[str, str] | None = None,
) -> Reference:
    """Read a lesion list with the columns `exam`, `first_frame` and `last_frame`.

    `label`, `patient` and `lesion` are optional. Rows that share a `lesion` within an exam are
    sightings of one lesion. An exam is normal if it has no row, or only a row without frames.

    Args:
        unscreened: The names of exams that are known to be missing from `exams`.
        mapping: Sends a label to a class, `lesion`, `normal` or `skip`. Any other label that is
            not the model's is then refused. With None, such a label counts as a lesion.
    """
    records = {exam.name: exam.finished_record() for exam in exams}
    sheet = read_sheet(source, REQUIRED, OPTIONAL, {"label": ["class"]})  # as in findings.csv
    sheet.require_filled("exam")
    notes = list(sheet.notes)
    if unread := _unread(sheet):
        notes.append(f"These columns of the reference were not read: {listed(unread)}.")
    sheet = _rows_of(sheet, records, unscreened, notes)
    patients = _patients(sheet, records, notes)
    labels = _labels(sheet, records, mapping, notes)
    return Reference(_lesions(sheet, records, labels), patients, notes)


def _rows_of(
    sheet: Sheet, records: Mapping[str, ExamRecord], unscreened: Collection[str], notes: list[str]
) -> Sheet:
    """The rows of the given exams. A misspelled name must not turn an exam into a normal one."""
    spellings = {name.casefold(): name for name in [*unscreened, *records]}
    names = sheet.cells["exam"].map(lambda typed: spellings.get(typed.casefold(), typed))
    given, unlisted = names.isin(records), sorted(records.keys() - set(names))
    if unlisted and (unknown := ~names.isin(spellings.values())).any():
        raise sheet.error(
            unknown,
            "exam",
            f"is not among the exams given, and no row names {listed(unlisted, 3)}. Spell each "
            "exam as its folder is named. For a normal exam, add a row with no frames.",
        )
    if not given.all():
        notes.append(
            f"Left out are {counted((~given).sum(), 'row')} of the reference, on exams that were "
            f"not given or not screened: {listed(names[~given].unique())}."
        )
    if unlisted:
        notes.append(
            f"These exams have no row in the reference, and count as normal: {listed(unlisted)}."
        )
    return sheet.with_cells(sheet.cells.assign(exam=names)[given])


def _patients(sheet: Sheet, records: Mapping[str, ExamRecord], notes: list[str]) -> dict[str, str]:
    patients = {name: f"exam {name}" for name in records}
    if not declared_id(sheet.with_cells(sheet.cells.filter(["patient"]))):
        reference_doubts.refuse_undeclared_patients(sheet, _unread(sheet))
        notes.append("The reference has no patient column, so each exam counts as one patient.")
        return patients
    ids = same_ids(sheet.cells["patient"])
    if (conflicts := ids != ids.groupby(sheet.cells["exam"]).transform("first")).any():
        raise sheet.error(
            conflicts, "patient", "differs from an earlier row's of that exam. Correct one."
        )
    return patients | dict(zip(sheet.cells["exam"], ids, strict=True))


def _unread(sheet: Sheet) -> list[str]:
    return [column for column in sheet.cells if column not in (*REQUIRED, *OPTIONAL)]


def _lesion_rows(
    sheet: Sheet, records: Mapping[str, ExamRecord], labels: pd.Series
) -> pd.DataFrame:
    """The rows that are not normal, with their `label` and the frame numbers `first` and `last`."""
    first, last = (sheet.numbers(column, allow_missing=True) for column in REQUIRED[1:])
    is_blank = np.isnan(first) & np.isnan(last)
    if (unplaced := is_blank & ~labels.isin([NORMAL, ""]).to_numpy()).any():
        raise sheet.error(unplaced, "label", "has no frames. Give its first_frame and last_frame.")
    is_lesion = ~is_blank & (labels != NORMAL).to_numpy()
    for column, numbers in (("first_frame", first), ("last_frame", last)):
        if (bad := is_lesion & ~((numbers >= 0) & (numbers % 1 == 0))).any():
            raise sheet.error(bad, column, "is not a frame number. Frames count from 0.")
    if (reversed_ends := is_lesion & (first > last)).any():
        raise sheet.error(reversed_ends, "last_frame", "is before first_frame. Swap them.")
    _refuse_frames_past_the_end(sheet, records, np.where(is_lesion, last, 0))
    return sheet.cells.assign(label=labels.replace("", LESION), first=first, last=last)[is_lesion]


def _lesions(sheet: Sheet, records: Mapping[str, ExamRecord], labels: pd.Series) -> list[Lesion]:
    rows = _lesion_rows(sheet, records, labels)
    if (repeated := rows.duplicated(["exam", "first", "last", "label"])).any():
        raise sheet.with_cells(rows).error(
            repeated, "exam", "has this lesion twice. Remove one row."
        )
    reference_doubts.refuse_undeclared_lesions(sheet.with_cells(rows), _unread(sheet))
    ids = id_keys(rows.get("lesion", pd.Series("", rows.index)))
    rows = rows.assign(lesion=ids.mask(ids == "", "row " + rows.index.astype(str)))
    if (mixed := rows.groupby(["exam", "lesion"])["label"].transform("nunique") > 1).any():
        raise sheet.with_cells(rows).error(mixed, "lesion", "has several labels. Give it one.")
    return [
        Lesion(
            str(exam),
            str(label),
            tuple(map(tuple, seen[["first", "last"]].astype(int).to_numpy().tolist())),
        )
        for (exam, _, label), seen in rows.groupby(["exam", "lesion", "label"], sort=False)
    ]


def _labels(
    sheet: Sheet,
    records: Mapping[str, ExamRecord],
    mapping: Mapping[str, str] | None,
    notes: list[str],
) -> pd.Series:
    """Each row's class as the model spells it, and `NORMAL` for any name of the normal class."""
    cards = [record.card for record in records.values() if record.card]
    model = Classes(tuple(dict.fromkeys(name for card in cards for name in card.classes)))
    reference_doubts.refuse_undeclared_labels(sheet, _unread(sheet), model)
    typed = sheet.cells.get("label", pd.Series("", sheet.cells.index))
    labels = [label for label in typed.unique() if label]
    label_map = LabelMap(mapping or {}, labels, NORMAL)
    known = {label: _class_of(label, model) for label in labels}
    for label in labels:
        if (target := label_map.translate(label)) != label:
            known[label] = label if target == LESION else _class_of(target, model)
    unknown = [label for label in labels if known[label] is None]
    if unknown and mapping is not None:
        raise UserError(
            f"{sheet.source} has labels that are not the model's: {listed(unknown)}. Say what each "
            f"is, as in --map '{unknown[0]}=lesion'. In place of lesion, write one of the model's "
            "classes, normal, or skip if its frames count as neither."
        )
    if unknown:
        notes.append(f"These labels are not the model's, and count as lesions: {listed(unknown)}.")
    negatives = {card.negative for card in cards}
    spelled = {
        label: NORMAL if name in negatives else name for label, name in known.items() if name
    }
    return typed.map(lambda label: spelled.get(label, label))


def _class_of(label: str, model: Classes) -> str | None:
    others = Classes((*CROHN_CLASSES, LESION))
    return INCONCLUSIVE if label == SKIP else model.find(label) or others.find(label)


def _refuse_frames_past_the_end(
    sheet: Sheet, records: Mapping[str, ExamRecord], last: np.ndarray
) -> None:
    """An incomplete exam may have a lesion in the part that was not read, which is a miss."""
    for name, record in records.items():
        beyond = (sheet.cells["exam"] == name).to_numpy() & (last >= record.frames)
        if record.state == "complete" and beyond.any():
            problem = (
                f"is past the last frame of {name}, {record.frames - 1:,}. Frames count from 0."
            )
            raise sheet.error(beyond, "last_frame", problem)
