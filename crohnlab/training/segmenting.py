"""Classification with a segmentation branch beside it."""

from torch import Tensor

from crohnlab.training.classification import Classification
from crohnlab.training.datamodule import Batch


class Segmenting(Classification):
    def training_loss(self, batch: Batch) -> Tensor:
        if not (share := self.config.family.segmentation):
            return super().training_loss(batch)
        images = self.network.normalise(batch.frames)
        logits, predicted = self.network.backbone.classify_and_segment(images)
        drawn = batch.masks.amax(dim=(1, 2)) > 0  # a frame with no mask says nothing here
        predicted, truth = predicted[drawn], batch.masks[drawn] / 255
        dice = (2 * (predicted * truth).sum() + 1) / (predicted.sum() + truth.sum() + 1)
        self.log(
            "dice", dice, on_step=False, on_epoch=True, batch_size=int(drawn.sum()), sync_dist=True
        )
        return (1 - share) * self._score("train", logits, batch.targets) + share * (1 - dice)
