"""The loss that the stop rule `optim.stop_loss` reads."""

from typing import Any

import lightning as L
import torch
import torch.nn.functional as F

from crohnlab.models.folding import frozen_copy
from crohnlab.models.hardware import exact_float32

TRAINING_SET_LOSS = "whole_set_loss"


class TrainingSetLoss(L.Callback):
    """Logs the loss on the whole unaugmented training set, in eval mode, after each epoch.

    An epoch's running mean is of weights that have since moved, under dropout and batch statistics.
    """

    def on_train_start(self, trainer: Any, task: Any) -> None:
        # Made once, so that its workers last as long as the fold.
        self.loader = trainer.datamodule.unchanged(trainer.datamodule.rows.train)

    def on_train_epoch_end(self, trainer: Any, task: Any) -> None:
        network, total = frozen_copy(task.network), 0.0
        with torch.no_grad(), exact_float32():
            for images, targets, _ in self.loader:
                logits, shares = network(images.to(task.device)), task.shares(targets)
                total += float(F.cross_entropy(logits, shares.to(task.device), reduction="sum"))
        task.log(TRAINING_SET_LOSS, total / len(self.loader.sampler), sync_dist=True)

    def on_train_end(self, trainer: Any, task: Any) -> None:
        del self.loader
