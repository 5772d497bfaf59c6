"""Rows of text from a delimited file, a workbook or a DataFrame."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from crohnlab.errors import UserError, suggestion

MAX_BYTES = 500 * 2**20
SEPARATORS = ",;\t|"
WORKBOOK = re.compile(r"(?P<file>.+?\.xls[xm])(#(?P<worksheet>.+))?", re.IGNORECASE)

Row = tuple[int, list[str]]  # its number in the file, and its cells


def file_of(path: Path) -> Path:
    """The file on disk: `labels.xlsx#Rennes` is the worksheet Rennes of `labels.xlsx`."""
    named = WORKBOOK.fullmatch(path.name)
    return path.with_name(named["file"]) if named and not path.is_file() else path


def is_workbook(path: Path) -> bool:
    return file_of(path).suffix.lower() in (".xlsx", ".xlsm")


def read_text(path: Path) -> str:
    """A user's text file, whether it was saved as UTF-8, UTF-16 or in the Windows encoding."""
    _check_file(path)
    if not path.stat().st_size:
        return ""
    # A byte-order mark decides, and then this order. Guessing by content misreads short files.
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    if decoded.contains_replacement_characters or "\0" in (decoded.unicode_markup or ""):
        raise UserError(f"{path} is not text. Save it as CSV (UTF-8) or as .xlsx.")
    return unicodedata.normalize("NFC", decoded.unicode_markup or "")


def surely_longer_than(path: Path, rows: int) -> bool:
    """Whether a text file has more rows than this. It is scanned, and never held in memory."""
    _check_file(path)
    if path.stat().st_size <= 2 * rows:
        return False
    padding = f'{SEPARATORS}" \0\n'
    in_quotes = False
    with path.open(encoding="latin-1") as lines:  # any bytes are valid in this encoding
        for line in lines:
            in_quotes ^= line.count('"') % 2 == 1
            if not in_quotes and line.strip(padding):
                rows -= 1
                if rows < 0:
                    return True
    return False


def rows_by_separator(path: Path) -> Iterator[Iterator[Row]]:
    """The non-empty rows of a text file, as each of the separators would split them."""
    encoded = read_text(path).encode()  # a StringIO would take four bytes for each character
    for separator in SEPARATORS:
        lines = io.TextIOWrapper(io.BytesIO(encoded), encoding="utf-8", newline="")
        yield _non_empty(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))


def rows_by_worksheet(path: Path) -> dict[str, Iterator[Row]]:
    """The non-empty rows of each worksheet, or of the only one that the path names."""
    import openpyxl  # slow to import, and rarely needed

    file = file_of(path)
    _check_file(file)
    try:
        book = openpyxl.load_workbook(io.BytesIO(file.read_bytes()), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, ParseError) as error:
        raise _damaged(file) from error
    worksheets = {sheet.title: _non_empty(_cells(file, sheet)) for sheet in book.worksheets}
    if file == path:
        return worksheets
    wanted = path.name.removeprefix(f"{file.name}#")
    for title, rows in worksheets.items():
        if _tidy(title).casefold() == _tidy(wanted).casefold():
            return {title: rows}
    raise UserError(f"{file} has no worksheet named '{wanted}'. {suggestion(wanted, worksheets)}")


def columns_as_text(table: pd.DataFrame) -> tuple[list[str], pd.DataFrame]:
    """A DataFrame's names, and its non-empty rows as text from which every number can be restored.

    A named index counts as a column. Rows keep their labels if those are distinct integers.
    """
    levels = [
        table.index.get_level_values(level).to_series()
        for level, name in enumerate(table.index.names)
        if name is not None and name not in table.columns
    ]
    columns = [*levels, *(column for _, column in table.items())]
    names = [
        " ".join(map(str, column.name)) if isinstance(column.name, tuple) else str(column.name)
        for column in columns
    ]
    numbered = table.index.is_unique and pd.api.types.is_integer_dtype(table.index)
    cells = pd.DataFrame(
        dict(enumerate(map(_column_text, columns))),
        index=table.index.to_numpy() if numbered else range(len(table)),
        dtype=str,
    )
    return list(map(_tidy, names)), cells[(cells != "").any(axis=1)]


def _column_text(column: pd.Series) -> np.ndarray:
    given = column.notna().to_numpy()
    values = column[given].tolist()
    # One missing value turns a column of ids or codes into floats, and 7 must not become 7.0.
    if all(isinstance(value, float) and value.is_integer() for value in values):
        values = list(map(int, values))
    text = np.full(len(column), "", dtype=object)
    text[given] = [_tidy(str(value)) for value in values]
    return text


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def _check_file(path: Path) -> None:
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give a file in it.")
    if not path.is_file():
        raise UserError(f"{path}: no such file. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES >> 20} MB a table. Split it.")


def _damaged(file: Path) -> UserError:
    return UserError(f"{file} is not a valid workbook. Save it again as .xlsx.")


def _non_empty(rows: Iterable[Iterable[str]]) -> Iterator[Row]:
    for number, row in enumerate(rows, start=1):
        if any(cells := [cell.strip() for cell in row]):
            yield number, cells


def _cells(file: Path, worksheet: Any) -> Iterator[Iterable[str]]:
    worksheet.reset_dimensions()  # some programs record too small a size
    try:
        for row in worksheet.iter_rows():
            yield map(_cell_text, row)
    except (zipfile.BadZipFile, ParseError) as error:
        raise _damaged(file) from error


def _cell_text(cell: Any) -> str:
    if cell.value is None:
        return ""
    if isinstance(cell.value, int) and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))  # an id shown as 00130
    return _tidy(str(cell.value))
