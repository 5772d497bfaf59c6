"""What `readings.db` holds. A block that writes returns only once its changes are on the disk."""

import json
import secrets
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from datetime import UTC, datetime
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple

from crohnlab.data.classes import CROHN_CLASSES
from crohnlab.files.database import transaction
from crohnlab.review.readers import Reader
from crohnlab.review.schema import prepare_database
from crohnlab.review.spans import WHOLE_EXAM, Span
from crohnlab.review.vocabulary import SEPARATOR, Vocabulary

# The kinds of entry. The first three are kept by frame, and the others by name.
ANSWER, NOTE, MASK, SCORE, LANDMARK = "answer", "note", "mask", "score", "landmark"
READER_COLUMNS = ", ".join(field.name for field in fields(Reader))


def now() -> str:
    """The time in UTC, as it is stored."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(frozen=True)
class Settings:
    """What the coordinator has said about an exam. A text is empty if it was not given."""

    name: str = ""
    patient: str = ""
    date: str = ""
    classes: tuple[str, ...] = CROHN_CLASSES
    washout_days: float = 0

    @property
    def vocabulary(self) -> Vocabulary:
        """The classes that readers choose from."""
        return Vocabulary(tuple(self.classes))


class Entry(NamedTuple):
    """One thing that a reader entered, when, and in which action. A value of None is no entry."""

    value: Any
    at: str | None = None
    action: int = 0


class Answer(NamedTuple):
    """A frame's labels from least to most severe, when they were given, and in which action."""

    labels: list[str]
    at: str
    action: int

    @property
    def most_severe(self) -> str:
        """The label by which answers are compared."""
        return self.labels[-1]


class Records:
    """An exam's readings within one transaction. It stores what it is given, and has no rules."""

    def __init__(self, database: Connection) -> None:
        self.database = database

    def rows(self, query: str, *values: object) -> list[Any]:
        """Run one SQL statement."""
        return self.database.execute(query, values).fetchall()

    def version(self) -> int:
        """A number that grows with each change to the readers, the settings or an entry."""
        return int(self.rows("SELECT version FROM exam")[0][0])

    def settings(self) -> Settings:
        """The exam's name, patient and classes."""
        return Settings(**json.loads(self.rows("SELECT settings FROM exam")[0][0]))

    def set_settings(self, settings: Settings) -> None:
        """Replace the exam's settings."""
        self.rows("UPDATE exam SET settings = ?", json.dumps(asdict(settings)))

    def readers(self) -> list[Reader]:
        """Everyone who was ever enrolled, in that order."""
        query = f"SELECT {READER_COLUMNS} FROM readers ORDER BY id"
        return [Reader(*row) for row in self.rows(query)]

    def add_reader(self, name: str, mode: str, secret: str, turn: int = 1) -> None:
        """Enrol a person for one reading."""
        query = "INSERT INTO readers (name, mode, secret, seed, turn) VALUES (?, ?, ?, ?, ?)"
        self.rows(query, name, mode, secret, secrets.randbits(62), turn)

    def update_reader(self, reader: Reader, **columns: object) -> None:
        """Change some of a reader's columns."""
        assignments = ", ".join(f"{column} = ?" for column in columns)
        self.rows(f"UPDATE readers SET {assignments} WHERE id = ?", *columns.values(), reader.id)

    def last_token(self, reader: Reader) -> str | None:
        """What the page called the reader's latest change."""
        return self.rows("SELECT last_token FROM readers WHERE id = ?", reader.id)[0][0]

    def by_frame(self, reader: Reader, kind: str, span: Span = WHOLE_EXAM) -> dict[int, Entry]:
        """A reader's answers, notes or masks within a span, in the order of their frames."""
        query = (
            "SELECT key, value, at, action FROM entries "
            "WHERE reader = ? AND kind = ? AND key BETWEEN ? AND ? ORDER BY key"
        )
        return {row[0]: Entry(*row[1:]) for row in self.rows(query, reader.id, kind, *span)}

    def by_name(self, reader: Reader, kind: str) -> dict[str, Any]:
        """The values of a reader's scores or landmarks."""
        query = "SELECT key, value FROM entries WHERE reader = ? AND kind = ?"
        return dict(self.rows(query, reader.id, kind))

    def answers(self, reader: Reader, span: Span = WHOLE_EXAM) -> dict[int, Answer]:
        """Every answer of a reader within a span, whether or not the study counts it."""
        return {
            frame: Answer(entry.value.split(SEPARATOR), str(entry.at), entry.action)
            for frame, entry in self.by_frame(reader, ANSWER, span).items()
        }

    def answer_count(self, reader: Reader) -> int:
        """How many frames a reader has answered."""
        query = "SELECT count(*) FROM entries WHERE reader = ? AND kind = ?"
        return self.rows(query, reader.id, ANSWER)[0][0]

    def notes(self, reader: Reader, span: Span = WHOLE_EXAM) -> dict[int, str]:
        """A reader's notes within a span."""
        return {frame: entry.value for frame, entry in self.by_frame(reader, NOTE, span).items()}

    def mask_versions(self, reader: Reader, span: Span = WHOLE_EXAM) -> dict[int, int]:
        """For each frame on which the reader has a mask, the action that last changed it."""
        query = (
            "SELECT key, action FROM entries WHERE reader = ? AND kind = ? AND key BETWEEN ? AND ?"
        )
        return dict(self.rows(query, reader.id, MASK, *span))

    def mask(self, reader: Reader, frame: int) -> bytes | None:
        """A reader's mask, as a PNG that is opaque where it is painted."""
        return self.by_frame(reader, MASK, (frame, frame)).get(frame, Entry(None)).value

    def put(self, reader: Reader, kind: str, entries: Mapping[Any, Entry]) -> None:
        """Set entries by their keys, and remove those whose value is None."""
        self.database.executemany(
            "DELETE FROM entries WHERE reader = ? AND kind = ? AND key = ?",
            [(reader.id, kind, key) for key, entry in entries.items() if entry.value is None],
        )
        self.database.executemany(
            "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?)",
            [(reader.id, kind, key, *e) for key, e in entries.items() if e.value is not None],
        )

    def blind_frames(self, span: Span = WHOLE_EXAM) -> set[int] | None:
        """The frames within a span that are read blind, or None if every frame is."""
        if not self.rows("SELECT 1 FROM blind_frames LIMIT 1"):
            return None
        query = "SELECT frame FROM blind_frames WHERE frame BETWEEN ? AND ?"
        return {frame for (frame,) in self.rows(query, *span)}

    def set_blind_frames(self, frames: Iterable[int]) -> None:
        """Choose the frames that are read blind. To choose none is to choose all."""
        self.rows("DELETE FROM blind_frames")
        self.database.executemany("INSERT INTO blind_frames VALUES (?)", zip(frames))

    def referred(self, span: Span) -> set[int]:
        """The frames that have gone to consensus for good, and wait for no later reader."""
        query = "SELECT frame FROM referred WHERE frame BETWEEN ? AND ?"
        return {frame for (frame,) in self.rows(query, *span)}

    def refer(self, frames: Iterable[int]) -> None:
        """Send frames to consensus for good."""
        self.database.executemany("INSERT OR IGNORE INTO referred VALUES (?)", zip(frames))

    def shown(self, span: Span) -> set[tuple[int, int]]:
        """The frame and the reader's id of each answer that consensus has seen."""
        return set(self.rows("SELECT frame, reader FROM shown WHERE frame BETWEEN ? AND ?", *span))

    def show(self, answers: Iterable[tuple[int, int]]) -> None:
        """Record that consensus has seen these answers, each a frame and a reader's id."""
        self.database.executemany("INSERT OR IGNORE INTO shown VALUES (?, ?)", answers)


class ReadingStore:
    """An exam's `readings.db`, which any number of threads and processes may use at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._turn = threading.Lock()  # SQLite would make waiting threads sleep and poll
        prepare_database(path)

    @contextmanager
    def open(self, write: bool = False) -> Iterator[Records]:
        """The records as they are at one moment. The block's changes are kept all or not at all."""
        with self._turn, transaction(self.path, write) as database:
            yield Records(database)

    @contextmanager
    def change(self) -> Iterator[Records]:
        """Open for a change that may alter anyone's queue or progress."""
        with self.open(write=True) as records:
            yield records
            records.rows("UPDATE exam SET version = version + 1")

    def readers(self) -> list[Reader]:
        """Everyone who was ever enrolled, in that order."""
        with self.open() as records:
            return records.readers()

    def settings(self) -> Settings:
        """The exam's name, patient and classes."""
        with self.open() as records:
            return records.settings()
