"""Masks: where the lesion is, or where people looked."""

from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.config.schema import Config
from crohnlab.data.frame_set import FrameSet
from crohnlab.data.sources.boxes import are_boxes, draw_boxes
from crohnlab.data.sources.locator import Locator
from crohnlab.errors import UserError
from crohnlab.files.images import image_size, load_image
from crohnlab.files.sheets import Sheet
from crohnlab.stats.maps import resize, scale_to_one

KEPT_SIZE = 56  # finer than any patch grid or window that uses a mask


def load_mask(source: str | Path, size: int) -> np.ndarray:
    """A mask's file, or a cell of boxes, as uint8 (size, size) with 255 at its peak."""
    if are_boxes(str(source)):
        mask = draw_boxes(str(source), size)
    elif (pixels := load_image(Path(source)).max(axis=2)).any():
        mask = resize(pixels, (size, size))
    else:
        raise UserError(
            f"The mask {source} is empty. Draw it, or leave the frame's mask cell blank to say "
            "that it has none."
        )
    return (255 * scale_to_one(mask)).round().astype(np.uint8)


def locate_masks(sheet: Sheet, files: Locator) -> list[str]:
    """What `load_mask` takes for each row, or nothing where a frame has no mask."""
    cells = sheet.cells.get("mask", pd.Series("", index=sheet.cells.index)).tolist()
    if not any(cells) or any(map(are_boxes, cells)):
        return cells
    return files.locate(sheet, "mask")


def read_masks(frame_set: FrameSet, size: int) -> np.ndarray:
    """The masks or boxes as uint8 (frames, size, size), all zero for a frame that has none."""
    sources = locate_masks(frame_set.sheet, frame_set.layout.files)
    if not any(sources):
        raise UserError(
            f"This recipe trains with masks, but {frame_set.layout.source} names none. Add a mask "
            "column, with the path of a grey image for each frame that has one, or set data.masks "
            "or data.boxes."
        )
    masks = np.zeros((len(sources), size, size), np.uint8)
    for row, (image, mask) in enumerate(zip(frame_set.frames["path"], sources, strict=True)):
        if mask and not are_boxes(mask):
            _require_same_size(mask, image)
        if mask:
            masks[row] = load_mask(mask, size)
    return masks


def load_masks(frame_set: FrameSet, config: Config) -> np.ndarray | None:
    """`read_masks` at the size that the recipe needs, or None if it trains with no masks."""
    frames, use = frame_set.frames, config.mask_use
    are_present = "mask" in frames and (frames["mask"] != "").any()
    if use == "none" or (use == "if present" and not are_present):
        return None
    return read_masks(frame_set, config.data.size if config.family.segmentation else KEPT_SIZE)


def _require_same_size(mask: str, image: str) -> None:
    sizes = ["{} x {}".format(*image_size(Path(path))) for path in (mask, image)]
    if sizes[0] != sizes[1]:
        raise UserError(
            f"The mask {mask} is {sizes[0]}, but its frame {image} is {sizes[1]}. Save the "
            "mask at its frame's size."
        )
