"""Pillow's bicubic resizing, which training uses, as two sparse products that take half as long."""

from functools import lru_cache

import cv2
import numpy as np
from PIL import Image
from scipy.sparse import csr_array


def resize_quickly(frame: np.ndarray, width: int, height: int) -> np.ndarray:
    """What `resize_image` gives for a uint8 frame (H, W, 3), apart from rounding.

    OpenCV's own filters are quicker still, but they differ enough to move a model's scores.
    """
    for side in (width, height):
        lines = cv2.transpose(frame)
        mixed = _weights(len(lines), side) @ lines.reshape(len(lines), -1).astype(np.float32)
        frame = cv2.convertScaleAbs(np.maximum(mixed, 0)).reshape(side, -1, 3)
    return frame


@lru_cache(32)
def _weights(before: int, after: int) -> csr_array:
    """How much of each old line goes into each new one, as (after, before)."""
    identity = Image.fromarray(np.eye(before, dtype=np.float32))
    return csr_array(np.asarray(identity.resize((before, after), Image.Resampling.BICUBIC)))
