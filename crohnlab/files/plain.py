"""The one place where typed results turn into dictionaries, lists and JSON."""

import dataclasses
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def to_plain(value: Any) -> Any:
    """A result as dictionaries, lists and Python's own numbers.

    A dataclass becomes a dictionary of its fields. One whose stored form differs from its fields
    gives that form from a method named `as_stored`.

    Example:
        >>> to_plain({"auroc": Estimate(0.9, 0.8, 0.95)})
        {'auroc': {'value': 0.9, 'low': 0.8, 'high': 0.95}}
    """
    if value is None or type(value) in (str, int, float, bool):  # most values, so they go first
        return value
    if hasattr(value, "as_stored"):
        value = value.as_stored()
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    return value


def to_json(value: Any) -> str:
    """A result as strict JSON, in which an undefined number is null."""
    return json.dumps(_strict(to_plain(value)), indent=2, allow_nan=False)


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value
