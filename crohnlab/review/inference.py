"""Tests that hold for new readers and new cases, and not only for those who took part."""

import math

import pandas as pd
from scipy import stats

from crohnlab.errors import UserError
from crohnlab.stats.estimate import Difference
from crohnlab.stats.jackknife import TAIL
from crohnlab.stats.mixed.model import fit_mixed
from crohnlab.stats.mixed.variables import GAUSSIAN

UNDEFINED = Difference(math.nan)


def estimate_term(
    formula: str, table: pd.DataFrame, term: str, family: str = GAUSSIAN
) -> Difference:
    """One coefficient of a mixed model whose table has the columns `reader` and `case`.

    A study has few readers, and then a model's own tests claim too much. This one has the degrees
    of freedom of the readers or of the cases, whichever are fewer.
    """
    model = fit_mixed(formula, table, family=family)
    fitted, df = model.fixed[term], min(table["reader"].nunique(), table["case"].nunique()) - 1
    if not model.estimates.converged:
        raise UserError("The mixed model did not converge. More readers or cases would help.")
    margin = stats.t.isf(TAIL, df) * fitted.se
    p = 2 * stats.t.sf(abs(fitted.estimate) / fitted.se, df)
    return Difference(fitted.estimate, fitted.estimate - margin, fitted.estimate + margin, p)


def as_ratio(logarithm: Difference) -> Difference:
    """A difference of logarithms as a ratio."""
    ends = (logarithm.value, logarithm.low, logarithm.high)
    value, low, high = (math.inf if end > 700 else math.exp(end) for end in ends)
    return Difference(value, low, high, logarithm.p)
