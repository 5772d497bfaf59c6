"""SQLite files. A transaction that has ended is on the disk, and one that has not left no trace."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from crohnlab.errors import UserError
from crohnlab.files.formats import FORMAT_VERSION, check_format
from crohnlab.files.privacy import make_file

SECONDS_TO_WAIT_FOR_A_WRITER = 30


class DatabaseUnusable(UserError):
    """The file could not be read or written. The same call may succeed once that is put right."""


@contextmanager
def transaction(path: Path, write: bool = False) -> Iterator[sqlite3.Connection]:
    """A connection whose changes are kept if the block ends well, and dropped if it raises.

    It uses SQLite's default journal, since a write-ahead log fails on network file systems.
    """
    try:
        address = f"{path.absolute().as_uri()}?mode=rw"
        with closing(sqlite3.connect(address, SECONDS_TO_WAIT_FOR_A_WRITER, uri=True)) as database:
            database.execute("PRAGMA synchronous = EXTRA")
            with database:
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield database
    except sqlite3.DatabaseError as error:
        raise DatabaseUnusable(
            f"Cannot use {path}: {error}. Check its permissions and the free space, or restore it "
            "from a copy. What was saved before is intact."
        ) from error


def create_database(path: Path, tables: list[str]) -> None:
    """Create the file and its tables, unless they exist."""
    make_file(path)
    with transaction(path, write=True) as database:
        check_format(path, database.execute("PRAGMA user_version").fetchone()[0])
        for table in tables:
            database.execute(table)
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
