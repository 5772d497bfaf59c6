"""A formula and a table as numbers, coded as R codes them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from natsort import natsorted

from crohnlab.errors import UserError, counted, listed
from crohnlab.stats.mixed.formula import Formula, RandomTerm, Term
from crohnlab.stats.mixed.variables import Factor, Variables, find_doubts, read_variables

INTERCEPT = "(Intercept)"
MAX_FIXED_COLUMNS = 300
MAX_VARIANCE_PARAMETERS = 100


@dataclass(frozen=True)
class RandomEffects:
    """Effects that are drawn together for each level of a group, and may be correlated.

    The columns are made orthonormal, so that a slope's units and origin cannot trouble the
    optimiser. Multiplying effects on that scale by `to_original` gives the user's scale.
    """

    group: str
    codes: np.ndarray  # (rows,): each row's level, numbered from 0
    levels: int
    names: list[str]
    values: np.ndarray  # (rows, effects)
    to_original: np.ndarray  # (effects, effects)


@dataclass(frozen=True)
class Design:
    """The complete rows of a table, as the matrices of a model."""

    formula: Formula
    response: np.ndarray  # (rows,); the successes of a binomial outcome
    trials: np.ndarray | None  # (rows,) for a binomial outcome, and None for a Gaussian one
    fixed: np.ndarray  # (rows, coefficients)
    names: list[str]  # of the coefficients
    effects: list[RandomEffects]
    levels: dict[str, list[str]]  # of the fixed factors; the first is the reference
    covariate_means: dict[str, float]
    dropped: int  # rows with a missing value
    missing: dict[str, int]  # how many values are missing, in the columns that lack any
    doubts: tuple[str, ...]  # sentences on columns that may not mean what they were taken to

    @property
    def random(self) -> dict[str, np.ndarray]:
        """By grouping factor, each row's level."""
        return {effects.group: effects.codes for effects in self.effects}

    def mean_row(self, at: Mapping[str, str]) -> np.ndarray:
        """The coefficients' weights for the marginal mean at some factors' levels.

        The other factors' levels count equally, and covariates are at their means.
        """
        values = {name: np.array([[mean]]) for name, mean in self.covariate_means.items()}
        for name, levels in self.levels.items():
            shares = np.array(levels) == at[name] if name in at else np.ones(len(levels))
            values[name] = (shares / shares.sum())[None]
        return _columns(self.formula.fixed, values, self.levels, 1)[0][0]


def build_design(formula: Formula, table: pd.DataFrame, family: str | None = None) -> Design:
    """Code a table for a formula. Numeric columns are covariates, and the others are factors."""
    variables = read_variables(formula, table, family)
    values = {name: column[:, None] for name, column in variables.covariates.items()}
    levels = {}
    for name in formula.predictors:
        if name not in values:
            levels[name], values[name] = _indicators(name, variables.factors[name])
    rows = len(variables.response)
    fixed, names = _columns(formula.fixed, values, levels, rows)
    _refuse_collinear(fixed, names)
    effects = []
    for term in formula.random:
        effects += _random_effects(term, *_columns(term.effects, values, levels, rows), variables)
    _refuse_unworkable(effects)
    in_fixed = set().union(*formula.fixed)
    return Design(
        formula,
        variables.response,
        variables.trials,
        fixed,
        names,
        effects,
        {name: labels for name, labels in levels.items() if name in in_fixed},
        {name: float(column.mean()) for name, column in variables.covariates.items()},
        variables.dropped,
        variables.missing,
        find_doubts(formula, variables),
    )


def _indicators(name: str, factor: Factor) -> tuple[list[str], np.ndarray]:
    """The levels that occur, and a column for each. A pandas Categorical keeps its own order."""
    order = np.flatnonzero(np.bincount(factor.codes)).tolist()
    if not 2 <= len(order) <= MAX_FIXED_COLUMNS:
        raise UserError(
            f"The factor {name} has {counted(len(order), 'level')}, and needs 2 to "
            f"{MAX_FIXED_COLUMNS}. Remove it from the formula, or make it a random "
            f"intercept: (1|{name})."
        )
    if not factor.in_order:
        order = natsorted(order, key=lambda code: factor.label(code).casefold())
    return [factor.label(code) for code in order], (factor.codes == np.array(order)[:, None]).T


def _columns(
    terms: Sequence[Term],
    values: Mapping[str, np.ndarray],
    levels: Mapping[str, list[str]],
    rows: int,
) -> tuple[np.ndarray, list[str]]:
    """A factor loses its first level wherever the rest of its term is in the model already."""
    spanned: set[frozenset[str]] = set()
    columns: list[np.ndarray] = []
    names = []
    for term in terms:
        parts = []
        for name in term:
            labels = [name + level for level in levels.get(name, [""])]
            skipped = int(name in levels and frozenset(term) - {name} in spanned)
            parts.append(list(zip(labels, values[name].T, strict=True))[skipped:])
        if len(columns) + np.prod([len(part) for part in parts], dtype=float) > MAX_FIXED_COLUMNS:
            raise UserError(f"The formula has over {MAX_FIXED_COLUMNS} coefficients. Simplify it.")
        for combination in product(*parts[::-1]):  # the first factor varies fastest
            names.append(":".join(label for label, _ in combination[::-1]) or INTERCEPT)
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


def _random_effects(
    term: RandomTerm, columns: np.ndarray, names: list[str], variables: Variables
) -> list[RandomEffects]:
    codes = variables.level_codes(term.group)
    group, levels = ":".join(term.group), int(codes.max()) + 1
    _refuse_too_few_rows(term, levels, len(names), variables)
    if () in term.effects:
        for name in dict.fromkeys(sum(term.effects, ())):
            if not variables.varies_within(name, codes):
                raise UserError(
                    f"{term}: {name} never changes within one {group}, so no {group} has a slope "
                    f"of its own for it. Remove {name} from these brackets."
                )
    _refuse_collinear(columns, names)
    each_alone = [slice(at, at + 1) for at in range(len(names))]
    effects = []
    for together in [slice(None)] if term.correlated else each_alone:
        part = columns[:, together]
        to_original = np.linalg.inv(np.linalg.cholesky(part.T @ part / len(part))).T
        values = np.asfortranarray(part @ to_original)
        effects.append(RandomEffects(group, codes, levels, names[together], values, to_original))
    return effects


def _refuse_too_few_rows(term: RandomTerm, levels: int, width: int, variables: Variables) -> None:
    if levels == 1:
        raise UserError(f"{term} has only one level. Remove it from the formula.")
    # A row of counts stands for several trials, so it may have an effect of its own.
    observations = len(variables.response) if variables.trials is None else variables.trials.sum()
    if levels >= observations:
        raise UserError(f"{term} has one row per level, like the residual. Remove it.")
    if term.correlated and levels * width >= observations:
        raise UserError(
            f"{term} has {levels * width:,} effects for {observations:,.0f} rows, so they cannot "
            "be told from the residual. Remove a slope."
        )


def _refuse_unworkable(effects: Sequence[RandomEffects]) -> None:
    uses = Counter((frozenset(e.group.split(":")), name) for e in effects for name in e.names)
    for (group, name), times in uses.items():
        if times > 1:
            raise UserError(
                f"Two random terms let {name} vary by {':'.join(sorted(group))}. Keep one: (x|g) "
                "includes the intercept, and (0 + x|g) does not."
            )
    if sum(math.comb(len(e.names) + 1, 2) for e in effects) > MAX_VARIANCE_PARAMETERS:
        raise UserError(
            f"The random terms have over {MAX_VARIANCE_PARAMETERS} variances and covariances. "
            "Remove some slopes, or write || to leave out their covariances."
        )
