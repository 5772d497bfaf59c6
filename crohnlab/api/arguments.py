"""The kinds of argument that the functions share."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import pandas as pd

Location: TypeAlias = str | PathLike[str]
TableOrPath: TypeAlias = "Location | pd.DataFrame"


def as_path(location: Location) -> Path:
    """A path as typed, with `~` expanded."""
    return Path(location).expanduser()


def as_paths(locations: "Location | Sequence[Location]") -> list[Path]:
    """One path or several, as a list."""
    several = [locations] if isinstance(locations, str | PathLike) else locations
    return [as_path(location) for location in several]


def as_names(names: str | Sequence[str] | None) -> list[str]:
    """No name, one or several, as a list. A DataFrame's labels may be numbers, and become text."""
    if names is None:
        return []
    return [names] if isinstance(names, str) else list(map(str, names))


def as_table(table: TableOrPath) -> "Path | pd.DataFrame":
    """A table's path, or the DataFrame itself, as `read_sheet` takes either."""
    return as_path(table) if isinstance(table, str | PathLike) else table


def as_tables(tables: "TableOrPath | Iterable[TableOrPath]") -> "list[Path | pd.DataFrame]":
    """One table or several, as a list."""
    if isinstance(tables, str | PathLike) or hasattr(tables, "columns"):
        return [as_table(tables)]
    return [as_table(table) for table in tables]
