"""Which mask a training frame is given in an epoch."""

import numpy as np

from crohnlab.config.schema import Config
from crohnlab.training.seeding import Stream, derive_seed


class MaskChoice:
    """Where a mask is a target, which the network never sees, each frame gets its own.

    Reactive Bias takes the mask as an input, and often only lesions have one. So a frame with none
    borrows another training frame's, and every frame is as likely as any other to get plain ones
    instead, as it will at test time. Whether there is a mask then says nothing of the label.
    """

    def __init__(self, masks: np.ndarray, training_rows: np.ndarray, config: Config) -> None:
        self.masks, self.config = masks, config
        self.has_mask = masks.max(axis=(1, 2)) > 0
        self.lenders = training_rows[self.has_mask[training_rows]]

    def __call__(self, row: int, epoch: int) -> np.ndarray:
        if self.config.model.kind != "reactive-bias":
            return self.masks[row]
        rng = np.random.default_rng(derive_seed(Stream.MASKS, self.config.seed, epoch, row))
        if rng.random() >= self.config.reactive.mask_share or not len(self.lenders):
            return np.zeros_like(self.masks[row])  # stands for ones, which a rotation would clip
        own = self.has_mask[row] and self.config.reactive.masks != "shuffled"
        return self.masks[row if own else rng.choice(self.lenders)]
