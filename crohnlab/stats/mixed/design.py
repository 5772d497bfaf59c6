"""A formula and a table as numbers, coded as R codes them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from natsort import natsorted

from crohnlab.errors import UserError, listed
from crohnlab.stats.mixed.formula import Formula, Term

MAX_FIXED_COLUMNS = 300


@dataclass
class Design:
    formula: Formula
    response: np.ndarray
    fixed: np.ndarray  # (rows, coefficients)
    names: list[str]  # of the coefficients
    random: dict[str, np.ndarray]  # by grouping factor: each row's level, numbered from 0
    levels: dict[str, list[str]]  # of the fixed factors; the first is the reference
    covariate_means: dict[str, float]
    dropped: int  # rows with a missing value

    def mean_row(self, at: Mapping[str, str]) -> np.ndarray:
        """The coefficients' weights for a marginal mean: the other factors' levels count equally,
        and covariates are at their means."""
        values = {name: np.array([[mean]]) for name, mean in self.covariate_means.items()}
        for name, levels in self.levels.items():
            shares = np.array(levels) == at[name] if name in at else np.ones(len(levels))
            values[name] = (shares / shares.sum())[None]
        return _columns(self.formula, values, self.levels, 1)[0][0]


def build_design(formula: Formula, table: pd.DataFrame) -> Design:
    """Numeric columns are covariates, and the others factors. NaN is a missing value."""
    used = table[formula.variables]
    is_covariate = {
        name: pd.api.types.is_numeric_dtype(used[name]) and name not in formula.factors
        for name in sum(formula.fixed, ())
    }
    grouping = {
        *sum(formula.random, ()),
        *(name for name in is_covariate if not is_covariate[name]),
    }
    coded = {name: pd.factorize(used[name]) for name in grouping}
    complete = np.logical_and.reduce(
        [
            coded[name][0] >= 0 if name in coded else np.isfinite(used[name].to_numpy(float))
            for name in used
        ]
    )
    response = used[formula.response].to_numpy(float)[complete]
    if len(response) < 3 or np.ptp(response) == 0:
        raise UserError(f"{formula.response} has under three complete rows, or never varies.")

    values, levels, means = {}, {}, {}
    for name, numeric in is_covariate.items():
        if numeric:
            values[name] = used[name].to_numpy(float)[complete, None]
            means[name] = float(values[name].mean())
            continue
        codes, found = coded[name][0][complete], coded[name][1]
        order = natsorted(
            np.flatnonzero(np.bincount(codes)), key=lambda code: str(found[code]).casefold()
        )
        if not 2 <= len(order) <= MAX_FIXED_COLUMNS:
            raise UserError(
                f"The fixed factor {name} has {len(order):,} levels, and needs 2 to "
                f"{MAX_FIXED_COLUMNS}. Remove it from the formula, or make it a random intercept."
            )
        levels[name] = [str(found[code]) for code in order]
        values[name] = (codes == np.array(order)[:, None]).T
    fixed, names = _columns(formula, values, levels, len(response))
    _refuse_collinear(fixed, names)
    random = {":".join(term): _grouping(term, coded, complete) for term in formula.random}
    return Design(formula, response, fixed, names, random, levels, means, int((~complete).sum()))


def _columns(
    formula: Formula, values: Mapping[str, np.ndarray], levels: Mapping[str, list[str]], rows: int
) -> tuple[np.ndarray, list[str]]:
    """A factor loses its first level wherever the rest of its term is in the model already."""
    spanned: set[frozenset[str]] = set()
    columns: list[np.ndarray] = []
    names = []
    for term in formula.fixed:
        parts = []
        for name in term:
            labels = [name + level for level in levels.get(name, [""])]
            skipped = int(name in levels and frozenset(term) - {name} in spanned)
            parts.append(list(zip(labels, values[name].T, strict=True))[skipped:])
        if len(columns) + np.prod([len(part) for part in parts], dtype=float) > MAX_FIXED_COLUMNS:
            raise UserError(f"The formula has over {MAX_FIXED_COLUMNS} coefficients. Simplify it.")
        for combination in product(*parts[::-1]):  # the first factor varies fastest
            names.append(":".join(label for label, _ in combination[::-1]) or "(Intercept)")
            columns.append(math.prod((column for _, column in combination), start=np.ones(rows)))
        spanned.add(frozenset(term))
        if len(term) == 1 and term[0] in levels:  # all its levels together make an intercept
            spanned.add(frozenset())
    return np.array(columns).T, names


def _refuse_collinear(fixed: np.ndarray, names: list[str]) -> None:
    products = fixed.T @ fixed
    scale = np.sqrt(np.diag(products)).clip(1e-300)
    sizes, directions = np.linalg.eigh(products / np.outer(scale, scale))
    if sizes[0] < 1e-12 or len(fixed) <= len(names):
        involved = np.array(names)[abs(directions[:, 0]) > 1e-6]
        raise UserError(
            f"The data cannot tell apart the terms {listed(involved)}: a combination of levels has "
            "no rows, or one column repeats others. Drop the interaction or the column."
        )


def _grouping(
    term: Term, coded: Mapping[str, tuple[np.ndarray, pd.Index]], complete: np.ndarray
) -> np.ndarray:
    codes = np.zeros(complete.sum(), int)
    for name in term:
        codes = pd.factorize(codes * len(coded[name][1]) + coded[name][0][complete])[0]
    if not 1 < codes.max() + 1 < len(codes):
        problem = "only one level" if codes.max() == 0 else "one row per level, like the residual"
        raise UserError(f"(1|{':'.join(term)}) has {problem}. Remove it from the formula.")
    return codes
