"""Where an exam keeps what: its masked frames and their scores, then the readings."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.errors import UserError
from crohnlab.exam.pictures import decode, mean_colour
from crohnlab.exam.record import ExamRecord
from crohnlab.files.database import create_database, transaction
from crohnlab.files.formats import read_stored, write_versioned
from crohnlab.files.parallel import in_parallel
from crohnlab.progress import progress

TABLES = [
    """CREATE TABLE IF NOT EXISTS frames (frame INTEGER PRIMARY KEY, time_s REAL, name TEXT,
    probabilities BLOB, embedding BLOB)""",
    "CREATE TABLE IF NOT EXISTS pictures (frame INTEGER PRIMARY KEY, jpeg BLOB, activation BLOB)",
    # These two follow from the others. An exam that lacks them gets them when they are needed.
    "CREATE TABLE IF NOT EXISTS colours (frame INTEGER PRIMARY KEY, rgb BLOB)",
    "CREATE TABLE IF NOT EXISTS groupings (rule TEXT PRIMARY KEY, ranks BLOB)",
]
PROBABILITY_TYPE, EMBEDDING_TYPE, RANK_TYPE = "<f4", "<f2", "<i4"
SIDE_FOR_A_COLOUR = 32


@dataclass(frozen=True)
class StoredFrame:
    """One frame as the exam's database holds it."""

    frame: int
    time_s: float | None
    name: str | None
    jpeg: bytes
    colour: bytes
    probabilities: bytes | None = None
    embedding: bytes | None = None
    activation: bytes | None = None  # a small grey PNG


@dataclass(frozen=True)
class Scores:
    """What the model made of each frame, row for row in the order of the frames.

    Attributes:
        frames: The columns `frame`, `time_s` and `name`.
        probabilities: (frames, classes). It has no columns if the exam was only masked.
        embeddings: (frames, at most 128), likewise.
    """

    frames: pd.DataFrame
    probabilities: np.ndarray
    embeddings: np.ndarray


class ExamFolder:
    """The folder that `screen` writes for one exam, and that `review` reads.

    Example:
        >>> exam = ExamFolder("exam")
        >>> exam.finished_record().frames, exam.colours().shape
        (600, (600, 3))
    """

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.record = self.path / "exam.json"
        self.database = self.path / "frames.db"
        self.frames = self.path / "frames.csv"
        self.findings = self.path / "findings.csv"
        self.report = self.path / "report.html"
        self.model = self.path / "model.onnx"
        self.readings = self.path / "readings.db"

    @property
    def name(self) -> str:
        """The folder's name, by which tables refer to the exam."""
        return self.path.resolve().name

    def exists(self) -> bool:
        """Whether a screening has begun in the folder. It need not have finished."""
        return self.record.is_file()

    def read_record(self) -> ExamRecord:
        """The content of `exam.json`."""
        return read_stored(self.record, ExamRecord)

    def finished_record(self) -> ExamRecord:
        """The record of an exam whose screening has ended. Any other folder is refused."""
        if not self.exists():
            raise UserError(f"{self.path} is not an exam. Give the folder that `screen` wrote.")
        if (record := self.read_record()).state == "started":
            raise UserError(f"{self.path} was interrupted. Run the command that made it again.")
        return record

    def write_record(self, record: ExamRecord) -> None:
        """Replace `exam.json`."""
        write_versioned(self.record, record)

    def create_database(self) -> None:
        """Create `frames.db`, or add the tables that it lacks."""
        create_database(self.database, TABLES)

    def add(self, frames: Sequence[StoredFrame]) -> None:
        """Store all of these frames, or none of them."""
        rows = [vars(frame) for frame in frames]
        with transaction(self.database, write=True) as database:
            database.executemany(
                "INSERT INTO frames VALUES (:frame, :time_s, :name, :probabilities, :embedding)",
                rows,
            )
            database.executemany("INSERT INTO pictures VALUES (:frame, :jpeg, :activation)", rows)
            database.executemany("INSERT INTO colours VALUES (:frame, :colour)", rows)

    def numbers(self) -> list[int]:
        """The stored frames' numbers, in order. An image that could not be read leaves a gap."""
        with transaction(self.database) as database:
            return [row[0] for row in database.execute("SELECT frame FROM frames ORDER BY frame")]

    def scores(self) -> Scores:
        """Every frame's number, time, probabilities and embedding."""
        with transaction(self.database) as database:
            rows = database.execute("SELECT * FROM frames ORDER BY frame").fetchall()

        def stacked(column: int, kind: str) -> np.ndarray:
            joined = b"".join(row[column] or b"" for row in rows)
            return np.frombuffer(joined, kind).reshape(len(rows), -1)

        frames = pd.DataFrame([row[:3] for row in rows], columns=["frame", "time_s", "name"])
        probabilities = stacked(3, PROBABILITY_TYPE).astype(float)
        return Scores(frames.astype({"time_s": float}), probabilities, stacked(4, EMBEDDING_TYPE))

    def picture(self, frame: int) -> tuple[bytes, bytes | None]:
        """A stored frame as JPEG, and its activation map as PNG if the model gives one."""
        with transaction(self.database) as database:
            query = "SELECT jpeg, activation FROM pictures WHERE frame = ?"
            return database.execute(query, (frame,)).fetchone()

    def pictures(self, frames: Sequence[int]) -> dict[int, bytes]:
        """Many frames as JPEG, by number. A frame that is not stored is left out."""
        with transaction(self.database) as database:
            query = "SELECT frame, jpeg FROM pictures WHERE frame = ?"
            return dict(row for frame in frames for row in database.execute(query, [frame]))

    def colours(self) -> np.ndarray:
        """Each frame's mean colour, as uint8 RGB of shape (frames, 3), for a colour bar."""
        numbers = self.numbers()
        with transaction(self.database) as database:
            query = "SELECT frame, rgb FROM colours"
            colours = dict(database.execute(query)) if _has(database, "colours") else {}
        if missing := [number for number in numbers if number not in colours]:
            measured = progress(in_parallel(self._colour_of, missing), "Colours", len(missing))
            added = list(zip(missing, measured, strict=True))
            self._remember("colours", added)
            colours.update(added)
        joined = b"".join(colours[number] for number in numbers)
        return np.frombuffer(joined, np.uint8).reshape(-1, 3)

    def _colour_of(self, frame: int) -> bytes:
        return mean_colour(decode(self.picture(frame)[0], SIDE_FOR_A_COLOUR))

    def ranks(self, rule: str) -> np.ndarray | None:
        """The rank of each frame's finding under a decision rule, if that has been worked out."""
        with transaction(self.database) as database:
            query = "SELECT ranks FROM groupings WHERE rule = ?"
            row = _has(database, "groupings") and database.execute(query, [rule]).fetchone()
        return np.frombuffer(row[0], RANK_TYPE) if row else None

    def save_ranks(self, rule: str, ranks: np.ndarray) -> None:
        """Keep the findings of a decision rule, so that the app and the report have the same."""
        self._remember("groupings", [(rule, ranks.astype(RANK_TYPE).tobytes())])

    def _remember(self, table: str, rows: Sequence[tuple[int | str, bytes]]) -> None:
        with suppress(UserError):  # in a read-only exam, they are worked out each time
            self.create_database()
            with transaction(self.database, write=True) as database:
                database.executemany(f"INSERT OR IGNORE INTO {table} VALUES (?, ?)", rows)


def _has(database: sqlite3.Connection, table: str) -> bool:
    return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchone())
