"""One fold's frames as Lightning data loaders."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import albumentations as A
import cv2
import lightning as L
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, Sampler

from crohnlab.config.schema import AugmentConfig, Config
from crohnlab.data.cache import FrameCache
from crohnlab.data.splits import FoldRows
from crohnlab.models.hardware import choose_workers
from crohnlab.training.mask_choice import MaskChoice
from crohnlab.training.seeding import Stream, derive_seed

GROWING_SHARE = 0.75  # of the epochs; the rest train at the size that is tested
SIZE_STEP = 32


class Batch(NamedTuple):
    frames: Tensor  # uint8 (N, H, W, 3)
    targets: Tensor  # (N, classes), each row summing to 1
    masks: Tensor  # uint8 (N, H, W), zero where a frame has none; empty unless training on masks


def build_augmentation(augment: AugmentConfig) -> A.Compose:
    steps: list[A.BasicTransform] = []
    if augment.dihedral:
        steps.append(A.D4(p=1))
    if augment.mirror:
        steps.append(A.HorizontalFlip(p=0.5))
    if augment.rotate:
        steps.append(A.Rotate(limit=(-45, 45), border_mode=cv2.BORDER_CONSTANT, p=1))
    if strength := augment.colour:
        # Redness is a sign of disease, so hue moves far less than the rest.
        steps.append(A.ColorJitter(strength, strength, strength, strength / 10, p=1))
    return A.Compose(steps, strict=True)


def training_size(config: Config, epoch: int) -> int:
    """Frames grow from `data.start_size` in steps that suit a network's strides."""
    last = config.data.size
    first = config.data.start_size or last
    to_go = max(0.0, 1 - epoch / (GROWING_SHARE * config.trainer.max_epochs))
    return max(first, last - SIZE_STEP * math.ceil(to_go * (last - first) / SIZE_STEP))


class Frames(Dataset[Batch]):
    """Indexed by (row, epoch). The epoch travels with the index to reach persistent workers."""

    def __init__(
        self,
        cache: FrameCache,
        targets: np.ndarray,
        config: Config,
        masks: MaskChoice | None = None,
    ) -> None:
        self.cache, self.targets, self.config, self.masks = cache, targets, config, masks
        self.augmentation = build_augmentation(config.augment)

    def __getitem__(self, key: tuple[int, int | None]) -> Batch:
        row, epoch = key
        sample = {"image": self.cache[row]}
        if epoch is not None:
            if (size := training_size(self.config, epoch)) < self.config.data.size:
                sample["image"] = cv2.resize(
                    sample["image"], (size, size), interpolation=cv2.INTER_AREA
                )
            if self.masks is not None:
                sample["mask"] = cv2.resize(self.masks(row, epoch), sample["image"].shape[:2])
            self.augmentation.set_random_seed(
                derive_seed(Stream.AUGMENTATION, self.config.seed, epoch, row)
            )
            sample = self.augmentation(**sample)
        parts = (sample["image"], self.targets[row], sample.get("mask", np.empty(0, np.uint8)))
        return Batch(*(torch.from_numpy(part.copy()) for part in parts))


class ShuffledBatches(Sampler[list[tuple[int, int]]]):
    """This process's batches for the trainer's current epoch. They differ in size by at most one
    frame, since a tiny last batch would upset batch norm, and every frame is seen once."""

    def __init__(
        self,
        rows: np.ndarray,
        size: int,
        seed: tuple[int, int],
        trainer: L.Trainer,
        first_epoch: int,
    ) -> None:
        self.rows, self.seed, self.trainer, self.first_epoch = rows, seed, trainer, first_epoch
        per_process = len(rows) // trainer.world_size
        self.count = max(1, min(-(-per_process // size), per_process // 2))

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[list[tuple[int, int]]]:
        # Workers prefetch before a resumed trainer has read its checkpoint.
        epoch = max(self.trainer.current_epoch, self.first_epoch)
        order = np.random.default_rng(derive_seed(Stream.ORDER, *self.seed, epoch))
        own = order.permutation(self.rows)[self.trainer.global_rank :: self.trainer.world_size]
        for batch in np.array_split(own, self.count):
            yield [(row, epoch) for row in batch.tolist()]


def _start_worker(_: int) -> None:
    cv2.setNumThreads(0)


class FoldDataModule(L.LightningDataModule):
    def __init__(
        self,
        cache: FrameCache,
        targets: np.ndarray,
        rows: FoldRows,
        fold: int,
        config: Config,
        masks: np.ndarray | None = None,
        first_epoch: int = 0,
    ) -> None:
        super().__init__()
        self.first_epoch = first_epoch
        if config.data.permute_labels:
            rng = np.random.default_rng(derive_seed(Stream.LABELS, config.seed, fold))
            targets = targets.copy()
            targets[rows.train] = rng.permutation(targets[rows.train])
        choice = None if masks is None else MaskChoice(masks, rows.train, config)
        self.frames = Frames(cache, targets, config, choice)
        self.rows, self.fold, self.config = rows, fold, config

    def train_dataloader(self) -> DataLoader[Batch]:
        assert self.trainer is not None
        seed = (self.config.seed, self.fold)
        size = self.config.data.batch_size
        return self._loader(
            ShuffledBatches(self.rows.train, size, seed, self.trainer, self.first_epoch)
        )

    def val_dataloader(self) -> DataLoader[Batch]:
        return self.whole(self.rows.validation)

    def test_dataloader(self) -> DataLoader[Batch]:
        return self.whole(self.rows.test)

    def whole(self, rows: np.ndarray) -> DataLoader[Batch]:
        """Every process scores every frame: sharding would pad the set with repeats."""
        size = self.config.data.batch_size
        keys = [(row, None) for row in rows.tolist()]
        return self._loader([keys[start : start + size] for start in range(0, len(keys), size)])

    def _loader(self, batches: ShuffledBatches | list[list[tuple[int, None]]]) -> DataLoader[Batch]:
        device = self.trainer.strategy.root_device if self.trainer else torch.device("cpu")
        workers = choose_workers(self.config.data.workers, device)
        return DataLoader(
            self.frames,
            batch_sampler=batches,
            num_workers=workers,
            persistent_workers=workers > 0,
            worker_init_fn=_start_worker,
            pin_memory=device.type == "cuda",
            generator=torch.Generator(),  # or else each pass would draw from the global one
        )
