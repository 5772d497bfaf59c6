"""What is known of an exam as a whole: the content of `exam.json`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from crohnlab.exam.card import ModelCard

INCOMPLETE_NOTE = "INCOMPLETE: part of this exam could not be read, and it may hold lesions."
SYNTHETIC_NOTE = "The model learned from synthetic data: its scores mean nothing for a patient."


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
    """

    state: Literal["started", "complete", "incomplete"]
    source: str
    whole_frame: bool
    model: str | None = None
    card: ModelCard | None = None
    frames: int = 0
    problems: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if isinstance(self.card, dict):
            object.__setattr__(self, "card", ModelCard.from_stored(self.card))

    def __getitem__(self, key: str) -> Any:  # TRANSITIONAL
        return getattr(self, key)

    @property
    def synthetic(self) -> bool:
        """Whether the exam was scored by a model that learned from synthetic data."""
        return self.card is not None and self.card.synthetic

    @property
    def problem_notes(self) -> list[str]:
        """What every reader must be told about frames that are missing."""
        return [INCOMPLETE_NOTE, *self.problems] if self.problems else []

    @property
    def model_notes(self) -> list[str]:
        """What anyone who sees the model's scores must be told about them."""
        return [SYNTHETIC_NOTE] if self.synthetic else []
