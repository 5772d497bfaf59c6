"""The `complexity measure` verb: the folds of a run or a sweep, as one table of models."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.complexity.report import measures_table
from crohnlab.data.splits import fold_rows
from crohnlab.errors import UserError, listed
from crohnlab.files.formats import read_stored, write_versioned
from crohnlab.files.images import load_image
from crohnlab.files.outputs import own_outputs
from crohnlab.files.parallel import in_parallel
from crohnlab.files.plain import to_plain
from crohnlab.files.sheets import write_csv
from crohnlab.progress import progress
from crohnlab.reporting.document import Block, Notes
from crohnlab.runs.fold_folder import FoldFolder
from crohnlab.runs.frames import with_files
from crohnlab.runs.predictions import read_predictions
from crohnlab.runs.run import Run
from crohnlab.runs.sweep_record import is_sweep, members_or_run
from crohnlab.tracking.wandb_runs import log_analysis

MAX_TRAINING_BYTES = 8 * 2**30
VERB = "complexity measure"


@dataclass(frozen=True)
class FoldMeasures:
    """What was measured of one fold: the part of its `complexity.json` that the table shows."""

    values: dict[str, float | None]  # None where unavailable
    train_size: int
    test_size: int
    train_error: float
    test_error: float
    notes: list[str]  # why anything is unavailable


@dataclass(frozen=True)
class MeasuredModels:
    """A table with a row for each model, and notes on what is missing from it."""

    models: pd.DataFrame
    notes: list[str]

    def as_stored(self) -> dict[str, object]:
        """The form that `--json` prints."""
        return {"models": self.models.to_dict("records"), "notes": self.notes}

    def blocks(self) -> list[Block]:
        """The table and the notes that the verb prints."""
        return [measures_table(self.models), Notes(self.notes)]


def measure_folder(
    folder: Path, adjust: bool = False, device: str = "auto", trust_code: bool = False
) -> MeasuredModels:
    """Measure each converged fold of a run or a sweep. A fold's result is kept, and reused.

    Args:
        folder: A run's or a sweep's folder.
        adjust: Whether to adjust each measure for the size of the training set.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        trust_code: Whether to import a network class that a run names.
    """
    rows, causes = [], Counter[str]()
    left_out: dict[str, list[str]] = {"Not finished": [], "Never converged": []}
    for member in progress(members_or_run(folder), "Measuring"):
        if is_sweep(folder) and not member.run.metrics.exists():
            left_out["Not finished"].append(member.name)
            continue
        for fold in member.run.finished_folds():
            if fold.outcome().converged is False:
                left_out["Never converged"].append(f"{member.name}/{fold.path.name}")
                continue
            if not fold.complexity.exists():
                _measure_fold(member.run, fold, device, trust_code)
            measures = read_stored(fold.complexity, FoldMeasures)
            rows.append(_model_row(member.levels, fold.number, measures, adjust))
            causes.update(measures.notes)
    notes = [f"{cause} ({models:,} of {len(rows):,} models)" for cause, models in causes.items()]
    notes += [f"{why}, and left out: {listed(names)}." for why, names in left_out.items() if names]
    if not rows:
        raise UserError(f"{folder} has no model to measure. {' '.join(notes)} Train for longer.")
    return MeasuredModels(pd.DataFrame(rows), notes)


def save_measures(measured: MeasuredModels, folder: Path, out: Path, overwrite: bool) -> None:
    """Write the table of a run's or a sweep's models, and send its summary to W&B."""
    content = measured.models.to_csv(index=False, lineterminator="\n").encode()
    loses_nothing = out.is_file() and out.read_bytes() == content
    with own_outputs(VERB, [out], overwrite or loses_nothing):
        write_csv(out, measured.models)
    log_analysis(folder, "complexity", [measures_table(measured.models)])


def size_adjusted(values: dict[str, float], m: int) -> dict[str, float]:
    """The measures as Dziugaite et al. (2020) compare them across training sets of m frames."""
    return {
        name: (value - math.log(m)) / 2 if name.startswith("log_") else (value / m) ** 0.5
        for name, value in values.items()
    }


def _model_row(
    levels: dict[str, str], fold: int, measures: FoldMeasures, adjust: bool
) -> dict[str, object]:
    values = {name: math.nan if value is None else value for name, value in measures.values.items()}
    return {
        **levels,
        "fold": fold,
        "repeat": f"seed{levels.get('seed', '')}-fold{fold}",
        "train_size": measures.train_size,
        "test_size": measures.test_size,
        "train_error": measures.train_error,
        "test_error": measures.test_error,
        "gap": measures.test_error - measures.train_error,
        **(size_adjusted(values, measures.train_size) if adjust else values),
    }


def _measure_fold(run: Run, fold: FoldFolder, device: str, trust_code: bool) -> None:
    import torch  # slow to import, and not needed for folds that are already measured

    from crohnlab.complexity.measures import measure
    from crohnlab.models.classifier import load_classifier
    from crohnlab.models.hardware import choose_device

    trained = load_classifier(fold.model, trust_code).to(choose_device(device))
    initial = load_classifier(fold.initial, trust_code) if fold.initial.exists() else None
    frames, labels = _training_set(run, fold)
    measured = measure(trained, initial, torch.from_numpy(frames), torch.from_numpy(labels))
    tested = read_predictions(fold.predictions)
    sizes_and_error = {
        "train_size": len(labels),
        "test_size": len(tested.table),
        "test_error": (tested.probabilities.argmax(axis=1) != tested.truth).mean(),
    }
    write_versioned(fold.complexity, to_plain(measured) | sizes_and_error)


def _training_set(run: Run, fold: FoldFolder) -> tuple[np.ndarray, np.ndarray]:
    """The fold's training frames as uint8 (m, H, W, 3), and each one's class."""
    data = run.config.data
    rows = fold_rows(run.splits, fold.number, data).train
    if len(rows) * data.size**2 * 3 > MAX_TRAINING_BYTES:
        raise UserError(
            f"The training frames of {run.path} are over the limit of 8 GB for measuring. Train "
            "with a smaller data.size or data.train_size."
        )
    training = with_files(run, run.splits.iloc[rows])
    decoded = in_parallel(partial(load_image, size=data.size), map(Path, training["path"]))
    frames = np.fromiter(decoded, np.dtype((np.uint8, (data.size, data.size, 3))), len(rows))
    return frames, pd.Index(run.classes.names).get_indexer(training["label"])
