"""Figures for each site, device or age band, and whether they differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from natsort import natsorted

from crohnlab.data.identity import ID_COLUMNS, same_ids
from crohnlab.errors import UserError
from crohnlab.files.sheets import Sheet, is_mostly_numbers, same_spelling
from crohnlab.reporting.document import Block, Rows, Table, count, p_value
from crohnlab.runs.figures import Subset
from crohnlab.runs.metric_tables import TITLES, subsets_table
from crohnlab.runs.predictions import Predictions
from crohnlab.runs.summary import summarise_subset
from crohnlab.stats.classification import binary_metrics
from crohnlab.stats.jackknife import LEAST_GROUPS, Resampled, mean_of
from crohnlab.stats.significance import with_holm
from crohnlab.stats.subgroups import SubgroupTest, subgroup_test

MAX_SUBSETS = 2000
MAX_TESTED_SUBSETS = 30  # the test compares every pair
MAX_UNBINNED_NUMBERS = 10
EMPTY = "(empty)"
EACH = "each"
TESTED = ("accuracy", "sensitivity", "specificity", "auroc")


@dataclass(frozen=True)
class Breakdown:
    """The figures for each value of some columns. Every dictionary is keyed by the column."""

    subsets: dict[str, dict[str, Subset]]
    tests: dict[str, dict[str, SubgroupTest]]  # then by metric; Holm's correction covers them all
    notes: dict[str, str]

    def side_by_side(self) -> dict[str, Subset]:
        """All subsets in one dictionary: by value for one column, else by `column=value`."""
        several = len(self.subsets) > 1
        return {
            f"{column}={value}" if several else value: subset
            for column, subsets in self.subsets.items()
            for value, subset in subsets.items()
        }


def breakdown(predictions: Predictions, columns: Sequence[str]) -> Breakdown:
    """The figures for each value of each column in turn, with a test for a difference.

    A column with over ten different numbers is cut at its quartiles. `age:40,60` cuts it at those
    numbers instead, and `centre:each` keeps every value apart.

    Example:
        >>> breakdown(pool_folds(run), ["site", "age:40,60"]).subsets["age"]["under 40"].n
    """
    subsets, notes, unadjusted = {}, {}, {}
    for typed in dict.fromkeys(columns):
        values, cuts = _column_and_cuts(predictions, typed)
        column = str(values.name)
        if column in subsets:
            raise UserError(f"--by names '{column}' twice. Give each column once.")
        rows, notes[column] = _rows_by_value(predictions, values, cuts)
        subsets[column] = {value: summarise_subset(predictions.take(rows[value])) for value in rows}
        known = [rows[v] for v in rows if v != EMPTY and subsets[column][v].groups >= LEAST_GROUPS]
        if len(known) > MAX_TESTED_SUBSETS:
            notes[column] += f" Over {MAX_TESTED_SUBSETS} values are too many to test."
        elif len(known) > 1:
            parts = _resample_parts(predictions, known)
            for metric in parts[0]:
                unadjusted[column, metric] = subgroup_test([part[metric] for part in parts])
    tests: dict[str, dict[str, SubgroupTest]] = {column: {} for column in subsets}
    for (column, metric), test in with_holm(unadjusted).items():
        tests[column][metric] = test
    return Breakdown(subsets, tests, notes)


def _column_and_cuts(predictions: Predictions, typed: str) -> tuple[pd.Series, str]:
    name, colon, cuts = typed.rpartition(":")
    if not colon or typed in predictions.table:
        name, cuts = typed, ""
    return predictions.column(name), cuts.strip()


def _rows_by_value(
    predictions: Predictions, values: pd.Series, cuts: str
) -> tuple[dict[str, np.ndarray], str]:
    """The positions of each value's frames, in the order to show them, and a note on any bins."""
    column = str(values.name)
    is_measurement = (
        column not in (*ID_COLUMNS, "fold", "label", "image")
        and values.nunique() > MAX_UNBINNED_NUMBERS
        and is_mostly_numbers(values)
    )
    if cuts != EACH and (cuts or is_measurement):
        return _rows_by_bin(predictions, values, cuts)
    spelled = same_ids(values) if column in ID_COLUMNS else same_spelling(values)
    rows = values.groupby(spelled.replace("", EMPTY).to_numpy()).indices
    if len(rows) > MAX_SUBSETS:
        raise UserError(f"'{column}' has over {MAX_SUBSETS:,} values. Choose a coarser column.")
    return {str(value): rows[value] for value in natsorted(rows)}, ""


def _rows_by_bin(
    predictions: Predictions, values: pd.Series, cuts: str
) -> tuple[dict[str, np.ndarray], str]:
    table, column = predictions.table, str(values.name)
    cells = values.to_frame().set_axis(table["image"])
    try:
        numbers = Sheet(predictions.source, cells).numbers(column, allow_missing=True)
    except UserError as error:
        raise UserError(f"{error} Or keep every value apart with --by {column}:{EACH}.") from error
    if cuts:
        edges, note = _parse_cuts(column, cuts), ""
    else:
        # Each group counts once for each of its values, so that long exams do not set the cuts.
        distinct = pd.DataFrame({"group": table["group"].to_numpy(), "number": numbers})
        quartiles = distinct.drop_duplicates()["number"].quantile([0.25, 0.5, 0.75], "higher")
        edges = np.unique(quartiles)
        note = (
            f"The numbers are cut at their quartiles. Choose the cuts as in --by {column}:"
            f"{edges[0]:.10g}, or keep every value apart with --by {column}:{EACH}."
        )
    names = [
        f"under {edges[0]:.10g}",
        *(f"{low:.10g} to under {high:.10g}" for low, high in pairwise(edges)),
        f"{edges[-1]:.10g} and over",
        EMPTY,
    ]
    bins = np.where(np.isnan(numbers), len(names) - 1, np.digitize(numbers, edges))
    return {names[index]: np.flatnonzero(bins == index) for index in np.unique(bins)}, note


def _parse_cuts(column: str, cuts: str) -> np.ndarray:
    edges = np.unique(pd.to_numeric(pd.Series(cuts.split(",")).str.strip(), errors="coerce"))
    if not np.isfinite(edges).all():
        raise UserError(
            f"--by {column}:{cuts} cannot be read. After the colon, give the numbers to cut at, "
            f"as in {column}:40,60, or the word '{EACH}'."
        )
    return edges


def _resample_parts(
    predictions: Predictions, parts: Sequence[np.ndarray]
) -> list[dict[str, Resampled]]:
    """The groups keep the whole table's numbers, since one may have frames in several parts."""
    codes = predictions.codes
    if predictions.classes.negative is None:
        right = predictions.probabilities.argmax(axis=1) == predictions.truth
        return [{"accuracy": mean_of(codes[rows], right[rows])} for rows in parts]
    arrays = (predictions.positive, predictions.flagged, predictions.scores, codes)
    resampled = (binary_metrics(*(array[rows] for array in arrays)) for rows in parts)
    return [{name: metrics[name] for name in TESTED} for metrics in resampled]


def breakdown_blocks(figures: Breakdown) -> list[Block]:
    """A table for each column, then one of the tests if any could be made."""
    blocks: list[Block] = [
        subsets_table(column, subsets, figures.notes[column])
        for column, subsets in figures.subsets.items()
    ]
    rows: Rows = [
        [
            column,
            TITLES[metric].removesuffix(", %"),
            count(test.compared),
            p_value(test.p),
            p_value(test.p_holm),
        ]
        for column, tests in figures.tests.items()
        for metric, test in tests.items()
    ]
    if not rows:
        return [*blocks, "A test for a difference needs two values with five groups each."]
    header = ["Column", "Metric", "Values compared", "p", "p (Holm)"]
    note = (
        "Empty cells, and values with under five groups, are not compared. A large p does not show "
        "that the figures are the same. Holm's correction goes over this table."
    )
    return [*blocks, Table("Do the figures differ?", header, rows, note)]
