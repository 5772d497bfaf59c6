"""The samples of a run's frames on which an export is calibrated and checked."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.data.splits import HOLDOUT, fold_rows
from crohnlab.errors import UserError
from crohnlab.exam.export_check import CheckFrames
from crohnlab.files.images import load_image
from crohnlab.files.parallel import in_parallel
from crohnlab.runs.fold_folder import FINAL, FoldFolder
from crohnlab.runs.frames import FramesMoved, with_files
from crohnlab.runs.run import Run

log = logging.getLogger(__name__)

CHECKED_FRAMES = 1000  # in all, over the folds
CALIBRATION_FRAMES = 128
USUAL_GROUPS, USUAL_FRAMES_IN_A_GROUP = 30, 30


@dataclass(frozen=True)
class ExportFrames:
    """Samples of a run's frames, at the networks' size.

    Attributes:
        training: Training frames, which show the field of view and calibrate int8.
        checked: For each network, the frames that it is checked on.
        usual: Normal training frames, to which exams will be compared.
        usual_groups: The group of each of those.
    """

    training: Sequence[np.ndarray]
    checked: Sequence[CheckFrames]
    usual: Sequence[np.ndarray] = ()
    usual_groups: Sequence[str] = ()


def export_frames(run: Run, folds: Sequence[FoldFolder], int8: bool) -> ExportFrames:
    """Frames that have changed since the run are refused. If they have moved, noise stands in."""
    try:
        frames = _sampled_frames(run, folds)
    except FramesMoved as error:
        if int8:
            raise UserError(
                f"int8 must be checked on the frames of {run.path}, which are not "
                f"where {run.config_file.name} says. Restore them, or export without --int8."
            ) from error
        log.warning(
            "The run's frames have moved, so the export is checked on noise alone. It will not "
            "know the training frames' margins, nor say when an exam looks unlike them."
        )
        size = run.config.data.size
        noise = list(np.random.default_rng(0).integers(0, 256, (16, size, size, 3), np.uint8))
        return ExportFrames(noise, [CheckFrames(noise) for _ in folds])
    if int8 and not frames.checked[0].labels:
        raise UserError(
            f"The final model of {run.path} learned from every frame, so none is left to check "
            "int8 on. Export without --int8, choose a --fold, or train with data.holdout=0.1."
        )
    return frames


def _sampled_frames(run: Run, folds: Sequence[FoldFolder]) -> ExportFrames:
    def load(frames: pd.DataFrame) -> list[np.ndarray]:
        paths = map(Path, with_files(run, frames)["path"]) if len(frames) else ()
        return list(in_parallel(partial(load_image, size=run.config.data.size), paths))

    learned, held_out = zip(*(_learned_and_held_out(run, fold) for fold in folds), strict=True)
    training = load(_sample(learned[0], CALIBRATION_FRAMES))
    tested = [_sample(frames, CHECKED_FRAMES // len(folds)) for frames in held_out]
    checked = [CheckFrames(load(frames) or training, [*frames["label"]]) for frames in tested]
    usual = _usual_sample(pd.concat(learned).drop_duplicates("image"), run.record.negative)
    return ExportFrames(training, checked, load(usual), [*usual["group"]])


def _learned_and_held_out(run: Run, fold: FoldFolder) -> tuple[pd.DataFrame, pd.DataFrame]:
    splits = run.splits
    if fold.number == FINAL:
        return splits[splits["fold"] != HOLDOUT], splits[splits["fold"] == HOLDOUT]
    rows = fold_rows(splits, fold.number)
    return splits.iloc[rows.train], splits.iloc[rows.test]


def _sample(frames: pd.DataFrame, most: int) -> pd.DataFrame:
    return frames.sample(min(most, len(frames)), random_state=0)


def _usual_sample(frames: pd.DataFrame, negative: str | None) -> pd.DataFrame:
    """The same number of normal frames from each of the groups that have the most."""
    normal = _sample(frames[frames["label"] == negative], len(frames))
    normal = normal.groupby("group").head(USUAL_FRAMES_IN_A_GROUP)
    return normal[normal["group"].isin(normal["group"].value_counts().index[:USUAL_GROUPS])]
