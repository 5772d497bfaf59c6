"""Whether a map falls on the lesion (Zhang et al. 2016). A mask is uint8, and 255 on the lesion."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import center_of_mass, distance_transform_edt

from crohnlab.saliency.check_results import GlimpseHits
from crohnlab.stats.jackknife import ratio
from crohnlab.stats.maps import is_blank

TOLERANCE = 0.03  # of the frame's side


def share_on_lesion(saliency: np.ndarray, mask: np.ndarray | None) -> float:
    """The share of the map's sum that lies on the lesion, or NaN without a mask."""
    return np.nan if mask is None else float(ratio((saliency * mask).sum() / 255, saliency.sum()))


def points_at_lesion(saliency: np.ndarray, mask: np.ndarray | None) -> float:
    """1 if the map's peak is on or beside the lesion, 0 if it is not, and NaN without a mask."""
    if mask is None:
        return np.nan
    away = distance_transform_edt(mask < 128)
    hit = away.flat[saliency.argmax()] <= TOLERANCE * len(saliency)
    return float(hit and not is_blank(saliency))


def lesion_centre(mask: np.ndarray) -> np.ndarray:
    """The lesion's (x, y), from -1 to 1."""
    return 2 * (np.array(center_of_mass(mask))[::-1] + 0.5) / len(mask) - 1


def last_glimpse_hits(pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> GlimpseHits:
    """From each frame's last window and lesion centre. Chance takes the neighbour's lesion."""
    windows, centres = map(np.array, zip(*pairs, strict=True))

    def share(centres: np.ndarray) -> float:
        return float((abs(windows[:, :2] - centres) <= windows[:, 2:]).all(axis=1).mean())

    return GlimpseHits(share(centres), share(np.roll(centres, 1, axis=0)))
