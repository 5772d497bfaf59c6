"""Where a run keeps what. The folder is the only link between training and analysis."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crohnlab.errors import UserError, listed
from crohnlab.files.formats import read_versioned

SWEEP_RECORD = "sweep.json"


class FoldFolder:
    def __init__(self, run: Path, number: int) -> None:
        self.number = number
        self.path = run / f"fold{number}"
        self.checkpoint = self.path / "last.ckpt"
        self.model = self.path / "model.safetensors"
        self.initial = self.path / "initial.safetensors"
        self.complexity = self.path / "complexity.json"
        self.history = self.path / "history.csv"
        self.predictions = self.path / "predictions.csv"
        self.validation = self.path / "validation.csv"
        self.holdout = self.path / "holdout.csv"
        self.maps = self.path / "maps"
        self.done = self.path / "done.json"  # written last: the fold is finished


@dataclass
class RunFolder:
    path: Path

    def __post_init__(self) -> None:
        self.config = self.path / "config.yaml"
        self.splits = self.path / "splits.csv"
        self.record = self.path / "run.json"  # written after the two above: the run exists
        self.predictions = self.path / "predictions.csv"
        self.metrics = self.path / "metrics.json"
        self.label_errors = self.path / "label_errors.csv"
        self.sanity = self.path / "sanity.json"
        self.report = self.path / "report.html"

    def exists(self) -> bool:
        return self.record.is_file()

    def read_record(self) -> dict[str, Any]:
        if not self.exists():
            raise UserError(
                f"{self.path} is not a run folder: it has no {self.record.name}. "
                "Give the folder that `fit` wrote (its `out`)."
            )
        return read_versioned(self.record)

    def fold(self, number: int) -> FoldFolder:
        return FoldFolder(self.path, number)

    def finished_folds(self) -> list[FoldFolder]:
        """The finished folds, of which there must be at least one."""
        folds = [self.fold(number) for number in self.read_record()["folds"]]
        if finished := [fold for fold in folds if fold.done.is_file()]:
            return finished
        raise UserError(f"{self.path} has no finished fold yet. Run `fit` again to continue it.")

    def chosen_folds(self, number: int | None) -> list[FoldFolder]:
        """The one fold asked for, or else all that are finished."""
        finished = self.finished_folds()
        if chosen := [fold for fold in finished if number in (None, fold.number)]:
            return chosen
        raise UserError(
            f"{self.path} has no finished fold {number}. "
            f"Choose from: {listed(fold.number for fold in finished)}."
        )
