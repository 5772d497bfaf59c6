"""Finds the table in a file, and names whatever else the file holds."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from crohnlab.errors import UserError, listed
from crohnlab.files.sheets import sources
from crohnlab.files.sheets.headers import WantedColumns
from crohnlab.files.sheets.sheet import Sheet
from crohnlab.files.sheets.sources import Row
from crohnlab.files.sheets.writing import FORMULA_START

HEADER_SEARCH_ROWS = 50
PROTECTING_APOSTROPHE = re.compile(f"^'(?={FORMULA_START})")  # as `write_csv` adds

TableSource: TypeAlias = Path | pd.DataFrame
IN_MEMORY = Path("the DataFrame")  # how errors name a table that was never a file


def read_sheet(
    source: TableSource,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, Sequence[str]] | None = None,
    max_rows: int | None = None,
) -> Sheet:
    """Read every cell of a table as text, indexed by its row number in the file.

    Args:
        source: A delimited text file, a workbook, `FILE.xlsx#Worksheet`, or a DataFrame.
        required: The header is the first row that has all of these columns.
        optional: These columns, like the required ones, take the spelling given here.
        aliases: Other names that a required or optional column may have in the file.
        max_rows: A longer table is refused, before a text file is held in memory.

    Example:
        >>> sheet = read_sheet(Path("labels.xlsx#Rennes"), ["image"], ["score"])
        >>> scores = sheet.numbers("score")
    """
    wanted = WantedColumns(required, optional, aliases or {})
    if isinstance(source, pd.DataFrame):
        return _from_data_frame(source, wanted, max_rows)
    if sources.is_workbook(source):
        return _from_workbook(source, wanted, max_rows)
    return _from_text(source, wanted, max_rows)


def first_lines(path: Path) -> str:
    """The rows in which a header is sought, to tell what kind of table this is."""
    if sources.is_workbook(path):
        worksheets = sources.rows_by_worksheet(path).values()
        return " ".join(map(_opening_text, worksheets))
    for rows in sources.rows_by_separator(path):
        with suppress(csv.Error):
            return _opening_text(rows)
    return ""


def _opening_text(rows: Iterator[Row]) -> str:
    return " ".join(cell for _, cells in islice(rows, HEADER_SEARCH_ROWS) for cell in cells)


def _from_data_frame(table: pd.DataFrame, wanted: WantedColumns, max_rows: int | None) -> Sheet:
    if max_rows is not None and len(table) > max_rows:
        raise _too_long(IN_MEMORY, max_rows)
    names, cells = sources.columns_as_text(table)
    if not wanted.are_in(names):
        raise wanted.not_found(IN_MEMORY, [names])
    return _named(IN_MEMORY, names, cells, wanted)


def _from_text(path: Path, wanted: WantedColumns, max_rows: int | None) -> Sheet:
    if max_rows is not None and sources.surely_longer_than(path, max_rows + HEADER_SEARCH_ROWS):
        raise _too_long(path, max_rows)
    passed: list[list[str]] = []
    for rows in sources.rows_by_separator(path):
        if header := _seek_header(rows, wanted, passed):
            body = _body(path, header, _no_wider_than(header, rows, path), max_rows)
            return _named(path, header, body, wanted)
    raise wanted.not_found(path, passed)


def _from_workbook(path: Path, wanted: WantedColumns, max_rows: int | None) -> Sheet:
    passed: list[list[str]] = []
    tables: dict[str, tuple[list[str], Iterator[Row]]] = {}
    with_content = []
    header_alone = False
    for title, rows in sources.rows_by_worksheet(path).items():
        if not (rows_left := _unless_empty(rows)):
            continue
        with_content.append(title)
        if header := _seek_header(rows_left, wanted, passed):
            if below := _unless_empty(rows_left):
                tables[title] = header, below
            else:
                header_alone = True
    if not tables:
        raise _no_rows(path) if header_alone else wanted.not_found(path, passed)
    if len(tables) > 1:
        raise UserError(
            f"{path} holds such a table on {len(tables)} worksheets: {listed(tables, most=20)}. "
            f"Choose one by writing '{path}#{next(iter(tables))}', or copy all their rows onto "
            "one worksheet."
        )
    [(title, (header, rows))] = tables.items()
    sheet = _named(path, header, _body(path, header, rows, max_rows), wanted)
    if others := [other for other in with_content if other != title]:
        note = f"{path}: read the worksheet {title}, and not {listed(others, most=20)}."
        return replace(sheet, notes=(note, *sheet.notes))
    return sheet


def _unless_empty(rows: Iterator[Row]) -> Iterator[Row] | None:
    first = next(rows, None)
    return None if first is None else chain([first], rows)


def _seek_header(
    rows: Iterator[Row], wanted: WantedColumns, passed: list[list[str]]
) -> list[str] | None:
    """Advance `rows` past the header and return it. The rows before it are added to `passed`."""
    with suppress(csv.Error):  # the wrong separator can leave a quote open
        for _, cells in islice(rows, HEADER_SEARCH_ROWS):
            if wanted.are_in(cells):
                return cells
            passed.append(cells)
    return None


def _no_wider_than(header: list[str], rows: Iterator[Row], path: Path) -> Iterator[Row]:
    width = len(header)
    try:
        for number, cells in rows:
            if len(cells) > width and any(cells[width:]):
                raise UserError(
                    f"{path}, row {number}: {len(cells)} cells under a header of {width}. Put "
                    "quotes around any value that contains the separator, such as a decimal comma."
                )
            yield number, cells
    except csv.Error as error:
        raise UserError(f"{path}: {error}. Look for an unclosed quote.") from error


def _body(path: Path, header: list[str], rows: Iterator[Row], max_rows: int | None) -> pd.DataFrame:
    """The rows below the header, in columns that are numbered from 0."""
    numbers, body = [], []
    for number, cells in rows:
        if cells != header:  # files joined end to end repeat their header
            numbers.append(number)
            body.append(tuple(cells))  # the garbage collector stops visiting tuples of text
            if max_rows is not None and len(body) > max_rows:
                raise _too_long(path, max_rows)
    width = max(len(header), max(map(len, body), default=0))
    body = [cells + ("",) * (width - len(cells)) for cells in body]
    table = pd.DataFrame(body, index=numbers, columns=range(width), dtype=str)
    for position, column in table.items():
        if "'" in "".join(column.to_numpy()):
            table[position] = column.str.replace(PROTECTING_APOSTROPHE, "", regex=True)
    return table


def _named(source: Path, typed: list[str], body: pd.DataFrame, wanted: WantedColumns) -> Sheet:
    """Put the header's names on the columns, and note those with data that have no name."""
    typed = typed + [""] * (body.shape[1] - len(typed))
    names = [PROTECTING_APOSTROPHE.sub("", name) for name in wanted.standard_names(typed)]
    if repeated := [name for name, times in Counter(names).items() if name and times > 1]:
        raise UserError(f"{source} has two columns named {listed(repeated)}. Rename or remove one.")
    if body.empty:
        raise _no_rows(source)
    unread = [at for at, name in enumerate(names) if not name and (body[at] != "").any()]
    notes = [
        f"{source}: the column '{typed[at]}' was not read, since another column takes its place."
        for at in unread
        if typed[at]
    ]
    if nameless := [at + 1 for at in unread if not typed[at]]:
        notes.append(f"{source}: column {listed(nameless)} has data but no name, and was not read.")
    kept = [at for at, name in enumerate(names) if name]
    return Sheet(source, body[kept].set_axis([names[at] for at in kept], axis=1), tuple(notes))


def _no_rows(source: Path) -> UserError:
    return UserError(f"{source} has a header but no rows. Check that it was saved in full.")


def _too_long(source: Path, max_rows: int) -> UserError:
    return UserError(f"{source} is over the limit of {max_rows:,} rows. Use a part of it.")
