"""Where one fold of a run keeps what."""

from dataclasses import dataclass
from pathlib import Path

from crohnlab.files.formats import read_stored

CHECKPOINT_NAME = "last.ckpt"
FINAL = 0  # stands for a fold: the model that trains on every group outside the holdout


@dataclass(frozen=True)
class FoldOutcome:
    """How a fold's training ended: the content of `done.json`."""

    epochs: int
    tested_epoch: int
    frames: dict[str, int]  # in the training, validation, test and holdout sets
    device: str
    precision: str
    resumed: bool
    seconds: float
    converged: bool | None = None  # whether the stop rule was met, if there is one


class FoldFolder:
    """The paths of one fold's files, or with the number `FINAL` those of the final model."""

    def __init__(self, run: Path, number: int) -> None:
        self.number = number
        self.path = run / ("final" if number == FINAL else f"fold{number}")
        self.checkpoint = self.path / CHECKPOINT_NAME
        self.model = self.path / "model.safetensors"
        self.initial = self.path / "initial.safetensors"
        self.complexity = self.path / "complexity.json"
        self.history = self.path / "history.csv"
        self.predictions = self.path / "predictions.csv"
        self.validation = self.path / "validation.csv"
        self.holdout = self.path / "holdout.csv"
        self.maps = self.path / "maps"
        self.done = self.path / "done.json"  # written last: the fold is finished

    def outcome(self) -> FoldOutcome:
        """How the training of this finished fold ended."""
        return read_stored(self.done, FoldOutcome)
