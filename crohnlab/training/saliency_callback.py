"""Saves saliency maps of a fixed set of frames as a network learns."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import lightning as L
import numpy as np
import pandas as pd

from crohnlab.config.schema import SaliencyConfig
from crohnlab.models.classifier import Classifier
from crohnlab.runs.outcomes import accuracy, outcomes
from crohnlab.saliency.explainer import Explainer
from crohnlab.saliency.map_store import TESTED, Epoch, MapStore, Snapshot
from crohnlab.saliency.pictures import load_overlay
from crohnlab.stats.maps import is_blank, resize, scale_to_one
from crohnlab.tracking.mirror import log_images

MOST_LOGGED_FRAMES = 8


def is_scheduled(schedule: str, epoch: int) -> bool:
    """Epoch 0 is before training. The thesis kept the first ten, then every fifth."""
    return schedule == "every" or (schedule == "thesis" and (epoch <= 10 or epoch % 5 == 0))


class SaliencyMaps(L.Callback):
    """It explains a copy, so training goes exactly as it would without it.

    `frames` has the columns image, path, checksum and label. The module must have a `network`.
    """

    def __init__(
        self,
        store: MapStore,
        frames: pd.DataFrame,
        settings: SaliencyConfig,
        negative: str | None,
        send_overlays: bool = False,
    ) -> None:
        self.store, self.frames, self.settings = store, frames, settings
        self.negative, self.send_overlays = negative, send_overlays

    def on_train_start(self, trainer: L.Trainer, module: Any) -> None:
        if trainer.current_epoch == 0:
            self._on_schedule(trainer, module.tested, 0)

    def on_train_epoch_end(self, trainer: L.Trainer, module: Any) -> None:
        self._on_schedule(trainer, module.tested, trainer.current_epoch + 1)

    def on_test_end(self, trainer: L.Trainer, module: Any) -> None:
        if trainer.is_global_zero:
            self.record(module.tested, TESTED, trainer.logger)

    def _on_schedule(self, trainer: L.Trainer, network: Classifier, epoch: int) -> None:
        if trainer.is_global_zero and is_scheduled(self.settings.schedule, epoch):
            self.record(network, epoch, trainer.logger)

    def record(self, network: Classifier, epoch: Epoch, logger: Any = None) -> None:
        explainer = Explainer(network, self.negative, self.settings.methods, self.settings.target)
        paths = [Path(path) for path in self.frames["path"]]
        shape = (min(self.settings.size, explainer.size),) * 2
        maps, probabilities, targets, windows = defaultdict(list), [], [], []
        for frames in explainer.read(paths):
            found = explainer(frames)
            probabilities.append(found.probabilities)
            targets += found.targets
            windows.append(found.windows)
            for method, raw in found.maps.items():
                small = (
                    scale_to_one(resize(scale_to_one(raw), shape)) * ~is_blank(raw)[:, None, None]
                )
                maps[method].append((255 * small).round().astype(np.uint8))
        scores, labels = np.concatenate(probabilities), self.frames["label"].to_numpy(str)
        snapshot = Snapshot(
            {method: np.concatenate(parts) for method, parts in maps.items()},
            scores,
            np.array(targets),
            accuracy(outcomes(labels, scores, explainer.classes)),
            np.concatenate(windows),
        )
        index = {f"{column}s": values.tolist() for column, values in self.frames.items()}
        self.store.write(epoch, index | explainer.describe(), snapshot)
        if self.send_overlays and logger:
            for method, stack in snapshot.maps.items():
                shown = zip(paths[:MOST_LOGGED_FRAMES], stack, strict=False)
                overlays = [load_overlay(path, one, method) for path, one in shown]
                log_images(logger, f"maps/{method}", overlays, f"epoch {epoch}")
