"""A user's table, with each column typed as the formula needs it."""

import pandas as pd
from pandas.api.types import is_string_dtype

from crohnlab.files.sheets import (
    MISSING_WORDS,
    Sheet,
    TableSource,
    is_mostly_numbers,
    read_sheet,
    same_spelling,
)
from crohnlab.stats.mixed.formula import Formula

MAX_ROWS = 5_000_000


def read_model_table(source: TableSource, formula: Formula) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The formula's columns with NaN for a missing value, and the reader's notes on the file.

    A DataFrame keeps the types that it has, so that a Categorical of numbers stays a factor.
    """
    if isinstance(source, pd.DataFrame):
        table = source.copy(deep=False)
        for position, (name, column) in enumerate(source.items()):
            if name in formula.variables and is_string_dtype(column.dtype):
                table.isetitem(position, _without_missing_words(column))
        return table, ()
    sheet = read_sheet(source, formula.variables, max_rows=MAX_ROWS)
    typed = {name: _typed(sheet, name, formula) for name in formula.variables}
    return pd.DataFrame(typed), sheet.notes


def _typed(sheet: Sheet, name: str, formula: Formula) -> pd.Series:
    cells = sheet.cells[name]
    is_factor = name in formula.factors or name in formula.groups
    if name in formula.numbers or (not is_factor and is_mostly_numbers(cells)):
        return pd.Series(sheet.numbers(name, allow_missing=True), cells.index)
    return _without_missing_words(same_spelling(cells))


def _without_missing_words(column: pd.Series) -> pd.Series:
    words = [cell for cell in column.unique() if str(cell).strip().lower() in MISSING_WORDS]
    return column.mask(column.isin(words))
