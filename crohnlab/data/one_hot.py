"""Labels that a table gives as a column of 0 and 1 for each class."""

from collections.abc import Collection

import pandas as pd

from crohnlab.data.classes import FINDINGS_SEPARATOR
from crohnlab.errors import listed
from crohnlab.files.sheets import Sheet, name_key

ONE_HOT_SHARE = 0.9  # of the rows with any mark; fewer with one mark, and the columns are flags
_MARKED, _UNMARKED = r"1([.,]0+)?(e\+?0+)?|true", r"(0([.,]0+)?(e\+?0+)?|false)?"


def with_one_hot_labels(sheet: Sheet, used: Collection[str], classes: list[str] | None) -> Sheet:
    """The sheet with `label` in place of its one-hot columns, if it has any.

    The `used` columns have another meaning. `classes` names the one-hot columns, where the table
    has other columns of 0 and 1 too.
    """
    cells = sheet.cells
    columns = (str(name) for name in cells if name not in used)
    marks = {name: column for name in columns if (column := _marks(cells[name])) is not None}
    declared = {name_key(name) for name in classes or ()}
    is_declared = bool(declared) and declared <= set(map(name_key, marks))
    if is_declared:
        marks = {name: column for name, column in marks.items() if name_key(name) in declared}
    if len(marks) < 2:
        return sheet
    marked = pd.DataFrame(marks) == 1
    counts = marked.sum(axis=1)
    is_one_hot = (counts == 1).sum() >= ONE_HOT_SHARE * (counts > 0).sum() > len(cells) / 2
    if not (is_declared or is_one_hot):
        return sheet
    for name, column in marks.items():
        if column.isna().any():
            raise sheet.error(column.isna(), name, "is neither 0 nor 1. Correct it.")
    names = marked.columns.to_numpy()
    labels = [FINDINGS_SEPARATOR.join(names[row]) for row in marked.to_numpy()]
    sheet = sheet.with_cells(cells.drop(columns=list(marks)).assign(label=labels))
    return sheet.with_note(f"The labels were read from the columns {listed(marks, most=20)}.")


def _marks(column: pd.Series) -> pd.Series | None:
    """1, 0, or NaN for anything else, if nearly all of the column is 0 and 1."""
    distinct = pd.Series(column.unique(), index=column.unique(), dtype=str).str.lower()
    is_marked, is_unmarked = distinct.str.fullmatch(_MARKED), distinct.str.fullmatch(_UNMARKED)
    marks = column.map(is_marked.astype(float).where(is_marked | is_unmarked))
    is_filled = column != ""
    return marks if is_filled.any() and marks[is_filled].notna().mean() >= ONE_HOT_SHARE else None
