"""A table of frames under its owner's column names, read into the standard ones."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import islice, pairwise
from pathlib import Path

import pandas as pd

from crohnlab.config.data_settings import Columns
from crohnlab.data.identity import ID_COLUMNS
from crohnlab.data.names import image_ids
from crohnlab.data.one_hot import with_one_hot_labels
from crohnlab.data.wording import SETTINGS, Wording
from crohnlab.errors import listed
from crohnlab.files.images import IMAGE_SUFFIXES
from crohnlab.files.sheets import (
    NoSuchColumn,
    Sheet,
    TableSource,
    file_of,
    name_key,
    read_sheet,
    sources,
)
from crohnlab.files.sheets.reading import HEADER_SEARCH_ROWS

PHASES = ("phase1", "phase2", "phase3")
STANDARD_COLUMNS = ("image", "label", *ID_COLUMNS, "fold", "mask", *PHASES)
COLUMN_ALIASES = {
    "image": ("item", "frame name", "filename", "file", "image name", "image id", "path"),
    "label": ("class",),
    "patient": ("patient id", "subject", "subject id"),
    "video": ("video id",),
    "group": ("group id",),
}
MAX_FRAMES = 2_000_000


def read_frame_table(
    source: TableSource,
    columns: Columns | None = None,
    labels: str = "label",
    wording: Wording = SETTINGS,
    classes: list[str] | None = None,
) -> Sheet:
    """Read a table with a row for each frame, and give its columns their standard names.

    If no column is called `image`, the one that holds names of image files is taken. If none holds
    the labels, columns of 0 and 1 with a class's name are turned into `label`.

    Args:
        source: A file, or a DataFrame.
        columns: The table's own names for the standard columns.
        labels: The column of labels, which keeps this name.
        wording: How a refusal spells the settings.
        classes: The one-hot columns, where the table has other columns of 0 and 1 too.
    """
    given = {role: name for role, name in asdict(columns or Columns()).items() if name}
    try:
        sheet = read_with_names(source, given, labels)
    except NoSuchColumn as error:
        if "image" in given:
            raise
        if not (by_content := _read_by_content(source, given, labels)):
            remedy = wording.column.format(role="image", name="NAME")
            raise NoSuchColumn(f"{error} Name the column of images with {remedy}.") from error
        sheet = by_content
    sheet.require_filled("image")
    paths = {
        name: image_ids(sheet.cells[name]) for name in ("image", "mask") if name in sheet.cells
    }
    sheet = sheet.with_cells(sheet.cells.assign(**paths))
    if labels == "label" and "label" not in sheet.cells:
        return with_one_hot_labels(sheet, STANDARD_COLUMNS, classes)
    return sheet


def find_column(cells: pd.DataFrame, name: str, columns: Columns) -> str | None:
    """The column that the user calls `name`, whether or not it has taken a standard name."""
    spellings = {name_key(str(column)): str(column) for column in cells}
    renamed = {alias: role for role, aliases in COLUMN_ALIASES.items() for alias in aliases}
    renamed |= {given: role for role, given in asdict(columns).items() if given}
    standard = {name_key(old): role for old, role in renamed.items() if role in cells}
    return spellings.get(name_key(name)) or standard.get(name_key(name))


def read_with_names(
    source: TableSource, given: dict[str, str], labels: str, key: str = "image"
) -> Sheet:
    """Read a table that has the column `key`. `given` holds its own names for standard columns."""
    claimed = {name_key(name) for name in given.values()}
    unclaimed = [
        role for role in STANDARD_COLUMNS if role not in given and name_key(role) not in claimed
    ]
    aliases = {
        role: [alias for alias in COLUMN_ALIASES.get(role, ()) if name_key(alias) not in claimed]
        for role in unclaimed
    }
    required = [*dict.fromkeys([given.get(key, key), *given.values()])]
    optional = [name for name in dict.fromkeys([*unclaimed, labels]) if name not in required]
    sheet = read_sheet(source, required, optional, aliases, MAX_FRAMES)
    cells = sheet.cells
    taken = {role: cells[name] for role, name in given.items()}
    cells = cells.drop(columns=[name for name in set(given.values()) if name != labels])
    cells = cells.rename(columns={role: f"{role} (in the file)" for role in given})
    return sheet.with_cells(cells.assign(**taken))


def _read_by_content(source: TableSource, given: dict[str, str], labels: str) -> Sheet | None:
    """Take the one column that names image files as `image`, if there is one."""
    if isinstance(source, pd.DataFrame):
        first_row = source.iloc[0].astype(str).tolist() if len(source) else []
        tables = {"": _image_headers([*map(str, source.columns)], first_row)}
    else:
        tables = _image_headers_by_worksheet(source)
    with_images = {title: names for title, names in tables.items() if names}
    if len({tuple(names) for names in with_images.values()}) != 1:
        return None
    title, names = next(iter(with_images.items()))
    names = [name for name in names if name_key(name) != name_key(given.get("mask", "mask"))]
    if len(names) != 1:
        return None
    passed_over = [other for other in tables if other not in with_images]
    if isinstance(source, Path) and passed_over and len(with_images) == 1:
        source = Path(f"{file_of(source)}#{title}")
    sheet = read_with_names(source, given | {"image": names[0]}, labels)
    if passed_over and len(with_images) == 1:
        sheet = sheet.with_note(
            f"The worksheet {listed(passed_over)} names no image, and was not read."
        )
    return sheet.with_note(f"The images' names were read from the column '{names[0]}'.")


def _image_headers_by_worksheet(path: Path) -> dict[str, list[str]]:
    if sources.is_workbook(path):
        worksheets = sources.rows_by_worksheet(path)
        return {title: _first_image_headers(rows) for title, rows in worksheets.items()}
    by_separator = map(_first_image_headers, sources.rows_by_separator(path))
    return {"": next(filter(None, by_separator), [])}


def _first_image_headers(rows: Iterator[sources.Row]) -> list[str]:
    """The names above the first cells that name image files."""
    with suppress(csv.Error):  # the wrong separator can leave a quote open
        for (_, above), (_, cells) in pairwise(islice(rows, HEADER_SEARCH_ROWS + 1)):
            if any(cell.lower().endswith(IMAGE_SUFFIXES) for cell in cells):
                return _image_headers(above, cells) if len(above) > 1 else []
    return []


def _image_headers(header: list[str], row: list[str]) -> list[str]:
    pairs = zip(header, row, strict=False)
    return [name for name, cell in pairs if name and cell.lower().endswith(IMAGE_SUFFIXES)]
