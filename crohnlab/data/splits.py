"""Folds, validation sets and the holdout, all made of whole groups."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from natsort import natsorted

from crohnlab.config.data_settings import DataConfig
from crohnlab.data.columns import STANDARD_COLUMNS
from crohnlab.data.frame_set import FrameSet
from crohnlab.data.groups import Groups
from crohnlab.data.identity import ID_COLUMNS, SPLIT_NAME, id_keys, same_ids
from crohnlab.errors import UserError, listed
from crohnlab.files.sheets import is_mostly_numbers, read_sheet

HOLDOUT = 0  # the fold number of frames that no fold trains on
SIZE_WEIGHT = 4  # even fold sizes count for this many times all the class balances together
MAX_FOLDS = 1000
LEAST_PATIENTS_A_VALUE = 3  # what so many share, such as a site, does not say who any of them is


@dataclass
class FoldRows:
    """The positions in the splits of the frames on each side of one fold."""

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


def make_splits(frame_set: FrameSet, groups: Groups, data: DataConfig) -> pd.DataFrame:
    """The run's `splits.csv`: each frame's fold, group, and the folds that validate on it."""
    frames = frame_set.frames
    names, strata = groups.names, frames["stratum"].to_numpy()

    def part(rows: np.ndarray, shares: list[float], purpose: str, stream: int) -> np.ndarray:
        if (available := len(set(names[rows]))) < len(shares):
            remedy = _with_fewer_groups(len(set(names)), data, purpose)
            raise UserError(
                f"{frame_set.layout.source} has too few groups (by {groups.basis}) for {purpose}: "
                f"{available} left, {len(shares)} needed. {remedy}"
            )
        return deal(names[rows], strata[rows], shares, [data.split_seed, stream])

    kept = np.arange(len(frames))
    if data.holdout:
        kept = kept[part(kept, [1 - data.holdout, data.holdout], "a holdout", 0) == 0]
    folds = np.full(len(frames), HOLDOUT)
    if frame_set.fold_column:
        folds[kept] = given_folds(frame_set)[0][kept]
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
    needed = [*STANDARD_COLUMNS, "consensus", "checksum", frame_set.version, frame_set.fold_column]
    copied = [
        name
        for name in frames
        if name not in first
        and (
            name in needed
            or (name in frame_set.unused_columns and _names_nobody(frames[name], groups))
        )
    ]
    return pd.DataFrame(first | {name: frames[name] for name in copied}).reset_index(drop=True)


def _with_fewer_groups(count: int, data: DataConfig, purpose: str) -> str:
    """The settings under which `count` groups are enough."""
    if count < 2:
        return "One group cannot be both trained and tested on, so add data."
    if purpose == "validation":
        return "Add data, or set data.validation=0."
    settings = {
        f"data.n_folds={count}": count < data.n_folds,
        "data.validation=0": count == 2 and data.validation,
        "data.holdout=0": data.holdout,
    }
    return f"Add data, or set {' '.join(name for name, helps in settings.items() if helps)}."


def _names_nobody(column: pd.Series, groups: Groups) -> bool:
    """Whether a column holds broad categories, and so no name, date or note about one person."""
    if groups.basis not in ID_COLUMNS:
        return False
    owners = pd.Series(groups.names).groupby(column.to_numpy()).nunique().drop("", errors="ignore")
    return len(owners) > 1 and owners.min() >= LEAST_PATIENTS_A_VALUE


def given_folds(frame_set: FrameSet) -> tuple[np.ndarray, dict[int, str]]:
    """The folds that a column gives, numbered from 1, and their names unless they are numbers."""
    sheet, column = frame_set.sheet, str(frame_set.fold_column)
    if column not in sheet.cells:
        raise UserError(
            f"data.split is official, but {sheet.source} has no fold column. Name it with "
            "data.columns.fold=NAME, or use data.split=grouped."
        )
    if (is_missing := id_keys(sheet.cells[column]) == "").any():
        raise sheet.error(is_missing, column, "gives the frame no fold. Fill it in.")
    names: dict[int, str] = {}
    if column == "fold" and is_mostly_numbers(sheet.cells[column]):
        folds = sheet.numbers(column)
        if (bad := (folds < 0) | (folds > MAX_FOLDS) | (folds % 1 != 0)).any():
            raise sheet.error(bad, column, "is not a fold number. Number the folds from 1.")
        folds = folds.astype(int) + (1 if folds.min() == 0 else 0)
    else:
        values = same_ids(sheet.cells[column])
        names = dict(enumerate(natsorted(values.unique(), key=_test_sets_first), start=1))
        folds = values.map({name: number for number, name in names.items()}).to_numpy(int)
    if len(set(folds)) < 2:
        raise UserError(f"{sheet.source} has only one {column}. Cross-validation needs two.")
    if len(names) > MAX_FOLDS:
        raise UserError(
            f"{sheet.source}: {column} would give over {MAX_FOLDS:,} folds. Choose another column."
        )
    return folds, names


def fold_names(frame_set: FrameSet) -> dict[int, str]:
    """The name of each fold, where the data names its folds."""
    return given_folds(frame_set)[1] if frame_set.fold_column else {}


def _test_sets_first(name: str) -> tuple[int, str]:
    """So that fold 1 is the one that tests on the data's own test set, or its validation set."""
    name = name.casefold()
    if not SPLIT_NAME.fullmatch(name):
        return 1, name
    return 0 if name.startswith("test") else 2 if name.startswith("train") else 1, name


def fold_numbers(folds: np.ndarray | pd.Series) -> list[int]:
    """The folds that occur, in order and without the holdout."""
    return sorted({int(fold) for fold in np.unique(folds)} - {HOLDOUT})


def chosen_folds(splits: pd.DataFrame, data: DataConfig) -> list[int]:
    """The folds that `data.folds` asks for, or else all of them."""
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
    """A run's `splits.csv`, as text but for the whole numbers in `fold`."""
    sheet = read_sheet(path, ["image", "fold", "group", "validation_in", "label", "checksum"])
    return sheet.cells.assign(fold=sheet.numbers("fold").astype(int)).reset_index(drop=True)
