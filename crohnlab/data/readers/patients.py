"""Which of the read frames come from one patient, since the kappas' intervals depend on it."""

from dataclasses import replace

import pandas as pd

from crohnlab.data.identity import (
    ID_COLUMNS,
    IdRemedies,
    declared_id,
    id_keys,
    refuse_undeclared_ids,
)
from crohnlab.data.patterns import PathPattern
from crohnlab.data.readers.readings import Readings

REMEDIES = IdRemedies("--columns 'patient={}'", "--pattern '{}'", "--no-ids")


def frame_groups(readings: Readings) -> pd.Series | None:
    """By image, its patient, video or group. None if the table names none of them."""
    column = declared_id(readings.frames)
    return id_keys(readings.frames.cells.set_index("image")[column]) if column else None


def with_pattern(readings: Readings, pattern: str) -> Readings:
    """The readings with the ids that a pattern such as `{patient}/*` finds in the images' names."""
    frames = readings.frames
    fields = PathPattern.parse(pattern, "--pattern").extract(frames.cells["image"])
    ids = fields.filter(items=ID_COLUMNS)
    if (unmatched := (ids == "").all(axis=1)).any():
        raise frames.error(
            unmatched, "image", f"gives no id with --pattern '{pattern}'. Correct it."
        )
    return replace(readings, frames=frames.with_cells(frames.cells.assign(**ids)))


def refuse_unnamed_patients(readings: Readings) -> None:
    """Stop if the table names no patients, though a column or the images' names could."""
    cells = readings.frames.cells

    def class_of(folder: str) -> str:
        return next(filter(None, map(readings.classes.find, folder.split("/"))), "")

    # Folders that are named after classes group frames too, and say nothing of patients.
    folders = cells["image"].str.replace(r"/?[^/]*$", "", regex=True)
    labels = folders.map({folder: class_of(folder) for folder in folders.unique()})
    # Nor does the column of a reader whom the user has left out.
    with_answers = [
        name
        for name in cells
        if all(map(readings.classes.find, filter(None, cells[name].unique())))
    ]
    frames = readings.frames.with_cells(cells.assign(label=labels))
    refuse_undeclared_ids(frames, with_answers, REMEDIES)
