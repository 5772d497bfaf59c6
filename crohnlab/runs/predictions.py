"""Saved predictions, from a run or from anyone's table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.data.classes import (
    CROHN_CLASSES,
    INCONCLUSIVE,
    LESION,
    Classes,
    infer_classes,
)
from crohnlab.data.groups import describe_basis, id_column
from crohnlab.data.layouts import COLUMN_ALIASES, ID_COLUMNS, image_ids
from crohnlab.data.leakage import describe_leaks
from crohnlab.errors import UserError, listed
from crohnlab.files.sheets import Sheet, TableSource, read_sheet, same_spelling
from crohnlab.runs.decision import DecisionRule
from crohnlab.runs.run import Run
from crohnlab.runs.two_way import TwoWay
from crohnlab.stats.jackknife import group_codes

PREFIX = "p_"
SUM_TOLERANCE = 0.02  # enough for probabilities rounded to two decimals
SYNTHETIC_NOTE = "The data is synthetic: these figures say nothing about real patients."
NO_GROUPS_NOTE = (
    "No patient, video or group links these frames, so they count as independent. If several "
    "come from one patient, the intervals are too narrow."
)


@dataclass(frozen=True)
class Predictions:
    source: Path
    table: pd.DataFrame  # image, label, group and any other columns, as text
    probabilities: np.ndarray  # (frames, classes)
    classes: Classes
    rule: DecisionRule = field(default_factory=DecisionRule)
    notes: tuple[str, ...] = ()
    decisions: np.ndarray | None = None  # the rule's, if made before the classes were regrouped
    leaks: tuple[str, ...] = ()  # known leaks between training and test, which `notes` repeats
    run: Run | None = None  # the run whose out-of-fold predictions these are

    @property
    def two_way(self) -> TwoWay | None:
        return TwoWay.of(self.classes)

    @property
    def synthetic(self) -> bool:
        return SYNTHETIC_NOTE in self.notes

    @property
    def truth(self) -> np.ndarray:
        return pd.Index(self.classes.names).get_indexer(self.table["label"])

    @property
    def codes(self) -> np.ndarray:
        return group_codes(self.table["group"])

    @property
    def independent(self) -> bool:
        return self.table["group"].is_unique

    @property
    def positive(self) -> np.ndarray:
        return (self.table["label"] != self.classes.negative).to_numpy()

    @property
    def scores(self) -> np.ndarray:
        return 1 - self.probabilities[:, self.classes.negative_index]

    @property
    def flagged(self) -> np.ndarray:
        if self.decisions is not None:
            return self.decisions
        assert self.classes.negative_index is not None
        return self.rule.flags(self.probabilities, self.classes.negative_index)

    def take(self, rows: np.ndarray) -> "Predictions":
        """The frames at these positions, or under this mask."""
        decisions = None if self.decisions is None else self.decisions[rows]
        table, probabilities = self.table.iloc[rows], self.probabilities[rows]
        return replace(self, table=table, probabilities=probabilities, decisions=decisions)

    def against_consensus(self) -> "Predictions":
        """Scored on the consensus, where the model learned another label version."""
        if "consensus" not in self.table:
            return self
        relabelled = replace(self, table=self.table.assign(label=self.table["consensus"]))
        return relabelled.take(self.table["consensus"].isin(self.classes.names).to_numpy())


def probability_table(probabilities: np.ndarray, classes: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(probabilities, columns=[PREFIX + name for name in classes])


def unlabelled_table(
    images: Sequence[str],
    probabilities: np.ndarray,
    classes: Sequence[str],
    negative: str | None,
    rule: DecisionRule,
) -> pd.DataFrame:
    table = probability_table(probabilities, classes)
    table.insert(0, "image", list(images))
    table["predicted"] = np.array(classes)[probabilities.argmax(axis=1)]
    if negative is not None:
        table["flagged"] = rule.flags(probabilities, classes.index(negative)).astype(int)
    return table


def prediction_table(
    frames: pd.DataFrame, probabilities: np.ndarray, classes: Sequence[str]
) -> pd.DataFrame:
    frames = frames.reset_index(drop=True)
    parts = [
        frames.filter(items=["image", "fold", "label"]),
        probability_table(probabilities, classes),
        frames.filter(items=["group", "consensus"]),
    ]
    return pd.concat(parts, axis=1)


def load_predictions(source: TableSource, negative: str | None = None) -> Predictions:
    if isinstance(source, Path) and source.is_dir():
        return pool_folds(Run(source), negative)
    return read_predictions(source, negative)


def pool_folds(run: Run, negative: str | None = None) -> Predictions:
    """The out-of-fold predictions of the finished folds, with the columns of the run's splits."""
    record, folds = run.record, run.finished_folds()
    parts = [
        read_predictions(fold.predictions, negative or record.negative, respell=False)
        for fold in folds
    ]
    images = pd.concat([part.table["image"] for part in parts])
    splits = run.splits.copy()
    tested = splits[splits["fold"].isin([fold.number for fold in folds])]
    if sorted(images) != sorted(tested["image"]):
        raise UserError(
            f"The predictions in {run.path} do not match its splits.csv frame for frame. Restore "
            "the edited file, or delete the fold's folder and run `fit` again."
        )
    order = pd.Index(images).get_indexer(tested["image"])
    notes = [describe_basis(record.groups), *([SYNTHETIC_NOTE] if record.synthetic else [])]
    if len(folds) < len(record.folds):
        notes.append(
            f"Only fold {listed(f.number for f in folds)} of {len(record.folds)} is finished."
        )
    leaks = tuple(describe_leaks(record.checks))
    return Predictions(
        run.path,
        tested.reset_index(drop=True),
        np.concatenate([part.probabilities for part in parts])[order],
        parts[0].classes,
        run.rule,
        (*notes, *leaks),
        leaks=leaks,
        run=run,
    )


def read_predictions(
    source: TableSource, negative: str | None = None, respell: bool = True
) -> Predictions:
    """`respell=False` is for a run's own files, whose class names are as the user declared."""
    sheet = read_sheet(
        source, ["image", "label"], [*ID_COLUMNS, "fold", "consensus"], COLUMN_ALIASES
    )
    sheet.require_filled("image", "label")
    path, table = sheet.source, sheet.cells
    table.attrs["path"] = path  # TRANSITIONAL: until `data` takes a Sheet
    table["image"] = image_ids(table["image"])
    if (repeated := table["image"].duplicated()).any():
        raise sheet.error(repeated, "image", "is predicted twice. Keep one row for each image.")
    names, probabilities = _read_probabilities(sheet, respell)
    classes = infer_classes((), names, negative)
    if classes.names == (classes.negative, LESION):  # lesion types count as lesions
        is_type = table["label"].map(Classes(CROHN_CLASSES[1:]).find).isin(CROHN_CLASSES)
        table["label"] = table["label"].mask(is_type, LESION)
    table["label"] = classes.standardise(table, "label", f"Each class needs a {PREFIX} column.")
    column = id_column(table)
    table["group"] = same_spelling(table[column]) if column else table["image"]
    notes = [NO_GROUPS_NOTE] if table["group"].is_unique else []
    if (doubtful := (table["label"] == INCONCLUSIVE) & (INCONCLUSIVE not in names)).any():
        notes.append(f"{doubtful.sum():,} frames labelled inconclusive are left out.")
    if doubtful.all():
        raise UserError(f"{path} has only inconclusive labels, so there is nothing to score.")
    predictions = Predictions(path, table, probabilities, classes, notes=tuple(notes))
    return predictions.take(~doubtful.to_numpy())


def _read_probabilities(sheet: Sheet, respell: bool) -> tuple[list[str], np.ndarray]:
    table = sheet.cells
    columns = [name for name in table if name.lower().startswith((PREFIX, "p "))]
    if not columns:
        raise UserError(
            f"{sheet.source} has no probabilities. Add a column for each class, named "
            f"like {PREFIX}{table['label'].iloc[0]}."
        )
    names = [column[len(PREFIX) :].strip() for column in columns]
    probabilities = np.column_stack([sheet.numbers(column) for column in columns])
    for column, values in zip(columns, probabilities.T, strict=True):
        if (outside := (values < 0) | (values > 1 + 1e-6)).any():
            raise sheet.error(outside, column, "is not a probability. Give values from 0 to 1.")
    # Spell the classes as the labels do, or as Crohn's are spelled, whatever the header's case.
    labelled = infer_classes([*table["label"].unique()] * 2 + names)
    names = [labelled.find(name) or name for name in names] if respell else names
    if len(columns) == 1 and len(labelled.names) == 2:  # the other class is the remainder
        names = [*(name for name in labelled.names if name != names[0]), *names]
        probabilities = np.column_stack([1 - probabilities, probabilities])
    if (off := abs(probabilities.sum(axis=1) - 1) > SUM_TOLERANCE + 1e-9).any():
        problem = f"has probabilities that do not sum to 1. Give a {PREFIX} column for every class."
        raise sheet.error(off, "image", problem)
    return names, probabilities
