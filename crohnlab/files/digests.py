"""Short fingerprints."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


def digest(parts: Iterable[object]) -> str:
    """A fingerprint of the parts' texts, in their order."""
    return hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()[:20]


def file_digest(path: Path) -> str:
    """A fingerprint of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]
