"""A table of text cells that knows its source, and what its cells mean as numbers or names."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crohnlab.errors import UserError, counted

MISSING_WORDS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", ".")  # in lower case
MISSING_NUMBERS = (*MISSING_WORDS, "none", "-")  # these two could be categories in other columns


@dataclass(frozen=True)
class Sheet:
    """A table as a user gave it, which knows where it came from so that errors can say so."""

    source: Path
    cells: pd.DataFrame  # text, indexed by the row's number in the file
    notes: tuple[str, ...] = ()  # for the user: how the table was read, and what in it was not

    def with_cells(self, cells: pd.DataFrame) -> "Sheet":
        """The same source with some of its rows, or other columns. Keep the rows' index."""
        return replace(self, cells=cells)

    def with_note(self, note: str) -> "Sheet":
        """The same sheet with one more sentence for the user."""
        return replace(self, notes=(*self.notes, note))

    def error(self, bad: Any, column: str, problem: str) -> UserError:
        """An error about the first of the rows that the boolean array `bad` marks."""
        cells = self.cells.loc[np.asarray(bad), column]
        others = f" (and {counted(len(cells) - 1, 'more row')})" if len(cells) > 1 else ""
        return UserError(
            f"{self.source}, row {cells.index[0]}{others}: "
            f"{column} '{str(cells.iloc[0])[:80]}' {problem}"
        )

    def require_filled(self, *columns: str) -> None:
        """Refuse an empty cell in any of these columns."""
        for column in columns:
            if (empty := self.cells[column] == "").any():
                raise self.error(empty, column, "is empty. Fill it in, or remove the row.")

    def numbers(self, column: str, allow_missing: bool = False) -> np.ndarray:
        """Parse a column written with decimal points or decimal commas. Missing cells give NaN."""
        cells = self.cells[column]
        try:
            values = cells.to_numpy(dtype=object).astype(float)
            if np.isfinite(values).all():
                return values
        except ValueError:
            pass
        missing = cells.str.lower().isin(MISSING_NUMBERS).to_numpy()
        cells = cells.str.replace("\N{MINUS SIGN}", "-").str.replace(r"\s", "", regex=True)
        self._refuse_ambiguous_commas(column, cells[~missing])
        scale = np.where(cells.str.endswith("%"), 0.01, 1.0)
        cells = cells.str.removesuffix("%").str.replace(",", ".")
        # pandas tells which cells are numbers, but its own parser can miss the last digit.
        readable = pd.to_numeric(cells, errors="coerce").notna()
        values = cells.where(readable, "nan").to_numpy(dtype=object).astype(float) * scale
        if (bad := ~np.isfinite(values) & ~(missing & allow_missing)).any():
            raise self.error(bad, column, "is not a number. Write it like 1234.5 or 1234,5.")
        return values

    def _refuse_ambiguous_commas(self, column: str, cells: pd.Series) -> None:
        with_comma = cells[cells.str.contains(",")]
        like_thousands = with_comma.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}")
        if like_thousands.any() and (like_thousands.all() or cells.str.contains(r"\.").any()):
            raise self.error(
                self.cells.index.isin(with_comma.index[like_thousands]),
                column,
                "may hold a decimal comma or a thousands separator. Save the numbers with a "
                "decimal point and no thousands separator.",
            )


def same_spelling(names: pd.Series, key: Callable[[str], str] = str.casefold) -> pd.Series:
    """The commonest spelling of names that have one `key`: P01 and p01 are one patient.

    A name whose key is empty becomes an empty cell.
    """
    commonest_first = names.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    chosen = {"": ""}
    return names.map({name: chosen.setdefault(key(name), name) for name in commonest_first.index})


def is_mostly_numbers(cells: pd.Series, share: float = 0.51) -> bool:
    """Whether most distinct cells are numbers, so that a stray word does not change the kind."""
    distinct = pd.Series(cells.unique())
    given = distinct[~distinct.str.lower().isin(MISSING_NUMBERS)]
    pattern = r"[-+\u2212]?[\d\s.,]*\d[.,]?([eE][-+]?\d+)?\s*%?"
    return given.str.fullmatch(pattern).mean() >= share
