"""The one reader and writer of tables: delimited text or xlsx, as people save them."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from crohnlab.errors import UserError, listed
from crohnlab.files.atomic import write_text

MAX_BYTES = 500 * 2**20
HEADER_SEARCH_ROWS = 50
SEPARATORS = ",;\t|"
MISSING_NUMBERS = ("", "na", "nan", "n/a", "#n/a", "null", "none", ".", "-")
FORMULA_START = r"'*[=+\-@\t\r]"

Row = tuple[int, list[str]]
TableSource: TypeAlias = Path | pd.DataFrame
IN_MEMORY = Path("the DataFrame")  # how errors name a table that was never a file


@dataclass(frozen=True)
class Sheet:
    """A table as a user gave it, which knows where it came from so that errors can say so."""

    source: Path
    cells: pd.DataFrame  # text, indexed by the row's number in the file
    notes: tuple[str, ...] = ()  # what the file also held and was not read, for the user to see

    def with_cells(self, cells: pd.DataFrame) -> "Sheet":
        """The same source with some of its rows, or other columns. Keep the rows' index."""
        return replace(self, cells=cells)

    def error(self, bad: Any, column: str, problem: str) -> UserError:
        """An error about the first of the rows that the boolean array `bad` marks."""
        cells = self.cells.loc[np.asarray(bad), column]
        others = f" (and {len(cells) - 1:,} more rows)" if len(cells) > 1 else ""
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
        values = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float) * scale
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


def name_key(name: str) -> str:
    """What stays of a column's name when case, spaces and underscores are ignored."""
    return re.sub(r"[\s_]+", "", name).casefold()


def read_sheet(
    source: TableSource,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, Sequence[str]] | None = None,
    max_rows: int | None = None,
) -> Sheet:
    """Read every cell as text, indexed by its row number in the file.

    The header is the first row that has all `required` columns. Those and the `optional` ones
    take the spelling given here, however the file spells them or their `aliases`.
    """
    spellings = {
        name: _spellings(name, (aliases or {}).get(name, ())) for name in (*required, *optional)
    }
    path = source if isinstance(source, Path) else IN_MEMORY
    nearest: list[str] = []
    for rows in _ways_to_read(source):
        with suppress(csv.Error):  # the wrong separator can leave a quote open
            for _, cells in islice(rows, HEADER_SEARCH_ROWS):
                header = _standard_names(cells, spellings)
                if set(required) <= set(header):
                    return Sheet(path, _table(path, header, cells, rows))
                nearest = max(
                    nearest, header, key=lambda row: (len({*row} & {*required}), len(row))
                )
    missing = [name for name in required if name not in nearest]
    found = f"Its header seems to be: {listed(cell[:30] for cell in nearest)}" if nearest else ""
    raise UserError(
        f"{path} has no column named {listed(missing)}. {found or 'It is empty'}. "
        f"It needs a header row with: {listed(required, most=20)}."
    )


def first_lines(path: Path) -> str:
    """The rows in which a header is sought, to tell what kind of table this is."""
    for rows in _ways_to_read(path):
        with suppress(csv.Error):
            return " ".join(cell for _, row in islice(rows, HEADER_SEARCH_ROWS) for cell in row)
    return ""


def _spellings(name: str, aliases: Sequence[str]) -> Sequence[str]:
    """In order of preference: the name itself comes first, unless the aliases place it."""
    return aliases if name in aliases else (name, *aliases)


def read_text(path: Path) -> str:
    _check_file(path)
    # A byte-order mark decides, and then this order. Guessing by content misreads short files.
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    if decoded.contains_replacement_characters or "\0" in (decoded.unicode_markup or ""):
        raise UserError(f"{path} is not text. Save it as CSV (UTF-8) or as .xlsx.")
    return unicodedata.normalize("NFC", decoded.unicode_markup or "")


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise UserError(f"{path}: no such file. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES >> 20} MB a table. Split it.")


def _ways_to_read(path: TableSource) -> Iterator[Iterator[Row]]:
    """The non-empty rows of each worksheet, or of the text under each separator."""
    if isinstance(path, pd.DataFrame):
        yield _non_empty(csv.reader(io.StringIO(path.to_csv(index=False), newline="")))
        return
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        yield from map(_non_empty, _worksheets(path))
        return
    text = read_text(path)
    for separator in SEPARATORS:
        lines = io.StringIO(text, newline="")
        yield _non_empty(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))


def _non_empty(rows: Iterable[Iterable[str]]) -> Iterator[Row]:
    for number, row in enumerate(rows, start=1):
        if any(cells := [cell.strip() for cell in row]):
            yield number, cells


def _worksheets(path: Path) -> Iterator[Iterable[Iterable[str]]]:
    import openpyxl  # slow to import, and rarely needed

    _check_file(path)
    try:
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise UserError(f"{path} is not a valid workbook. Save it again as .xlsx.") from error
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs record too small a size
        yield (map(_cell_text, row) for row in sheet.iter_rows())


def _cell_text(cell: Any) -> str:
    if cell.value is None:
        return ""
    if isinstance(cell.value, int) and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))  # an id shown as 00130
    return str(cell.value)


def _standard_names(cells: list[str], spellings: Mapping[str, Sequence[str]]) -> list[str]:
    keys = [name_key(cell) for cell in cells]
    header = list(cells)
    for name, candidates in spellings.items():
        if used := next((one for one in candidates if name_key(one) in keys), None):
            alike = [at for at, key in enumerate(keys) if key == name_key(used)]
            header = ["" if old == name else old for old in header]  # a namesake gives way
            for at in [at for at in alike if cells[at] == used] or alike:
                header[at] = name
    return header


def _table(path: Path, header: list[str], typed: list[str], rows: Iterator[Row]) -> pd.DataFrame:
    if repeated := {name for name in header if name and header.count(name) > 1}:
        raise UserError(f"{path} has two columns named {listed(repeated)}. Rename or remove one.")
    width = len(header)
    body = {}
    try:
        for number, cells in rows:
            if any(cells[width:]):
                raise UserError(
                    f"{path}, row {number}: {len(cells)} cells under a header of {width}. Put "
                    "quotes around any value that contains the separator, such as a decimal comma."
                )
            if cells != typed:  # files joined end to end repeat their header
                body[number] = cells[:width] + [""] * (width - len(cells))
    except csv.Error as error:
        raise UserError(f"{path}: {error}. Look for an unclosed quote.") from error
    if not body:
        raise UserError(f"{path} has a header but no rows. Check that it was saved in full.")
    table = pd.DataFrame(list(body.values()), index=list(body), columns=header, dtype=str)
    table = table.loc[:, [bool(name) for name in header]]
    if "'" in "".join(chain.from_iterable(body.values())):
        table = table.replace(f"^'(?={FORMULA_START})", "", regex=True)
    table.columns = table.columns.str.replace(f"^'(?={FORMULA_START})", "", regex=True)
    return table


def same_spelling(names: pd.Series) -> pd.Series:
    """The commonest spelling of names that differ only in case: P01 and p01 are one patient."""
    counts = names.value_counts().sort_index()
    chosen: dict[str, str] = {}
    for name in counts.sort_values(ascending=False, kind="stable").index:
        chosen.setdefault(name.casefold(), name)
    return names.map({name: chosen[name.casefold()] for name in counts.index})


def is_mostly_numbers(cells: pd.Series, share: float = 0.51) -> bool:
    """Mostly, so that a stray word among numbers is reported, and does not change their kind."""
    distinct = pd.Series(cells.unique())
    given = distinct[~distinct.str.lower().isin(MISSING_NUMBERS)]
    pattern = r"[-+\u2212]?[\d\s.,]*\d[.,]?([eE][-+]?\d+)?\s*%?"
    return given.str.fullmatch(pattern).mean() >= share


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write CSV. Text that a spreadsheet would run gets an apostrophe, which reading removes."""
    formula = rf"^(?={FORMULA_START})(?![+-]?[\d.]+$)"
    safe = table.replace(formula, "'", regex=True)
    safe.columns = pd.Index([re.sub(formula, "'", str(name)) for name in table.columns])
    write_text(path, safe.to_csv(index=False, lineterminator="\n"))
