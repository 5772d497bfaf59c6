"""Where an exam keeps what: its masked frames and their scores, then the readings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crohnlab.errors import UserError
from crohnlab.files.database import create_database, transaction
from crohnlab.files.formats import read_versioned

TABLES = [
    """CREATE TABLE IF NOT EXISTS frames (frame INTEGER PRIMARY KEY, time_s REAL, name TEXT,
    probabilities BLOB, embedding BLOB)""",
    "CREATE TABLE IF NOT EXISTS pictures (frame INTEGER PRIMARY KEY, jpeg BLOB, activation BLOB)",
    "CREATE TABLE IF NOT EXISTS findings (ranks BLOB)",
]
PROBABILITY_TYPE, EMBEDDING_TYPE, RANK_TYPE = "<f4", "<f2", "<i4"


class StoredFrame(NamedTuple):
    frame: int
    time_s: float | None
    name: str | None
    probabilities: bytes | None
    embedding: bytes | None
    jpeg: bytes
    activation: bytes | None  # a small grey PNG


@dataclass
class Scores:
    """Row for row, in the order of the frames."""

    frames: pd.DataFrame  # frame, time_s, name
    probabilities: np.ndarray  # no columns without a model
    embeddings: np.ndarray


class ExamFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.record = path / "exam.json"
        self.database = path / "frames.db"
        self.frames = path / "frames.csv"
        self.findings = path / "findings.csv"
        self.report = path / "report.html"
        self.model = path / "model.onnx"
        self.readings = path / "readings.db"

    def exists(self) -> bool:
        return self.record.is_file()

    def read_record(self) -> dict[str, Any]:
        return read_versioned(self.record)

    def finished_record(self) -> dict[str, Any]:
        if not self.exists():
            raise UserError(f"{self.path} is not an exam. Give the folder that `screen` wrote.")
        if (record := self.read_record())["state"] == "started":
            raise UserError(f"{self.path} was interrupted. Run the command that made it again.")
        return record

    def create_database(self) -> None:
        create_database(self.database, TABLES)

    def add(self, frames: Sequence[StoredFrame]) -> None:
        with transaction(self.database, write=True) as database:
            database.executemany(
                "INSERT INTO frames VALUES (?, ?, ?, ?, ?)", [one[:5] for one in frames]
            )
            database.executemany(
                "INSERT INTO pictures VALUES (?, ?, ?)", [(one[0], *one[5:]) for one in frames]
            )

    def numbers(self) -> list[int]:
        with transaction(self.database) as database:
            return [row[0] for row in database.execute("SELECT frame FROM frames ORDER BY frame")]

    def scores(self) -> Scores:
        with transaction(self.database) as database:
            rows = database.execute("SELECT * FROM frames ORDER BY frame").fetchall()

        def stacked(column: int, kind: str) -> np.ndarray:
            joined = b"".join(row[column] or b"" for row in rows)
            return np.frombuffer(joined, kind).reshape(len(rows), -1)

        frames = pd.DataFrame([row[:3] for row in rows], columns=["frame", "time_s", "name"])
        probabilities = stacked(3, PROBABILITY_TYPE).astype(float)
        return Scores(frames.astype({"time_s": float}), probabilities, stacked(4, EMBEDDING_TYPE))

    def ranks(self) -> np.ndarray | None:
        """Each frame's finding. They are kept, so that readers and the report have the same."""
        with transaction(self.database) as database:
            row = database.execute("SELECT ranks FROM findings").fetchone()
        return np.frombuffer(row[0], RANK_TYPE) if row else None

    def save_ranks(self, ranks: np.ndarray) -> None:
        with transaction(self.database, write=True) as database:
            database.execute("INSERT INTO findings VALUES (?)", [ranks.astype(RANK_TYPE).tobytes()])

    def picture(self, frame: int) -> tuple[bytes, bytes | None]:
        """The masked frame and its activation map."""
        with transaction(self.database) as database:
            query = "SELECT jpeg, activation FROM pictures WHERE frame = ?"
            return database.execute(query, (frame,)).fetchone()
