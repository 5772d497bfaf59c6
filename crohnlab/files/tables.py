"""TRANSITIONAL: the reader's earlier interface. Use `files.sheets`."""

from typing import Any

import numpy as np
import pandas as pd

from crohnlab.errors import UserError
from crohnlab.files.sheets import Sheet, read_sheet


def read_table(*arguments: Any, **options: Any) -> pd.DataFrame:
    sheet = read_sheet(*arguments, **options)
    sheet.cells.attrs["path"] = sheet.source
    return sheet.cells


def _sheet(table: pd.DataFrame) -> Sheet:
    return Sheet(table.attrs.get("path"), table)


def cell_error(table: pd.DataFrame, bad: Any, column: str, problem: str) -> UserError:
    return _sheet(table).error(bad, column, problem)


def require_filled(table: pd.DataFrame, *columns: str) -> None:
    _sheet(table).require_filled(*columns)


def numbers(table: pd.DataFrame, column: str, allow_missing: bool = False) -> np.ndarray:
    return _sheet(table).numbers(column, allow_missing)
