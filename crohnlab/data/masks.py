"""Masks: where the lesion is, or where people looked."""

from pathlib import Path

import numpy as np

from crohnlab.errors import UserError
from crohnlab.files.images import load_image
from crohnlab.stats.maps import resize, scale_to_one


def load_mask(path: Path, size: int) -> np.ndarray:
    """uint8 (size, size) with 255 at its peak, whether the file counts to 1 or to 255."""
    pixels = load_image(path).max(axis=2)
    if not pixels.any():
        raise UserError(
            f"The mask {path} is empty. Draw it, or leave the frame's mask cell blank to say "
            "that it has none."
        )
    return (255 * scale_to_one(resize(pixels, (size, size)))).round().astype(np.uint8)
