"""The loss that the stop rule `optim.stop_loss` reads."""

from typing import Any

import lightning as L
import torch
import torch.nn.functional as F

from crohnlab.models.folding import frozen_copy
from crohnlab.training.datamodule import FoldDataModule

TRAINING_SET_LOSS = "whole_set_loss"


class TrainingSetLoss(L.Callback):
    """On the whole unaugmented training set, in eval mode. An epoch's running mean is of weights
    that have since moved, under dropout and batch statistics."""

    def __init__(self, data: FoldDataModule) -> None:
        self.data = data

    def on_train_epoch_end(self, trainer: L.Trainer, module: Any) -> None:
        network, rows, total = frozen_copy(module.network), self.data.rows.train, 0.0
        for frames, targets, _ in self.data.whole(rows):
            with torch.no_grad():
                logits = network(frames.to(module.device))
            total += float(F.cross_entropy(logits, targets.to(module.device), reduction="sum"))
        module.log(TRAINING_SET_LOSS, total / len(rows), sync_dist=True)
