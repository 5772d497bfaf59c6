"""Saliency maps of a run's saved networks, from image files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from crohnlab.data.classes import Classes
from crohnlab.files.images import batched, load_image
from crohnlab.files.parallel import in_parallel
from crohnlab.models.classifier import Classifier, imagenet_classifier, load_classifier
from crohnlab.models.hardware import choose_device
from crohnlab.progress import progress
from crohnlab.runs.run import Run
from crohnlab.saliency.batch import Normalisation
from crohnlab.saliency.map_maker import Explanations, MapMaker
from crohnlab.saliency.methods import PREDICTED
from crohnlab.saliency.options import MapOptions


class Explainer(MapMaker):
    """A `MapMaker` for a `Classifier`, which knows its own classes, size and normalisation."""

    normalisation: Normalisation

    def __init__(
        self,
        network: Classifier,
        negative: str | None,
        methods: Sequence[str] | None = None,
        target: str = PREDICTED,
        layer: str | None = None,
    ) -> None:
        self.size = network.spec.size
        super().__init__(
            network.backbone,
            (3, self.size, self.size),
            Classes(tuple(network.spec.classes), negative),
            methods,
            target,
            layer,
            Normalisation(network.mean, network.std),
            network.spec.name,
        )

    def __call__(self, frames: np.ndarray) -> Explanations:
        """Maps of uint8 frames (N, size, size, 3), with N about `batch_size`."""
        return self.explain(self.normalisation(torch.tensor(frames, device=self.device)))

    def read(self, paths: Sequence[Path]) -> Iterator[np.ndarray]:
        """The images in batches of the right size."""
        return read_batches(paths, self.size, self.batch_size)


@dataclass(frozen=True)
class ImageMaps:
    """One image, explained by every fold."""

    frame: np.ndarray  # uint8 (size, size, 3)
    maps: dict[str, np.ndarray]  # by method: (folds, size, size)
    probabilities: np.ndarray  # (folds, classes)
    targets: list[str]  # by fold
    windows: np.ndarray  # the first fold's glimpses, if it is an agent


def read_batches(paths: Sequence[Path], size: int, batch_size: int) -> Iterator[np.ndarray]:
    """Image files as uint8 batches (N, size, size, 3)."""
    return batched(in_parallel(partial(load_image, size=size), paths), batch_size)


def load_explainers(
    model: Run | str, fold: int | None, options: MapOptions
) -> dict[int, Explainer]:
    """An explainer for each finished fold, or for one. A text names a network of timm's."""
    device = choose_device(options.device)

    def explainer(network: Classifier, negative: str | None) -> Explainer:
        return Explainer(
            network.to(device), negative, options.methods, options.target, options.layer
        )

    if isinstance(model, str):
        return {1: explainer(imagenet_classifier(model), None)}
    return {
        folder.number: explainer(
            load_classifier(folder.model, options.trust_code), model.record.negative
        )
        for folder in model.chosen_folds(fold)
    }


def explain_each(explainers: Sequence[Explainer], paths: Sequence[Path]) -> Iterator[ImageMaps]:
    """Each image's maps by all the explainers, with one batch in memory at a time."""
    with progress(None, "Explaining", len(paths), unit="image") as bar:
        for frames in explainers[0].read(paths):
            folds = [explainer(frames) for explainer in explainers]
            for row, frame in enumerate(frames):
                yield ImageMaps(
                    frame,
                    {
                        method: np.stack([fold.maps[method][row] for fold in folds])
                        for method in folds[0].maps
                    },
                    np.stack([fold.probabilities[row] for fold in folds]),
                    [fold.targets[row] for fold in folds],
                    folds[0].windows[row],
                )
            bar.update(len(frames))
