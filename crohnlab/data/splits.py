"""Folds, validation sets and the holdout, all made of whole groups."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.config.data_settings import DataConfig
from crohnlab.data.frame_set import FrameSet
from crohnlab.data.groups import Groups
from crohnlab.data.readers.label_versions import SOFT_PREFIX
from crohnlab.errors import UserError, listed
from crohnlab.files.tables import cell_error, numbers, read_table

HOLDOUT = 0  # the fold number of frames that no fold trains on
SIZE_WEIGHT = 4  # even fold sizes count for this many times all the class balances together


@dataclass
class FoldRows:
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    holdout: np.ndarray


def deal(
    groups: np.ndarray, strata: np.ndarray, shares: list[float], seed: list[int]
) -> np.ndarray:
    """Give each frame a part, keeping groups whole and the classes as even as that allows."""
    group_codes = pd.factorize(groups, sort=True)[0]
    stratum_codes = pd.factorize(strata, sort=True)[0]
    counts = np.zeros((group_codes.max() + 1, stratum_codes.max() + 1))
    np.add.at(counts, (group_codes, stratum_codes), 1)
    sizes = counts.sum(axis=1)
    weights = np.column_stack(
        [counts / counts.sum(axis=0), sizes / sizes.sum() * (SIZE_WEIGHT * counts.shape[1]) ** 0.5]
    )
    order = np.random.default_rng(seed).permutation(len(counts))
    order = order[np.argsort(-(weights[order] ** 2).sum(axis=1).round(12), kind="stable")]
    loads = np.zeros((len(shares), weights.shape[1]))
    parts = np.empty(len(counts), int)
    for position, group in enumerate(order):
        excess = (loads + weights[group] / 2) @ weights[group] / shares
        if (empty := loads[:, -1] == 0).sum() >= len(order) - position:
            excess[~empty] = np.inf
        parts[group] = excess.argmin()
        loads[parts[group]] += weights[group]
    return parts[group_codes]


def make_splits(dataset: FrameSet, groups: Groups, data: DataConfig) -> pd.DataFrame:
    """The run's `splits.csv`: each frame's fold, group, and the folds that validate on it."""
    frames = dataset.frames
    names, strata = groups.names, frames["stratum"].to_numpy()

    def part(rows: np.ndarray, shares: list[float], purpose: str, stream: int) -> np.ndarray:
        if (available := len(set(names[rows]))) < len(shares):
            raise UserError(
                f"{dataset.layout.source} has too few groups (by {groups.basis}) for {purpose}: "
                f"{available} left, {len(shares)} needed. Add data, or lower data.n_folds, "
                "data.validation or data.holdout."
            )
        return deal(names[rows], strata[rows], shares, [data.split_seed, stream])

    kept = np.arange(len(frames))
    if data.holdout:
        kept = kept[part(kept, [1 - data.holdout, data.holdout], "a holdout", 0) == 0]
    folds = np.full(len(frames), HOLDOUT)
    if data.split == "official":
        folds[kept] = official_folds(dataset)[kept]
    else:
        folds[kept] = 1 + part(kept, [1 / data.n_folds] * data.n_folds, f"{data.n_folds} folds", 1)

    validating = np.full(len(frames), "", dtype=object)
    for fold in fold_numbers(folds) if data.validation else ():
        rest = kept[folds[kept] != fold]
        share = min(0.5, data.validation * len(kept) / len(rest))
        validating[rest[part(rest, [1 - share, share], "validation", 1 + fold) == 1]] += f" {fold}"

    first = {
        "image": frames["image"],
        "fold": folds,
        "group": names,
        "validation_in": [cell.strip() for cell in validating],
    }
    private = [
        *first,
        "path",
        "stratum",
        *(name for name in frames if name.startswith(SOFT_PREFIX)),
    ]
    rest_of_manifest = frames.drop(columns=private, errors="ignore")
    return pd.DataFrame(first | dict(rest_of_manifest.items())).reset_index(drop=True)


def official_folds(dataset: FrameSet) -> np.ndarray:
    """The data's own folds, numbered from 1 even where the table counts from 0."""
    frames = dataset.frames
    if "fold" not in frames:
        raise UserError(
            f"data.split is official, but {dataset.layout.source} has no fold column. "
            "Add one, or use data.split=grouped."
        )
    folds = numbers(frames, "fold")
    if (bad := (folds < 0) | (folds > 1000) | (folds % 1 != 0)).any():
        raise cell_error(frames, bad, "fold", "is not a fold number. Number the folds from 1.")
    if len(set(folds)) < 2:
        raise UserError(f"{dataset.layout.source} has only one fold. Cross-validation needs two.")
    return folds.astype(int) + (folds.min() == 0)


def fold_numbers(folds: np.ndarray | pd.Series) -> list[int]:
    return sorted({int(fold) for fold in np.unique(folds)} - {HOLDOUT})


def chosen_folds(splits: pd.DataFrame, data: DataConfig) -> list[int]:
    existing = fold_numbers(splits["fold"])
    if unknown := sorted(set(data.folds or ()) - set(existing)):
        raise UserError(
            f"data.folds: fold {unknown[0]} does not exist. The data has folds {listed(existing)}."
        )
    return sorted(set(data.folds or existing))


def fold_rows(splits: pd.DataFrame, fold: int, data: DataConfig | None = None) -> FoldRows:
    """With `data`, training is cut to its `train_size`; a smaller set lies within a larger."""
    test, holdout = splits["fold"] == fold, splits["fold"] == HOLDOUT
    validation = splits["validation_in"].str.contains(rf"\b{fold}\b")
    train = ~(test | holdout | validation)
    rows = FoldRows(*map(np.flatnonzero, (train, validation, test, holdout)))
    if data and data.train_size:
        if data.train_size > len(rows.train):
            raise UserError(
                f"data.train_size is {data.train_size:,}, but fold {fold} has only "
                f"{len(rows.train):,} training frames. Lower it."
            )
        shuffled = np.random.default_rng([data.split_seed, fold]).permutation(rows.train)
        rows.train = np.sort(shuffled[: data.train_size])
    return rows


def read_splits(path: Path) -> pd.DataFrame:
    splits = read_table(path, ["image", "fold", "group", "validation_in", "label", "checksum"])
    return splits.assign(fold=numbers(splits, "fold").astype(int)).reset_index(drop=True)
