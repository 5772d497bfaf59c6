"""Anyone's table of trained models, with their hyper-parameters, measures and gaps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crohnlab.errors import UserError, counted, listed
from crohnlab.files.sheets import Sheet, TableSource, is_mostly_numbers, read_sheet, same_spelling

NOT_MEASURES = (
    *("gap", "train_error", "test_error", "train_acc", "test_acc", "cross_entropy", "epochs"),
    *("seed", "fold", "repeat", "train_size", "test_size"),
)


@dataclass(frozen=True)
class ModelColumns:
    """Which column of a table of models holds what.

    Attributes:
        target: What the measures should predict.
        axes: The hyper-parameters that vary.
        repeat: What tells apart the models of one configuration, such as the seed.
        measures: The measures to rank. The default is every other column of numbers.
    """

    target: str = "gap"
    axes: Sequence[str] = ()
    repeat: str | None = None
    measures: Sequence[str] = ()

    @property
    def settings(self) -> list[str]:
        """The axes and the repeat."""
        return list(dict.fromkeys([*self.axes, *filter(None, [self.repeat])]))


@dataclass(frozen=True)
class Models:
    """A table of models as numbers. Each array has a value for each model."""

    settings: pd.DataFrame  # the axes and the repeat
    axes: list[str]
    repeat: str | None
    target: np.ndarray
    test_error: np.ndarray | None
    measures: dict[str, np.ndarray]  # NaN where missing
    test_size: int | None
    notes: list[str]


def read_models(source: TableSource, columns: ModelColumns, test_size: int | None = None) -> Models:
    """Read a table with a row for each model. `test_size` defaults to the column of that name."""
    required = list(dict.fromkeys([columns.target, *columns.settings, *columns.measures]))
    sheet = read_sheet(source, required, NOT_MEASURES)
    sheet.require_filled(*columns.settings)
    notes = list(sheet.notes)
    known = np.isfinite(sheet.numbers(columns.target, allow_missing=True))
    if not known.all():
        models = counted((~known).sum(), "model")
        notes.append(f"This leaves out {models} with no {columns.target}.")
    if known.sum() < 2:
        raise UserError(
            f"{sheet.source} has fewer than two models with a {columns.target} to rank."
        )
    sheet = sheet.with_cells(sheet.cells[known])
    measures, notes_on_measures = _read_measures(sheet, columns)
    notes += notes_on_measures
    settings = _read_settings(sheet, columns.settings)
    if columns.axes and settings.duplicated().any():
        notes.append("Some models share every axis and the repeat. Is an axis or --repeat missing?")
    if test_size is None and "test_size" in sheet.cells:
        test_size = int(sheet.numbers("test_size").min())
    return Models(
        settings=settings,
        axes=list(dict.fromkeys(columns.axes)),
        repeat=columns.repeat,
        target=sheet.numbers(columns.target),
        test_error=_read_test_error(sheet),
        measures=measures,
        test_size=test_size,
        notes=notes,
    )


def _read_measures(sheet: Sheet, columns: ModelColumns) -> tuple[dict[str, np.ndarray], list[str]]:
    names, notes = list(columns.measures), []
    if not names:
        taken = (columns.target, *columns.settings, *NOT_MEASURES)
        rest = [name for name in sheet.cells.columns if name not in taken]
        names = [name for name in rest if is_mostly_numbers(sheet.cells[name])]
        if skipped := [name for name in rest if name not in names]:
            notes.append(f"These columns hold no numbers to rank: {listed(skipped, 30)}.")
    if not names:
        raise UserError(
            f"{sheet.source} has no column of numbers left to rank. Name some with --measures."
        )
    measures = {name: sheet.numbers(name, allow_missing=True) for name in names}
    for name, values in measures.items():
        if missing := np.isnan(values).sum():
            notes.append(f"{name} is missing for {missing:,} of {len(values):,} models.")
        if len(set(values[np.isfinite(values)])) == 1:
            notes.append(f"{name} is constant, so its tau-b is undefined.")
    return measures, notes


def _read_settings(sheet: Sheet, names: list[str]) -> pd.DataFrame:
    levels = {
        name: sheet.numbers(name)
        if is_mostly_numbers(sheet.cells[name], share=1)
        else same_spelling(sheet.cells[name]).to_numpy()
        for name in names
    }
    return pd.DataFrame(levels, index=sheet.cells.index)


def _read_test_error(sheet: Sheet) -> np.ndarray | None:
    """Only its order matters, so an accuracy serves with its sign turned."""
    if "test_error" in sheet.cells:
        return sheet.numbers("test_error", allow_missing=True)
    return -sheet.numbers("test_acc", allow_missing=True) if "test_acc" in sheet.cells else None
