"""The version that stored files carry, so that a later one is refused and not misread."""

import dataclasses
import json
from pathlib import Path
from typing import Any, TypeVar

from crohnlab.errors import UserError
from crohnlab.files.atomic import write_json
from crohnlab.files.plain import to_plain

FORMAT_VERSION = 1
Stored = TypeVar("Stored")


def check_format(path: Path, version: int) -> None:
    """Refuse a file that a later crohnlab wrote."""
    if version > FORMAT_VERSION:
        raise UserError(f"{path} has format {version}, from a later crohnlab. Upgrade crohnlab.")


def read_versioned(path: Path) -> dict[str, Any]:
    """The content of one of crohnlab's JSON files, once its format has been checked."""
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        version = content["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged. Restore it from a copy.") from error
    check_format(path, version)
    return content


def write_versioned(path: Path, content: object) -> None:
    """Store a dataclass or a mapping as JSON, with the format's version."""
    write_json(path, {"format": FORMAT_VERSION, **to_plain(content)})


def read_stored(path: Path, kind: type[Stored]) -> Stored:
    """Read a dataclass that `write_versioned` stored.

    Fields added since the file was written take their defaults. Nested values stay dictionaries,
    for the dataclass's `__post_init__` to convert.
    """
    content = read_versioned(path)
    names = {field.name for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    try:
        return kind(**{name: value for name, value in content.items() if name in names})
    except TypeError as error:
        raise UserError(f"{path} is damaged. Restore it from a copy.") from error
