"""Where a cohort keeps its exams, and its table with a row for each."""

import glob
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd
from natsort import natsorted

from crohnlab.exam.folder import ExamFolder
from crohnlab.files.formats import read_versioned, write_versioned
from crohnlab.files.outputs import own_outputs
from crohnlab.files.privacy import lock_file
from crohnlab.files.sheets import write_csv


@dataclass(frozen=True)
class CohortRow:
    """One exam's row of `cohort.csv`. The figures are None until it has been screened.

    Attributes:
        exam: The name of its folder.
        state: `waiting`, `complete`, `incomplete` if a part could not be read, or `failed`.
        top_class: The class of its first finding.
        trained_on: True if the model is known to have learned from it. It is never False.
        problem: Why it is not complete.
    """

    exam: str
    state: Literal["waiting", "complete", "incomplete", "failed"] = "waiting"
    frames: int | None = None
    flagged: int | None = None
    findings: int | None = None
    top_class: str | None = None
    top_score: float | None = None
    threshold: float | None = None
    unlike_training: bool | None = None
    trained_on: bool | None = None
    problem: str = ""


class CohortFolder:
    """The folder that `screen` writes for several exams. Each has a subfolder of its own name.

    Example:
        >>> [(row.exam, row.state) for row in CohortFolder("exams").rows()]
        [('exam01', 'complete'), ('exam02', 'incomplete')]
    """

    OWN_FILES = ("cohort.json", "cohort.csv", "model.onnx")

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.record = self.path / "cohort.json"
        self.table = self.path / "cohort.csv"

    def exists(self) -> bool:
        """Whether `screen` has begun a cohort here."""
        return self.record.is_file()

    def exam(self, name: str) -> ExamFolder:
        """The folder of one exam, whether or not it has been screened."""
        return ExamFolder(self.path / name)

    def rows(self) -> list[CohortRow]:
        """A row for every exam that any command has been given, in the order of their names."""
        stored = read_versioned(self.record)["exams"] if self.exists() else []
        return [CohortRow(**row) for row in stored]

    def update(self, rows: Sequence[CohortRow], overwrite: bool = False) -> None:
        """Add or replace rows, and write the table. A `waiting` row replaces no other."""
        with lock_file(self.path / ".cohort.lock"), own_outputs("screen", [self.table], overwrite):
            by_name = {row.exam: row for row in self.rows()}
            by_name |= {
                row.exam: row for row in rows if row.state != "waiting" or row.exam not in by_name
            }
            ordered = [by_name[name] for name in natsorted(by_name)]
            write_versioned(self.record, {"exams": ordered})
            write_csv(self.table, pd.DataFrame([vars(row) for row in ordered], dtype=object))


def begun_exams(folder: Path) -> list[ExamFolder]:
    """The exams directly inside a folder, in natural order. A file holds none."""
    return [ExamFolder(path.parent) for path in natsorted(folder.glob("*/exam.json"), key=str)]


def finished_exams(exams: Sequence[ExamFolder]) -> list[ExamFolder]:
    """Those of the exams whose screening has ended."""
    return [exam for exam in exams if exam.read_record().state != "started"]


def exams_in(folder: Path) -> tuple[list[ExamFolder], list[str]]:
    """The finished exams directly inside a folder, and the names of those that are not ready.

    The folder need not be a cohort's. Both lists are empty for a file, or a folder with no exam.
    """
    begun = begun_exams(folder)
    ready = finished_exams(begun)
    named = {exam.path.name for exam in begun} | {row.exam for row in CohortFolder(folder).rows()}
    return ready, natsorted(named - {exam.path.name for exam in ready})


def expand_wildcards(paths: Sequence[Path]) -> list[Path]:
    """Expand `*` in paths that do not exist as typed, which Windows leaves to the program."""
    expanded: list[Path] = []
    for path in paths:
        pattern = "*".join(map(glob.escape, str(path).split("*")))
        matches = [] if path.exists() else natsorted(glob.glob(pattern))  # noqa: PTH207
        expanded += [Path(match) for match in matches] or [path]
    return expanded
