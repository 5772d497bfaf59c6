"""Finds the classes and their probabilities in a table that some other program wrote."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from crohnlab.data.classes import LESION, Classes, infer_classes
from crohnlab.errors import UserError, listed
from crohnlab.files.sheets import Sheet, is_mostly_numbers
from crohnlab.runs.predictions import PREFIX, read_probabilities, require_sums_of_one

PREFIXES = (PREFIX, "p ")


@dataclass(frozen=True)
class ClassProbabilities:
    """The classes of a table of predictions, and the columns that their probabilities came from."""

    names: list[str]
    values: np.ndarray  # (rows, classes)
    columns: list[str]


def find_probabilities(
    sheet: Sheet, other_roles: Collection[str], negative: str | None
) -> ClassProbabilities:
    """Read the `p_CLASS` columns, or failing those the columns that are named like the labels.

    With two classes one column is enough. The classes are spelled as the labels spell them.
    """
    labels = [label for label in sheet.cells["label"].unique() if label]
    free = [column for column in sheet.cells if column not in other_roles]
    columns = [column for column in free if column.lower().startswith(PREFIXES)]
    names = [column[len(PREFIX) :].strip() for column in columns]
    if not columns:
        names = columns = _named_like_classes(sheet, free, infer_classes(labels))
    if not columns:
        example = PREFIX + labels[-1]
        raise UserError(
            f"{sheet.source} has no probabilities. It needs a column for each class, named like "
            f"{example}. If they have other names, give each as in --columns '{example}=COLUMN'."
        )
    values = read_probabilities(sheet, columns)
    spelled = infer_classes([*labels, *labels, *names])  # twice, to outvote a header's spelling
    names = [same if (same := spelled.find(name)) in spelled.names else name for name in names]
    if len(columns) == 1 and (other := _other_class(names[0], spelled, negative)):
        names, values = [other, *names], np.column_stack([1 - values, values])
    remedy = f"They were read from {listed(columns, 20)}. Give one {PREFIX} column for each class."
    require_sums_of_one(sheet, values, remedy)
    return ClassProbabilities(names, values, columns)


def _other_class(name: str, classes: Classes, negative: str | None) -> str | None:
    """The class that has the probability which a table's only column leaves over."""
    if len(classes.names) == 2:
        return next(other for other in classes.names if other != name)
    return classes.with_negative(negative).negative if name.casefold() == LESION else None


def _named_like_classes(sheet: Sheet, columns: Sequence[str], labelled: Classes) -> list[str]:
    """Where these leave some probability over, it belongs to classes that no frame has."""
    named = [column for column in columns if labelled.find(column) in labelled.names]
    if len(named) < 2 or np.allclose(read_probabilities(sheet, named).sum(axis=1), 1, atol=1e-4):
        return named
    return [column for column in columns if column in named or _holds_fractions(sheet, column)]


def _holds_fractions(sheet: Sheet, column: str) -> bool:
    if not is_mostly_numbers(sheet.cells[column], share=1):
        return False
    values = sheet.numbers(column, allow_missing=True)
    return bool(((values >= 0) & (values < 1)).all())
