"""Reactive Bias's two stages, in one fit."""

from torch import Tensor

from crohnlab.models.reactive_bias import key_masks, start_reacting
from crohnlab.training.classification import Classification
from crohnlab.training.datamodule import Batch


class BiasedAttentionTraining(Classification):
    @property
    def reacting(self) -> bool:
        in_second_stage = self.current_epoch >= self.config.trainer.max_epochs
        return in_second_stage and self.config.reactive.bias == "reactive"

    def on_train_epoch_start(self) -> None:
        if self.reacting:  # at every epoch, since a resumed run may start at any
            start_reacting(self.network.backbone)

    def training_loss(self, batch: Batch) -> Tensor:
        if not (self.reacting and batch.masks.numel()):
            return super().training_loss(batch)
        backbone = self.network.backbone
        masks = key_masks(backbone, batch.masks)
        logits = backbone(self.network.normalise(batch.frames), attn_mask=masks)
        return self._score("train", logits, batch.targets)

    def group_settings(self, name: str, parameter: Tensor) -> tuple[float, float]:
        lr, decay = super().group_settings(name, parameter)
        return (lr * self.config.reactive.table_lr, 0.0) if name.endswith(".table") else (lr, decay)
