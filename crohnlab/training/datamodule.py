"""One fold of a data set as Lightning data loaders."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from typing import Any

import cv2
import lightning as L
import numpy as np
import pandas as pd
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch.utils.data import DataLoader

from crohnlab.config.loading import data_settings
from crohnlab.config.schema import AugmentConfig
from crohnlab.data.cache import FrameCache
from crohnlab.data.classes import Classes
from crohnlab.data.frame_set import SOFT, FrameSet, load_frame_set
from crohnlab.data.groups import find_groups
from crohnlab.data.masks import read_masks
from crohnlab.data.splits import FoldRows, fold_numbers, fold_rows, make_splits
from crohnlab.errors import UserError, listed
from crohnlab.models.hardware import choose_workers
from crohnlab.runs.fold_folder import FINAL
from crohnlab.training.augmentation import Augmentation, Transform, configured_transforms
from crohnlab.training.batches import Batch, Collate, Samples, WholeBatches, growing_size
from crohnlab.training.mask_choice import Lending, MaskChoice
from crohnlab.training.samplers import EveryFrame, ShuffledBatches
from crohnlab.training.seeding import Stream, derive_seed


class FrameDataModule(L.LightningDataModule):
    """One fold of a data set, with the label version and the grouped folds that `fit` would use.

    Its loaders give a `Batch` of normalised images (N, 3, H, W), targets and masks. Order and
    augmentation follow from the seed, the fold and the epoch, whatever the number of workers.

    Args:
        root: The data set's folder, in any layout that `fit` reads.
        labels: A label version such as "phase2" or "soft", or a column of the manifest.
        fold: The fold to test on, from 1. With 0, all frames outside the holdout are trained on.
        size: The side in pixels to which whole frames are resized.
        batch_size: For each process.
        transform: What changes training frames: one of albumentations' or torchvision's
            transforms, or a list of them. It takes and gives 8-bit frames. The default is the
            eight turns and flips, and `[]` is none.
        mean: The network's normalisation for each channel, from 0 to 1. ImageNet's by default.
        std: Likewise.
        masks: Whether training batches carry the data's masks or boxes.
        seed: For the order and the augmentation. The folds have their own `split_seed`.
        channels_last: Lay images out as timm's convolutional networks run fastest.
        **settings: Any other setting under `data`, such as `task="binary"` or `holdout=0.1`.

    Example:
        >>> data = FrameDataModule("study", labels="phase2", fold=1, size=160)
        >>> network = torchvision.models.resnet18(num_classes=len(data.classes))
        >>> L.Trainer(max_epochs=2).fit(ClassificationTask(network, data.classes), data)
    """

    def __init__(
        self,
        root: str | PathLike[str] | None,
        labels: str = "label",
        fold: int = 1,
        size: int = 224,
        batch_size: int = 32,
        transform: Transform | Sequence[Transform] | None = None,
        *,
        mean: Sequence[float] = IMAGENET_DEFAULT_MEAN,
        std: Sequence[float] = IMAGENET_DEFAULT_STD,
        masks: bool = False,
        seed: int = 0,
        channels_last: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__()
        self.settings = data_settings(
            root=root, labels=labels, size=size, batch_size=batch_size, **settings
        )
        if transform is None:
            transform = configured_transforms(AugmentConfig())
        self.transforms = [transform] if callable(transform) else list(transform)
        self.fold, self.size, self.mean, self.std, self.seed = fold, size, mean, std, seed
        self.with_masks, self.collate = masks, Collate(mean, std, channels_last)
        self.lending: Lending | None = None  # set by a task that takes masks as an input
        self._epochs_done = 0

    @cached_property
    def frame_set(self) -> FrameSet:
        """The frames with their labels, and the account of what was left out."""
        return load_frame_set(self.settings)

    @cached_property
    def splits(self) -> pd.DataFrame:
        """A row for each frame, as in a run's `splits.csv`."""
        return make_splits(
            self.frame_set, find_groups(self.frame_set, self.settings), self.settings
        )

    @cached_property
    def rows(self) -> FoldRows:
        """Where in `splits` this fold's training, validation, test and holdout frames are."""
        if self.fold not in (FINAL, *(folds := fold_numbers(self.splits["fold"]))):
            raise UserError(f"There is no fold {self.fold}. The data has folds {listed(folds)}.")
        return fold_rows(self.splits, self.fold, self.settings)

    @cached_property
    def cache(self) -> FrameCache:
        """The decoded frames, row for row with `splits`."""
        return FrameCache(self.frame_set.frames, self.size, self.settings)

    @cached_property
    def masks(self) -> np.ndarray | None:
        """uint8 (frames, side, side), or None if batches carry no masks."""
        return read_masks(self.frame_set, self.size) if self.with_masks else None

    @cached_property
    def targets(self) -> np.ndarray:
        """Class indices (frames,), or with soft labels vote shares (frames, classes)."""
        shares = self.frame_set.targets()
        targets = shares if self.frame_set.version == SOFT else shares.argmax(axis=1)
        if self.settings.permute_labels:
            rng = np.random.default_rng(derive_seed(Stream.LABELS, self.seed, self.fold))
            targets[self.rows.train] = rng.permutation(targets[self.rows.train])
        return targets

    @property
    def classes(self) -> Classes:
        """The class names in the order of the logits, and as `.negative` the normal one."""
        return self.frame_set.classes

    @property
    def test_frames(self) -> pd.DataFrame:
        """The rows of `splits` that `test` and `predict` go through, in their order."""
        return self.splits.iloc[self.rows.test]

    def unseen_frames(self) -> pd.DataFrame:
        """The image, path, checksum and label of the holdout's frames, or else of the test's."""
        rows = self.rows.holdout if len(self.rows.holdout) else self.rows.test
        return self.frame_set.frames.iloc[rows][["image", "path", "checksum", "label"]]

    def class_weights(self, balance: float = 1) -> list[float]:
        """Each class's share of the training frames to the power of minus `balance`, scaled so that
        the mean weight of a frame is 1."""
        targets = torch.from_numpy(self.targets[self.rows.train])
        if targets.ndim == 1:
            targets = torch.eye(len(self.classes.names))[targets]
        shares = targets.mean(dim=0)
        weights = torch.where(shares > 0, shares**-balance, 0)
        return (weights / (weights @ shares)).tolist()

    def train_dataloader(self) -> DataLoader[Batch]:
        processes, rank = (
            (self.trainer.world_size, self.trainer.global_rank) if self.trainer else (1, 0)
        )
        order = ShuffledBatches(
            self.rows.train,
            self.settings.batch_size,
            (self.seed, self.fold),
            self._epoch_and_size,
            processes,
            rank,
        )
        batches = WholeBatches(self.samples(), self.collate)
        return DataLoader(batches, batch_size=None, sampler=order, **self._loader_options())

    def val_dataloader(self) -> Any:
        return self.unchanged(self.rows.validation) if len(self.rows.validation) else []

    def test_dataloader(self) -> DataLoader[Batch]:
        return self.unchanged(self.rows.test)

    def predict_dataloader(self) -> DataLoader[Batch]:
        return self.test_dataloader()

    def unchanged(self, rows: np.ndarray) -> DataLoader[Any]:
        """A loader of these rows of `splits`, in their order and with no augmentation."""
        return DataLoader(
            Samples(self.cache, self.targets, Augmentation([]), self.seed),
            batch_size=self.settings.batch_size,
            sampler=EveryFrame(rows),
            collate_fn=self.collate,
            **self._loader_options(),
        )

    def samples(self) -> Samples:
        """Single frames as training sees them."""
        choice = None
        if self.masks is not None:
            choice = MaskChoice(self.masks, self.rows.train, self.seed, self.lending)
        return Samples(self.cache, self.targets, Augmentation(self.transforms), self.seed, choice)

    def state_dict(self) -> dict[str, Any]:
        # The trainer's own `current_epoch` has not moved on yet when an epoch's checkpoint is made.
        trainer: Any = self.trainer
        return {"epochs_done": trainer.fit_loop.epoch_progress.current.processed if trainer else 0}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._epochs_done = state_dict["epochs_done"]

    def _epoch_and_size(self) -> tuple[int, int | None]:
        if self.trainer is None:  # a loop of the user's own: each pass is a new epoch
            self._epochs_done += 1
            return self._epochs_done - 1, None
        # Workers prefetch before a resumed trainer has read its own part of the checkpoint.
        epoch = max(self.trainer.current_epoch, self._epochs_done)
        first, epochs = self.settings.start_size or self.size, max(1, self.trainer.max_epochs or 1)
        size = growing_size(first, self.size, epoch, epochs)
        return epoch, size if size < self.size else None

    def teardown(self, stage: str) -> None:
        self._epochs_done = 0  # another Trainer may start from its own first epoch

    def _loader_options(self) -> dict[str, Any]:
        device = self.trainer.strategy.root_device if self.trainer else torch.device("cpu")
        workers = choose_workers(self.settings.workers, device)
        return {
            "num_workers": workers,
            "persistent_workers": workers > 0,
            "worker_init_fn": _start_worker,
            "pin_memory": device.type == "cuda",
            "generator": torch.Generator(),  # or else each pass would draw from the global one
        }


def _start_worker(_: int) -> None:
    cv2.setNumThreads(0)
