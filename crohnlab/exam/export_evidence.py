"""What an export takes from its run besides the networks: frames, and cross-validated figures."""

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
from crohnlab.exam.operating import CrossValidated, OperatingPoint, operating_curve
from crohnlab.files.images import load_image
from crohnlab.files.parallel import in_parallel
from crohnlab.runs.fold_folder import FINAL, FoldFolder
from crohnlab.runs.frames import FramesMoved, with_files
from crohnlab.runs.predictions import Predictions, pool_folds
from crohnlab.runs.run import Run
from crohnlab.stats.jackknife import estimate
from crohnlab.stats.roc import auroc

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
                f"int8 is calibrated and checked on the frames of {run.path}, which are not "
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


def cross_validate(
    run: Run, folds: Sequence[FoldFolder]
) -> tuple[CrossValidated | None, list[OperatingPoint]]:
    """The run's figures and operating curve, for a model made of these folds.

    A single fold's model takes them from the other folds' predictions, where there are any, so that
    its own test frames remain a fair test of a threshold chosen on the curve.
    """
    if run.record.negative is None or not any(
        run.fold(number).done.is_file() for number in run.record.folds
    ):
        return None, []
    tested = pool_folds(run)
    if len(folds) == 1 and (others := (tested.table["fold"] != folds[0].number).to_numpy()).any():
        tested = tested.take(others)
    if tested.positive.all() or not tested.positive.any():
        return None, []
    figures = CrossValidated(
        folds=sorted(map(int, tested.table["fold"].unique())),
        frames=len(tested.table),
        groups=tested.table["group"].nunique(),
        auroc=estimate(auroc(tested.positive, tested.scores, tested.codes)),
        point=OperatingPoint.measure(tested, None),
        notes=_limits(run, folds, tested),
    )
    return figures, operating_curve(tested)


def _limits(run: Run, folds: Sequence[FoldFolder], tested: Predictions) -> list[str]:
    """In general words, since the run's own notes may name patients and the file is shared."""
    limits = {
        "The run has a known leak between its training and test frames, so these figures are too "
        "high.": bool(tested.leaks),
        "No patient or video links the frames, so the intervals may be too narrow.": (
            tested.independent
        ),
        "These figures are those of the folds' networks. The final model learned from more "
        "frames, and its scores may run higher or lower.": folds[0].number == FINAL,
        "These figures are those of single networks. This model is the mean of several, whose "
        "scores are less extreme.": len(folds) > 1,
        "Cross-validation scored eight orientations of each frame, and this model scores one.": (
            run.config.evaluation.dihedral
        ),
    }
    return [sentence for sentence, applies in limits.items() if applies]
