"""NSS and CC of a single map, by the same code that scores a whole study."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from crohnlab.errors import UserError
from crohnlab.gaze.viewing import Shape, Viewing, enlargement
from crohnlab.stats.maps import THESIS_SIGMA, correlation, is_blank


def nss(saliency: ArrayLike, fixations: ArrayLike, shape: Shape | None = None) -> float:
    """Normalised scanpath saliency: the mean z-score of a map at the fixated pixels.

    0 is chance. A pixel that is fixated twice counts once, and a constant map gives NaN.

    Args:
        saliency: The map, (H, W).
        fixations: (K, 2) of x and y, in the image's pixels from its top left. Those outside the
            image are dropped with a warning.
        shape: The image's height and width, if the map has to be resized to them.

    Example:
        >>> round(nss([[0, 0], [0, 1]], [(1, 1)]), 3)
        1.732
    """
    return _against_fixations("nss", _as_map(saliency), fixations, shape, None)


def cc(
    saliency: ArrayLike, gaze: ArrayLike, sigma: float | None = None, shape: Shape | None = None
) -> float:
    """Pearson's correlation over the pixels between a map and gaze. A constant map gives NaN.

    Args:
        saliency: The map, (H, W). It is resized to the heat map or to `shape`.
        gaze: A heat map, or fixations (K, 2) as `nss` takes them. An array of the map's own shape
            is a heat map unless `sigma` is given.
        sigma: The blur that turns fixations into a heat map, in pixels. Give the size of one
            degree. The default is that of the thesis's study, 6% of the image's width.
        shape: With fixations, the image's height and width, if they are not the map's.

    Example:
        >>> ramp = np.arange(12).reshape(3, 4)
        >>> round(cc(ramp, ramp**2), 3)
        0.964
    """
    saliency, gaze = _as_map(saliency), np.asarray(gaze, float)
    has_two_columns = gaze.shape[-1:] == (2,) and gaze.shape != saliency.shape
    if has_two_columns or sigma is not None or shape is not None:
        return _against_fixations("cc", saliency, gaze, shape, sigma)
    heat = _as_map(gaze)
    if is_blank(saliency):  # resizing would leave rounding errors to correlate
        return np.nan
    return float(
        correlation(enlargement(saliency.shape, heat.shape, 0, "constant")(saliency), heat)
    )


def _as_map(values: ArrayLike) -> np.ndarray:
    array = np.asarray(values, float)
    if array.ndim != 2 or not array.size:
        raise UserError(f"A map is one plane of numbers, (H, W). This has the shape {array.shape}.")
    if not np.isfinite(array).all():
        raise UserError("The map has NaN or infinite values. Replace them.")
    return array


def _against_fixations(
    metric: str,
    saliency: np.ndarray,
    fixations: ArrayLike,
    shape: Shape | None,
    sigma: float | None,
) -> float:
    points = np.atleast_2d(np.asarray(fixations, float))
    if not points.size:
        return np.nan
    if points.shape[1:] != (2,):
        raise UserError(
            f"Fixations are (K, 2) of x and y, and these have the shape {points.shape}. For a "
            "picture of fixated pixels, pass np.argwhere(picture)[:, ::-1]."
        )
    height, width = shape or saliency.shape
    if sigma is not None and not sigma > 0:
        raise UserError(f"sigma is {sigma}. Give the size of one degree in pixels.")
    inside = ((points >= 0) & (points < (width, height))).all(axis=1)
    if not inside.all():
        warnings.warn(
            f"{(~inside).sum()} of {len(points)} fixations are not inside the image of "
            f"{width} x {height} pixels, and are dropped.",
            stacklevel=3,
        )
    if not inside.any():
        return np.nan
    owner, blur = np.zeros(inside.sum(), int), sigma or THESIS_SIGMA * width
    viewing = Viewing(owner, points[inside], (height, width), blur, "constant")
    return float(viewing.score_maps([saliency], blur=False)[metric][0, 0])
