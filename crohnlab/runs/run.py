"""A run's folder, which is the only link between training and analysis."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from crohnlab.config.loading import read_saved_config
from crohnlab.config.schema import Config
from crohnlab.errors import UserError, listed
from crohnlab.files.formats import read_stored
from crohnlab.runs.fold_folder import FINAL, FoldFolder
from crohnlab.runs.record import RunRecord

if TYPE_CHECKING:
    import pandas as pd

    from crohnlab.data.classes import Classes
    from crohnlab.runs.decision import DecisionRule


class Run:
    """What `fit` wrote in a folder. Each part is read when it is first asked for.

    Example:
        >>> run = Run(Path("runs/quick"))
        >>> run.config.data.size, run.classes.names, len(run.finished_folds())
        (160, ('N', 'E', 'O', 'AU', 'U3-10', 'U>10', 'S'), 5)
    """

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.config_file = self.path / "config.yaml"
        self.splits_file = self.path / "splits.csv"
        self.record_file = self.path / "run.json"  # written after the two above: the run exists
        self.predictions = self.path / "predictions.csv"
        self.metrics = self.path / "metrics.json"
        self.label_errors = self.path / "label_errors.csv"
        self.sanity = self.path / "sanity.json"
        self.report = self.path / "report.html"
        self.final = FoldFolder(self.path, FINAL)

    def exists(self) -> bool:
        """Whether `fit` has claimed the folder. No fold need be finished."""
        return self.record_file.is_file()

    def require(self) -> None:
        """Refuse a folder that holds no run."""
        if not self.exists():
            raise UserError(
                f"{self.path} is not a run folder: it has no {self.record_file.name}. "
                "Give the folder that `fit` wrote (its `out`)."
            )

    @cached_property
    def record(self) -> RunRecord:
        """What the run knew of its data before it trained."""
        self.require()
        return read_stored(self.record_file, RunRecord)

    @cached_property
    def config(self) -> Config:
        """The run's settings. Those added since it was saved take their defaults."""
        self.require()
        return read_saved_config(self.config_file)

    @cached_property
    def splits(self) -> "pd.DataFrame":
        """A row for each frame, with its fold, group, label and checksum. Do not change it."""
        from crohnlab.data.splits import read_splits  # pandas is slow to import

        self.require()
        return read_splits(self.splits_file)

    @property
    def classes(self) -> "Classes":
        """The classes in the order of the networks' outputs, and which one is normal."""
        from crohnlab.data.classes import Classes

        return Classes(tuple(self.record.classes), self.record.negative)

    @property
    def rule(self) -> "DecisionRule":
        """When this run calls a frame a lesion."""
        from crohnlab.runs.decision import DecisionRule

        return DecisionRule.of(self.config)

    def fold(self, number: int) -> FoldFolder:
        """The folder of a fold, counted from 1, whether or not it has been trained."""
        return FoldFolder(self.path, number)

    def finished_folds(self) -> list[FoldFolder]:
        """The finished folds, of which there must be at least one."""
        folds = [self.fold(number) for number in self.record.folds]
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

    def deployed_folds(self, number: int | None) -> list[FoldFolder]:
        """What scores new frames: the fold asked for, else the final model, else all the folds."""
        if number is None and self.final.done.is_file():
            return [self.final]
        return self.chosen_folds(number)
