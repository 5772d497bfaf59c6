"""Classification with a segmentation branch beside it."""

from typing import Any

from torch import Tensor

from crohnlab.training.batches import Batch, require_masks
from crohnlab.training.classification import ClassificationTask


class SegmentationTask(ClassificationTask):
    """Trains a network whose `classify_and_segment(images)` gives logits (N, classes) and the
    lesion's probability (N, H, W).

    `segmentation` is the Dice loss's share of the whole, and with 0 the branch is not used. The
    other arguments are those of `ClassificationTask`.
    """

    def __init__(self, *arguments: Any, segmentation: float = 0.0, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.hparams.update(segmentation=segmentation)

    def training_pass(self, images: Tensor) -> Any:
        if self.hparams["segmentation"]:
            return self.network.classify_and_segment(images)
        return self.network(images)

    def training_loss(self, batch: Batch) -> Tensor:
        if not (share := self.hparams["segmentation"]):
            return super().training_loss(batch)
        require_masks(batch, "segmentation")
        logits, predicted = self.run_pass(batch.images)
        drawn = batch.masks.amax(dim=(1, 2)) > 0  # a frame with no mask says nothing here
        predicted, truth = predicted[drawn], batch.masks[drawn] / 255
        dice = (2 * (predicted * truth).sum() + 1) / (predicted.sum() + truth.sum() + 1)
        self.log(
            "dice", dice, on_step=False, on_epoch=True, batch_size=int(drawn.sum()), sync_dist=True
        )
        return (1 - share) * self.score("train", logits, batch.targets) + share * (1 - dice)
