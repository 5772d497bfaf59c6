"""What every tracker's reader is given, and what it gives."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from crohnlab.gaze.geometry import Point, Size

NO_IMAGE = ""  # the image of gaze that was recorded while none was on the screen
ONSET_SLACK_MS = 40  # a fixation that seems to begin this soon after onset was already under way


@dataclass(frozen=True)
class ReadOptions:
    """The user's answers to what a file leaves open.

    Attributes:
        columns: The file's own name for a field, as in `{"x": "GazeX"}`.
        onset: How the message begins that marks an image's appearance.
        offset: How the message begins that marks its removal.
        ignored: Columns and messages that the user says have no bearing on the trials.
        keep_repeats: Whether all the showings of an image are to be pooled.
        rows_are_fixations: Whether a table's rows are fixations, though they look like samples.
        is_stimulus: Whether a name is that of an image to be scored.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    onset: str | None = None
    offset: str | None = None
    ignored: Collection[str] = ()
    keep_repeats: bool = False
    rows_are_fixations: bool = False
    is_stimulus: Callable[[str], bool] = bool


@dataclass(frozen=True)
class StatedPlace:
    """What a file says of where an image was, in screen pixels. It may say nothing."""

    shown: Size | None = None
    centre: Point | None = None
    corner: Point | None = None
    fills_screen: bool = False


@dataclass(frozen=True)
class Trial:
    """One showing of one image to one observer. Times are in milliseconds.

    Attributes:
        image: The image's name as the file gives it, or `NO_IMAGE`.
        fixations: Rows of (start, duration, x, y). None if they are to be found in `samples`.
        samples: Rows of (time, x, y), with NaN where tracking was lost.
        onset: When the image appeared. If NaN, the first fixation is taken to be under way then.
        observer: Empty if the file does not say, and its name then stands for the observer.
        screen: The screen's size, if the file gives it.
        other_eye: How many fixations of the less well tracked eye were set aside.
        repeated_rows: How many rows only repeated a fixation.
    """

    image: str
    fixations: np.ndarray | None = None
    samples: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    onset: float = np.nan
    observer: str = ""
    screen: Size | None = None
    place: StatedPlace = StatedPlace()
    other_eye: int = 0
    repeated_rows: int = 0


@dataclass(frozen=True)
class Recording:
    """Everything in one file. Gaze that belongs to no image is in trials of `NO_IMAGE`.

    Attributes:
        trials: In the order in which they were shown.
        coordinates: What x and y are, as one of `choices.COORDINATES`, if the format says so.
        unread_columns: The columns that the reader had no use for.
        notes: Sentences about what else was assumed or left out. They do not name the file.
    """

    trials: list[Trial]
    coordinates: str | None = None
    unread_columns: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
