"""Saves saliency maps of a fixed set of frames as a network learns."""

import logging
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import lightning as L
import pandas as pd
import torch
from lightning.pytorch.utilities.seed import isolate_rng
from torch import Tensor, nn

from crohnlab.data.classes import Classes
from crohnlab.errors import UserError, check_range, listed, suggestion
from crohnlab.runs.decision import DecisionRule
from crohnlab.saliency.any_network import check_inputs
from crohnlab.saliency.batch import Normalisation
from crohnlab.saliency.explainer import read_batches
from crohnlab.saliency.map_maker import MapMaker
from crohnlab.saliency.map_store import TESTED, Epoch, MapIndex, MapStore, Snapshot
from crohnlab.saliency.methods import PREDICTED, parse_methods
from crohnlab.saliency.pictures import load_overlay
from crohnlab.saliency.snapshots import describe_maps, take_snapshot
from crohnlab.saliency.unseen_frames import balanced_sample
from crohnlab.tracking.mirror import log_images
from crohnlab.training.loader_frames import REMEDY, LoadedFrames, frames_from_loader
from crohnlab.training.watched_frames import MAX_WATCHED

MOST_LOGGED_FRAMES = 8
SCHEDULES = ("every", "thesis", "last")
FRAME_COLUMNS = ("image", "path", "checksum", "label")

log = logging.getLogger(__name__)


def is_scheduled(schedule: str, epoch: int) -> bool:
    """Epoch 0 is before training. The thesis kept the first ten, then every fifth."""
    return schedule == "every" or (schedule == "thesis" and (epoch <= 10 or epoch % 5 == 0))


class SaliencyCallback(L.Callback):
    """Keeps saliency maps of the same few frames before training, after each epoch and at the test.

    It explains a copy of the network, so training goes exactly as it would without it. It works
    with crohnlab's tasks, and with any LightningModule whose `forward` takes normalised floats
    (N, 3, H, W) and gives logits. Read the maps with `crohnlab.saliency.MapStore(folder)`.

    Args:
        folder: Where the maps go. A new training replaces the maps of an earlier one.
        frames: How many frames to explain. A `FrameDataModule` gives frames of its holdout, or
            else of its test fold. With your own loaders they come from the validation loader. It
            may also be the frames themselves: normalised floats (N, 3, H, W), or with a
            `FrameDataModule` a table with the columns image, path, checksum and label.
        methods: Names in `crohnlab.saliency.METHODS`. The default is the quick ones that suit.
        target: `predicted`, `lesion` or a class's name.
        schedule: `every` epoch; `thesis` for the first ten and then every fifth; or `last` for
            the maps of `trainer.test` alone.
        size: The stored maps' side, in pixels.
        log_overlays: Whether to send pictures of the frames with their maps to a W&B logger.
        layer: The name of Grad-CAM's layer in the network. The default is found by tracing.

    Example:
        >>> trainer = L.Trainer(max_epochs=2, callbacks=[SaliencyCallback("maps", frames=8)])
    """

    def __init__(
        self,
        folder: str | PathLike[str],
        frames: int | pd.DataFrame | Tensor = 8,
        methods: str | Sequence[str] | None = None,
        target: str = PREDICTED,
        schedule: str = "every",
        size: int = 64,
        log_overlays: bool = False,
        layer: str | None = None,
    ) -> None:
        if schedule not in SCHEDULES:
            raise UserError(f"'{schedule}' is not a schedule. {suggestion(schedule, SCHEDULES)}")
        check_range("SaliencyCallback's size", size, 1, 4096)
        self.store = MapStore(Path(folder).expanduser())
        self.frames = _checked_frames(frames)
        self.methods, self.target, self.layer = parse_methods(methods), target, layer
        self.schedule, self.size, self.log_overlays = schedule, size, log_overlays
        self._from_loader: LoadedFrames | None = None

    def on_train_start(self, trainer: L.Trainer, task: L.LightningModule) -> None:
        if trainer.current_epoch == 0 and _may_write(trainer):
            self.store.clear()
            self._from_loader = None
            self._on_schedule(trainer, task, 0)

    def on_train_epoch_end(self, trainer: L.Trainer, task: L.LightningModule) -> None:
        self._on_schedule(trainer, task, trainer.current_epoch + 1)

    def on_test_end(self, trainer: L.Trainer, task: L.LightningModule) -> None:
        if _may_write(trainer):
            datamodule = getattr(trainer, "datamodule", None)
            self._record(TESTED, task, datamodule, trainer.test_dataloaders, trainer.logger)

    def record_tested(self, task: nn.Module, datamodule: Any, logger: Any = None) -> None:
        """Keep the maps of the task's present weights as the tested ones, outside a Trainer."""
        self._record(TESTED, task, datamodule, None, logger)

    def _on_schedule(self, trainer: L.Trainer, task: L.LightningModule, epoch: int) -> None:
        if not (is_scheduled(self.schedule, epoch) and _may_write(trainer)):
            return
        datamodule, loader = getattr(trainer, "datamodule", None), trainer.val_dataloaders
        if loader is None and trainer.enable_validation and self._needs_loader(datamodule):
            log.warning("Epoch %d has no maps: the validation loader is not set up yet.", epoch)
            return
        self._record(epoch, task, datamodule, loader, trainer.logger)

    def _needs_loader(self, datamodule: Any) -> bool:
        is_count = isinstance(self.frames, int)
        return is_count and not _has_files(datamodule) and self._from_loader is None

    def _record(
        self, epoch: Epoch, task: nn.Module, datamodule: Any, loader: Any, logger: Any
    ) -> None:
        with isolate_rng(include_cuda=False):  # the maker keeps its own device's state
            frames = self._choose_frames(datamodule, loader)
            normalisation = None
            if _has_files(datamodule):
                normalisation = Normalisation.of_shares(datamodule.mean, datamodule.std)
            if isinstance(frames, LoadedFrames):
                maker = self._maker(task, datamodule, frames.inputs.shape[1:], normalisation)
                index = describe_maps(maker, frames.table(maker.classes.names))
                batches: Iterable[Tensor] = frames.inputs.split(maker.batch_size)
            else:
                assert normalisation is not None
                side = datamodule.size
                maker = self._maker(task, datamodule, (3, side, side), normalisation)
                index = describe_maps(maker, frames)
                pixels = read_batches([*map(Path, index.paths)], side, maker.batch_size)
                batches = map(normalisation, map(torch.tensor, pixels))
            rule = getattr(task, "rule", None)
            rule = rule if isinstance(rule, DecisionRule) else DecisionRule()
            snapshot = take_snapshot(maker, batches, index.labels, rule, self.size)
            self.store.write(epoch, index, snapshot)
            if self.log_overlays and logger:
                _log_overlays(logger, index, snapshot, epoch)

    def _choose_frames(self, datamodule: Any, loader: Any) -> pd.DataFrame | LoadedFrames:
        if isinstance(self.frames, Tensor):
            return LoadedFrames(self.frames, range(len(self.frames)))
        if isinstance(self.frames, pd.DataFrame):
            if not _has_files(datamodule):
                raise UserError(
                    "Without a FrameDataModule, SaliencyCallback does not know how to resize and "
                    f"normalise image files. {REMEDY}"
                )
            return self.frames
        if _has_files(datamodule):
            if (unseen := datamodule.unseen_frames()).empty:
                raise UserError(f"The data module has no holdout or test frame to map. {REMEDY}")
            return balanced_sample(unseen, self.frames, datamodule.classes)
        if self._from_loader is None:
            if loader is None:
                raise UserError(
                    "SaliencyCallback takes its frames from a FrameDataModule or from the "
                    f"validation loader, and this Trainer runs neither. {REMEDY}"
                )
            self._from_loader = frames_from_loader(loader, self.frames)
        return self._from_loader

    def _maker(
        self,
        task: nn.Module,
        datamodule: Any,
        shape: Sequence[int],
        normalisation: Normalisation | None,
    ) -> MapMaker:
        network = getattr(task, "tested", None)
        if not isinstance(network, nn.Module):
            network = task
            if type(task).forward is L.LightningModule.forward:
                raise UserError(
                    f"{type(task).__name__} has no `forward` to explain. Give it one that takes "
                    "normalised images and gives logits."
                )
        declared = (getattr(owner, "classes", None) for owner in (task, datamodule))
        classes = next((names for names in declared if isinstance(names, Classes)), None)
        return MapMaker(
            network, shape, classes, self.methods, self.target, self.layer, normalisation
        )


def _may_write(trainer: Any) -> bool:
    """Only the first process writes, and a `fast_dev_run` leaves no files."""
    return trainer.is_global_zero and not trainer.fast_dev_run


def _has_files(datamodule: Any) -> bool:
    return hasattr(datamodule, "unseen_frames")


def _checked_frames(frames: int | pd.DataFrame | Tensor) -> int | pd.DataFrame | Tensor:
    if isinstance(frames, Tensor):
        return check_inputs(frames)
    if not isinstance(frames, pd.DataFrame):
        check_range("SaliencyCallback's frames", frames, 1, MAX_WATCHED)
        return int(frames)
    if frames.empty or not set(FRAME_COLUMNS) <= set(frames):
        raise UserError(f"A table of frames to map needs rows, with {listed(FRAME_COLUMNS)}.")
    return frames


def _log_overlays(logger: Any, index: MapIndex, snapshot: Snapshot, epoch: Epoch) -> None:
    for method, maps in snapshot.maps.items():
        shown = zip(index.paths[:MOST_LOGGED_FRAMES], maps, strict=False)
        overlays = [load_overlay(Path(path), saliency, method) for path, saliency in shown]
        log_images(logger, f"maps/{method}", overlays, f"epoch {epoch}")
