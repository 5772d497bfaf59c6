"""A run's fold ensemble on new images."""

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
    run: Run, paths: Sequence[Path], fold: int | None = None, dihedral: bool | None = None
) -> np.ndarray:
    networks = [load_classifier(folder.model) for folder in run.chosen_folds(fold)]
    if dihedral is None:
        dihedral = run.config.evaluation.dihedral
    frames = in_parallel(partial(load_image, size=networks[0].spec.size), paths)
    frames = progress(frames, "Predicting", len(paths), unit="image")
    return probabilities(networks, frames, dihedral, choose_device())


def predict_images(
    run: Run, images: Mapping[str, Path], fold: int | None, dihedral: bool | None
) -> pd.DataFrame:
    record = run.record
    scores = ensemble_probabilities(run, list(images.values()), fold, dihedral)
    rule = run.rule
    return unlabelled_table(list(images), scores, record.classes, record.negative, rule)
