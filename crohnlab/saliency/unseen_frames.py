"""Frames that a run's networks did not learn from, to check their maps on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.data.classes import Classes
from crohnlab.data.splits import HOLDOUT
from crohnlab.errors import UserError, counted, listed
from crohnlab.files.images import checksum, collect_images
from crohnlab.files.parallel import in_parallel
from crohnlab.runs.frames import with_files
from crohnlab.runs.outside import find_overlap, prepare_outside
from crohnlab.runs.run import Run
from crohnlab.runs.table_options import TableOptions


@dataclass(frozen=True)
class OutsideSet:
    """A labelled data set from elsewhere, and how to read it, as `evaluate --data` takes one."""

    source: Path
    mapping: Mapping[str, str] = field(default_factory=dict)  # its labels, to the run's classes
    tables: TableOptions = field(default_factory=TableOptions)


def own_frames(run: Run, fold: int) -> pd.DataFrame:
    """One fold's test frames, or the holdout, with their files. Changed files are refused."""
    return with_files(run, run.splits[run.splits["fold"] == fold])


def frames_no_fold_saw(
    run: Run, data: OutsideSet | None = None, images: list[Path] | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Outside data, unlabelled images, or else the holdout; and notes on what was left out."""
    if data and images:
        raise UserError("Give outside frames with either --data or --images, and not with both.")
    if data:
        outside = prepare_outside(run, data.source, data.mapping, data.tables)
        return outside.dataset.frames, outside.notes
    if images:
        return _unlabelled_frames(run, collect_images(images))
    if not (run.splits["fold"] == HOLDOUT).any():
        raise UserError(
            f"Every frame of {run.path} was in some fold's training set, and a network's map "
            "of a frame that it learned is no test. Give other frames with --data or "
            "--images, or train with data.holdout=0.1."
        )
    return own_frames(run, HOLDOUT), []


def _unlabelled_frames(run: Run, images: dict[str, Path]) -> tuple[pd.DataFrame, list[str]]:
    frames = pd.DataFrame(
        {
            "image": list(images),
            "path": map(str, images.values()),
            "checksum": list(in_parallel(checksum, images.values())),
        }
    )
    overlap = find_overlap(run, frames)
    seen = {name for names in overlap.values() for name in names or ()}
    if len(seen) == len(frames):
        raise UserError(f"{run.path} was trained on all of these images. Give others.")
    notes = ["These images have no labels or groups: they count as predicted, and as independent."]
    if seen:
        notes.append(f"This leaves out {counted(len(seen), 'image')} found in the training data.")
    if unchecked := [cause for cause, names in overlap.items() if names is None]:
        notes.append(
            "The training frames have moved or changed, so this kind of overlap with them was not "
            f"checked: {listed(unchecked)}."
        )
    return frames[~frames["image"].isin(seen)].assign(label="", group=frames["image"]), notes


def balanced_sample(frames: pd.DataFrame, count: int, classes: Classes) -> pd.DataFrame:
    """A fixed sample with as many normal frames as lesions, as far as they last."""
    shuffled = frames.iloc[np.random.default_rng(0).permutation(len(frames))]
    kinds = shuffled["label"] == classes.negative if classes.negative else shuffled["label"]
    turn = shuffled.groupby(kinds.to_numpy()).cumcount().to_numpy()
    return shuffled.iloc[np.argsort(turn, kind="stable")[:count]].sort_index()
