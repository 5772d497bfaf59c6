"""Readers and all that they enter. A call returns only once its change is on the disk."""

import json
import secrets
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple

from crohnlab.errors import UserError, listed, suggestion
from crohnlab.files.database import create_database, transaction

TABLES = [
    """CREATE TABLE IF NOT EXISTS readers (id INTEGER PRIMARY KEY, name TEXT NOT NULL,
    mode TEXT NOT NULL, secret TEXT UNIQUE, seed INTEGER NOT NULL)""",
    # A frame's answer is that of its reader's latest action. Undo removes an action.
    """CREATE TABLE IF NOT EXISTS readings (reader INTEGER, frame INTEGER, action INTEGER,
    labels TEXT, note TEXT, at TEXT, PRIMARY KEY (reader, frame, action)) WITHOUT ROWID""",
    "CREATE INDEX IF NOT EXISTS by_action ON readings (reader, action)",
    """CREATE TABLE IF NOT EXISTS masks (reader INTEGER, frame INTEGER, png BLOB,
    PRIMARY KEY (reader, frame))""",
    """CREATE TABLE IF NOT EXISTS scores (reader INTEGER, score TEXT, descriptors TEXT,
    PRIMARY KEY (reader, score))""",
    "CREATE TABLE IF NOT EXISTS blind_frames (frame INTEGER PRIMARY KEY)",
    "CREATE TABLE IF NOT EXISTS revealed (frame INTEGER PRIMARY KEY)",
]
UNAIDED = ("annotate", "blind")
MAX_NAME = 80


class Reader(NamedTuple):
    id: int
    name: str
    mode: str
    secret: str | None  # None once revoked
    seed: int


class Answer(NamedTuple):
    labels: list[str]
    note: str
    at: str


class ReadingStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._turn = threading.Lock()  # SQLite would make waiting threads sleep and poll
        create_database(path, TABLES)

    @contextmanager
    def _open(self, write: bool = False) -> Iterator[Connection]:
        with self._turn, transaction(self.path, write) as database:
            yield database

    def _rows(self, query: str, *values: Any) -> list[Any]:
        with self._open() as database:
            return database.execute(query, values).fetchall()

    def _change(self, query: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._open(write=True) as database:
            database.executemany(query, rows)

    def readers(self) -> list[Reader]:
        return [Reader(*row) for row in self._rows("SELECT * FROM readers ORDER BY id")]

    def change_readers(self, added: Sequence[tuple[str, str]], revoked: Sequence[str]) -> None:
        """All or nothing. A name keeps its first mode: who has seen answers is no longer blind."""
        with self._open(write=True) as database:
            rows = database.execute("SELECT * FROM readers").fetchall()
            known = {row[1].casefold(): Reader(*row) for row in rows}
            for name in revoked:
                if name.casefold() not in known:
                    raise UserError(f"--revoke: no reader is '{name}'. {suggestion(name, known)}")
                number = known[name.casefold()].id
                database.execute("UPDATE readers SET secret = NULL WHERE id = ?", (number,))
            for typed, mode in added:
                name = " ".join(typed.split())
                if not 0 < len(name) <= MAX_NAME:
                    raise UserError(f"A reader's name needs 1 to {MAX_NAME} characters.")
                if (reader := known.get(name.casefold())) is None:
                    row = (name, mode, None, secrets.randbits(62))
                    added_as = database.execute(
                        "INSERT INTO readers VALUES (NULL, ?, ?, ?, ?)", row
                    )
                    reader = known[name.casefold()] = Reader(added_as.lastrowid or 0, *row)
                if reader.mode != mode:
                    raise UserError(
                        f"'{name}' already reads in {reader.mode} mode, and a name has one mode. "
                        f"Use another name for {mode}."
                    )
                database.execute(
                    "UPDATE readers SET secret = coalesce(secret, ?) WHERE id = ?",
                    (secrets.token_urlsafe(24), reader.id),
                )

    def blind_frames(self) -> list[int]:
        return [row[0] for row in self._rows("SELECT frame FROM blind_frames ORDER BY frame")]

    def set_blind_frames(self, frames: Iterable[int]) -> None:
        with self._open(write=True) as database:
            database.execute("DELETE FROM blind_frames")
            database.executemany("INSERT INTO blind_frames VALUES (?)", zip(frames))

    def answers(self, reader: Reader, first: int = 0, last: int = 2**62) -> dict[int, Answer]:
        # SQLite takes the other columns from the row that has the maximum.
        rows = self._rows(
            "SELECT frame, labels, note, at, max(action) FROM readings "
            "WHERE reader = ? AND frame BETWEEN ? AND ? GROUP BY frame",
            *(reader.id, first, last),
        )
        return {row[0]: Answer(row[1].split(";"), *row[2:4]) for row in rows}

    def answer(self, reader: Reader, frames: list[int], labels: Sequence[str], note: str) -> None:
        with self._open(write=True) as database:
            _refuse_if_revealed(database, reader, frames)
            action = (_latest_action(database, reader) or 0) + 1
            database.executemany(
                "INSERT INTO readings VALUES (?, ?, ?, ?, ?, strftime('%Y-%m-%dT%H:%M:%SZ'))",
                [(reader.id, frame, action, ";".join(labels), note) for frame in frames],
            )

    def undo(self, reader: Reader) -> list[int]:
        """The frames whose answers went back."""
        with self._open(write=True) as database:
            action = (reader.id, _latest_action(database, reader))
            chosen = "FROM readings WHERE reader = ? AND action = ?"
            frames = sorted(row[0] for row in database.execute(f"SELECT frame {chosen}", action))
            _refuse_if_revealed(database, reader, frames)
            database.execute(f"DELETE {chosen}", action)
        return frames

    def reveal(self, frames: Iterable[int]) -> None:
        self._change("INSERT OR IGNORE INTO revealed VALUES (?)", zip(frames))

    def mask(self, reader: Reader, frame: int) -> bytes | None:
        rows = self._rows("SELECT png FROM masks WHERE reader = ? AND frame = ?", reader.id, frame)
        return rows[0][0] if rows else None

    def masked_frames(self, reader: Reader) -> set[int]:
        query = "SELECT frame FROM masks WHERE reader = ? AND png IS NOT NULL"
        return {row[0] for row in self._rows(query, reader.id)}

    def set_mask(self, reader: Reader, frame: int, png: bytes | None) -> None:
        self._change("INSERT OR REPLACE INTO masks VALUES (?, ?, ?)", [(reader.id, frame, png)])

    def descriptors(self, reader: Reader) -> dict[str, Any]:
        rows = self._rows("SELECT score, descriptors FROM scores WHERE reader = ?", reader.id)
        return {score: json.loads(text) for score, text in rows}

    def set_descriptors(self, reader: Reader, score: str, descriptors: Any) -> None:
        row = (reader.id, score, json.dumps(descriptors))
        self._change("INSERT OR REPLACE INTO scores VALUES (?, ?, ?)", [row])


def _latest_action(database: Connection, reader: Reader) -> int | None:
    query = "SELECT max(action) FROM readings WHERE reader = ?"
    return database.execute(query, (reader.id,)).fetchone()[0]


def _refuse_if_revealed(database: Connection, reader: Reader, frames: list[int]) -> None:
    if reader.mode in UNAIDED and frames:
        query = "SELECT frame FROM revealed WHERE frame BETWEEN ? AND ?"
        revealed = {row[0] for row in database.execute(query, (frames[0], frames[-1]))}
        own = "SELECT 1 FROM readings WHERE reader = ? AND frame = ?"
        if locked := [
            frame
            for frame in frames
            if frame in revealed and database.execute(own, (reader.id, frame)).fetchone()
        ]:
            raise UserError(
                f"The answers for frame {listed(locked)} have been shown in consensus, so yours "
                "can no longer change."
            )
