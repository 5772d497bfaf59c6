"""Exams' readings as a study that `agreement`, `labels` and `fit` read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.data.classes import INCONCLUSIVE
from crohnlab.errors import UserError, counted, listed
from crohnlab.exam.folder import ExamFolder
from crohnlab.files.atomic import write_bytes, write_json
from crohnlab.files.digests import file_digest
from crohnlab.files.outputs import own_outputs
from crohnlab.files.sheets import write_csv
from crohnlab.reporting.document import Block, Notes
from crohnlab.review.cohort import Cohort
from crohnlab.review.exam_export import ExamExport
from crohnlab.review.study_folder import ExportRecord, StudyFolder, labels_digest

STRETCHES = 20
ONE_EXAM_NOTE = (
    "All frames come from one exam, so the groups are stretches of it. A test on them says "
    "nothing about a new patient: export several exams together for that."
)


@dataclass(frozen=True)
class ExportSummary:
    """What an export wrote.

    Attributes:
        readings: The rows of `readings.csv`.
        frames: The frames that have a reading.
        labelled: Those of them that have a class.
        notes: What was left out, and what the user must know of the groups.
        out: The study's folder.
        key: The table beside it that leads back to the exams, and must not be shared.
    """

    readings: int
    frames: int
    labelled: int
    notes: list[str]
    out: Path
    key: Path

    def blocks(self) -> list[Block]:
        """The export in a few sentences."""
        return [
            f"The study has {counted(self.readings, 'reading')} of "
            f"{counted(self.frames, 'frame')}, and a label for {counted(self.labelled, 'frame')}.",
            Notes(self.notes),
            f"{self.key} leads from the study back to the exams. Do not share it.",
        ]


def export_study(exams: Sequence[ExamFolder], out: Path, overwrite: bool = False) -> ExportSummary:
    """Write the exams' readings as a data set, or bring an earlier export up to date.

    Columns that the user added to the manifest are kept. Unless `overwrite` is set, it refuses to
    replace any other edit, or to drop an exam of the earlier export.
    """
    folder = StudyFolder(out)
    shares = [ExamExport(review) for review in Cohort(exams).reviews]
    classes = _common_classes(shares)
    unread = [share.review.exam.path for share in shares if share.is_unread]
    if len(unread) == len(shares):
        raise UserError(f"There are no readings yet of {listed(unread)}.")
    if not overwrite:
        folder.refuse_losing_exams([share.code for share in shares])
        folder.refuse_edits()
    tables, notes = _frame_tables(shares, folder, overwrite)
    for name in shares[0].tables:
        if rows := [row for share in shares for row in share.tables[name]]:
            tables[f"tables/{name}.csv"] = pd.DataFrame(rows)

    with own_outputs("review", [folder.key], overwrite):
        _write(folder, shares, tables, classes)
        write_csv(folder.key, _key(shares))

    labels = pd.Series([row.label for share in shares for row in share.frames], dtype=str)
    left_out = sum((share.left_out for share in shares), Counter())
    left_out["Frames that have no label until their consensus"] = int((labels == "").sum())
    notes += [f"{reason}: {count:,}." for reason, count in left_out.items() if count]
    if unread:
        notes.append(f"These exams have no readings yet: {listed(unread)}.")
    readings = sum(len(share.readings) for share in shares)
    labelled = int((~labels.isin(["", INCONCLUSIVE])).sum())
    return ExportSummary(readings, len(labels), labelled, notes, out, folder.key)


def _common_classes(shares: Sequence[ExamExport]) -> list[str]:
    first = shares[0]
    for share in shares:
        if share.settings.vocabulary != first.settings.vocabulary:
            raise UserError(
                f"{share.review.exam.path} is read with other classes than "
                f"{first.review.exam.path}. Export each study's exams separately."
            )
    return list(first.settings.classes)


def _frame_tables(
    shares: Sequence[ExamExport], folder: StudyFolder, overwrite: bool
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The manifest and the readings by their file names, and notes on their groups."""
    manifest = pd.DataFrame([row for share in shares for row in share.frames])
    if manifest.empty:
        return {}, ["No frame has an answer that gives a label, so there is no manifest."]
    manifest = manifest.sort_values(["video", "frame"], ignore_index=True)
    manifest = manifest.join(folder.added_columns(manifest))
    readings = pd.DataFrame([row for share in shares for row in share.readings])
    notes = []
    if manifest["video"].nunique() == 1:
        if set(manifest.get("patient", ())) <= set(folder.earlier.patients.values()):
            manifest = manifest.drop(columns="patient", errors="ignore")  # ours, and one group
        stretch = np.arange(len(manifest)) * STRETCHES // len(manifest)
        manifest = manifest.drop(columns="video").assign(group=[f"stretch{n + 1}" for n in stretch])
        readings, shared = readings.drop(columns="video"), ["group"]
        notes.append(ONE_EXAM_NOTE)
    elif "patient" in manifest or any(share.settings.patient for share in shares):
        manifest["patient"], shared = _patients(manifest, shares, folder, overwrite), ["patient"]
        if unknown := manifest.loc[manifest["patient"] == manifest["video"], "video"].nunique():
            notes.append(f"Exams with no patient code, each taken for a patient: {unknown:,}.")
    else:
        shared = []
    readings = readings.join(manifest.set_index("image")[shared], on="image")
    return {"manifest.csv": manifest, "readings.csv": readings}, notes


def _patients(
    manifest: pd.DataFrame, shares: Sequence[ExamExport], folder: StudyFolder, overwrite: bool
) -> pd.Series:
    """Each frame's patient: its exam's code, or what the user typed, or else the exam itself."""
    exams = manifest["video"]
    stored = exams.map({share.code: share.settings.patient for share in shares})
    typed = manifest.get("patient", pd.Series("", manifest.index))
    is_by_hand = (typed != "") & (typed != exams.map(folder.earlier.patients))
    if not overwrite and (clash := is_by_hand & (stored != "") & (typed != stored)).any():
        row = clash.idxmax()
        raise UserError(
            f"{folder.manifest} gives {exams[row]} the patient '{typed[row]}', but its own code is "
            f"'{stored[row]}'. Correct one of them, or add --overwrite to keep its own."
        )
    return stored.where(stored != "", typed.where(is_by_hand, exams))


def _write(
    folder: StudyFolder,
    shares: Sequence[ExamExport],
    tables: dict[str, pd.DataFrame],
    classes: list[str],
) -> None:
    codes, written = [share.code for share in shares], set(tables)
    folder.begin(codes)
    for share in shares:
        for row in share.frames:
            if not (path := folder.path / row.image).exists():
                write_bytes(path, share.review.content.jpeg(row.frame))
        for name, png in share.masks.items():
            write_bytes(folder.path / name, png)
        for name, content in share.annotations.items():
            write_json(folder.path / name, content)
        written |= {*(row.image for row in share.frames), *share.masks, *share.annotations}
    for name, table in tables.items():
        write_csv(folder.path / name, table)
    guarded = [*(tables.keys() - {"manifest.csv"}), *(n for share in shares for n in share.masks)]
    record = ExportRecord(
        videos=codes,
        classes=classes,
        patients={share.code: share.settings.patient or share.code for share in shares},
        labels=labels_digest(tables["manifest.csv"]) if "manifest.csv" in tables else None,
        files={name: file_digest(folder.path / name) for name in sorted(guarded)},
    )
    folder.finish(record, written)


def _key(shares: Sequence[ExamExport]) -> pd.DataFrame:
    """A row for each exam, and one for each exported frame that came from a named image."""
    rows = []
    for share in shares:
        exam, settings = share.review.exam, share.settings
        whose = {"exam": share.code, "folder": str(exam.path.resolve()), "name": settings.name}
        rows.append(whose | {"patient": settings.patient, "date": settings.date})
        names = exam.scores().frames.set_index("frame")["name"].dropna()
        rows += [
            {"exam": share.code, "image": row.image, "source": names[row.frame]}
            for row in share.frames
            if row.frame in names
        ]
    return pd.DataFrame(rows).fillna("")
