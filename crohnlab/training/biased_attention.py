"""Reactive Bias's two stages, in one fit."""

from typing import Any, Literal

from torch import Tensor, nn

from crohnlab.errors import UserError
from crohnlab.models.reactive_bias import (
    add_reactive_bias,
    key_masks,
    require_transformer,
    start_reacting,
)
from crohnlab.training.batches import Batch
from crohnlab.training.classification import ClassificationTask
from crohnlab.training.datamodule import FrameDataModule
from crohnlab.training.mask_choice import Lending


class ReactiveBiasTask(ClassificationTask):
    """Trains one of timm's vision transformers with Reactive Bias (Suzuki et al. 2024).

    The first half of the Trainer's epochs learn a static bias. The second half make it react to
    the frame, guided by the batch's masks if it has any. Testing never uses a mask.

    Args:
        network: A plain ViT or DeiT, to which the bias is added in place.
        bias: "reactive", or as controls "static" or "none".
        mask_share: The share of frames that get a mask in an epoch of the second stage.
        shuffle_masks: As a control, give every frame another frame's mask.
        table_lr: The static bias's learning rate, as a multiple of `lr`.

    The other arguments are those of `ClassificationTask`.

    Example:
        >>> data = FrameDataModule("study", masks=True)
        >>> vit = timm.create_model("deit_tiny_patch16_224", True, num_classes=len(data.classes))
        >>> L.Trainer(max_epochs=6).fit(ReactiveBiasTask(vit, classes=data.classes), data)
    """

    stages = 2

    def __init__(
        self,
        network: nn.Module,
        *arguments: Any,
        bias: Literal["reactive", "static", "none"] = "reactive",
        mask_share: float = 0.5,
        shuffle_masks: bool = False,
        table_lr: float = 100.0,
        **options: Any,
    ) -> None:
        require_transformer(network, type(network).__name__)
        if bias != "none":
            add_reactive_bias(network)
        super().__init__(network, *arguments, **options)
        if self.average is not None:
            raise UserError("Reactive Bias changes its network between stages. Set average=0.")
        self.hparams.update(
            bias=bias, mask_share=mask_share, shuffle_masks=shuffle_masks, table_lr=table_lr
        )

    @property
    def reacting(self) -> bool:
        """Whether the bias now follows the frame, as it does in the second stage."""
        in_second_stage = self.current_epoch >= (self.trainer.max_epochs or 0) // self.stages
        return in_second_stage and self.hparams["bias"] == "reactive"

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if isinstance(data := getattr(self.trainer, "datamodule", None), FrameDataModule):
            data.lending = Lending(self.hparams["mask_share"], self.hparams["shuffle_masks"])

    def on_train_epoch_start(self) -> None:
        if self.reacting:  # at every epoch, since a resumed run may start at any
            start_reacting(self.network)

    def training_pass(self, images: Tensor, masks: Tensor | None = None) -> Tensor:
        return self.network(images, attn_mask=masks)

    def training_loss(self, batch: Batch) -> Tensor:
        if not (self.reacting and batch.masks.numel()):
            return super().training_loss(batch)
        logits = self.run_pass(batch.images, key_masks(self.network, batch.masks))
        return self.score("train", logits, batch.targets)

    def group_settings(self, name: str, parameter: Tensor) -> tuple[float, float]:
        lr, decay = super().group_settings(name, parameter)
        return (lr * self.hparams["table_lr"], 0.0) if name.endswith(".table") else (lr, decay)
