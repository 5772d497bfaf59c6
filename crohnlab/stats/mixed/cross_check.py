"""The same model by statsmodels' MixedLM, which is slow, for those who want a second opinion."""

import warnings

import numpy as np

from crohnlab.errors import UserError
from crohnlab.stats.mixed.design import INTERCEPT, Design
from crohnlab.stats.mixed.estimates import Estimates
from crohnlab.stats.mixed.parameters import SINGULAR

MAX_CELLS = 2e8


def fit_statsmodels(design: Design) -> Estimates:
    """Fit a Gaussian model that has random intercepts alone."""
    from statsmodels.regression.mixed_linear_model import MixedLM, VCSpec

    if design.trials is not None or any(term.names != [INTERCEPT] for term in design.effects):
        raise UserError(
            "The statsmodels engine fits only random intercepts and a Gaussian outcome. Use the "
            "default engine."
        )
    rows, width = design.fixed.shape
    if rows * sum(term.levels for term in design.effects) > MAX_CELLS:
        raise UserError("This table is too large for statsmodels. Use the default engine.")
    components = VCSpec(
        [term.group for term in design.effects],
        [[list(map(str, range(term.levels)))] for term in design.effects],
        [[np.eye(term.levels)[term.codes]] for term in design.effects],
    )
    # One group for all rows: with a factor as the groups, MixedLM would nest the others in it.
    model = MixedLM(design.response, design.fixed, np.zeros(rows), exog_vc=components)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # what they warn of is in `converged` and `singular`
        result = model.fit(reml=True)
    return Estimates(
        coefficients=result.fe_params,
        covariance=result.cov_params()[:width, :width],
        random_covariances=[np.array([[variance]]) for variance in result.vcomp],
        residual_variance=result.scale,
        minus_2_log_likelihood=-2 * result.llf,
        converged=result.converged,
        singular=bool(min(result.vcomp) < SINGULAR**2 * result.scale),
    )
