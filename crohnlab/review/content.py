"""An exam's frames and the model's view of them, held in memory while the exam is being read."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from crohnlab.exam.findings import worth_labelling
from crohnlab.exam.folder import ExamFolder
from crohnlab.exam.screened import ScreenedExam
from crohnlab.review.readers import NotAvailable
from crohnlab.review.spans import merged

EXAMS_IN_MEMORY = 12


class ExamContent:
    """What never changes while an exam is read. Each part is loaded when it is first needed."""

    def __init__(self, folder: ExamFolder) -> None:
        self.folder = folder

    @cached_property
    def numbers(self) -> list[int]:
        """The frames' numbers, in order. An image that could not be read leaves a gap."""
        return self.folder.numbers()

    @cached_property
    def times(self) -> np.ndarray:
        """Each frame's playback time in seconds, which is NaN in a folder of images."""
        return self.folder.scores().frames["time_s"].to_numpy()

    @cached_property
    def colours(self) -> np.ndarray:
        """Each frame's mean colour, as uint8 RGB of shape (frames, 3)."""
        return self.folder.colours()

    @cached_property
    def screened(self) -> ScreenedExam:
        """The model's scores and findings."""
        return ScreenedExam(self.folder)

    @cached_property
    def worth_labelling(self) -> list[int]:
        """The frames that the model is least sure of, and that are unlike each other."""
        scores = self.screened.scores
        rows = worth_labelling(scores.probabilities, scores.embeddings)
        return [self.numbers[row] for row in rows]

    def within(self, spans: Iterable[Sequence[int]]) -> list[int]:
        """The exam's frames that lie within any of the spans, in order."""
        numbers = self.numbers
        return [
            frame
            for first, last in merged(spans)
            for frame in numbers[bisect_left(numbers, first) : bisect_right(numbers, last)]
        ]

    def row(self, frame: int) -> int:
        """A frame's place among the exam's frames."""
        if not self.within([(frame, frame)]):
            raise NotAvailable
        return bisect_left(self.numbers, frame)

    def jpeg(self, frame: int) -> bytes:
        """One masked frame."""
        return self.jpegs([frame])[0]

    def jpegs(self, frames: Sequence[int]) -> list[bytes]:
        """Several masked frames, in the order given."""
        for frame in frames:
            self.row(frame)
        pictures = self.folder.pictures(frames)
        return [pictures[frame] for frame in frames]


def content_of(folder: ExamFolder) -> ExamContent:
    """An exam's content. Only the latest few exams are kept, so a cohort's memory stays flat."""
    return _content(folder.path.absolute(), folder.record.stat().st_mtime_ns)


@lru_cache(EXAMS_IN_MEMORY)
def _content(path: Path, screened_at: int) -> ExamContent:  # a new threshold rewrites the record
    return ExamContent(ExamFolder(path))
