"""Checks of folds that need no pixels, cheap enough for every `fit`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from crohnlab.data.classes import Classes
from crohnlab.data.fold_checks import (
    NEAR_IN_ORDER,
    FoldChecks,
    MissingClasses,
    NeighbourBaseline,
    TwoLabels,
)
from crohnlab.data.frame_set import FrameSet
from crohnlab.data.groups import Groups
from crohnlab.data.identity import ID_COLUMNS, id_keys, same_ids, widest_id
from crohnlab.data.splits import fold_numbers, fold_rows

LEAKY_NEIGHBOUR_SHARE = 0.25
LEAKY_MARGIN = 0.1  # over always answering the commonest class


def shared_across_folds(splits: pd.DataFrame, column: str) -> list[str]:
    """The values of `column` that are in more than one fold."""
    if column not in splits:
        return []
    folds = splits["fold"].groupby(same_ids(splits[column])).nunique()
    return sorted(value for value in folds.index[folds > 1] if value)


def frames_with_two_labels(splits: pd.DataFrame) -> list[TwoLabels]:
    """Identical files, or rows of one frame, that differ in label."""
    key = "checksum" if "checksum" in splits else "image"
    conflicting = splits[splits.groupby(key)["label"].transform("nunique") > 1]
    return [
        TwoLabels(sorted(set(rows["image"])), sorted(set(rows["label"])))
        for _, rows in conflicting.groupby(key, sort=False)
    ]


def missing_classes(splits: pd.DataFrame, classes: Classes) -> list[MissingClasses]:
    """The classes that each fold's training and test sets lack."""
    gaps = []
    for fold in fold_numbers(splits["fold"]):
        rows = fold_rows(splits, fold)
        for part, positions in (("training", rows.train), ("test", rows.test)):
            present = set(splits["label"].iloc[positions].unique())
            if absent := [name for name in classes.names if name not in present]:
                gaps.append(MissingClasses(fold, part, absent))
    return gaps


def neighbour_baseline(splits: pd.DataFrame, classes: Classes) -> NeighbourBaseline:
    """Score copying the label of the nearest-numbered frame of another fold, with no pixels.

    Frames are numbered by the last digits of their names where those rise with the natural order
    of the names, and by that order otherwise. A tie goes to the earlier frame.
    """
    digits = splits["image"].str.extract(r"(\d{1,15})\D*$")[0].astype(float)
    numbered = digits.notna().all() and digits.is_monotonic_increasing and digits.is_unique
    position = digits.to_numpy() if numbered else np.arange(len(splits), dtype=float)
    folds, labels = splits["fold"].to_numpy(), splits["label"].to_numpy()
    nearest = np.empty(len(splits), int)
    for fold in np.unique(folds):
        own, others = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        following = np.searchsorted(others, own)
        before, after = others[(following - 1).clip(0)], others[following.clip(0, len(others) - 1)]
        closer = abs(position[own] - position[before]) <= abs(position[after] - position[own])
        nearest[own] = np.where(closer, before, after)
    normal = labels == classes.negative
    accuracy = (labels == labels[nearest]).mean()
    recordings = _recordings(splits, digits)
    is_close = abs(position - position[nearest]) <= NEAR_IN_ORDER
    near = (is_close & (recordings == recordings[nearest])).mean()
    commonest = splits["label"].value_counts(normalize=True).max()
    # Names that spell the class put like beside like without saying anything of the recording.
    label_runs = 1 + (labels[1:] != labels[:-1]).sum()
    informative = accuracy > commonest + LEAKY_MARGIN and label_runs > len(classes.names)
    return NeighbourBaseline(
        binary_accuracy=float((normal == normal[nearest]).mean()) if classes.negative else None,
        accuracy=float(accuracy),
        share_near_another_fold=float(near),
        leaks=bool(informative and near > LEAKY_NEIGHBOUR_SHARE),
    )


def _recordings(splits: pd.DataFrame, numbers: pd.Series) -> np.ndarray:
    """A code for each stretch of frames. Frames of two known videos are no neighbours at all."""
    column = widest_id(splits.filter(items=["patient", "video"]))
    ids = id_keys(splits[column]) if column else pd.Series("", index=splits.index)
    restarts = (numbers.diff() < 0).cumsum().astype(str)
    return pd.factorize(ids.where(ids != "", "\0" + restarts))[0]


def check_ids(table: pd.DataFrame, basis: str | None) -> FoldChecks:
    """The ids that are in several folds, for any table with a `fold` column.

    Args:
        table: Splits or predictions, with any of the id columns.
        basis: The id column that every frame has, if there is one.
    """
    if "patient" in table and "video" in table:  # each patient may have a video named 1
        owners = id_keys(table["patient"]).groupby(id_keys(table["video"])).transform("nunique")
        table = table.assign(video=table["video"].where(owners == 1, ""))
    return FoldChecks(
        shared_patients=shared_across_folds(table, "patient"),
        shared_videos=shared_across_folds(table, "video"),
        shared_groups=shared_across_folds(table, "group") if basis == "group" else [],
        known_ids=basis if basis in ID_COLUMNS else None,
    )


def check_folds(splits: pd.DataFrame, frame_set: FrameSet, groups: Groups) -> FoldChecks:
    """Everything that can be checked without comparing pixels again."""
    classes, folds = frame_set.classes, splits["fold"].to_numpy()
    copies = splits.groupby("checksum")["fold"].nunique() if "checksum" in splits else pd.Series()
    first, second = groups.alike_neighbours.T
    names_follow_time = frame_set.layout.kind != "folders"  # there, they begin with the class
    return replace(
        check_ids(splits, groups.basis),
        shared_files=int((copies > 1).sum()),
        parted_neighbours=int((folds[first] != folds[second]).sum()),
        two_labels=[*frame_set.two_labels, *frames_with_two_labels(splits)],
        missing_classes=missing_classes(splits, classes),
        neighbour_baseline=neighbour_baseline(splits, classes) if names_follow_time else None,
    )
