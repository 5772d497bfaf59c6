"""The version that stored files carry, so that a later one is refused and not misread."""

import json
from pathlib import Path
from typing import Any

from crohnlab.errors import UserError

FORMAT_VERSION = 1


def check_format(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise UserError(f"{path} has format {version}, from a later crohnlab. Upgrade crohnlab.")


def read_versioned(path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        version = content["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged. Restore it from a copy.") from error
    check_format(path, version)
    return content
