"""A user's table, with each column typed as the formula needs it."""

from pathlib import Path

import pandas as pd

from crohnlab.files.sheets import is_mostly_numbers, same_spelling
from crohnlab.files.tables import numbers, read_table
from crohnlab.stats.mixed.formula import parse_formula


def read_model_table(path: Path, formula_text: str) -> pd.DataFrame:
    """In a factor, only an empty cell is missing: NA may be a label."""
    formula = parse_formula(formula_text)
    table = read_table(path, formula.variables)
    covariates = set(sum(formula.fixed, ())) - formula.factors - set(sum(formula.random, ()))
    typed = {}
    for name in formula.variables:
        cells = table[name]
        if name == formula.response or (name in covariates and is_mostly_numbers(cells)):
            typed[name] = pd.Series(numbers(table, name, allow_missing=True), table.index)
        else:
            typed[name] = same_spelling(cells).where(cells != "")
    return pd.DataFrame(typed)
