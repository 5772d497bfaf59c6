"""Class probabilities with their true labels, and how a run stores them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.config.data_settings import Columns
from crohnlab.data.classes import Classes
from crohnlab.data.columns import find_column
from crohnlab.data.fold_checks import FoldChecks
from crohnlab.data.groups import describe_basis
from crohnlab.errors import UserError, counted, listed, suggestion
from crohnlab.files.sheets import Sheet, read_sheet
from crohnlab.runs.decision import DecisionRule
from crohnlab.runs.frames import with_columns
from crohnlab.runs.run import Run
from crohnlab.runs.two_way import TwoWay
from crohnlab.stats.jackknife import group_codes

PREFIX = "p_"
SUM_TOLERANCE = 0.02  # enough for probabilities rounded to two decimals
SYNTHETIC_NOTE = "The data is synthetic: these figures say nothing about real patients."
RESTORE = "Restore the edited file, or delete the fold's folder and run `fit` again."


@dataclass(frozen=True)
class Predictions:
    """What a model said of some frames, with all that is needed to score it.

    Attributes:
        source: The run or table that they came from, for messages.
        table: A row for each frame, with its `image`, `label`, `group` and any other columns.
        probabilities: (frames, classes), in the order of `classes.names`.
        notes: Sentences that must be shown with any figure made from these predictions.
        decisions: The rule's calls, if they were made before the classes were regrouped.
        leaks: The known leaks between training and test. They are also among the notes.
        run: The run whose out-of-fold predictions these are, if any.
    """

    source: Path
    table: pd.DataFrame
    probabilities: np.ndarray
    classes: Classes
    rule: DecisionRule = field(default_factory=DecisionRule)
    notes: tuple[str, ...] = ()
    decisions: np.ndarray | None = None
    leaks: tuple[str, ...] = ()
    run: Run | None = None

    @property
    def two_way(self) -> TwoWay | None:
        """What is set against the normal class, or None if there is no normal class."""
        return TwoWay.of(self.classes)

    @property
    def synthetic(self) -> bool:
        """Whether the frames were generated."""
        return SYNTHETIC_NOTE in self.notes

    @property
    def truth(self) -> np.ndarray:
        """Each frame's label, as a column number of `probabilities`."""
        return pd.Index(self.classes.names).get_indexer(self.table["label"])

    @property
    def codes(self) -> np.ndarray:
        """Each frame's group as a number, which is how `stats` takes groups."""
        return group_codes(self.table["group"])

    @property
    def independent(self) -> bool:
        """Whether no two frames share a group."""
        return self.table["group"].is_unique

    @property
    def positive(self) -> np.ndarray:
        """Whether each frame's label is other than the normal class."""
        return (self.table["label"] != self.classes.negative).to_numpy()

    @property
    def scores(self) -> np.ndarray:
        """Each frame's probability of not being normal."""
        return 1 - self.probabilities[:, self.classes.negative_index]

    @property
    def flagged(self) -> np.ndarray:
        """Whether the decision rule calls each frame not normal."""
        if self.decisions is not None:
            return self.decisions
        assert self.classes.negative_index is not None
        return self.rule.flags(self.probabilities, self.classes.negative_index)

    @property
    def fold_names(self) -> pd.Series:
        """The name of each frame's fold, which is its number unless the data names its folds."""
        folds = self.table["fold"]
        return folds.map({fold: self.fold_name(fold) for fold in folds.unique()})

    def fold_name(self, fold: int | str) -> str:
        """What to call a value of the `fold` column."""
        return self.run.record.fold_names.get(int(fold), str(fold)) if self.run else str(fold)

    def column(self, name: str) -> pd.Series:
        """A column as text, however its name is spelled. A run's may come from its manifest."""
        if column := find_column(self.table, name, Columns()):
            return self.fold_names if column == "fold" else self.table[column].astype(str)
        if self.run:
            return with_columns(self.run, self.table, [name])[name].astype(str)
        hint = suggestion(name, self.table.columns)
        raise UserError(f"{self.source} has no column '{name}'. {hint}")

    def take(self, rows: np.ndarray) -> "Predictions":
        """The frames at these positions, or under this mask."""
        decisions = None if self.decisions is None else self.decisions[rows]
        table, probabilities = self.table.iloc[rows], self.probabilities[rows]
        return replace(self, table=table, probabilities=probabilities, decisions=decisions)

    def against_consensus(self) -> "Predictions":
        """The same predictions labelled by the consensus, if the model learned another version."""
        if "consensus" not in self.table:
            return self
        relabelled = replace(self, table=self.table.assign(label=self.table["consensus"]))
        return relabelled.take(self.table["consensus"].isin(self.classes.names).to_numpy())

    def as_two_way(self) -> "Predictions":
        """The same calls and scores, with the classes other than the normal one merged."""
        if len(self.classes.names) == 2:
            return self
        return replace(
            self,
            table=self.table.assign(label=self.classes.regroup(self.table["label"])),
            probabilities=np.column_stack([1 - self.scores, self.scores]),
            classes=self.classes.binary(),
            decisions=self.flagged,
        )

    def with_leaks(self, checks: FoldChecks, naming_ids: bool) -> "Predictions":
        """With the leaks that these checks found. Tables that get published must name no ids."""
        leaks = checks.describe_leaks() if naming_ids else checks.describe_leaks_without_ids()
        if not leaks:
            return self
        notes = dict.fromkeys([checks.describe_verdict(), *leaks, *self.notes])
        return replace(self, leaks=tuple(dict.fromkeys([*leaks, *self.leaks])), notes=tuple(notes))


def probability_table(probabilities: np.ndarray, classes: Sequence[str]) -> pd.DataFrame:
    """A `p_CLASS` column for each class of a (frames, classes) array."""
    return pd.DataFrame(probabilities, columns=[PREFIX + name for name in classes])


def unlabelled_table(
    images: Sequence[str],
    probabilities: np.ndarray,
    classes: Sequence[str],
    negative: str | None,
    rule: DecisionRule,
) -> pd.DataFrame:
    """What `predict` writes: the probabilities, the most likely class and the rule's call."""
    table = probability_table(probabilities, classes)
    table.insert(0, "image", list(images))
    table["predicted"] = np.array(classes)[probabilities.argmax(axis=1)]
    if negative is not None:
        table["flagged"] = rule.flags(probabilities, classes.index(negative)).astype(int)
    return table


def prediction_table(
    frames: pd.DataFrame, probabilities: np.ndarray, classes: Sequence[str]
) -> pd.DataFrame:
    """What a run stores of these rows of its splits, and `read_predictions` reads."""
    frames = frames.reset_index(drop=True)
    parts = [
        frames.filter(items=["image", "fold", "label"]),
        probability_table(probabilities, classes),
        frames.filter(items=["group", "consensus"]),
    ]
    return pd.concat(parts, axis=1)


def pool_folds(run: Run, negative: str | None = None) -> Predictions:
    """The out-of-fold predictions of the finished folds, with the columns of the run's splits.

    Example:
        >>> tested = pool_folds(Run("runs/quick"))
        >>> (tested.flagged == tested.positive).mean()
    """
    record, folds = run.record, run.finished_folds()
    parts = [read_predictions(fold.predictions, negative or record.negative) for fold in folds]
    images = pd.concat([part.table["image"] for part in parts])
    tested = run.splits[run.splits["fold"].isin([fold.number for fold in folds])]
    if sorted(images) != sorted(tested["image"]):
        raise UserError(
            f"The predictions in {run.path} do not match its splits.csv frame for frame. {RESTORE}"
        )
    order = pd.Index(images).get_indexer(tested["image"])
    notes = [describe_basis(record.groups), *([SYNTHETIC_NOTE] if record.synthetic else [])]
    if len(folds) < len(record.folds):
        finished = listed(record.fold_names.get(fold.number, fold.number) for fold in folds)
        only = counted(len(folds), "is", "are")
        notes.append(f"Of the {len(record.folds)} folds, only {only} finished: {finished}.")
    pooled = Predictions(
        run.path,
        tested.reset_index(drop=True),
        np.concatenate([part.probabilities for part in parts])[order],
        parts[0].classes,
        run.rule,
        tuple(notes),
        run=run,
    )
    return pooled.with_leaks(record.checks, naming_ids=False)


def read_predictions(path: Path, negative: str | None = None) -> Predictions:
    """One of a fold's own files. `PredictionReader` is for anyone else's table."""
    sheet = read_sheet(path, ["image", "label", "group"])
    columns = [column for column in sheet.cells if column.startswith(PREFIX)]
    names = tuple(column.removeprefix(PREFIX) for column in columns)
    if (unknown := ~sheet.cells["label"].isin(names)).any():
        raise sheet.error(unknown, "label", f"has no {PREFIX} column. {RESTORE}")
    probabilities = read_probabilities(sheet, columns)
    require_sums_of_one(sheet, probabilities, RESTORE)
    classes = Classes(names, ordered=True).with_negative(negative)
    return Predictions(path, sheet.cells, probabilities, classes)


def read_probabilities(sheet: Sheet, columns: Sequence[str]) -> np.ndarray:
    """These columns as a (rows, columns) array of numbers from 0 to 1."""
    probabilities = np.column_stack([sheet.numbers(column) for column in columns])
    for column, values in zip(columns, probabilities.T, strict=True):
        if (outside := (values < 0) | (values > 1 + 1e-6)).any():
            raise sheet.error(outside, column, "is not a probability. Give values from 0 to 1.")
    return probabilities


def require_sums_of_one(sheet: Sheet, probabilities: np.ndarray, remedy: str) -> None:
    """Refuse the first row whose probabilities do not add up."""
    if (off := abs(probabilities.sum(axis=1) - 1) > SUM_TOLERANCE + 1e-9).any():
        raise sheet.error(off, "image", f"has probabilities that do not sum to 1. {remedy}")
