"""Resumable state: the history, the choice of the best epoch, and stopping early.

All of it lives in one checkpoint with the weights, replaced atomically after each epoch, so no
crash can leave the parts disagreeing. Lightning's ModelCheckpoint and EarlyStopping keep them in
separate files, tie them to the folder's path, and train one more epoch after an early stop.
"""

import copy
import math
from dataclasses import dataclass, field
from typing import Any

import lightning as L
import pandas as pd
from lightning.pytorch.callbacks import Checkpoint
from torch import Tensor

from crohnlab.config.schema import Config
from crohnlab.errors import UserError
from crohnlab.files.sheets import write_csv
from crohnlab.runs.fold_folder import FoldFolder
from crohnlab.training.checkpoints import PROGRESS_KEY, read_checkpoint
from crohnlab.training.classification import Diverged
from crohnlab.training.convergence import TRAINING_SET_LOSS


@dataclass
class Progress:
    """How far a fold has come. Epochs count from 1."""

    history: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    finished: bool = False
    converged: bool | None = None  # whether the stop rule was met, if there is one


def read_progress(folder: FoldFolder) -> Progress:
    """What the fold's checkpoint records, or a fresh start if it has none."""
    if not folder.checkpoint.exists():
        return Progress()
    return Progress(**read_checkpoint(folder.checkpoint)["callbacks"][PROGRESS_KEY])


class KeepProgress(Checkpoint):
    """As a `Checkpoint`, it runs after every other callback, and so saves their state too.

    `last_epoch` ends the training early, with the schedule left as it is.
    """

    def __init__(self, folder: FoldFolder, config: Config, last_epoch: int | None = None) -> None:
        self.folder, self.optim, self.last_epoch = folder, config.optim, last_epoch
        # The tested epoch comes from the last stage, however well an earlier one did.
        self.first_candidate = (config.stages - 1) * config.trainer.max_epochs + 1
        self.progress = Progress()

    @property
    def state_key(self) -> str:
        return PROGRESS_KEY

    def state_dict(self) -> dict[str, Any]:
        return vars(self.progress)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.progress = Progress(**state_dict)

    def on_train_epoch_end(self, trainer: L.Trainer, task: Any) -> None:
        epoch, logged = trainer.current_epoch + 1, trainer.callback_metrics
        row = {"epoch": epoch} | {name: float(logged[name]) for name in sorted(logged)}
        self._record(row, task.tested.state_dict())
        self.progress.converged = self._convergence(row)
        is_over = epoch in (trainer.max_epochs, self.last_epoch) or bool(self.progress.converged)
        was_stopped = trainer.should_stop or 0 <= trainer.max_steps <= trainer.global_step
        trainer.should_stop = trainer.strategy.broadcast(is_over or was_stopped)
        self.progress.finished = trainer.should_stop
        trainer.save_checkpoint(self.folder.checkpoint, weights_only=False)
        if trainer.is_global_zero:
            write_csv(self.folder.history, pd.DataFrame(self.progress.history))

    def _record(self, row: dict[str, float], weights: dict[str, Tensor]) -> None:
        progress, epoch = self.progress, int(row["epoch"])
        losses = [value for name, value in row.items() if name.endswith("_loss")]
        if not all(map(math.isfinite, losses)) or not _all_finite(weights):
            raise Diverged(f"epoch {epoch}: the loss is NaN or infinite")
        progress.history.append(row)
        is_validated = "val_loss" in row
        if is_validated and f"val_{self.optim.monitor}" not in row:
            raise UserError(
                f"The validation set of {self.folder.path} lacks normal frames or lesions, so "
                f"optim.monitor={self.optim.monitor} is undefined. Raise data.validation."
            )
        if not is_validated or epoch <= self.first_candidate or self._has_improved(row):
            progress.best_epoch = epoch
            progress.best_weights = {name: value.cpu() for name, value in weights.items()}
            if is_validated:  # otherwise the checkpoint can share the live weights' storage
                progress.best_weights = copy.deepcopy(progress.best_weights)

    def _has_improved(self, row: dict[str, float]) -> bool:
        def rank(row: dict[str, float]) -> tuple[float, float]:
            score = 0.0 if self.optim.monitor == "loss" else row[f"val_{self.optim.monitor}"]
            return -score, row["val_loss"]

        return rank(row) < rank(self.progress.history[self.progress.best_epoch - 1])

    def _convergence(self, row: dict[str, float]) -> bool | None:
        """Whether the stop rule is met, or None if there is none."""
        if self.optim.stop_loss:
            return row[TRAINING_SET_LOSS] <= self.optim.stop_loss
        if self.optim.patience and "val_loss" in row:
            return row["epoch"] - self.progress.best_epoch >= self.optim.patience
        return None


def _all_finite(weights: dict[str, Tensor]) -> bool:
    return all(bool(tensor.isfinite().all()) for tensor in weights.values())
