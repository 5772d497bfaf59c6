"""Resumable state: the history, the choice of the best epoch, and stopping early.

All of it lives in one checkpoint with the weights, replaced atomically after each epoch, so no
crash can leave the parts disagreeing. Lightning's ModelCheckpoint and EarlyStopping keep them in
separate files, tie them to the folder's path, and train one more epoch after an early stop.
"""

import copy
import io
import math
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lightning as L
import pandas as pd
import torch
from lightning.pytorch.plugins.io import TorchCheckpointIO
from torch import Tensor

from crohnlab.config.schema import Config
from crohnlab.errors import UserError
from crohnlab.files.atomic import write_bytes
from crohnlab.files.sheets import write_csv
from crohnlab.runs.fold_folder import FoldFolder
from crohnlab.training.classification import diverged
from crohnlab.training.convergence import TRAINING_SET_LOSS


class AtomicCheckpointIO(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        # Through memory, since torch turns a full disk into an unrelated RuntimeError.
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        write_bytes(Path(path), buffer.getbuffer())


@dataclass
class Progress:
    history: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    finished: bool = False
    converged: bool | None = None  # whether the stop rule was met, if there is one


class KeepProgress(L.Callback):
    def __init__(self, folder: FoldFolder, config: Config) -> None:
        self.folder, self.optim = folder, config.optim
        # The tested epoch comes from the last stage, however well an earlier one did.
        self.first_candidate = (config.stages - 1) * config.trainer.max_epochs + 1
        self.progress = Progress()

    def state_dict(self) -> dict[str, Any]:
        return vars(self.progress)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.progress = Progress(**state_dict)

    def on_train_epoch_end(self, trainer: L.Trainer, module: Any) -> None:
        progress, epoch = self.progress, trainer.current_epoch + 1
        logged = trainer.callback_metrics
        row = {"epoch": epoch} | {name: float(logged[name]) for name in sorted(logged)}
        weights = module.tested.state_dict()
        if not all(map(math.isfinite, row.values())) or not _all_finite(weights):
            raise diverged(self.folder.number, epoch)
        progress.history.append(row)
        if "val_loss" not in row or epoch <= self.first_candidate or self._improved(row):
            progress.best_epoch = epoch
            progress.best_weights = {name: value.cpu() for name, value in weights.items()}
            if "val_loss" in row:  # otherwise the checkpoint can share the live weights' storage
                progress.best_weights = copy.deepcopy(progress.best_weights)
        waited = epoch - progress.best_epoch
        if self.optim.stop_loss:
            progress.converged = row[TRAINING_SET_LOSS] <= self.optim.stop_loss
        elif self.optim.patience:
            progress.converged = waited >= self.optim.patience
        progress.finished = trainer.strategy.broadcast(
            epoch == trainer.max_epochs or bool(progress.converged)
        )
        trainer.should_stop = progress.finished
        trainer.save_checkpoint(self.folder.checkpoint, weights_only=False)
        if trainer.is_global_zero:
            write_csv(self.folder.history, pd.DataFrame(progress.history))

    def _improved(self, row: dict[str, float]) -> bool:
        def rank(row: dict[str, float]) -> tuple[float, float]:
            errors = -row["val_accuracy"] if self.optim.monitor == "accuracy" else 0.0
            return errors, row["val_loss"]

        return rank(row) < rank(self.progress.history[self.progress.best_epoch - 1])


def _all_finite(weights: dict[str, Tensor]) -> bool:
    return all(bool(tensor.isfinite().all()) for tensor in weights.values())


def read_progress(folder: FoldFolder) -> Progress:
    if not folder.checkpoint.exists():
        return Progress()
    try:
        checkpoint = torch.load(folder.checkpoint, map_location="cpu", weights_only=True)
        return Progress(**checkpoint["callbacks"][KeepProgress.__qualname__])
    except (RuntimeError, OSError, EOFError, KeyError, pickle.UnpicklingError) as error:
        raise UserError(
            f"{folder.checkpoint} is damaged, or is not crohnlab's. Delete it to train this fold "
            "from the start."
        ) from error
