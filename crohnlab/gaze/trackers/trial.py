"""What every tracker's reader gives."""

from dataclasses import dataclass, field

import numpy as np

from crohnlab.gaze.geometry import Size


@dataclass
class Trial:
    """One showing of one image to one observer, in screen pixels and milliseconds."""

    observer: str
    image: str
    onset: float  # NaN if unknown: the first fixation is then taken to be under way at onset
    fixations: np.ndarray | None = None  # (start, duration, x, y), if the tracker found them
    samples: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # (time, x, y); NaN: lost
    screen: Size | None = None  # if the file says
    in_fractions: bool = False  # of the screen, and not pixels
