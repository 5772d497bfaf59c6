"""A binomial outcome with a logit link, by Laplace's approximation, as in lme4's `glmer`.

With u the random effects on a standard normal scale and A = Z Lambda, the log odds are
X beta + A u. The deviance is -2 log p(y | u) + u'u + log det(A'WA + I) at the likeliest u.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from crohnlab.errors import UserError, listed
from crohnlab.stats.mixed.blocks import Factorisation, Layout
from crohnlab.stats.mixed.design import Design
from crohnlab.stats.mixed.estimates import Estimates
from crohnlab.stats.mixed.parameters import Parameters

START = 0.7  # each random effect's standard deviation, in log odds
MOST_STEPS = 200
MOST_ORDINARY_STEPS = 25
STEP = 1e-3


@dataclass(frozen=True)
class _Rows:
    """The binomial likelihood at some log odds."""

    deviance: float
    residuals: np.ndarray
    weights: np.ndarray
    probabilities: np.ndarray


@dataclass(frozen=True)
class _Mode:
    """The likeliest random effects, and the curvature around them."""

    effects: np.ndarray
    rows: _Rows
    curvature: Factorisation

    @property
    def deviance(self) -> float:
        return self.rows.deviance + self.effects @ self.effects + self.curvature.log_determinant


class Laplace:
    """Fits one design. The search runs over theta and the fixed effects together."""

    def __init__(self, design: Design) -> None:
        assert design.trials is not None
        self.design, self.successes, self.trials = design, design.response, design.trials
        self.layout = Layout(design.effects)
        self.basis, self.triangle = np.linalg.qr(design.fixed)
        self.ordinary = self._ordinary_fit()
        self.offset = self.basis @ self.ordinary
        self.parameters = Parameters(design.effects, self._rows(self.offset).weights.sum())
        self.theta = np.where(self.parameters.is_diagonal, START, 0)
        # Each search for the mode starts from the mode of the best point so far.
        self.lowest, self.effects = np.inf, np.zeros(self.layout.inner_size + self.layout.rest)
        self.directions = self._directions()
        self.fixed = self.basis @ self.directions

    def fit(self) -> Estimates:
        """Maximise the likelihood, and take the standard errors from its whole Hessian."""
        start = np.append(self.theta, np.zeros(len(self.ordinary)))
        point, converged = self.parameters.minimise(self.deviance_and_gradient, start)
        theta, shift = np.split(point, [self.parameters.count])
        information = self._information(point)
        converged &= bool(np.linalg.eigvalsh(information)[0] > 0)
        to_coefficients = linalg.solve_triangular(self.triangle, self.directions)
        ordinary = linalg.solve_triangular(self.triangle, self.ordinary)
        failures = self.trials - self.successes
        log_orderings = -np.log1p(self.trials) - special.betaln(self.successes + 1, failures + 1)
        return Estimates(
            coefficients=ordinary + to_coefficients @ shift,
            covariance=to_coefficients @ np.linalg.solve(information, to_coefficients.T),
            random_covariances=self.parameters.covariances(theta),
            residual_variance=None,
            minus_2_log_likelihood=self.deviance_and_gradient(point)[0] - 2 * log_orderings.sum(),
            converged=converged,
            singular=self.parameters.is_singular(theta),
        )

    def deviance_and_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """At theta followed by the fixed effects' shift from the ordinary fit."""
        theta, shift = np.split(point, [self.parameters.count])
        layout, values = self.layout, self._values(theta)
        mode = self._mode(values, self.offset + self.fixed @ shift)
        rows = mode.rows
        # The determinant depends on the log odds through the weights, and the mode moves too.
        solved_rows = layout.times_rows(mode.curvature.inverse(), values)
        leverages = (solved_rows * values).sum(axis=0)
        by_weights = leverages * rows.weights * (1 - 2 * rows.probabilities)
        response = layout.by_row(mode.curvature.solve(layout.sums(values, by_weights)))
        by_odds = by_weights - rows.weights * (response * values).sum(axis=0) - 2 * rows.residuals
        by_values = (
            by_odds * layout.by_row(mode.effects)
            + rows.residuals * response
            + 2 * rows.weights * solved_rows
        )
        by_theta = []
        for term in self.design.effects:
            width = len(term.names)
            by_theta.append((by_values[:width] @ term.values).T[np.tril_indices(width)])
            by_values = by_values[width:]
        return mode.deviance, np.concatenate([*by_theta, by_odds @ self.fixed])

    def _values(self, theta: np.ndarray) -> np.ndarray:
        """(effects, rows): the entries of A."""
        pairs = zip(self.design.effects, self.parameters.factors(theta), strict=True)
        return np.concatenate([factor.T @ term.values.T for term, factor in pairs])

    def _rows(self, log_odds: np.ndarray) -> _Rows:
        # From the odds of the rarer outcome, which neither overflow nor round to nothing.
        odds = np.exp(-abs(log_odds))
        rarer = odds / (1 + odds)
        probabilities = np.where(log_odds > 0, 1 - rarer, rarer)
        log_normaliser = np.maximum(log_odds, 0) + np.log1p(odds)
        return _Rows(
            deviance=2 * (self.trials * log_normaliser - self.successes * log_odds).sum(),
            residuals=self.successes - self.trials * probabilities,
            weights=self.trials * rarer * (1 - rarer),
            probabilities=probabilities,
        )

    def _mode(self, values: np.ndarray, offset: np.ndarray) -> _Mode:
        """Newton's method, with each step halved until it does no harm."""
        layout, effects = self.layout, self.effects

        def rows_at(effects: np.ndarray) -> tuple[_Rows, float]:
            rows = self._rows(offset + (values * layout.by_row(effects)).sum(axis=0))
            return rows, rows.deviance + effects @ effects

        rows, penalised = rows_at(effects)
        for _ in range(MOST_STEPS):
            mode = _Mode(effects, rows, Factorisation(layout.cross_products(values, rows.weights)))
            step = mode.curvature.solve(layout.sums(values, rows.residuals) - effects)
            if abs(step).max() < 1e-10:
                break
            acceptable = penalised * (1 + 1e-11)
            rows, penalised = rows_at(effects + step)
            while penalised > acceptable:
                step /= 2
                rows, penalised = rows_at(effects + step)
            effects = effects + step
        if mode.deviance < self.lowest:
            self.lowest, self.effects = mode.deviance, mode.effects
        return mode

    def _ordinary_fit(self) -> np.ndarray:
        """Plain logistic regression, which fails only where an estimate is infinite."""
        coefficients = step = np.zeros(self.basis.shape[1])
        for _ in range(MOST_ORDINARY_STEPS):
            rows = self._rows(self.basis @ coefficients)
            curvature = (self.basis.T * rows.weights) @ self.basis
            if np.linalg.cond(curvature) > 1e14:
                break
            step = np.linalg.solve(curvature, rows.residuals @ self.basis)
            coefficients = coefficients + step
            if abs(self.basis @ step).max() < 1e-6:
                return coefficients
        drift = abs(
            linalg.solve_triangular(self.triangle, step) * abs(self.design.fixed).max(axis=0)
        )
        involved = np.array(self.design.names)[drift >= 0.01 * drift.max()]
        raise UserError(
            f"The outcome is predicted perfectly by {listed(involved)}, as when one level has only "
            "successes, so the odds ratio is infinite. Merge that level with another, or leave "
            "out its rows or the term."
        )

    def _directions(self) -> np.ndarray:
        """Combinations of the basis in which the deviance starts out as a round bowl."""
        values = self._values(self.theta)
        mode = self._mode(values, self.offset)
        weighted = self.basis.T * mode.rows.weights
        shared = np.array([self.layout.sums(values, column) for column in weighted])
        absorbed = shared @ np.array([mode.curvature.solve(column) for column in shared]).T
        return np.linalg.inv(np.linalg.cholesky(2 * (weighted @ self.basis - absorbed))).T

    def _information(self, point: np.ndarray) -> np.ndarray:
        """About the fixed effects, allowing for theta, by central differences of the gradient."""
        count = self.parameters.count
        scales = np.ones(len(point))
        scales[:count] = self.parameters.scales(point[:count]) / np.sqrt(self.parameters.levels)
        changes = [
            self.deviance_and_gradient(point + move)[1]
            - self.deviance_and_gradient(point - move)[1]
            for move in np.diag(STEP * scales)
        ]
        hessian = np.array(changes) * scales / (2 * STEP)
        hessian = (hessian + hessian.T) / 2
        shared = hessian[:count, count:]
        # In a singular fit, some changes of theta change nothing, and they are left out.
        inverse = linalg.pinvh(hessian[:count, :count], atol=1e-4)
        return (hessian[count:, count:] - shared.T @ inverse @ shared) / 2
