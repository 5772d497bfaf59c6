"""An exported study's folder: what the last export wrote there, and what its user has added."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from crohnlab.errors import UserError, listed
from crohnlab.files.digests import digest, file_digest
from crohnlab.files.formats import read_stored, write_versioned
from crohnlab.files.sheets import read_sheet

OUR_COLUMNS = ("image", "video", "frame", "label", "label_source", "mask", "group")
CODE = "exam-" + "[0-9a-f]" * 8
OUR_FILES = (
    f"images/{CODE}/**/*.jpg",
    f"masks/{CODE}/**/*.png",
    f"annotations/{CODE}-reader*.json",
)


@dataclass(frozen=True)
class ExportRecord:
    """The content of `export.json`. An export of format 1 may have only `videos`.

    Attributes:
        videos: The exams' codes.
        classes: The study's classes, the normal one first.
        patients: The `patient` that the export itself gave each exam.
        labels: A digest of the manifest's labels as they were written.
        files: A digest of each table and mask, other than the manifest, by its path.
    """

    videos: list[str]
    classes: list[str] = field(default_factory=list)
    patients: dict[str, str] = field(default_factory=dict)
    labels: str | None = None
    files: dict[str, str] = field(default_factory=dict)


def labels_digest(manifest: pd.DataFrame) -> str:
    """What stays the same when a spreadsheet sorts the manifest, or adds a column to it."""
    return digest(sorted(manifest["image"] + " " + manifest["label"]))


class StudyFolder:
    """A folder that is new, empty or an earlier export. Any other is refused."""

    def __init__(self, path: Path) -> None:
        self.path, self.manifest, self._marker = path, path / "manifest.csv", path / "export.json"
        self.key = path.resolve().with_name(f"{path.resolve().name}-key.csv")
        is_export = self._marker.is_file()
        if not is_export and path.exists() and (path.is_file() or any(path.iterdir())):
            raise UserError(f"{path} has other files in it. Give --export a new folder.")
        self.earlier = read_stored(self._marker, ExportRecord) if is_export else ExportRecord([])
        self._rows = pd.DataFrame(columns=["image", "label", "frame"], dtype=str)
        if self.manifest.is_file():
            self._rows = read_sheet(self.manifest, list(self._rows), ["patient"]).cells

    def refuse_edits(self) -> None:
        """Refuse to export over an edit that would be lost. Added columns are never lost."""
        edited = [
            name
            for name, written in self.earlier.files.items()
            if (self.path / name).is_file() and file_digest(self.path / name) != written
        ]
        if self.manifest.is_file() and self.earlier.labels not in (None, labels_digest(self._rows)):
            edited.insert(0, "the rows or labels of manifest.csv")
        if edited:
            raise UserError(
                f"In {self.path}, {listed(edited)} changed after the last export. Export to a new "
                "folder, or add --overwrite to replace those edits."
            )

    def refuse_losing_exams(self, codes: Collection[str]) -> None:
        """Refuse to export only some of the study's exams, which would remove the others."""
        if absent := [code for code in self.earlier.videos if code not in codes]:
            raise UserError(
                f"{self.path} holds exams that were not given: {listed(absent)}. {self.key} names "
                "their folders. An export replaces the whole study, so give all its exams at once, "
                "or add --overwrite to drop those."
            )

    def added_columns(self, manifest: pd.DataFrame) -> pd.DataFrame:
        """The user's columns for a new manifest. A new frame gets its exam's one value."""
        rows = self._rows
        added = rows.drop(columns=list(OUR_COLUMNS), errors="ignore")
        exams = rows["image"].str.extract(f"({CODE})", expand=False)
        by_frame = dict(zip(zip(exams, rows["frame"], strict=True), rows.index, strict=True))
        frames = [(exam, str(n)) for exam, n in manifest[["video", "frame"]].to_numpy()]
        kept = added.reindex([by_frame.get(frame) for frame in frames]).set_index(manifest.index)
        for column in added:
            by_exam = added[column].groupby(exams)
            shared = by_exam.first()[by_exam.nunique() == 1].to_dict()
            of_exam = pd.Series([shared.get(exam, "") for exam in manifest["video"]], dtype=str)
            kept[column] = kept[column].fillna(of_exam.set_axis(manifest.index))
        return kept

    def begin(self, codes: Collection[str]) -> None:
        """Mark the folder as an export, so that an interrupted one can be run again."""
        write_versioned(self._marker, ExportRecord(list(codes), patients=self.earlier.patients))

    def finish(self, record: ExportRecord, written: Collection[str]) -> None:
        """Remove what an earlier export wrote and this one did not, then record this one."""
        earlier = [path for pattern in OUR_FILES for path in self.path.glob(pattern)]
        tables = [*self.path.glob("*.csv"), *self.path.glob("tables/*.csv")]
        ours = {"manifest.csv", "readings.csv", *self.earlier.files}
        earlier += [path for path in tables if self._name(path) in ours]
        for path in earlier:
            if self._name(path) not in written:
                path.unlink()
        for folder in sorted(self.path.glob(f"*/{CODE}/**/"), reverse=True):
            if not any(folder.iterdir()):
                folder.rmdir()
        write_versioned(self._marker, record)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()
