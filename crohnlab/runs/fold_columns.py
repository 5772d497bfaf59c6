"""The folds of a table of predictions, under whatever name its author gave them."""

import re
from collections.abc import Collection

from crohnlab.data.identity import SPLIT_NAME
from crohnlab.errors import UserError, listed
from crohnlab.files.sheets import Sheet, name_key

FOLD_HEADER = re.compile(r"fold(?!er)|split|(?<![a-z])cv(?![a-z])", re.IGNORECASE)
MOST_FOLDS = 100


def with_folds(sheet: Sheet, categories: Collection[str]) -> Sheet:
    """The sheet with a `fold` column if it has one under another name, so that a leak shows.

    Args:
        sheet: A table of predictions.
        categories: The `name_key` of each column that the figures will be broken down by.

    Raises:
        UserError: If a column marks some rows as the training set, and is not a category.
    """
    candidates = []
    for name, cells in sheet.cells.items():
        values = [value for value in cells.unique() if value]
        if not 2 <= len(values) <= MOST_FOLDS:
            continue
        are_splits = all(map(SPLIT_NAME.fullmatch, values))
        has_training = are_splits and any(value.lower().startswith("train") for value in values)
        if has_training and name_key(str(name)) not in categories:
            raise UserError(
                f"{sheet.source} has rows of a training set: its column '{name}' holds "
                f"{listed(values)}. Scoring them would make the figures too high. Remove those "
                f"rows, or add --by '{name}' to see each set's own figures."
            )
        are_numbers = all(value.isdigit() for value in values)
        if are_splits or (are_numbers and FOLD_HEADER.search(str(name))):
            candidates.append(str(name))
    if "fold" in sheet.cells or not candidates:
        return sheet
    if len(candidates) > 1:
        raise UserError(
            f"{sheet.source}: each of the columns {listed(candidates)} could give the folds. "
            f"Choose one, as in --columns 'fold={candidates[0]}'."
        )
    sheet = sheet.with_cells(sheet.cells.assign(fold=sheet.cells[candidates[0]]))
    return sheet.with_note(f"The folds were read from the column '{candidates[0]}'.")
