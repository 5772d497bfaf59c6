"""Tables that lie beside a data set's folders, and that the user has not named."""

from pathlib import Path

import pandas as pd

from crohnlab.config.data_settings import DataConfig
from crohnlab.data.columns import read_frame_table
from crohnlab.data.identity import id_key
from crohnlab.data.sources.boxes import box_form
from crohnlab.data.wording import Wording
from crohnlab.errors import UserError
from crohnlab.files.images import ImageListing
from crohnlab.files.sheets import file_of, first_lines
from crohnlab.files.sheets.sources import SEPARATORS

TABLE_SUFFIXES = (".csv", ".xlsx", ".tsv")
OWN_OUTPUTS = {"validation_in", "predicted"}  # the columns that mark splits and predictions


def check_stray_tables(
    root: Path, listing: ImageListing, data: DataConfig, wording: Wording
) -> list[str]:
    """Stop if a table could hold the labels, since the folders might then be patients.

    Returns:
        A note for each table of boxes that is not used.
    """
    named = [file_of(Path(path)) for path in (data.readings, data.boxes) if path]
    shallowest = min((len(path.parts) for path in listing.images), default=0)
    tables = [
        path
        for path in listing.other_files
        if path.suffix.lower() in TABLE_SUFFIXES
        and (len(path.parts) < shallowest or path.parent == root)
        and path.stem.lower() != "readings"
        and not path.name.startswith("~$")  # Excel's lock on an open workbook
        and not any(path.samefile(other) for other in named if other.exists())
    ]
    notes = []
    for path in tables:
        columns = _columns_of(path)
        if box_form(columns) and "label" not in columns:
            notes.append(f"{path.name} holds boxes, which data.boxes={path.name} would use.")
        elif not {*columns} & OWN_OUTPUTS and _mentions_the_frames(path, root, listing):
            raise UserError(
                f"{path} names the frames or their folders, so it may hold the labels. To use it, "
                f"add {wording.manifest.format(path)}. If "
                f"the folders are the classes, say so with {wording.pattern.format('{label}/*')}."
            )
    return notes


def _columns_of(path: Path) -> pd.Index:
    try:
        return read_frame_table(path).cells.columns
    except UserError:
        return pd.Index([])


def _mentions_the_frames(path: Path, root: Path, listing: ImageListing) -> bool:
    to_spaces = str.maketrans(dict.fromkeys(SEPARATORS + '/\\"', " "))
    text = f" {first_lines(path).translate(to_spaces).casefold()} "
    words = set(map(id_key, text.split()))
    folders = {name for image in listing.images for name in image.parent.relative_to(root).parts}
    files = {name for image in listing.images for name in (image.name, image.stem)}
    mentioned = [
        name
        for name in map(str.casefold, folders | files)
        if (f" {name} " in text if " " in name else id_key(name) in words)
    ]
    return len(mentioned) >= 2
