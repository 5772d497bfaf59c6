"""Masks: where the lesion is, or where people looked."""

from pathlib import Path

import numpy as np

from crohnlab.config.schema import Config
from crohnlab.data.frame_set import FrameSet
from crohnlab.errors import UserError
from crohnlab.files.images import image_size, load_image
from crohnlab.stats.maps import resize, scale_to_one

KEPT_SIZE = 56  # finer than any patch grid or window that uses a mask


def load_mask(path: Path, size: int) -> np.ndarray:
    """uint8 (size, size) with 255 at its peak, whether the file counts to 1 or to 255."""
    pixels = load_image(path).max(axis=2)
    if not pixels.any():
        raise UserError(
            f"The mask {path} is empty. Draw it, or leave the frame's mask cell blank to say "
            "that it has none."
        )
    return (255 * scale_to_one(resize(pixels, (size, size)))).round().astype(np.uint8)


def load_masks(dataset: FrameSet, config: Config) -> np.ndarray | None:
    """uint8 (frames, size, size), all zero for a frame with no mask; None if none is used."""
    frames, use = dataset.frames, config.mask_use
    size = config.data.size if config.family.segmentation else KEPT_SIZE
    present = "mask" in frames and (frames["mask"] != "").any()
    if use == "none" or (use == "if present" and not present):
        return None
    if not present:
        raise UserError(
            f"This recipe trains with masks, but {dataset.layout.source} names none. Add a mask "
            "column, with the path of a grey image for each frame that has one, or set data.masks."
        )
    masks = np.zeros((len(frames), size, size), np.uint8)
    files = zip(frames["path"], dataset.layout.locate(frames, "mask"), strict=True)
    for row, (image, mask) in enumerate(files):
        if not mask:
            continue
        sizes = ["{} x {}".format(*image_size(Path(path))) for path in (mask, image)]
        if sizes[0] != sizes[1]:
            raise UserError(
                f"The mask {mask} is {sizes[0]}, but its frame {image} is {sizes[1]}. Save the "
                "mask at its frame's size."
            )
        masks[row] = load_mask(Path(mask), size)
    return masks
