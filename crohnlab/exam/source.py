"""What a video and a folder of images have in common: frames, and an account of what was lost."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crohnlab.errors import UserError

MAX_FRAMES = 1_000_000
MAX_SIDE = 2160
SAMPLES = 32  # frames that show where the field of view is
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Frame:
    """One frame as uint8 RGB (H, W, 3), with its time in a video or its name in a folder."""

    number: int
    pixels: np.ndarray
    time_s: float | None = None
    name: str | None = None


class Source(ABC):
    """An exam's frames in order. The account of what was lost is whole once they have been read.

    Attributes:
        problems: A sentence for each loss. None names a file, which could name the patient.
        unread: The first and last frame number of each place where frames were lost.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.problems: list[str] = []
        self.unread: list[tuple[int, int]] = []

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """A digest of the content."""

    @property
    def checksums(self) -> Sequence[str]:
        """The checksum of each image file. A video has none."""
        return ()

    @property
    @abstractmethod
    def expected(self) -> int:
        """About how many frames there are."""

    @abstractmethod
    def samples(self, shape: Shape) -> list[np.ndarray]:
        """Some frames of this height and width, from one end of the exam to the other."""

    @abstractmethod
    def frames(self, start: int, kept: set[int]) -> Iterator[Frame]:
        """The frames from number `start`. Of those before it, the numbers in `kept` were read."""

    def report(self, problem: str, *places: tuple[int, int]) -> None:
        """Add a loss to the account, with the first and last frame of each place if known."""
        self.problems = list(dict.fromkeys([*self.problems, problem]))
        self.unread = sorted({*self.unread, *places})

    def _check_shape(self, shape: Shape) -> None:
        if min(shape) > MAX_SIDE or max(shape) > 2 * MAX_SIDE:
            raise UserError(
                f"{self.path} has frames over the limit of {2 * MAX_SIDE} x {MAX_SIDE} px. "
                "Shrink them."
            )

    def _check_length(self, frames: int) -> None:
        if frames > MAX_FRAMES:
            raise UserError(
                f"{self.path} is over the limit of {MAX_FRAMES:,} frames an exam. Split it."
            )
