"""What each column of a table is in a model: the outcome, a covariate or a factor."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from crohnlab.errors import UserError, listed, suggestion
from crohnlab.files.sheets import MISSING_WORDS
from crohnlab.stats.mixed.formula import Count, Formula, Term

GAUSSIAN, BINOMIAL = FAMILIES = ("gaussian", "binomial")
YES_OR_NO = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
MOST_CODES = 12  # a column with more distinct whole numbers is taken to be a measurement
MOST_GROUP_CODES = 6


@dataclass(frozen=True)
class Factor:
    """A column of categories."""

    codes: np.ndarray  # (rows,): positions in `categories`, and -1 where the value is missing
    categories: pd.Index
    in_order: bool  # the user has put the categories in order

    def label(self, code: int) -> str:
        category = self.categories[code]
        is_whole = isinstance(category, float) and category.is_integer()
        return str(int(category) if is_whole else category)


@dataclass(frozen=True)
class Variables:
    """A formula's columns, on the rows that have them all."""

    response: np.ndarray
    trials: np.ndarray | None
    covariates: dict[str, np.ndarray]
    factors: dict[str, Factor]
    dropped: int
    missing: dict[str, int]

    def level_codes(self, group: Term) -> np.ndarray:
        """Each row's combination of these factors' levels, numbered from 0."""
        codes = np.zeros(len(self.response), int)
        for name in group:
            factor = self.factors[name]
            codes = pd.factorize(codes * len(factor.categories) + factor.codes)[0]
        return codes

    def varies_within(self, name: str, codes: np.ndarray) -> bool:
        """Whether the column takes two values within any one level."""
        column = self.covariates[name] if name in self.covariates else self.factors[name].codes
        by_level = np.empty(codes.max() + 1, column.dtype)
        by_level[codes] = column
        return bool((by_level[codes] != column).any())


def read_variables(formula: Formula, table: pd.DataFrame, family: str | None) -> Variables:
    """Type the formula's columns, and leave out the rows in which any of them is missing."""
    if family not in (None, *FAMILIES):
        raise UserError(f"There is no family '{family}'. {suggestion(str(family), FAMILIES)}")
    columns = {name: _column(table, name) for name in formula.variables}
    covariates = [name for name in formula.predictors if _is_covariate(columns[name], formula)]
    numbers = {name: _numbers(columns[name]) for name in (*formula.outcomes, *covariates)}
    categorical = {
        *formula.groups,
        *(name for name in formula.predictors if name not in covariates),
    }
    factors = {name: _factor(columns[name]) for name in categorical}
    missing = {
        name: ~np.isfinite(numbers[name]) if name in numbers else factors[name].codes < 0
        for name in columns
    }
    incomplete = np.logical_or.reduce(list(missing.values()))
    kept = ~incomplete
    numbers = {name: column[kept] for name, column in numbers.items()}
    gaps = {name: int(rows.sum()) for name, rows in missing.items() if rows.any()}
    if kept.sum() < 3:
        cause = f" Values are missing in {listed(gaps)}." if gaps else ""
        raise UserError(f"The table has under three complete rows.{cause}")
    return Variables(
        *_outcome(formula, numbers, family),
        {name: numbers[name] for name in covariates},
        {name: replace(factor, codes=factor.codes[kept]) for name, factor in factors.items()},
        int(incomplete.sum()),
        gaps,
    )


def find_doubts(formula: Formula, variables: Variables) -> tuple[str, ...]:
    """A sentence for each predictor that may not mean what its type says."""
    doubts = (
        _about_codes(name, formula, variables)
        if name in variables.covariates
        else _about_missing_words(name, variables.factors[name])
        for name in formula.predictors
    )
    return tuple(filter(None, doubts))


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    if name not in table.columns:
        hint = suggestion(name, map(str, table.columns))
        raise UserError(f"The table has no column named {name}. {hint}")
    column = table[name]
    if isinstance(column, pd.DataFrame):
        raise UserError(f"The table has two columns named {name}. Rename or remove one.")
    return column.convert_dtypes() if column.dtype == object else column


def _is_covariate(column: pd.Series, formula: Formula) -> bool:
    if column.name in formula.factors | formula.numbers:
        return column.name in formula.numbers
    return is_numeric_dtype(column) and not is_bool_dtype(column)


def _numbers(column: pd.Series) -> np.ndarray:
    if is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    text = column.astype(str).str.strip().str.lower()
    is_yes_or_no = text.dropna().isin(YES_OR_NO).all()
    values = text.map(YES_OR_NO) if is_yes_or_no else pd.to_numeric(text, errors="coerce")
    if (unreadable := values.isna() & column.notna()).any():
        raise UserError(
            f"{column.name} must hold numbers, and holds '{column[unreadable].iloc[0]}'. Write an "
            "outcome of two categories as 1 and 0, or as yes and no."
        )
    return values.to_numpy(float, na_value=np.nan)


def _factor(column: pd.Series) -> Factor:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Factor(column.cat.codes.to_numpy(int), column.cat.categories, in_order=True)
    codes, categories = pd.factorize(column)
    return Factor(codes, categories, in_order=False)


def _outcome(
    formula: Formula, numbers: Mapping[str, np.ndarray], family: str | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """The response, and each row's number of trials if it is binomial."""
    if formula.counts:
        if family == GAUSSIAN:
            raise UserError(f"{formula.response} is a binomial outcome. Give the family binomial.")
        return _counted_outcome(formula.response, formula.counts, numbers)
    name, response = formula.response, numbers[formula.response]
    low, high = response.min(), response.max()
    if low == high:
        raise UserError(f"{name} never varies, so there is nothing to model.")
    has_two_values = ((response == low) | (response == high)).all()
    is_zero_or_one = has_two_values and (low, high) == (0, 1)
    if family is None and has_two_values:
        recode = "" if is_zero_or_one else "write it as 0 and 1, and "
        raise UserError(
            f"{name} is only ever {low:g} or {high:g}, and a linear model of it can predict rates "
            f"below 0% or above 100%. For a logistic model, {recode}give --family binomial "
            '(family="binomial" in Python). For the linear model, give --family gaussian.'
        )
    if family != BINOMIAL:
        return response, None
    if not is_zero_or_one:
        raise UserError(
            f"A binomial outcome is 0 or 1, and {name} holds "
            f"{response[(response != 0) & (response != 1)][0]:g}. For counts or shares, write "
            "cbind(successes, trials - successes)."
        )
    return response, np.ones(len(response))


def _counted_outcome(
    name: str, counts: tuple[Count, Count], numbers: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    if not any(part in numbers for count in counts for _, part in count):
        raise UserError(f"{name} names no column. Write cbind(successes, trials - successes).")
    successes, failures = np.broadcast_arrays(
        *(
            sum(sign * (numbers[part] if part in numbers else int(part)) for sign, part in count)
            for count in counts
        )
    )
    for kind, column in (("successes", successes), ("failures", failures)):
        if (bad := (column < 0) | (column % 1 != 0)).any():
            raise UserError(
                f"{name} gives {column[bad][0]:g} {kind} in a row. Both parts must be whole "
                "numbers from 0 up: first the successes, and then the failures."
            )
        if not column.any():
            raise UserError(f"{name} has no {kind} at all, so there is nothing to model.")
    return successes.astype(float), successes + failures.astype(float)


def _about_codes(name: str, formula: Formula, variables: Variables) -> str | None:
    """A note on a covariate whose few whole numbers may stand for categories.

    Numbering such as 1, 2, 3 that sorts the observers or images into kinds is nearly always a
    code. A line through it can hide any difference between the kinds, so it is refused.
    """
    if name in formula.numbers or (variables.covariates[name] % 1).any():
        return None
    values = np.unique(variables.covariates[name]).astype(int).tolist()
    if len(values) > MOST_CODES or values == [0, 1]:
        return None
    holds = f"{name} holds only {listed(values, most=MOST_CODES)}"
    choice = (
        f"Write factor({name}) if these are categories, or numeric({name}) if they are amounts."
    )
    is_numbering = values[0] in (0, 1) and values[-1] - values[0] + 1 == len(values)
    if is_numbering and 3 <= len(values) <= MOST_GROUP_CODES and name not in formula.slopes:
        for group in formula.groups:
            if not variables.varies_within(name, variables.factors[group].codes):
                raise UserError(f"{holds}, and is the same throughout each {group}. {choice}")
    return f"{holds}, and is fitted as one slope. {choice}"


def _about_missing_words(name: str, factor: Factor) -> str | None:
    for label in map(factor.label, np.flatnonzero(np.bincount(factor.codes)).tolist()):
        if label.lower() in MISSING_WORDS and not factor.in_order:
            return f"{name} has a level named '{label}'. If that means missing, replace it by NaN."
    return None
