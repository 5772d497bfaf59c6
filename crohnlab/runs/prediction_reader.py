"""Reads what `evaluate` is given: a run folder, or anyone's table of predictions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from crohnlab.config.data_settings import Columns
from crohnlab.data.classes import (
    LESION,
    NORMAL,
    Classes,
    crohn_name,
    infer_classes,
)
from crohnlab.data.columns import (
    COLUMN_ALIASES,
    MAX_FRAMES,
    find_column,
    read_frame_table,
)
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
from crohnlab.errors import UserError, listed, suggestion
from crohnlab.files.sheets import NoSuchColumn, Sheet, TableSource, name_key, read_sheet
from crohnlab.runs.fold_columns import with_folds
from crohnlab.runs.predictions import PREFIX, Predictions, pool_folds
from crohnlab.runs.probability_columns import find_probabilities
from crohnlab.runs.run import Run
from crohnlab.runs.second_table import rows_for
from crohnlab.runs.table_options import ROLES, UNKNOWN, WORDING, TableOptions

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
            sheet, paths = _joined(sheet, second)
        sheet = self._with_pattern(_labelled_rows(sheet), paths)
        if "label" not in sheet.cells:
            raise _no_labels(second or sheet, is_second=second is not None)
        sheet = with_folds(sheet, self._categories)
        probabilities = find_probabilities(sheet, ROLES, self._negative)
        classes = infer_classes((), probabilities.names, self._negative)
        if not self._options.no_ids:
            known = [*probabilities.columns, *self._harmless_columns(sheet.cells, classes)]
            with_paths = sheet.with_cells(sheet.cells.assign(image=paths))
            refuse_undeclared_ids(with_paths, [*known, "consensus", FRAME], WORDING.id_remedies)
        sheet = self._with_note_on_unused(sheet, probabilities.columns)
        cells = sheet.cells.assign(label=_labels_in(classes, sheet), group=_own_groups(sheet))
        cells = _with_consensus_in(classes, sheet.with_cells(cells))
        predictions = Predictions(sheet.source, cells, probabilities.values, classes)
        predictions = _without_inconclusive(replace(predictions, notes=sheet.notes))
        return _grouped(predictions, declared_id(sheet))

    def _read_run(self, run: Run) -> Predictions:
        """A run's groups were settled when it was trained. Ids given now can only join them."""
        pooled = pool_folds(run, self._negative)
        sheet = own = Sheet(
            run.splits_file, pooled.table.set_axis(pooled.table["image"].to_numpy())
        )
        for role in self._options.columns.keys() & {*ID_COLUMNS} - {*pooled.table}:
            with suppress(UserError):  # it may be another source's
                ids = pooled.column(self._options.columns[role]).to_numpy()
                sheet = sheet.with_cells(sheet.cells.assign(**{role: ids}))
                self._unused.pop(role, None)
        paths = sheet.cells["image"]
        if second := self._second_table(sheet):
            _require_same_labels(pooled, second)
            sheet, paths = _joined(
                sheet, second.with_cells(second.cells.drop(columns="label", errors="ignore"))
            )
        sheet = self._with_pattern(sheet, paths)
        table = sheet.cells.reset_index(drop=True)
        predictions = replace(pooled, table=table, notes=(*pooled.notes, *sheet.notes))
        added = [column for column in ID_COLUMNS if column in table and column not in own.cells]
        if not (column := declared_id(sheet.with_cells(sheet.cells[added]))):
            return predictions
        groups = join_groups(table["group"].to_numpy(), pd.factorize(same_ids(table[column]))[0])
        note = f"The run did not know each frame's {column}. The intervals now keep each together."
        notes = (*predictions.notes, note)
        regrouped = replace(predictions, table=table.assign(group=groups), notes=notes)
        return regrouped.with_leaks(check_ids(table, column), naming_ids=True)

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
                second = read_sheet(source, [name], ID_COLUMNS, COLUMN_ALIASES, MAX_FRAMES)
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


def _no_labels(sheet: Sheet, is_second: bool) -> UserError:
    other_remedy = "" if is_second else ", or give a second table of labels with --labels"
    return UserError(
        f"{sheet.source} has no column named label. Its columns are: {listed(sheet.cells, 20)}. "
        f"Name the one with the true labels as in --columns 'label=COLUMN'{other_remedy}."
    )


def _joined(sheet: Sheet, second: Sheet) -> tuple[Sheet, pd.Series]:
    """The sheet with the second table's labels and new columns, and each frame's fuller path."""
    ours, theirs = sheet.cells, second.cells
    notes = [*sheet.notes, *second.notes]
    if "label" in theirs and "label" in ours:
        notes.append(f"The labels are those of {second.source}, not of {sheet.source}.")
    if both := [name for name in theirs if name in ours and name not in ("image", "label")]:
        notes.append(f"Both tables have {listed(both)}, which is taken from {sheet.source}.")
    added = {name: theirs[name] for name in theirs if name == "label" or name not in ours}
    other_paths = theirs.get("image", ours["image"])
    paths = ours["image"].mask(other_paths.str.len() > ours["image"].str.len(), other_paths)
    return Sheet(sheet.source, ours.assign(**added), tuple(notes)), paths


def _require_same_labels(pooled: Predictions, second: Sheet) -> None:
    """A run's temperatures, thresholds and holdout all rest on its own labels."""
    if "label" not in second.cells or not pooled.run:
        return
    given = (second.cells["label"] != "").to_numpy()
    labels = _labels_in(pooled.classes, second.with_cells(second.cells[given]))
    if (differs := labels.to_numpy() != pooled.table["label"].to_numpy()[given]).any():
        raise UserError(
            f"{second.source} labels {differs.sum():,} frames otherwise than {pooled.source} does "
            f"({listed(labels.index[differs], 3)}). To score the run on those labels, evaluate "
            f"{pooled.run.predictions} in place of the folder."
        )


def _labelled_rows(sheet: Sheet) -> Sheet:
    """Leave out the rows whose label is missing, unless a class has that very name."""
    if "label" not in sheet.cells:
        return sheet
    classes = {name_key(column.lower().removeprefix(PREFIX)) for column in sheet.cells}
    labels = sheet.cells["label"]
    missing = labels.str.casefold().isin(
        {word for word in UNKNOWN if name_key(word) not in classes}
    )
    if missing.all():
        raise UserError(f"{sheet.source} has no frame with a label, so there is nothing to score.")
    if not missing.any():
        return sheet
    note = f"Left out, with no label: {missing.sum():,} frames."
    return sheet.with_cells(sheet.cells[~missing]).with_note(note)


def _labels_in(classes: Classes, sheet: Sheet, column: str = "label") -> pd.Series:
    """The labels as `classes` spells them. Against a class `lesion`, Crohn's lesions are that."""

    def spelled(label: str) -> str | None:
        is_lesion = len(classes.names) == 2 and crohn_name(label) not in (None, NORMAL)
        return classes.find(label) or (classes.find(LESION) if is_lesion else None)

    typed = sheet.cells[column]
    labels = typed.map({label: spelled(label) for label in typed.unique()})
    if (unknown := labels.isna()).any():
        hint = suggestion(typed[unknown].iloc[0], classes.names)
        problem = f"is not a known class. {hint} Each class needs a {PREFIX} column."
        raise sheet.error(unknown, column, problem)
    return labels


def _with_consensus_in(classes: Classes, sheet: Sheet) -> pd.DataFrame:
    """The cells with any `consensus` column spelled like the labels, or dropped if it has none."""
    cells = sheet.cells
    if "consensus" not in cells:
        return cells
    given = cells[~cells["consensus"].str.casefold().isin(UNKNOWN)]
    consensus = _labels_in(classes, sheet.with_cells(given), "consensus")
    if not consensus.isin(classes.names).any():
        return cells.drop(columns="consensus")
    return cells.assign(consensus=consensus.reindex(cells.index, fill_value=""))


def _without_inconclusive(predictions: Predictions) -> Predictions:
    doubtful = ~predictions.table["label"].isin(predictions.classes.names).to_numpy()
    if doubtful.all():
        raise UserError(f"{predictions.source} has only inconclusive labels, and nothing to score.")
    if not doubtful.any():
        return predictions
    note = f"{doubtful.sum():,} frames labelled inconclusive are left out."
    return replace(predictions.take(~doubtful), notes=(*predictions.notes, note))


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
