"""The label versions that a table of readings gives to a data set's frames."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from crohnlab.config.data_settings import DataConfig
from crohnlab.data.classes import INCONCLUSIVE, infer_classes
from crohnlab.data.columns import PHASES
from crohnlab.data.label_map import SKIP, LabelMap
from crohnlab.data.layouts import Layout, find_table
from crohnlab.data.names import NO_MATCH, match_names
from crohnlab.data.readers.label_versions import label_versions
from crohnlab.data.readers.readings import Readings, read_readings
from crohnlab.data.readers.table import ROLES, read_readings_table
from crohnlab.errors import UserError, counted, listed
from crohnlab.files.sheets import Sheet

SOFT = "soft"
NOT_READERS_IN_FORMAT_1 = ("fold", "mask", "site", "device", "date", "note", "notes", "comment")


class LacksLabels(UserError):
    """The data is sound, but has no such annotation phase."""


def readings_file(layout: Layout, data: DataConfig) -> Path | None:
    """The table of readings: the one named, or one called `readings` beside the frames' table."""
    beside = layout.folder if layout.kind == "folders" else layout.source.parent
    return Path(data.readings) if data.readings else find_table(beside, "readings")


def with_phases(sheet: Sheet, layout: Layout, data: DataConfig, version: str) -> Sheet:
    """The sheet with a column for each phase, and the vote shares. It must have `version`."""
    if path := readings_file(layout, data):
        readers = _readers_in_format_1(path) if layout.as_format_1 else data.readers
        readings = _read_mapped(path, data, readers)
        sheet = replace(sheet, notes=(*sheet.notes, *readings.notes))
        sheet = _join_versions(sheet, label_versions(readings), path, layout.as_format_1)
    if "phase3" not in sheet.cells and layout.kind == "release":
        sheet = sheet.with_cells(sheet.cells.assign(phase3=sheet.cells["label"]))
    if version in sheet.cells or (version == SOFT and path and "phase2" in sheet.cells):
        return sheet
    if layout.kind == "release" and not path:
        raise LacksLabels(
            f"data.labels is {version}, but the public CrohnIPI release has only the consensus "
            "label (phase 3): no earlier phase and no per-reader labels. Use data.labels=phase3, "
            "or give your own readings with data.readings=FILE."
        )
    raise LacksLabels(
        f"data.labels is {version}, but {path or layout.source} has no readings for it. "
        "Give a table of readings with a `phase` column as data.readings=FILE."
    )


def _readers_in_format_1(path: Path) -> list[str] | None:
    """In a table with a column for each reader, format 1 took nearly every column for one."""
    cells = read_readings_table(path, {}, ()).cells
    if "reader" in cells:
        return None
    return [name for name in cells if name.lower() not in (*ROLES, *NOT_READERS_IN_FORMAT_1)]


def _read_mapped(path: Path, data: DataConfig, readers: list[str] | None) -> Readings:
    """The map applies before the vote, in which a skipped label counts as a doubt."""
    if not data.map:
        return read_readings(path, data.classes, data.negative, readers=readers)
    readings = read_readings(path, readers=readers)
    answers = readings.answers
    label_map = LabelMap(data.map, answers["label"].unique().tolist(), data.negative)
    labels = answers["label"].map(label_map.translate).replace(SKIP, INCONCLUSIVE)
    classes = infer_classes(labels, data.classes, data.negative)
    labels = classes.standardise(Sheet(path, answers.assign(label=labels)), "label")
    return replace(readings, answers=answers.assign(label=labels), classes=classes)


def _join_versions(sheet: Sheet, versions: pd.DataFrame, path: Path, by_stem: bool) -> Sheet:
    ours, theirs = sheet.cells["image"], versions.index.to_series()
    if by_stem:  # as format 1 did, even across folders
        stems = [
            names.str.replace(r"^.*/|\.[A-Za-z]{3,4}$", "", regex=True) for names in (ours, theirs)
        ]
        ours, theirs = stems if all(names.is_unique for names in stems) else (ours, theirs)
    rows = match_names(ours, theirs)
    if (rows == NO_MATCH).all():
        raise UserError(
            f"No image in {path} (such as '{versions.index[0]}') is in the data set (which has "
            f"'{sheet.cells['image'].iloc[0]}'). Use the same names in both: frames in different "
            "folders are different frames."
        )
    if len(strays := versions.index.delete(rows[rows != NO_MATCH])):
        images = counted(len(strays), "image")
        sheet = sheet.with_note(f"No frame matches {images} in {path.name}: {listed(strays, 3)}.")
    matched = versions.reset_index(drop=True).reindex(rows).set_axis(sheet.cells.index)
    matched = matched.fillna({name: "" for name in matched if name in PHASES})
    return sheet.with_cells(sheet.cells.assign(**matched))
