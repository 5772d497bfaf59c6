"""A method's map drawn over its frame."""

from pathlib import Path

import numpy as np

from crohnlab.reporting.overlays import load_tile, overlay
from crohnlab.saliency.methods import METHODS


def load_overlay(path: Path, saliency: np.ndarray, method: str) -> np.ndarray:
    """A small picture of the frame in `path`, with the map on it."""
    return overlay(load_tile(path), saliency, METHODS[method].per_pixel)
