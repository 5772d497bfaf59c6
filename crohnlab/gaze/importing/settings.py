"""What the user says about the trackers' files and the screen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from crohnlab.errors import UserError, check_range
from crohnlab.gaze.choices import COORDINATES, PLACEMENTS, check_choice
from crohnlab.gaze.detection import Thresholds
from crohnlab.gaze.geometry import Size, pixels_per_degree
from crohnlab.gaze.trackers.registry import TRACKERS

LONGEST_SIDE = 100_000


@dataclass(frozen=True)
class ImportSettings:
    """The options that `api.gaze_import` describes. None leaves a matter to the file."""

    stimuli: Path | None = None
    tracker: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    observer_from: str | None = None
    onset: str | None = None
    offset: str | None = None
    ignore: Sequence[str] = ()
    coordinates: str | None = None
    screen: Size | None = None
    screen_cm: Size | None = None
    distance_cm: float | None = None
    pixels_per_degree: float | None = None  # on the screen
    placement: str | None = None
    shown: Size | None = None
    allow_outside: bool = False
    rows_are_fixations: bool = False
    keep_first: bool = False
    keep_repeats: bool = False
    thresholds: Thresholds = field(default_factory=Thresholds)

    def __post_init__(self) -> None:
        check_choice("--tracker", self.tracker, TRACKERS)
        check_choice("--coordinates", self.coordinates, COORDINATES)
        check_choice("--placement", self.placement, PLACEMENTS)
        measures = {
            "--distance-cm": self.distance_cm,
            "--pixels-per-degree": self.pixels_per_degree,
            "--dispersion": self.thresholds.dispersion_degrees,
            "--min-duration": self.thresholds.min_duration_ms,
        }
        for option, value in measures.items():
            check_range(option, value, 0.01, 5000)
        sizes = {"--screen": self.screen, "--screen-cm": self.screen_cm, "--shown": self.shown}
        for option, size in sizes.items():
            if size is not None and len(size) != 2:
                raise UserError(f"{option} is {size}. Give a width and a height.")
            for side in size or ():
                check_range(f"A side of {option}", side, 1, LONGEST_SIDE)

    def degree_on(self, screen: Size) -> float:
        """How many of this screen's pixels one degree covers."""
        if self.pixels_per_degree is not None:
            return self.pixels_per_degree
        if self.screen_cm and self.distance_cm:
            return pixels_per_degree(screen, self.screen_cm, self.distance_cm)
        raise UserError(
            "The size of one degree is unknown. Add --screen-cm 52.7x29.6 --distance-cm 60 with "
            "your own measures, or --pixels-per-degree."
        )
