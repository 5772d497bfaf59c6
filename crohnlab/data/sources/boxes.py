"""A table of lesion boxes, which serve wherever masks do.

A frame's boxes are kept as text in its `mask` cell, so that a run's `splits.csv` holds them.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.config.data_settings import Columns
from crohnlab.data.columns import read_frame_table
from crohnlab.data.names import NO_MATCH, match_names
from crohnlab.errors import UserError, counted, listed
from crohnlab.files.images import image_size
from crohnlab.files.sheets import Sheet, name_key

BOXES_PREFIX = "boxes "
# The columns of each way to write a box, in order of preference.
FORMS = (
    ("corners", ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")),
    ("corners", ("x1", "y1", "x2", "y2")),
    ("corners", ("x0", "y0", "x1", "y1")),
    ("corners", ("xmin", "ymin", "xmax", "ymax")),
    ("corners", ("left", "top", "right", "bottom")),
    *(
        (kind, (*position, *size))
        for kind, position in (
            ("centre", ("cx", "cy")),
            ("centre", ("xcenter", "ycenter")),
            ("centre", ("centerx", "centery")),
            ("top left", ("left", "top")),
            ("top left", ("xmin", "ymin")),
            ("top left", ("x", "y")),
        )
        for size in (("w", "h"), ("width", "height"))
    ),
)
LARGEST_SHARE = 1.5  # a box in shares may overhang the frame a little


def box_form(columns: pd.Index) -> tuple[str, list[str]] | None:
    """How a table with these columns writes its boxes, and in which of them."""
    by_key = {name_key(name).replace("-", ""): name for name in columns}
    for kind, keys in FORMS:
        if by_key.keys() >= set(keys):
            return kind, [by_key[key] for key in keys]
    return None


def read_boxes(path: Path, frames: pd.DataFrame, columns: Columns) -> tuple[list[str], list[str]]:
    """A `mask` cell for each of `frames`, which have their `path`, and notes for the user."""
    sheet = read_frame_table(path, columns)
    if not (form := box_form(sheet.cells.columns)):
        raise UserError(
            f"{sheet.source} has the columns {listed(sheet.cells.columns)}. Boxes need x1, y1, x2 "
            "and y2 for two corners; left, top, w and h; or cx, cy, w and h for a centre."
        )
    kind, box_columns = form
    sheet, corners = _corners(sheet, kind, box_columns)
    names = sheet.cells["image"]
    rows = match_names(names, frames["image"])
    if (rows == NO_MATCH).all():
        raise UserError(
            f"No image in {path} (such as '{names.iloc[0]}') is one frame of the data set (which "
            f"has '{frames['image'].iloc[0]}'). Use the same names in both, with their folders."
        )
    is_used = rows != NO_MATCH
    if in_pixels := _are_in_pixels(sheet, corners, is_used):
        files = frames["path"].to_numpy()
        sizes = {row: image_size(Path(files[row])) for row in set(rows) - {NO_MATCH}}
        corners = corners / np.array([np.tile(sizes.get(row, (1, 1)), 2) for row in rows])
    corners = corners.clip(0, 1)
    if (is_void := (corners[:, :2] >= corners[:, 2:]).any(axis=1) & is_used).any():
        raise sheet.error(is_void, "image", "has a box that covers none of it. Correct the box.")
    texts = defaultdict(set)
    for row, box in zip(rows, corners, strict=True):
        texts[row].add(" ".join(f"{share:.4f}" for share in box))
    cells = [
        BOXES_PREFIX + " + ".join(sorted(texts[row])) if row in texts else ""
        for row in range(len(frames))
    ]
    unit = "pixels" if in_pixels else "shares of the frame"
    with_boxes = counted(sum(map(bool, cells)), "frame has", "frames have")
    notes = [f"{with_boxes} boxes, read by their {kind} in {unit}."]
    if len(strays := names[~is_used].unique()):
        notes.append(
            f"The boxes of {counted(len(strays), 'image')} are not used: {listed(strays, 3)}."
        )
    return cells, notes


def _are_in_pixels(sheet: Sheet, corners: np.ndarray, is_used: np.ndarray) -> bool:
    """Whether the boxes are in pixels, and not in shares of the frame. A mixture is refused."""
    is_large = corners.max(axis=1) > LARGEST_SHARE
    in_pixels = bool(is_large[is_used].mean() >= 0.5)
    if (is_odd := is_used & (is_large != in_pixels)).any():
        problem = "has a box in other units than the rest. Use pixels, or shares, throughout."
        raise sheet.error(is_odd, "image", problem)
    return in_pixels


def _corners(sheet: Sheet, kind: str, columns: list[str]) -> tuple[Sheet, np.ndarray]:
    """The rows that have a box, and (boxes, 4) of left, top, right and bottom."""
    values = np.column_stack([sheet.numbers(name, allow_missing=True) for name in columns])
    is_given = ~np.isnan(values).all(axis=1)
    if (is_partial := is_given & np.isnan(values).any(axis=1)).any():
        raise sheet.error(is_partial, "image", f"has part of a box. Fill in {listed(columns)}.")
    if not is_given.any():
        raise UserError(f"{sheet.source} has no box. Fill in {listed(columns)}.")
    if name_key(columns[0]) == "x" and np.nanmax(values) <= LARGEST_SHARE:
        raise UserError(
            f"{sheet.source}: as shares of the frame, x and y could be a box's centre or its "
            "corner. Rename them cx and cy, or left and top."
        )
    points = values[is_given].reshape(is_given.sum(), -1, 2)
    if kind == "corners":
        first, last = points.min(axis=1), points.max(axis=1)
    else:
        first = points[:, 0] - points[:, 1] / 2 if kind == "centre" else points[:, 0]
        last = first + points[:, 1]
    return sheet.with_cells(sheet.cells[is_given]), np.hstack([first, last])


def are_boxes(cell: str) -> bool:
    """Whether a `mask` cell holds boxes, and not a file's name."""
    return cell.startswith(BOXES_PREFIX) and cell[-1].isdigit()


def draw_boxes(cell: str, size: int) -> np.ndarray:
    """Float (size, size): how much of each pixel the boxes cover, so that none is too small."""
    mask, edges = np.zeros((size, size)), np.arange(size)
    for text in cell.removeprefix(BOXES_PREFIX).split(" + "):
        left, top, right, bottom = (float(share) * size for share in text.split())
        across = (np.minimum(edges + 1, right) - np.maximum(edges, left)).clip(0)
        down = (np.minimum(edges + 1, bottom) - np.maximum(edges, top)).clip(0)
        mask = np.maximum(mask, np.outer(down, across))
    return mask
