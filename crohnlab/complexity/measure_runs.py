"""Measuring the folds of a run or a sweep, into one table of models."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from crohnlab.complexity.measures import measure
from crohnlab.config.loading import read_saved_config
from crohnlab.data.cache import FrameCache
from crohnlab.data.splits import fold_rows
from crohnlab.errors import UserError, listed
from crohnlab.files.atomic import write_json
from crohnlab.files.formats import FORMAT_VERSION, read_versioned
from crohnlab.models.classifier import load_classifier
from crohnlab.models.hardware import choose_device, keep_freed_memory
from crohnlab.progress import progress
from crohnlab.runs.predictions import read_predictions
from crohnlab.runs.run import SWEEP_RECORD, FoldFolder, RunFolder
from crohnlab.training.experiment import plan_experiment

MAX_TRAINING_BYTES = 8 * 2**30


def measure_folder(folder: Path, adjust: bool) -> tuple[pd.DataFrame, list[str]]:
    """A row for each converged fold, and notes. A fold is measured once, and its result kept."""
    keep_freed_memory()
    is_sweep = (folder / SWEEP_RECORD).exists()
    runs = read_versioned(folder / SWEEP_RECORD)["runs"] if is_sweep else {".": {}}
    rows, notes = [], []
    left_out: dict[str, list[str]] = {"Not finished": [], "Never converged": []}
    for name, levels in progress(runs.items(), "Measuring"):
        run = RunFolder(folder / name)
        if is_sweep and not run.metrics.exists():
            left_out["Not finished"].append(name)
            continue
        for fold in run.finished_folds():
            if read_versioned(fold.done).get("converged") is False:
                left_out["Never converged"].append(f"{name}/{fold.path.name}")
                continue
            if not fold.complexity.exists():
                write_json(fold.complexity, {"format": FORMAT_VERSION, **_measure_fold(run, fold)})
            saved = read_versioned(fold.complexity)
            values = {
                key: math.nan if value is None else value for key, value in saved["values"].items()
            }
            outcomes = {
                key: saved[key] for key in ("train_size", "test_size", "train_error", "test_error")
            }
            gap = saved["test_error"] - saved["train_error"]
            values = size_adjusted(values, saved["train_size"]) if adjust else values
            repeat = f"seed{levels.get('seed', '')}-fold{fold.number}"
            rows.append(
                levels | {"fold": fold.number, "repeat": repeat} | outcomes | {"gap": gap} | values
            )
            notes += saved["notes"]
    notes = [
        f"{note} ({notes.count(note):,} of {len(rows):,} models)" for note in dict.fromkeys(notes)
    ]
    notes += [f"{why}, and left out: {listed(names)}." for why, names in left_out.items() if names]
    if not rows:
        raise UserError(f"{folder} has no model to measure. {' '.join(notes)} Train for longer.")
    return pd.DataFrame(rows), notes


def size_adjusted(values: dict[str, float], m: int) -> dict[str, float]:
    return {
        name: (value - math.log(m)) / 2 if name.startswith("log_") else (value / m) ** 0.5
        for name, value in values.items()
    }


def _measure_fold(run: RunFolder, fold: FoldFolder) -> dict[str, Any]:
    config = read_saved_config(run.config)
    config.out = str(run.path)
    experiment = plan_experiment(config, quiet=True)  # which refuses data that has changed since
    rows = fold_rows(experiment.splits, fold.number, config.data).train
    if len(rows) * config.data.size**2 * 3 > MAX_TRAINING_BYTES:
        raise UserError(
            f"The training frames of {run.path} are over the limit of 8 GB for measuring."
        )
    cache = FrameCache(experiment.dataset.frames, config.data.size, config.data)
    frames = torch.from_numpy(np.stack([cache[row] for row in rows]))
    labels = torch.from_numpy(experiment.dataset.targets()[rows].argmax(axis=1))
    initial = load_classifier(fold.initial) if fold.initial.exists() else None
    found = measure(load_classifier(fold.model).to(choose_device()), initial, frames, labels)
    tested = read_predictions(fold.predictions, respell=False)
    test_error = (tested.probabilities.argmax(axis=1) != tested.truth).mean()
    return asdict(found) | {
        "train_size": len(rows),
        "test_size": len(tested.table),
        "test_error": test_error,
    }
