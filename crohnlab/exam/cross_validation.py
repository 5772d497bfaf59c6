"""The cross-validated figures and operating curve that an exported model carries."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from crohnlab.exam.operating import CrossValidated, OperatingPoint, operating_curve
from crohnlab.files.images import load_image
from crohnlab.files.parallel import in_parallel
from crohnlab.models.classifier import load_classifier
from crohnlab.models.inference import probabilities
from crohnlab.progress import progress
from crohnlab.runs.fold_folder import FINAL, FoldFolder
from crohnlab.runs.frames import FramesMoved, with_files
from crohnlab.runs.predictions import Predictions, pool_folds
from crohnlab.runs.run import Run
from crohnlab.stats.jackknife import estimate
from crohnlab.stats.roc import auroc

TURNED_NOTE = (
    "Cross-validation averaged several orientations of each frame, and this model scores one, so "
    "expect a lower sensitivity. The run's frames or networks were not at hand to score again."
)


def cross_validate(
    run: Run, folds: Sequence[FoldFolder], int8: bool, trust_code: bool, device: torch.device
) -> tuple[CrossValidated | None, list[OperatingPoint]]:
    """The run's figures and operating curve, for a model made of these folds.

    A single fold's model takes them from the other folds' frames, where there are any, so that its
    own test frames remain a fair test of a threshold chosen on the curve.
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
    notes = _limits(folds, tested, int8)
    if run.config.evaluation.dihedral:
        if upright := _upright(run, tested, trust_code, device):
            tested = upright
        else:
            notes.append(TURNED_NOTE)
    figures = CrossValidated(
        folds=sorted(map(int, tested.table["fold"].unique())),
        frames=len(tested.table),
        groups=tested.table["group"].nunique(),
        auroc=estimate(auroc(tested.positive, tested.scores, tested.codes)),
        point=OperatingPoint.measure(tested, None),
        notes=notes,
    )
    return figures, operating_curve(tested)


def _upright(
    run: Run, tested: Predictions, trust_code: bool, device: torch.device
) -> Predictions | None:
    """The held-out frames scored in one orientation, as an export scores, if they are at hand.

    A mean over turns lifts the lowest scores of lesions, so its thresholds would be too high.
    """
    numbers = tested.table["fold"].to_numpy()
    models = {number: run.fold(number).model for number in np.unique(numbers)}
    if not all(model.is_file() for model in models.values()):
        return None
    try:
        paths = with_files(run, tested.table)["path"].map(Path)
    except FramesMoved:
        return None
    scores = np.empty_like(tested.probabilities)
    load = partial(load_image, size=run.config.data.size)
    for number, model in models.items():
        own = numbers == number
        frames = progress(in_parallel(load, paths[own]), f"Scoring fold {number}", own.sum())
        scores[own] = probabilities([load_classifier(model, trust_code)], frames, False, device)
    return replace(tested, probabilities=scores)


def _limits(folds: Sequence[FoldFolder], tested: Predictions, int8: bool) -> list[str]:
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
        "These figures are those of float32 networks, and this model is in int8.": int8,
    }
    return [sentence for sentence, applies in limits.items() if applies]
