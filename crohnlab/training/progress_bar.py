"""One bar for a whole fold, so that the time left is the fold's and not the epoch's."""

from typing import Any

import lightning as L
from lightning.pytorch.callbacks import ProgressBar

from crohnlab.progress import progress


class FoldProgressBar(ProgressBar):
    def __init__(self, title: str) -> None:
        super().__init__()
        self.title = title
        self.enabled = True
        self.bar: Any = None

    def disable(self) -> None:
        self.enabled = False

    def enable(self) -> None:
        self.enabled = True

    def on_train_start(self, trainer: L.Trainer, module: L.LightningModule) -> None:
        per_epoch = int(trainer.num_training_batches)
        self.bar = progress(
            None,
            self.title,
            total=per_epoch * (trainer.max_epochs or 1),
            initial=per_epoch * trainer.current_epoch,
            unit="batch",
            disable=not self.enabled,
            smoothing=0.02,
            leave=True,
            delay=0,
        )

    def on_train_batch_end(self, *_: Any) -> None:
        self.bar.update()

    def on_train_epoch_end(self, trainer: L.Trainer, module: L.LightningModule) -> None:
        logged = trainer.callback_metrics
        shown = {
            name: f"{logged[name]:.3f}" for name in ("train_loss", "val_accuracy") if name in logged
        }
        self.bar.set_postfix({"epoch": str(trainer.current_epoch + 1)} | shown, refresh=False)

    def on_train_end(self, *_: Any) -> None:
        self.bar.close()

    def on_exception(self, *_: Any) -> None:
        if self.bar is not None:
            self.bar.close()
