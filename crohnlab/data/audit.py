"""Checks of a data set and its folds, with no training."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from crohnlab.config.data_settings import DataConfig
from crohnlab.data import questions, similarity
from crohnlab.data.fold_checks import FoldChecks
from crohnlab.data.frame_set import FrameSet, read_frame_set
from crohnlab.data.groups import find_groups, thumbnails
from crohnlab.data.layouts import read_layout
from crohnlab.data.leakage import check_folds
from crohnlab.data.splits import fold_names, make_splits
from crohnlab.data.summary import reading_notes

LISTED_PAIRS = 1000


@dataclass(frozen=True)
class SimilarPair:
    """Two frames that are near-duplicates, with the fold and the label of each."""

    images: list[str]
    folds: list[int]
    labels: list[str]
    similarity: float
    identical: bool


@dataclass(frozen=True)
class NearDuplicates:
    """The pairs of frames that look the same, and the sets that they form."""

    pairs: int
    across_folds: int
    with_two_labels: int
    sets: list[list[str]]
    worst: list[SimilarPair]  # those across folds first, and then the most alike


@dataclass(frozen=True)
class Audit:
    """A data set, the folds that `fit` would give it, and what is wrong with them."""

    frame_set: FrameSet
    splits: pd.DataFrame
    split: str  # "grouped" or "official"
    grouped_by: str
    checks: FoldChecks
    near_duplicates: NearDuplicates | None  # None if no image was opened

    def by_class(self) -> pd.DataFrame:
        """How many `frames` and `groups` each class has."""
        counts = self.splits.groupby("label")["group"].agg(frames="size", groups="nunique")
        return counts.reindex(self.frame_set.classes.names, fill_value=0)

    def as_stored(self) -> dict[str, Any]:
        """What `audit --json` prints."""
        return {
            "verdict": self.checks.verdict.value,
            "frames": len(self.splits),
            "groups": self.splits["group"].nunique(),
            "grouped_by": self.grouped_by,
            "split": self.split,
            "fold_names": fold_names(self.frame_set),
            "synthetic": self.frame_set.layout.is_synthetic,
            "excluded": dict(self.frame_set.excluded),
            "notes": reading_notes(self.frame_set),
            "classes": self.by_class().to_dict("index"),
            **vars(self.checks),
            "near_duplicates": self.near_duplicates,
            "leaks": self.checks.describe_leaks(),
        }


def audit_data(data: DataConfig, tables_only: bool = False) -> Audit:
    """Read the data as `fit` would, make its folds, and check them.

    With `tables_only`, or if most of the images are absent, no pixels are compared.
    """
    frame_set = read_frame_set(data, read_layout(data, open_images=not tables_only))
    questions.ask_about_labels(frame_set, data)
    questions.ask_about_ids(frame_set, data)
    pairs = None
    if frame_set.layout.files.has_most_files(frame_set.frames):
        frame_set.count_unlisted(data)
        if not tables_only:
            frame_set.attach_files(data)
            pairs = similarity.similar_pairs(thumbnails(frame_set.frames, data))
    else:
        frame_set.notes.append(
            f"Most of the images are not in {frame_set.layout.folder}, where `fit` would seek "
            f"them. The table's first is '{frame_set.frames['image'].iloc[0]}'."
        )
    if data.boxes and pairs is None:
        frame_set.notes.append("The boxes were not read, since they need the images.")
    groups = find_groups(frame_set, data, pairs)
    splits = make_splits(frame_set, groups, data)
    checks = check_folds(splits, frame_set, groups)
    duplicates = None if pairs is None else _duplicates(splits, similarity.near_duplicates(pairs))
    if duplicates:
        checks = replace(checks, shared_near_duplicates=duplicates.across_folds)
    return Audit(frame_set, splits, data.split, groups.basis, checks, duplicates)


def _duplicates(splits: pd.DataFrame, links: pd.DataFrame) -> NearDuplicates:
    def sides(column: str) -> np.ndarray:
        return splits[column].to_numpy()[links[["a", "b"]].to_numpy()]

    images, folds, labels, checksums = map(sides, ("image", "fold", "label", "checksum"))
    across = folds[:, 0] != folds[:, 1]
    worst = [
        SimilarPair(
            images=images[row].tolist(),
            folds=folds[row].tolist(),
            labels=labels[row].tolist(),
            similarity=float(links["similarity"].iloc[row]),
            identical=checksums[row, 0] == checksums[row, 1],
        )
        for row in np.argsort(~across, kind="stable")[:LISTED_PAIRS]
    ]
    sets = splits["image"].groupby(similarity.components(len(splits), links["a"], links["b"]))
    return NearDuplicates(
        pairs=len(links),
        across_folds=int(across.sum()),
        with_two_labels=int((labels[:, 0] != labels[:, 1]).sum()),
        sets=[names for names in sets.agg(list) if len(names) > 1],
        worst=worst,
    )
