"""A run's networks on new images."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.files.images import load_image
from crohnlab.files.parallel import in_parallel
from crohnlab.models.classifier import load_classifier
from crohnlab.models.hardware import choose_device
from crohnlab.models.inference import probabilities
from crohnlab.progress import progress
from crohnlab.runs.predictions import unlabelled_table
from crohnlab.runs.run import Run


def ensemble_probabilities(
    run: Run,
    paths: Sequence[Path],
    fold: int | None = None,
    dihedral: bool | None = None,
    device: str = "auto",
    trust_code: bool = False,
) -> np.ndarray:
    """(images, classes) from the fold asked for, else the final model, else the mean of the folds.

    `dihedral` averages over the eight turns and flips, and defaults to how the run was tested.
    """
    chosen_device = choose_device(device)
    networks = [load_classifier(folder.model, trust_code) for folder in run.deployed_folds(fold)]
    if dihedral is None:
        dihedral = run.config.evaluation.dihedral
    frames = in_parallel(partial(load_image, size=networks[0].spec.size), paths)
    frames = progress(frames, "Predicting", len(paths), unit="image")
    return probabilities(networks, frames, dihedral, chosen_device)


def predict_images(
    run: Run,
    images: Mapping[str, Path],
    fold: int | None = None,
    dihedral: bool | None = None,
    device: str = "auto",
    trust_code: bool = False,
) -> pd.DataFrame:
    """A row for each named image: its probabilities, its most likely class and the rule's call."""
    scores = ensemble_probabilities(run, list(images.values()), fold, dihedral, device, trust_code)
    return unlabelled_table(list(images), scores, run.record.classes, run.record.negative, run.rule)
