"""From a row of the data and an epoch to the tensors that a task is given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from crohnlab.data.cache import FrameCache
from crohnlab.errors import UserError
from crohnlab.models.classifier import normalise, per_channel
from crohnlab.training.augmentation import Augmentation, Sample
from crohnlab.training.mask_choice import MaskChoice
from crohnlab.training.seeding import Stream, derive_seed

GROWING_SHARE = 0.75  # of the epochs; the rest train at the size that is tested
SIZE_STEP = 32


class Batch(NamedTuple):
    """What `FrameDataModule`'s loaders give."""

    images: Tensor  # normalised floats (N, 3, H, W)
    targets: Tensor  # class indices (N,); with soft labels, vote shares (N, classes)
    masks: Tensor  # uint8 (N, H, W), zero where a frame has none; empty unless training on masks


def require_masks(batch: Batch, argument: str) -> None:
    """Refuse a batch with no masks, naming the task's argument that needs them."""
    if not batch.masks.numel():
        raise UserError(f"{argument} needs masks. Make the data with FrameDataModule(masks=True).")


class Key(NamedTuple):
    """Names one sample. The epoch travels with it, so that it reaches persistent workers."""

    row: int
    epoch: int | None = None  # None for a frame that is scored as it is
    size: int | None = None  # if it is smaller than the cached frame


def growing_size(first: int, last: int, epoch: int, epochs: int) -> int:
    """The frames' side in an epoch. It grows in steps that suit a network's strides."""
    to_go = max(0.0, 1 - epoch / (GROWING_SHARE * epochs))
    return max(first, last - SIZE_STEP * math.ceil(to_go * (last - first) / SIZE_STEP))


@dataclass
class Samples(Dataset[Sample]):
    """Frames by key, with their targets, and in training with their masks and augmentation."""

    cache: FrameCache
    targets: np.ndarray
    augmentation: Augmentation
    seed: int
    masks: MaskChoice | None = None

    def __getitem__(self, key: Key) -> Sample:
        sample = {"image": self.cache[key.row]}
        if key.size:
            shape = (key.size, key.size)
            sample["image"] = cv2.resize(sample["image"], shape, interpolation=cv2.INTER_AREA)
        if key.epoch is not None:
            if self.masks is not None:
                mask = self.masks(key.row, key.epoch)
                sample["mask"] = cv2.resize(mask, sample["image"].shape[:2])
            seed = derive_seed(Stream.AUGMENTATION, self.seed, key.epoch, key.row)
            sample = self.augmentation(sample, seed)
        return {"mask": np.empty(0, np.uint8), **sample, "target": self.targets[key.row]}


class Collate:
    """Stacks samples, and normalises all their frames at once."""

    def __init__(self, mean: Sequence[float], std: Sequence[float], channels_last: bool) -> None:
        self.mean, self.std, self.channels_last = per_channel(mean), per_channel(std), channels_last

    def __call__(self, samples: Sequence[Sample]) -> Batch:
        frames, targets, masks = (
            torch.from_numpy(np.ascontiguousarray(np.stack([sample[part] for sample in samples])))
            for part in ("image", "target", "mask")
        )
        return Batch(normalise(frames, self.mean, self.std, self.channels_last), targets, masks)


@dataclass
class WholeBatches(Dataset[Batch]):
    """Batches by their lists of keys. Lightning would rebuild a loader's own batch sampler."""

    samples: Samples
    collate: Collate

    def __getitem__(self, keys: list[Key]) -> Batch:
        return self.collate([self.samples[key] for key in keys])
