"""Which mask a training frame is given in an epoch."""

from dataclasses import dataclass

import numpy as np

from crohnlab.training.seeding import Stream, derive_seed


@dataclass(frozen=True)
class Lending:
    """For a network that takes the mask as an input, when often only lesions have one.

    A frame with no mask borrows another training frame's, and every frame is as likely as any other
    to get plain ones instead, as it will at test time. A mask then says nothing of the label.
    """

    share: float  # of the frames that get a mask in an epoch
    shuffled: bool = False  # as a control, even a frame with a mask gets another's


class MaskChoice:
    """Gives each frame its own mask, or with `lending` one that cannot give its label away."""

    def __init__(
        self, masks: np.ndarray, training_rows: np.ndarray, seed: int, lending: Lending | None
    ) -> None:
        self.masks, self.seed, self.lending = masks, seed, lending
        self.has_mask = masks.max(axis=(1, 2)) > 0
        self.lenders = training_rows[self.has_mask[training_rows]]

    def __call__(self, row: int, epoch: int) -> np.ndarray:
        if self.lending is None:
            return self.masks[row]
        rng = np.random.default_rng(derive_seed(Stream.MASKS, self.seed, epoch, row))
        if rng.random() >= self.lending.share or not len(self.lenders):
            return np.zeros_like(self.masks[row])  # stands for ones, which a rotation would clip
        keeps_own = self.has_mask[row] and not self.lending.shuffled
        return self.masks[row if keeps_own else rng.choice(self.lenders)]
