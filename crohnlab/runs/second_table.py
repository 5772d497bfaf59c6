"""Adds the columns of a second table, such as labels or diagnoses, to a table of predictions."""

from dataclasses import replace

import numpy as np
import pandas as pd

from crohnlab.data.identity import ID_COLUMNS, id_keys
from crohnlab.data.names import match_names
from crohnlab.errors import UserError, counted, listed
from crohnlab.files.sheets import Sheet


def rows_for(frames: Sheet, second: Sheet) -> Sheet:
    """The second table's row for each frame, indexed like `frames`, and empty where it has none.

    Rows are matched by image, or else by the narrowest id that both tables have. The notes count
    and name what either table has and the other lacks.
    """
    shared = [
        key for key in ("image", *ID_COLUMNS[::-1]) if key in frames.cells and key in second.cells
    ]
    if not shared:
        raise UserError(
            f"{second.source} and {frames.source} have no image, patient or video column in common "
            "to be joined by. Name it as in --columns 'patient=COLUMN'."
        )
    keys = shared[:1] if shared[0] == "image" else shared  # each patient may have a video named 1
    cells = second.cells.drop_duplicates()
    ours, theirs = _keys(frames.cells, keys), _keys(cells, keys)
    if (repeated := theirs.duplicated()).any():
        problem = "is listed again with other values. Keep one row for it."
        raise second.with_cells(cells).error(repeated, keys[0], problem)
    positions = (
        match_names(ours, theirs) if keys == ["image"] else pd.Index(theirs).get_indexer(ours)
    )
    key = keys[0]
    if (missing := positions < 0).all():
        raise UserError(
            f"No {key} of {frames.source} (such as '{frames.cells[key].iloc[0]}') is in "
            f"{second.source} (which has '{cells[key].iloc[0]}'). Use the same names in both."
        )
    source = str(second.source)
    notes = [note if source in note else f"{source}: {note}" for note in second.notes]
    if len(lacking := frames.cells[key][missing].unique()):
        notes.append(f"Not in {source}: {counted(len(lacking), key)} ({listed(lacking, 3)}).")
    if len(spare := np.delete(cells[key].to_numpy(), positions[~missing])):
        notes.append(
            f"In {second.source}, but with no prediction: {counted(len(spare), key)} "
            f"({listed(spare, 3)})."
        )
    matched = cells.iloc[positions].set_axis(frames.cells.index)
    matched.loc[missing] = ""
    return replace(second, cells=matched.drop(columns=set(keys) - {"image"}), notes=tuple(notes))


def _keys(cells: pd.DataFrame, columns: list[str]) -> pd.Series:
    if columns == ["image"]:
        return cells["image"]
    first, *others = (id_keys(cells[column]) for column in columns)
    return first.str.cat(others, sep="/") if others else first


def joined(sheet: Sheet, second: Sheet) -> tuple[Sheet, pd.Series]:
    """The sheet with the second table's labels and new columns, and each frame's fuller path."""
    ours, theirs = sheet.cells, second.cells
    notes = [*sheet.notes, *second.notes]
    if "label" in theirs and "label" in ours:
        notes.append(f"The labels are those of {second.source}, not of {sheet.source}.")
    if both := [name for name in theirs if name in ours and name not in ("image", "label")]:
        notes.append(f"Both tables have {listed(both)}, which is taken from {sheet.source}.")
    added = {name: theirs[name] for name in theirs if name == "label" or name not in ours}
    other_paths = theirs.get("image", ours["image"])
    paths = ours["image"].mask(other_paths.str.len() > ours["image"].str.len(), other_paths)
    return Sheet(sheet.source, ours.assign(**added), tuple(notes)), paths
