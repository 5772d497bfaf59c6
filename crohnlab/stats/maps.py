"""Operations on saliency maps that need no network."""

from functools import lru_cache

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter1d

# One degree of the thesis's study (38.15 px of a 640 px frame), as a share of the frame's side.
THESIS_SIGMA = 38.15 / 640


def is_blank(maps: np.ndarray) -> np.ndarray:
    """Whether each map (the last two axes) is constant. Its deviation need not be exactly 0."""
    return maps.max(axis=(-2, -1)) == maps.min(axis=(-2, -1))


def scale_to_one(maps: np.ndarray) -> np.ndarray:
    """Each map (the last two axes) divided by its peak. A map of zeros stays as it is."""
    peaks = maps.max(axis=(-2, -1), keepdims=True)
    return maps / np.where(peaks > 0, peaks, 1)


@lru_cache(maxsize=32)
def axis_operator(
    source: int, target: int, sigma: float = 0, padding: str = "constant"
) -> np.ndarray:
    """The (target, source) matrix that resizes one axis bilinearly, then blurs it.

    The Gaussian is cut at four sigmas. `padding` is SciPy's: constant means zeros.
    """
    identity = Image.fromarray(np.eye(source, dtype=np.float32))
    operator = np.asarray(identity.resize((source, target), Image.Resampling.BILINEAR))
    return gaussian_filter1d(operator, sigma, axis=0, mode=padding) if sigma else operator


def resize(maps: np.ndarray, shape: tuple[int, int], sigma_share: float = 0) -> np.ndarray:
    """Resize the last two axes, and blur by a share of each side."""
    rows, columns = (
        axis_operator(source, target, sigma_share * target)
        for source, target in zip(maps.shape[-2:], shape, strict=True)
    )
    return rows @ maps.astype(np.float32) @ columns.T


def human_like(maps: np.ndarray, blur: bool, shape: tuple[int, int] | None = None) -> np.ndarray:
    """The thesis's post-processing: blur like a fixation map, then divide by the maximum.

    A blank map stays blank, where zero padding would give it a bright centre.
    """
    smooth = resize(maps, shape or maps.shape[-2:], THESIS_SIGMA if blur else 0)
    return np.where(is_blank(maps)[..., None, None], 0, scale_to_one(smooth))


def correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pearson's correlation over the last two axes. It is NaN where either map is blank."""
    a, b = (maps - maps.mean(axis=(-2, -1), keepdims=True, dtype=float) for maps in (first, second))
    norms = np.sqrt((a**2).sum(axis=(-2, -1)) * (b**2).sum(axis=(-2, -1)))
    return (a * b).sum(axis=(-2, -1)) / np.where(is_blank(first) | is_blank(second), np.nan, norms)


def centre_blob(shape: tuple[int, int]) -> np.ndarray:
    """A Gaussian with a quarter of each side as its sigma."""
    down, across = (np.exp(-0.5 * ((np.arange(n) + 0.5 - n / 2) / (n / 4)) ** 2) for n in shape)
    return np.outer(down, across).astype(np.float32)
