"""The tables of `readings.db`, and the way up from each earlier version of them."""

from collections import defaultdict
from itertools import groupby
from pathlib import Path
from sqlite3 import Connection

from crohnlab.errors import UserError
from crohnlab.files.database import transaction
from crohnlab.files.privacy import make_file
from crohnlab.review.spans import describe

SCHEMA_VERSION = 2
TABLES = [
    """CREATE TABLE readers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, mode TEXT NOT NULL,
    secret TEXT, seed INTEGER NOT NULL, turn INTEGER NOT NULL DEFAULT 1,
    revision INTEGER NOT NULL DEFAULT 0, conclusion TEXT, finished_at TEXT, last_token TEXT)""",
    # All that a reader has entered, as it stands. A key is a frame or a name.
    """CREATE TABLE entries (reader INTEGER, kind TEXT, key, value, at TEXT, action INTEGER,
    PRIMARY KEY (reader, kind, key)) WITHOUT ROWID""",
    """CREATE TABLE actions (id INTEGER PRIMARY KEY AUTOINCREMENT, reader INTEGER, kind TEXT,
    summary TEXT, frame INTEGER, undone INTEGER NOT NULL DEFAULT 0)""",
    "CREATE INDEX actions_by_reader ON actions (reader, undone, id)",
    # What each action replaced. Undo and redo both swap these rows with those of `entries`.
    """CREATE TABLE replaced (by_action INTEGER, key, value, at TEXT, action INTEGER,
    PRIMARY KEY (by_action, key)) WITHOUT ROWID""",
    "CREATE TABLE blind_frames (frame INTEGER PRIMARY KEY)",
    "CREATE TABLE referred (frame INTEGER PRIMARY KEY)",
    "CREATE TABLE shown (frame INTEGER, reader INTEGER, PRIMARY KEY (frame, reader)) WITHOUT ROWID",
    "CREATE TABLE places (reader INTEGER PRIMARY KEY, queue TEXT, frame INTEGER, seen TEXT)",
    """CREATE TABLE visits (reader INTEGER, visit TEXT, seconds REAL, began_at TEXT,
    PRIMARY KEY (reader, visit)) WITHOUT ROWID""",
    "CREATE TABLE exam (version INTEGER, settings TEXT)",
    "INSERT INTO exam VALUES (0, '{}')",
]
TABLES_OF_VERSION_1 = ("readers", "readings", "masks", "scores", "blind_frames", "revealed")


def prepare_database(path: Path) -> None:
    """Create the file, or bring it up to date. An interrupted migration leaves it as it was."""
    make_file(path)
    with transaction(path) as database:
        if _version(database, path) == SCHEMA_VERSION:
            return
    with transaction(path, write=True) as database:
        version = _version(database, path)  # again, since another process may have been quicker
        if version == 0:
            _create_tables(database)
        elif version == 1:
            _migrate_from_version_1(database)
        database.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")


def _version(database: Connection, path: Path) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > SCHEMA_VERSION:
        raise UserError(f"{path} has version {version}, from a later crohnlab. Upgrade crohnlab.")
    return version


def _create_tables(database: Connection) -> None:
    for statement in TABLES:
        database.execute(statement)


def _migrate_from_version_1(database: Connection) -> None:
    for table in TABLES_OF_VERSION_1:
        database.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    _create_tables(database)
    _replay_answers(database)
    for statement in (
        "INSERT INTO readers (id, name, mode, secret, seed) SELECT * FROM old_readers",
        "INSERT INTO blind_frames SELECT frame FROM old_blind_frames",
        "INSERT INTO referred SELECT frame FROM old_revealed",
        """INSERT INTO shown SELECT DISTINCT frame, reader FROM old_readings
        JOIN old_revealed USING (frame) JOIN old_readers ON id = reader
        WHERE mode IN ('annotate', 'blind')""",
        # Notes were part of answers. Each frame keeps the last one that had any text.
        """INSERT INTO entries SELECT reader, 'note', frame, note, at, 0 * max(action)
        FROM old_readings WHERE note != '' GROUP BY reader, frame""",
        """INSERT INTO entries SELECT reader, 'mask', frame, png, NULL, 0 FROM old_masks
        WHERE png IS NOT NULL""",
        "INSERT INTO entries SELECT reader, 'score', score, descriptors, NULL, 0 FROM old_scores",
        *(f"DROP TABLE old_{table}" for table in TABLES_OF_VERSION_1),
    ):
        database.execute(statement)


def _replay_answers(database: Connection) -> None:
    """Version 1 kept every answer ever given, so each reader's history of undo carries over."""
    query = "SELECT reader, action, frame, labels, at FROM old_readings ORDER BY 1, 2, 3"
    actions = []
    clock: dict[int, str] = defaultdict(str)  # never runs back, so a reader's order is kept
    for (reader, number), grouped in groupby(database.execute(query), lambda row: row[:2]):
        answers = [row[2:] for row in grouped]
        clock[reader] = max(clock[reader], answers[0][2])
        actions.append((clock[reader], reader, number, answers))
    for _, reader, _, answers in sorted(actions):
        frames = [frame for frame, _, _ in answers]
        action = database.execute(
            "INSERT INTO actions VALUES (NULL, ?, 'answer', ?, ?, 0)",
            (reader, f"the answer for {describe(frames)}", frames[0]),
        ).lastrowid
        database.executemany(
            "INSERT INTO replaced SELECT ?, ?, value, at, action FROM (SELECT 1) "
            "LEFT JOIN entries ON reader = ? AND kind = 'answer' AND key = ?",
            [(action, frame, reader, frame) for frame in frames],
        )
        database.executemany(
            "INSERT OR REPLACE INTO entries VALUES (?, 'answer', ?, ?, ?, ?)",
            [(reader, *answer, action) for answer in answers],
        )
