"""Reads what `evaluate` is given: a run folder, or anyone's table of predictions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.config.data_settings import Columns
from crohnlab.data.classes import Classes, infer_classes
from crohnlab.data.columns import COLUMN_ALIASES, MAX_FRAMES, find_column, read_frame_table
from crohnlab.data.groups import describe_basis, join_groups
from crohnlab.data.identity import (
    ID_COLUMNS,
    MOST_CATEGORIES,
    declared_id,
    refuse_undeclared_ids,
    same_ids,
)
from crohnlab.data.leakage import check_ids
from crohnlab.data.patterns import FRAME, PathPattern
from crohnlab.errors import UserError, listed
from crohnlab.files.sheets import NoSuchColumn, Sheet, TableSource, name_key, read_sheet
from crohnlab.runs.fold_columns import with_folds
from crohnlab.runs.label_columns import (
    labelled_rows,
    labels_in,
    no_labels_error,
    require_same_labels,
    with_consensus_in,
    without_inconclusive,
)
from crohnlab.runs.predictions import Predictions, pool_folds
from crohnlab.runs.probability_columns import find_probabilities
from crohnlab.runs.run import Run
from crohnlab.runs.second_table import joined, rows_for
from crohnlab.runs.table_options import ROLES, WORDING, TableOptions

NO_GROUPS_NOTE = (
    "No patient, video or group links these frames, so they count as independent. If several "
    "come from one patient, the intervals are too narrow."
)


class PredictionReader:
    """Reads several sources under one set of options, each of which must suit at least one."""

    def __init__(
        self, options: TableOptions, negative: str | None = None, categories: Sequence[str] = ()
    ) -> None:
        """`categories` are the columns that hold subgroups or diagnoses."""
        self._options, self._negative = options, negative
        self._categories = {name_key(name) for name in categories}
        self._unused = dict(options.columns)
        self._pattern = options.pattern and PathPattern.parse(options.pattern, "--pattern")
        self._pattern_used = False

    def read(self, source: TableSource) -> Predictions:
        """The predictions of a run folder, a table's file or a DataFrame."""
        if isinstance(source, Path) and source.is_dir():
            return self._read_run(Run(source))
        return self._read_table(source)

    def refuse_unused_options(self) -> None:
        """Call this after the last source, so that a misspelt option cannot go unnoticed."""
        if self._unused:
            names = listed(f"'{name}'" for name in self._unused.values())
            raise UserError(
                f"--columns names {names}, but no table has that column, and no run lacks such "
                "ids and has it in its manifest. Correct the name, or remove it."
            )
        if self._pattern and not self._pattern_used:
            raise UserError("The tables already have the columns that --pattern reads. Remove it.")

    def _read_table(self, source: TableSource) -> Predictions:
        sheet = self._read_frames(source, one_hot=False)
        sheet.require_filled(*sheet.cells.filter(items=["label"]))
        if (repeated := sheet.cells["image"].duplicated()).any():
            raise sheet.error(repeated, "image", "is predicted twice. Keep one row for each image.")
        paths = sheet.cells["image"]
        if second := self._second_table(sheet):
            sheet, paths = joined(sheet, second)
        sheet = self._with_pattern(labelled_rows(sheet), paths)
        if "label" not in sheet.cells:
            raise no_labels_error(second or sheet, is_second=second is not None)
        sheet = with_folds(sheet, self._categories)
        probabilities = find_probabilities(sheet, ROLES, self._negative)
        classes = infer_classes((), probabilities.names, self._negative)
        if not self._options.no_ids:
            known = [*probabilities.columns, *self._harmless_columns(sheet.cells, classes)]
            with_paths = sheet.with_cells(sheet.cells.assign(image=paths))
            refuse_undeclared_ids(with_paths, [*known, "consensus", FRAME], WORDING.id_remedies)
        sheet = self._with_note_on_unused(sheet, probabilities.columns)
        cells = sheet.cells.assign(label=labels_in(classes, sheet), group=_own_groups(sheet))
        cells = with_consensus_in(classes, sheet.with_cells(cells))
        predictions = Predictions(sheet.source, cells, probabilities.values, classes)
        predictions = without_inconclusive(replace(predictions, notes=sheet.notes))
        return _grouped(predictions, declared_id(sheet))

    def _read_run(self, run: Run) -> Predictions:
        """A run's groups were settled when it was trained. Ids given now can only join them."""
        pooled = pool_folds(run, self._negative)
        cells = pooled.table.assign(**self._ids_from_manifest(pooled))
        sheet = Sheet(run.splits_file, cells.set_axis(cells["image"].to_numpy()))
        paths = sheet.cells["image"]
        if second := self._second_table(sheet):
            require_same_labels(pooled, second)
            unlabelled = second.with_cells(second.cells.drop(columns="label", errors="ignore"))
            sheet, paths = joined(sheet, unlabelled)
        sheet = self._with_pattern(sheet, paths)
        table = sheet.cells.reset_index(drop=True)
        predictions = replace(pooled, table=table, notes=(*pooled.notes, *sheet.notes))
        added = [column for column in ID_COLUMNS if column in table and column not in pooled.table]
        column = declared_id(sheet.with_cells(sheet.cells[added]))
        return _regrouped(predictions, column) if column else predictions

    def _ids_from_manifest(self, pooled: Predictions) -> dict[str, np.ndarray]:
        """The ids that the run lacks, and that the user has named among its data's columns."""
        ids = {}
        for role, name in self._options.columns.items():
            if role in ID_COLUMNS and role not in pooled.table:
                with suppress(UserError):  # it may be another source's
                    ids[role] = pooled.column(name).to_numpy()
                    self._unused.pop(role, None)
        return ids

    def _read_frames(self, source: TableSource, one_hot: bool) -> Sheet:
        """A table with a row for each frame. `one_hot` lets columns of 0 and 1 give the labels."""
        labels = self._options.columns.get("label", "label") if one_hot else "consensus"
        if image := self._options.columns.get("image"):
            try:
                sheet = read_frame_table(source, Columns(image=image), labels, WORDING)
            except NoSuchColumn:
                pass  # it may be another source's
            else:
                self._unused.pop("image", None)
                return self._renamed(sheet)
        return self._renamed(read_frame_table(source, None, labels, WORDING))

    def _renamed(self, sheet: Sheet) -> Sheet:
        """The sheet with the columns that the user named under their roles' names."""
        chosen = {
            role: column
            for role, name in self._options.columns.items()
            if role != "image" and (column := find_column(sheet.cells, name, Columns()))
        }
        self._unused = {role: name for role, name in self._unused.items() if role not in chosen}
        cells = sheet.cells.drop(columns=list(set(chosen.values()) - {"image"}))
        return sheet.with_cells(
            cells.assign(**{role: sheet.cells[column] for role, column in chosen.items()})
        )

    def _second_table(self, frames: Sheet) -> Sheet | None:
        """The second table's row for each frame. It may have a row for each patient or video."""
        if (source := self._options.labels) is None:
            return None
        try:
            return rows_for(frames, self._read_frames(source, one_hot=True))
        except NoSuchColumn:
            if not (ids := [key for key in ID_COLUMNS if key in frames.cells]):
                raise
        for key in ids:
            name = self._options.columns.get(key, key)
            try:
                second = _read_by_id(source, name)
            except NoSuchColumn:
                continue
            return rows_for(frames, self._renamed(second))
        raise UserError(
            f"--labels needs a column to be joined by: image, or {listed(ids)}. If it has another "
            f"name, give it as in --columns '{ids[0]}=NAME'."
        )

    def _with_pattern(self, sheet: Sheet, paths: pd.Series) -> Sheet:
        if not self._pattern or {*self._pattern.fields} - {FRAME} <= {*sheet.cells}:
            return sheet
        self._pattern_used = True
        read = self._pattern.apply(sheet.with_cells(sheet.cells.assign(image=paths)))
        return read.with_cells(read.cells.assign(image=sheet.cells["image"]))

    def _with_note_on_unused(self, sheet: Sheet, probabilities: Sequence[str]) -> Sheet:
        unused = [
            str(name)
            for name, values in sheet.cells.items()
            if name not in (*ROLES, FRAME, *probabilities)
            and name_key(str(name)) not in self._categories
            and not values.equals(sheet.cells.get("fold"))
        ]
        note = f"These columns were not used: {listed(unused, most=20)}."
        return sheet.with_note(note) if unused else sheet

    def _harmless_columns(self, cells: pd.DataFrame, classes: Classes) -> Iterator[str]:
        """Columns whose values repeat and yet are no ids: predicted classes, and a few sites."""
        for column, values in cells.items():
            distinct = values.unique()
            is_category = name_key(str(column)) in self._categories
            is_few = len(distinct) <= MOST_CATEGORIES
            are_folds = values.equals(cells.get("fold"))
            if (is_category and is_few) or are_folds or all(map(classes.find, distinct)):
                yield str(column)


def _read_by_id(source: TableSource, name: str) -> Sheet:
    """A table with the column `name`, which keeps that name even if it is an id's usual alias."""

    def others(spellings: Sequence[str]) -> list[str]:
        return [other for other in spellings if name_key(other) != name_key(name)]

    aliases = {role: others(spellings) for role, spellings in COLUMN_ALIASES.items()}
    return read_sheet(source, [name], others(ID_COLUMNS), aliases, MAX_FRAMES)


def _own_groups(sheet: Sheet) -> pd.Series:
    column = declared_id(sheet)
    return same_ids(sheet.cells[column]) if column else sheet.cells["image"]


def _grouped(predictions: Predictions, basis: str | None) -> Predictions:
    """With a note on what the groups are, and the leak if some of them span the table's folds."""
    note = describe_basis(basis) if basis and not predictions.independent else NO_GROUPS_NOTE
    predictions = replace(predictions, notes=(note, *predictions.notes))
    if "fold" not in predictions.table:
        return predictions
    in_a_fold = predictions.table[predictions.table["fold"] != ""]
    return predictions.with_leaks(check_ids(in_a_fold, basis), naming_ids=True)


def _regrouped(predictions: Predictions, column: str) -> Predictions:
    """A run's groups, joined where they share an id in `column`, and the leak that this shows."""
    table = predictions.table
    groups = join_groups(table["group"].to_numpy(), pd.factorize(same_ids(table[column]))[0])
    note = f"The run did not know each frame's {column}. The intervals now keep each together."
    notes = (*predictions.notes, note)
    regrouped = replace(predictions, table=table.assign(group=groups), notes=notes)
    return regrouped.with_leaks(check_ids(table, column), naming_ids=True)
