"""Checks of a data set and its folds, with no training."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crohnlab.config.data_settings import DataConfig
from crohnlab.data import similarity
from crohnlab.data.frame_set import FrameSet, read_frame_set
from crohnlab.data.groups import find_groups, thumbnails
from crohnlab.data.leakage import check_folds, describe_leaks
from crohnlab.data.splits import make_splits
from crohnlab.files.plain import to_plain

LISTED_PAIRS = 1000


@dataclass
class Audit:
    dataset: FrameSet
    splits: pd.DataFrame
    findings: dict[str, Any]


def audit(data: DataConfig, tables_only: bool = False) -> Audit:
    """Without the images, or with `tables_only`, the pixel checks are skipped and reported so."""
    dataset = read_frame_set(data)
    pairs = None
    if not tables_only and dataset.layout.has_most_files(dataset.frames):
        dataset.attach_files()
        pairs = similarity.similar_pairs(thumbnails(dataset.frames, data))
    groups = find_groups(dataset, data, pairs)
    splits = make_splits(dataset, groups, data)
    checks = check_folds(splits, dataset.classes, dataset.layout.kind != "folders", groups.basis)
    duplicates = None if pairs is None else _duplicates(splits, similarity.near_duplicates(pairs))
    leaks = describe_leaks(checks)
    if duplicates and duplicates["across_folds"]:
        leaks.append(f"{duplicates['across_folds']:,} pairs of near-duplicates span two folds.")
    by_class = splits.groupby("label")["group"].agg(frames="size", groups="nunique")
    findings = {
        "frames": len(splits),
        "groups": splits["group"].nunique(),
        "grouped_by": groups.basis,
        "split": data.split,
        "synthetic": dataset.layout.is_synthetic,
        "excluded": dataset.excluded,
        "classes": by_class.reindex(dataset.classes.names, fill_value=0).to_dict("index"),
        **to_plain(checks),
        "near_duplicates": duplicates,
        "leaks": leaks,
    }
    return Audit(dataset, splits, findings)


def _duplicates(splits: pd.DataFrame, links: pd.DataFrame) -> dict[str, Any]:
    def sides(column: str) -> np.ndarray:
        return splits[column].to_numpy()[links[["a", "b"]].to_numpy()]

    images, folds, labels, checksums = map(sides, ("image", "fold", "label", "checksum"))
    across = folds[:, 0] != folds[:, 1]
    worst_first = np.argsort(~across, kind="stable")[:LISTED_PAIRS]
    sets = splits["image"].groupby(similarity.components(len(splits), links["a"], links["b"]))
    return {
        "pairs": len(links),
        "across_folds": int(across.sum()),
        "with_two_labels": int((labels[:, 0] != labels[:, 1]).sum()),
        "sets": [names for names in sets.agg(list) if len(names) > 1],
        "worst": [
            {
                "images": images[row],
                "folds": folds[row],
                "labels": labels[row],
                "similarity": float(links["similarity"].iloc[row]),
                "identical": checksums[row, 0] == checksums[row, 1],
            }
            for row in worst_first
        ],
    }
