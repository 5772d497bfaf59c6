"""Each patient's or video's true diagnosis, read from a column as people fill it in."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crohnlab.data.classes import (
    CROHN_CLASSES,
    INCONCLUSIVE,
    LESION,
    NORMAL,
    crohn_name,
    spelling_key,
)
from crohnlab.errors import UserError, listed, suggestion
from crohnlab.files.sheets import same_spelling
from crohnlab.runs.predictions import Predictions
from crohnlab.runs.table_options import UNKNOWN

NEGATIVE = ("0", "0.0", "no", "false", "negative", "normal", "healthy", "control")
POSITIVE = ("1", "1.0", "yes", "y", "true", "positive", LESION)


@dataclass(frozen=True)
class Diagnoses:
    """The truth for each unit, and a sentence that says how it was read."""

    positive: np.ndarray  # (units,)
    known: np.ndarray  # (units,): False where the column gives no diagnosis
    description: str


def read_diagnoses(predictions: Predictions, units: pd.Series, truth: str | None) -> Diagnoses:
    """The diagnoses in the order of the units' sorted names.

    Args:
        predictions: The frames, whose table has the column.
        units: The name of each frame's patient or video.
        truth: A column, or `COLUMN=VALUE,VALUE` to say which values are positive. Without it,
            a unit is positive if any of its frames is labelled so.
    """
    name, _, named = (truth or "label").partition("=")
    cells = same_spelling(predictions.column(name))
    column = str(cells.name)
    if column == "label" and not named:
        positive = pd.Series(predictions.positive).groupby(units.to_numpy()).any().to_numpy()
        description = "The truth is positive if any frame's label is not the normal class."
        return Diagnoses(positive, np.ones(len(positive), bool), description)

    values = [
        value for value in cells.unique() if spelling_key(value) not in {*UNKNOWN, INCONCLUSIVE}
    ]
    if not values:
        raise UserError(f"{predictions.source}: the column '{column}' is empty. Fill it in.")
    if named:
        positives = _named_values(column, named, values)
    else:
        positives = _evident_positives(column, values, str(predictions.classes.negative))
    sides = cells.map({value: float(value in positives) for value in values})
    by_unit = sides.groupby(units.to_numpy())
    if column != "label" and (mixed := by_unit.nunique() > 1).any():
        unit = mixed.idxmax()
        raise UserError(
            f"{predictions.source}: '{column}' is both positive and negative for {unit} "
            f"({listed(cells[(units == unit).to_numpy()].unique())}). A diagnosis has to be the "
            "same on all of its rows."
        )
    negatives = [value for value in values if value not in positives]
    description = (
        f"The truth is '{column}', with {listed(positives) or 'no value'} as positive and "
        f"{listed(negatives) or 'no value'} as negative."
    )
    side = by_unit.max().to_numpy()
    return Diagnoses(side == 1, ~np.isnan(side), description)


def _named_values(column: str, named: str, values: list[str]) -> list[str]:
    by_key = {spelling_key(value): value for value in values}
    typed = [named] if spelling_key(named) in by_key else named.split(",")
    for value in typed:
        if spelling_key(value) not in by_key:
            raise UserError(f"--truth: '{column}' is never '{value}'. {suggestion(value, values)}")
    return [by_key[spelling_key(value)] for value in typed]


def _evident_positives(column: str, values: list[str], normal_class: str) -> list[str]:
    """The positive values, where no reader could take them another way."""
    negative_keys = (*NEGATIVE, spelling_key(normal_class))
    others = [
        value
        for value in values
        if spelling_key(value) not in negative_keys and crohn_name(value) != NORMAL
    ]
    all_known = all(
        spelling_key(value) in POSITIVE or crohn_name(value) in CROHN_CLASSES for value in others
    )
    one_against_normal = len(others) == 1 and len(values) > 1
    if all_known or one_against_normal:
        return others
    raise UserError(
        f"'{column}' has the values {listed(values, 20)}, and which are positive cannot be told. "
        f"Name them, as in --truth '{column}={others[0]}', with commas between several."
    )
