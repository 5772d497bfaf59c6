"""Tables and figures, independent of where they are shown."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from crohnlab.stats.estimate import Estimate

UNDEFINED = "undefined"


def _is_defined(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


@dataclass
class Number:
    """A figure, with or without an interval. CSV keeps its parts as numbers."""

    value: float | None
    low: float | None = None
    high: float | None = None
    style: str = ".3f"

    @property
    def has_interval(self) -> bool:
        """Whether the ends of an interval are shown."""
        return _is_defined(self.value) and _is_defined(self.low)

    def __str__(self) -> str:
        if not _is_defined(self.value):
            return UNDEFINED
        text = format(self.value, self.style)
        if self.has_interval:
            return f"{text} ({self.low:{self.style}} to {self.high:{self.style}})"
        return text


def number(figure: Estimate | float | None, style: str = ".3f", scale: float = 1) -> Number:
    """A figure as a table's cell, with its interval if it has one."""
    if isinstance(figure, Estimate):
        return Number(scale * figure.value, scale * figure.low, scale * figure.high, style)
    return Number(None if figure is None else scale * figure, style=style)


def percent(share: Estimate | float | None) -> Number:
    """A share from 0 to 1 as a cell in percent."""
    return number(share, ".1f", 100)


def count(value: int) -> Number:
    """A whole number as a cell, with commas between the thousands."""
    return Number(value, style=",d")


def p_value(p: float | None) -> Number:
    """A p-value as a cell, with two significant digits."""
    return Number(p, style=".2g")


Cell = str | Number
Rows = list[list[Cell]]


@dataclass
class Table:
    """Rows of text and numbers under a header.

    Example:
        >>> Table("Test set", ["Metric", "Value"], [["Accuracy, %", percent(0.9)]])
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""


@dataclass
class Figure:
    """A picture with its caption. `wide` gives it the whole width of the page."""

    title: str
    content: bytes
    media_type: str = "image/svg+xml"
    note: str = ""
    wide: bool = False
    canvas: Any = field(default=None, repr=False, compare=False)  # matplotlib's, if it drew this


@dataclass
class Notes:
    """Caveats that a reader must not miss."""

    lines: Sequence[str]


Block = str | Table | Figure | Notes


@dataclass
class Section:
    """A titled part of a report. A block that is a string is a paragraph."""

    title: str
    blocks: list[Block] = field(default_factory=list)
