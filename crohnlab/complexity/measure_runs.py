"""Measuring the folds of a run or a sweep, into one table of models."""

import math
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from crohnlab.complexity.measures import measure
from crohnlab.data.splits import fold_rows
from crohnlab.errors import UserError, listed
from crohnlab.files.atomic import write_json
from crohnlab.files.formats import FORMAT_VERSION, read_versioned
from crohnlab.files.images import load_image
from crohnlab.files.parallel import in_parallel
from crohnlab.models.classifier import load_classifier
from crohnlab.models.hardware import choose_device
from crohnlab.progress import progress
from crohnlab.runs.fold_folder import FoldFolder
from crohnlab.runs.frames import with_files
from crohnlab.runs.predictions import read_predictions
from crohnlab.runs.run import Run
from crohnlab.runs.sweep_record import is_sweep, members_or_run

MAX_TRAINING_BYTES = 8 * 2**30


def measure_folder(folder: Path, adjust: bool) -> tuple[pd.DataFrame, list[str]]:
    """A row for each converged fold, and notes. A fold is measured once, and its result kept."""
    rows, notes = [], []
    left_out: dict[str, list[str]] = {"Not finished": [], "Never converged": []}
    for member in progress(members_or_run(folder), "Measuring"):
        name, levels, run = member.name, member.levels, member.run
        if is_sweep(folder) and not run.metrics.exists():
            left_out["Not finished"].append(name)
            continue
        for fold in run.finished_folds():
            if fold.outcome().converged is False:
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


def _measure_fold(run: Run, fold: FoldFolder) -> dict[str, Any]:
    config = run.config
    rows = fold_rows(run.splits, fold.number, config.data).train
    if len(rows) * config.data.size**2 * 3 > MAX_TRAINING_BYTES:
        raise UserError(
            f"The training frames of {run.path} are over the limit of 8 GB for measuring."
        )
    training = with_files(run, run.splits.iloc[rows])
    decode = partial(load_image, size=config.data.size)
    frames = torch.from_numpy(np.stack([*in_parallel(decode, map(Path, training["path"]))]))
    labels = torch.from_numpy(pd.Index(run.classes.names).get_indexer(training["label"]))
    initial = load_classifier(fold.initial) if fold.initial.exists() else None
    found = measure(load_classifier(fold.model).to(choose_device()), initial, frames, labels)
    tested = read_predictions(fold.predictions, respell=False)
    test_error = (tested.probabilities.argmax(axis=1) != tested.truth).mean()
    return asdict(found) | {
        "train_size": len(rows),
        "test_size": len(tested.table),
        "test_error": test_error,
    }
