"""The table of patient characteristics, and the table of frames in each fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from natsort import natsorted

from crohnlab.data.identity import NO_VALUE
from crohnlab.data.splits import HOLDOUT
from crohnlab.errors import UserError, suggestion
from crohnlab.files.sheets import Sheet, is_mostly_numbers, name_key, same_spelling
from crohnlab.reporting.document import Cell, Rows, Table, count
from crohnlab.reporting.terms import spelled_out
from crohnlab.runs.frames import other_columns
from crohnlab.runs.paper.anonymity import LEAST_SHARING, may_identify
from crohnlab.runs.report_words import group_noun
from crohnlab.runs.run import Run

MOST_CATEGORIES = 12
MOST_CODES = 5  # a column with so few whole numbers holds codes or grades, not measurements
LARGEST_UNASKED = 999  # longer numbers may be hospital numbers or years of birth
OTHER, MISSING = "other", "missing"


class _LeftOut(Exception):
    """Why a column cannot be described."""


@dataclass(frozen=True)
class Characteristics:
    """The table, and the reason for each column of the manifest that is not in it."""

    table: Table
    described: list[str]
    left_out: dict[str, str]


def characteristics(run: Run, asked: Sequence[str] = ()) -> Characteristics:
    """Describe the groups by the manifest's columns: those `asked` for, or else all safe ones."""
    groups, held_out = run.splits["group"], run.splits["fold"] == HOLDOUT
    parts = {"All": groups.unique()}
    if held_out.any():
        parts |= {
            "Cross-validation": groups[~held_out].unique(),
            "Holdout": groups[held_out].unique(),
        }
    rows = _count_rows(run, parts)
    columns, described, left_out = other_columns(run), [], {}
    for name in [_spelled_as_in(columns, name) for name in asked] or columns:
        try:
            rows += _column_rows(run, columns[name], parts, asked=bool(asked))
            described.append(name)
        except _LeftOut as reason:
            if asked:
                raise UserError(f"--describe {name}: {reason}. Leave it out.") from reason
            left_out[name] = str(reason)
    noun = group_noun(run.record)
    note = f"Values that fewer than {LEAST_SHARING} {noun}s share are counted as '{OTHER}'."
    table = Table(f"{noun.capitalize()} characteristics", ["Characteristic", *parts], rows, note)
    return Characteristics(table, described, left_out)


def _spelled_as_in(columns: pd.DataFrame, name: str) -> str:
    known = {name_key(column): column for column in columns}
    if name_key(name) not in known:
        hint = suggestion(name, columns) if known else "It has none, or it has moved."
        raise UserError(f"--describe {name}: the run's manifest has no such further column. {hint}")
    return known[name_key(name)]


def _count_rows(run: Run, parts: Mapping[str, np.ndarray]) -> Rows:
    noun = group_noun(run.record)
    frames = pd.crosstab(run.splits["group"], run.splits["label"])
    frames = frames.reindex(columns=run.record.classes, fill_value=0)
    sizes = frames.sum(axis=1)
    rows: Rows = [
        [f"{noun.capitalize()}s", *(count(len(part)) for part in parts.values())],
        ["Frames", *(count(sizes[part].sum()) for part in parts.values())],
        [
            f"Frames per {noun}, median (quartiles)",
            *(_median(sizes[part]) for part in parts.values()),
        ],
    ]
    for name, in_words in zip(run.record.classes, spelled_out(run.record.classes), strict=True):
        cells = [_share((frames[name][part] > 0).sum(), len(part)) for part in parts.values()]
        rows.append([f"With a frame of {in_words}", *cells])
    return rows


def _column_rows(run: Run, cells: pd.Series, parts: Mapping[str, np.ndarray], asked: bool) -> Rows:
    if not run.record.checks.known_ids:
        raise _LeftOut("the data has no patient ids to count by")
    if may_identify(cells):
        raise _LeftOut("it may hold ids, names, dates or files")
    cells = same_spelling(cells.mask(cells.str.casefold().isin(NO_VALUE), ""))
    given = cells.set_axis(run.splits["group"])[lambda values: values != ""]
    if given.index.nunique() < LEAST_SHARING:
        raise _LeftOut("it is empty, or nearly so")
    if given.groupby(level=0).nunique().max() > 1 and not asked:
        raise _LeftOut(f"it varies within a {group_noun(run.record)}")
    if run.splits["group"][cells == ""].isin(given.index).any() and not asked:
        raise _LeftOut(f"only some of a {group_noun(run.record)}'s frames have it, as with a note")
    if not is_mostly_numbers(given) or given.nunique() <= MOST_CODES:
        return _category_rows(given, parts)
    try:
        numbers = Sheet(run.path, given.to_frame()).numbers(str(cells.name))
    except UserError as error:
        raise _LeftOut("it mixes numbers and words") from error
    if abs(numbers).max() > LARGEST_UNASKED and not asked:
        raise _LeftOut("its numbers are long enough to be ids")
    by_group = pd.Series(numbers, given.index).groupby(level=0).median()
    medians = [_median(by_group.reindex(part).dropna()) for part in parts.values()]
    return [[f"{cells.name}, median (quartiles)", *medians], *_missing_rows(given, parts)]


def _category_rows(given: pd.Series, parts: Mapping[str, np.ndarray]) -> Rows:
    """A group with several values counts under each of them."""
    holders = {value: set(groups) for value, groups in given.groupby(given).groups.items()}
    common = natsorted(value for value in holders if len(holders[value]) >= LEAST_SHARING)
    shown = {value: holders.pop(value) for value in common}
    others = set().union(*holders.values())
    if len(common) > MOST_CATEGORIES or 2 * len(others) > given.index.nunique():
        raise _LeftOut("it has too many different values")
    if others:
        shown[OTHER] = shown.get(OTHER, set()) | others
    rows: Rows = [
        [f"{given.name}: {value}", *_shares(groups, parts)] for value, groups in shown.items()
    ]
    return [*rows, *_missing_rows(given, parts)]


def _missing_rows(given: pd.Series, parts: Mapping[str, np.ndarray]) -> Rows:
    missing = set(parts["All"]) - set(given.index)
    return [[f"{given.name}: {MISSING}", *_shares(missing, parts)]] if missing else []


def _shares(groups: set[str], parts: Mapping[str, np.ndarray]) -> list[Cell]:
    return [_share(len(groups.intersection(part)), len(part)) for part in parts.values()]


def _share(some: int, of: int) -> str:
    return f"{some:,} ({some / of:.0%})"


def _median(values: pd.Series) -> str:
    if len(values) < LEAST_SHARING:
        return "too few"
    median, low, high = (
        np.format_float_positional(quantile, 4, fractional=False, trim="-")
        for quantile in values.quantile([0.5, 0.25, 0.75])
    )
    return f"{median} ({low} to {high})"


def frames_by_fold(run: Run, fold_names: Mapping[int, str]) -> Table:
    """Each fold's test set and the holdout, with their groups and their frames of each class."""
    rows: Rows = []
    for number, frames in run.splits.groupby("fold"):
        by_class = frames["label"].value_counts().reindex(run.record.classes, fill_value=0)
        name = "Holdout" if number == HOLDOUT else fold_names[number]
        rows.append([name, *map(count, [frames["group"].nunique(), len(frames), *by_class])])
    groups = f"{group_noun(run.record).capitalize()}s"
    header = ["Fold", groups, "All frames", *(f"{name} frames" for name in run.record.classes)]
    return Table("The frames of each fold", header, rows)
