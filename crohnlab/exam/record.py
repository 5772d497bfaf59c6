"""What is known of an exam as a whole: the content of `exam.json`."""

from dataclasses import dataclass, field
from typing import Literal

from crohnlab.exam.card import ModelCard
from crohnlab.exam.operating import OperatingPoint

INCOMPLETE_NOTE = "INCOMPLETE: part of this exam could not be read, and it may hold lesions."
SYNTHETIC_NOTE = "The model learned from synthetic data: its scores mean nothing for a patient."
LEAK_NOTE = "LEAK: this exam is no test of the model, which will do worse on a new patient."
UNLIKE_NOTE = (
    "This exam looks unlike the frames that the model learned from: it lies further from them than "
    "95% of the training data's own patients or groups do. The camera, the compression or the "
    "patient may differ, and the cross-validated figures may not hold. No frame was left out."
)


@dataclass(frozen=True)
class ExamRecord:
    """How far an exam's screening got, and what it was made from.

    Attributes:
        state: `started` until the last frame is stored, then `complete` or `incomplete`.
        source: A digest of the video or of the images. It holds no name.
        whole_frame: Whether the frames were kept unmasked.
        model: A digest of the exported model, or None for an exam that was only masked.
        card: What that model says about itself.
        frames: How many frames are stored.
        problems: A sentence for each part of the source that could not be read.
        unread: The first and last frame numbers of the places where frames are missing. Frames
            whose place is unknown are put after the last one.
        threshold: The threshold that the user chose in place of the model's own rule.
        achieved: What the rule in force achieved in cross-validation, if the model says.
        unlikeness: The exam's distance from the training frames, where over 1 is unusual.
        leaks: A sentence for each sign that the model learned from this exam.
    """

    state: Literal["started", "complete", "incomplete"]
    source: str
    whole_frame: bool
    model: str | None = None
    card: ModelCard | None = None
    frames: int = 0
    problems: list[str] = field(default_factory=list)
    unread: list[tuple[int, int]] = field(default_factory=list)
    threshold: float | None = None
    achieved: OperatingPoint | None = None
    unlikeness: float | None = None
    leaks: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if isinstance(self.card, dict):
            object.__setattr__(self, "card", ModelCard.from_stored(self.card))
        if isinstance(self.achieved, dict):
            object.__setattr__(self, "achieved", OperatingPoint.from_stored(self.achieved))

    @property
    def synthetic(self) -> bool:
        """Whether the exam was scored by a model that learned from synthetic data."""
        return self.card is not None and self.card.synthetic

    @property
    def unlike_training(self) -> bool | None:
        """Whether the exam looks unlike the training frames, or None if that was not checked."""
        return None if self.unlikeness is None else self.unlikeness > 1

    @property
    def problem_notes(self) -> list[str]:
        """What every reader must be told about frames that are missing."""
        return [INCOMPLETE_NOTE, *self.problems] if self.problems else []

    @property
    def model_notes(self) -> list[str]:
        """What anyone who sees the model's scores must be told about them."""
        cautions = {SYNTHETIC_NOTE: self.synthetic, UNLIKE_NOTE: self.unlike_training}
        leaks = [" ".join([LEAK_NOTE, *self.leaks])] if self.leaks else []
        return [*leaks, *(note for note, applies in cautions.items() if applies)]
