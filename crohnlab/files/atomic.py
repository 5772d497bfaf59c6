"""Writes that leave either the old file or the whole new one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from crohnlab.errors import UserError
from crohnlab.files.plain import to_json
from crohnlab.files.privacy import make_file


@contextmanager
def atomic_file(path: Path) -> Iterator[IO[bytes]]:
    """Open a temporary neighbour of `path`, which replaces it if the block ends well."""
    partial = path.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        make_file(partial)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror or error}. Free some space or choose another "
            "folder, then run the command again. What was saved before is intact."
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def remove_abandoned(folder: Path) -> None:
    """Delete what a killed writer left behind. The caller must hold the folder's lock."""
    for partial in folder.glob(".*.partial"):
        partial.unlink()


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with atomic_file(path) as file:
        file.write(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, to_json(value) + "\n")
