"""A run's fold ensemble on new images."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.config.loading import read_saved_config
from crohnlab.files.images import load_image, map_images
from crohnlab.models.classifier import load_classifier
from crohnlab.models.hardware import choose_device, keep_freed_memory
from crohnlab.models.inference import probabilities
from crohnlab.progress import progress
from crohnlab.runs.decision import DecisionRule
from crohnlab.runs.predictions import unlabelled_table
from crohnlab.runs.run import RunFolder


def ensemble_probabilities(
    run: RunFolder, paths: Sequence[Path], fold: int | None = None, dihedral: bool | None = None
) -> np.ndarray:
    keep_freed_memory()
    networks = [load_classifier(folder.model) for folder in run.chosen_folds(fold)]
    if dihedral is None:
        dihedral = read_saved_config(run.config).evaluation.dihedral
    frames = map_images(partial(load_image, size=networks[0].spec.size), paths)
    frames = progress(frames, "Predicting", len(paths), unit="image")
    return probabilities(networks, frames, dihedral, choose_device())


def predict_images(
    run: RunFolder, images: Mapping[str, Path], fold: int | None, dihedral: bool | None
) -> pd.DataFrame:
    record = run.read_record()
    scores = ensemble_probabilities(run, list(images.values()), fold, dihedral)
    rule = DecisionRule.of(read_saved_config(run.config))
    return unlabelled_table(list(images), scores, record["classes"], record["negative"], rule)
