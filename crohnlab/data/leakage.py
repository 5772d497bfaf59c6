"""Checks of folds that need no pixels, cheap enough for every `fit`."""

from typing import Any

import numpy as np
import pandas as pd

from crohnlab.data.classes import Classes
from crohnlab.data.splits import fold_numbers, fold_rows
from crohnlab.errors import listed

NEAR_IN_ORDER = 5
LEAKY_NEIGHBOUR_SHARE = 0.25
LEAKY_MARGIN = 0.1  # over always answering the commonest class


def shared_across_folds(splits: pd.DataFrame, column: str) -> list[str]:
    """The values of `column` that are in more than one fold."""
    if column not in splits:
        return []
    known = splits[splits[column] != ""]
    by_value = known.groupby(known[column].str.casefold())
    return sorted(by_value[column].first()[by_value["fold"].nunique() > 1])


def frames_with_two_labels(splits: pd.DataFrame) -> list[dict[str, Any]]:
    key = "checksum" if "checksum" in splits else "image"
    conflicting = splits[splits.groupby(key)["label"].transform("nunique") > 1]
    return [
        {"images": sorted(set(rows["image"])), "labels": sorted(set(rows["label"]))}
        for _, rows in conflicting.groupby(key, sort=False)
    ]


def missing_classes(splits: pd.DataFrame, classes: Classes) -> list[dict[str, Any]]:
    found = []
    for fold in fold_numbers(splits["fold"]):
        rows = fold_rows(splits, fold)
        for part, positions in (("training", rows.train), ("test", rows.test)):
            present = set(splits["label"].iloc[positions].unique())
            if absent := [name for name in classes.names if name not in present]:
                found.append({"fold": fold, "part": part, "classes": absent})
    return found


def neighbour_baseline(splits: pd.DataFrame, classes: Classes) -> dict[str, Any]:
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
    near = (abs(position - position[nearest]) <= NEAR_IN_ORDER).mean()
    commonest = splits["label"].value_counts(normalize=True).max()
    # Names that spell the class put like beside like without saying anything of the recording.
    label_runs = 1 + (labels[1:] != labels[:-1]).sum()
    informative = accuracy > commonest + LEAKY_MARGIN and label_runs > len(classes.names)
    return {
        "binary_accuracy": (normal == normal[nearest]).mean() if classes.negative else None,
        "accuracy": accuracy,
        "share_near_another_fold": near,
        "leaks": bool(informative and near > LEAKY_NEIGHBOUR_SHARE),
    }


def check_folds(splits: pd.DataFrame, classes: Classes, ordered: bool) -> dict[str, Any]:
    """`ordered`: the frames' names follow the order of recording, as far as is known."""
    if "patient" in splits and "video" in splits:  # each patient may have a video named 1
        owners = splits["patient"].str.casefold().groupby(splits["video"]).transform("nunique")
        splits = splits.assign(video=splits["video"].where(owners == 1, ""))
    return {
        "shared_patients": shared_across_folds(splits, "patient"),
        "shared_videos": shared_across_folds(splits, "video"),
        "shared_files": len(shared_across_folds(splits, "checksum")),
        "two_labels": frames_with_two_labels(splits),
        "missing_classes": missing_classes(splits, classes),
        "neighbour_baseline": neighbour_baseline(splits, classes) if ordered else None,
    }


def describe_leaks(checks: dict[str, Any]) -> list[str]:
    found = [
        f"{len(ids):,} {kind} are in more than one fold: {listed(ids)}."
        for kind in ("patients", "videos")
        if (ids := checks[f"shared_{kind}"])
    ]
    if checks["shared_files"]:
        found.append(f"{checks['shared_files']:,} files have an identical copy in another fold.")
    neighbours = checks["neighbour_baseline"]
    if neighbours and neighbours["leaks"]:
        found.append(describe_neighbours(neighbours))
    return found


def describe_neighbours(neighbours: dict[str, Any]) -> str:
    binary = neighbours["binary_accuracy"]
    return (
        f"{neighbours['share_near_another_fold']:.1%} of the frames are within {NEAR_IN_ORDER} "
        "numbers of another fold's. Copying the nearest one's label, with no pixels, scores "
        f"{neighbours['accuracy']:.1%}"
        + ("." if binary is None else f" ({binary:.1%} for lesion or normal).")
    )


def describe_gaps(checks: dict[str, Any]) -> list[str]:
    found = [
        f"Fold {gap['fold']} has no {listed(gap['classes'])} in its {gap['part']} set."
        for gap in checks["missing_classes"]
    ]
    if conflicts := checks["two_labels"]:
        names = listed(" = ".join(conflict["images"]) for conflict in conflicts)
        found.append(f"{len(conflicts):,} frames have two different labels: {names}.")
    return found
