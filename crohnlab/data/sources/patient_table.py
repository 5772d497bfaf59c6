"""A table with a row for each patient or video, whose label then holds for all of its frames."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd

from crohnlab.config.data_settings import DataConfig
from crohnlab.data.columns import read_with_names
from crohnlab.data.identity import ID_COLUMNS, id_key, id_keys
from crohnlab.data.patterns import PathPattern
from crohnlab.data.sources.folder_masks import find_masks
from crohnlab.data.sources.locator import Locator
from crohnlab.data.wording import Wording
from crohnlab.errors import UserError, counted, listed
from crohnlab.files.sheets import NoSuchColumn, Sheet


def read_patient_table(
    table: Path, files: Locator, data: DataConfig, wording: Wording
) -> Sheet | None:
    """A row for each frame whose folder, or id in `data.pattern`, the table names.

    Returns:
        None if the table has no labels, or none of its columns names the frames' owners.
    """
    given = {role: name for role, name in asdict(data.columns).items() if name}
    try:
        rows = read_with_names(table, given, data.labels, key=data.labels)
    except NoSuchColumn:
        return None
    names = [path.relative_to(files.folder).as_posix() for path in files.listing.images]
    masks = find_masks(files.folder, names, open_images=False)
    images = pd.Series([name for name in names if name not in masks], dtype=str)
    role, places = _places(images, data, wording)
    if not (column := _owner_column(rows, places, data.labels, wording)):
        return None
    files.listing.require_readable()
    rows = rows.with_cells(rows.cells.drop_duplicates())
    if column not in ID_COLUMNS:
        role = role or "patient"
        if role in rows.cells:
            remedy = wording.column.format(role="video", name=column)
            raise UserError(
                f"{table} has a {role} column, but it is '{column}' that names the frames' "
                f"folders. Say what those are, as in {remedy}."
            )
        rows = rows.with_cells(rows.cells.rename(columns={column: role}))
        column = role
    frames = _row_for_each_frame(rows, column, images, places)
    if data.pattern:  # which reads these from the paths again
        fields = PathPattern.parse(data.pattern, wording.pattern_name).fields
        frames = frames.with_cells(frames.cells.drop(columns=list({column} & {*fields})))
    return frames


def _places(images: pd.Series, data: DataConfig, wording: Wording) -> tuple[str | None, pd.Series]:
    """The kind of id that the pattern reads, and the `id_key`s that each frame's path holds."""
    if data.pattern:
        ids = PathPattern.parse(data.pattern, wording.pattern_name).extract(images)
        if role := next((role for role in ID_COLUMNS if role in ids), None):
            return role, id_keys(ids[role])
    folders = images.str.split("/").str[:-1].explode().dropna()
    return None, folders.map(id_key)


def _owner_column(rows: Sheet, places: pd.Series, labels: str, wording: Wording) -> str | None:
    """The narrowest id column that names the frames' places, or else the only column that does."""
    known = set(places) - {""}
    matching = [
        str(name)
        for name, cells in rows.cells.items()
        if name not in (labels, "fold") and len(known & set(id_keys(cells))) >= 2
    ]
    if declared := [name for name in ID_COLUMNS if name in matching]:
        return declared[-1]
    distinct = rows.cells.drop_duplicates()
    unique = [name for name in matching if id_keys(distinct[name]).is_unique]
    if len(matching := unique or matching) > 1:
        remedy = wording.column.format(role="patient", name=matching[0])
        raise UserError(
            f"{rows.source} names no image, and each of its columns {listed(matching)} could name "
            f"the folders. Choose one, as in {remedy}."
        )
    return next(iter(matching), None)


def _row_for_each_frame(rows: Sheet, column: str, images: pd.Series, places: pd.Series) -> Sheet:
    rows.require_filled(column)
    keys = id_keys(rows.cells[column])
    if keys.duplicated().any():
        problem = (
            "is listed again with other values, and the table names no image. Keep one row for "
            f"each {column}, or give the table a row for each frame."
        )
        raise rows.error(keys.duplicated(), column, problem)
    owners = places[places.isin(set(keys) - {""})]
    if (by_frame := owners.groupby(level=0).nunique()).max() > 1:
        raise UserError(
            f"{images[by_frame.idxmax()]} lies in the folders of two rows of {rows.source}. Say "
            f"which level names the {column} with a pattern, such as '{{{column}}}/*/*'."
        )
    owners = owners[~owners.index.duplicated()]
    cells = rows.cells.iloc[pd.Index(keys).get_indexer(owners)]
    cells = cells.assign(image=images[owners.index].to_numpy())
    # An error then names the row of the table, and the frame too.
    cells.index = cells.index.astype(str) + " (" + cells["image"].to_numpy() + ")"
    note = f"{rows.source.name} has a row for each {column}, and all their frames take its label."
    if len(absent := rows.cells[column][~keys.isin(owners)]):
        note += f" No frame was found for {counted(len(absent), 'row')}: {listed(absent, 3)}."
    return rows.with_cells(cells).with_note(note)
