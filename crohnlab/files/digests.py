"""Short fingerprints."""

import hashlib
from collections.abc import Iterable


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()[:20]
