"""Writes tables as CSV that is safe to open in a spreadsheet."""

import re
from pathlib import Path

import pandas as pd

from crohnlab.files.atomic import write_text

FORMULA_START = r"'*[=+\-@\t\r]"


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write CSV. Text that a spreadsheet would run gets an apostrophe, which reading removes."""
    formula = rf"^(?={FORMULA_START})(?![+-]?[\d.]+$)"
    safe = table.replace(formula, "'", regex=True)
    safe.columns = pd.Index([re.sub(formula, "'", str(name)) for name in table.columns])
    write_text(path, safe.to_csv(index=False, lineterminator="\n"))
