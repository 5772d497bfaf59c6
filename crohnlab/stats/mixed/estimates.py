"""What fitting a mixed model gives, whichever way it was fitted."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Sensitivity:
    """What Satterthwaite's degrees of freedom need to know about the variance parameters."""

    gradient: np.ndarray  # of the coefficients' covariance: (parameters, *its shape)
    covariance: np.ndarray  # (parameters, parameters)


@dataclass(frozen=True)
class Estimates:
    """The fitted values of a model's parameters."""

    coefficients: np.ndarray
    covariance: np.ndarray  # of the coefficients
    random_covariances: list[np.ndarray]  # one for each of the design's `effects`
    residual_variance: float | None  # a binomial model has none
    minus_2_log_likelihood: float  # the restricted likelihood, in a Gaussian model
    converged: bool
    singular: bool
    sensitivity: Sensitivity | None = None  # without it, tests are z-tests
