"""REML for a Gaussian outcome (Bates et al. 2015), from the design's cross-products.

The rows are read once, so the search takes no longer for more rows in each level. Lambda is the
block-diagonal matrix that repeats each term's factor T for each of its levels.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations

import numpy as np
from scipy import linalg, optimize

from crohnlab.errors import UserError
from crohnlab.stats.mixed.blocks import MAX_CELLS, Layout, whiten
from crohnlab.stats.mixed.design import Design
from crohnlab.stats.mixed.estimates import Estimates, Sensitivity
from crohnlab.stats.mixed.parameters import Parameters

STEP = 2e-3


@dataclass(frozen=True)
class _Solution:
    log_determinant: float
    penalised_squares: float
    whitening: np.ndarray  # (blocks, size, size)
    unexplained: np.ndarray  # (rest, rest): the dense cross-products less the blocks' part in them
    factor: np.ndarray  # (rest, rest), over the outer effects, the fixed effects and the response


class Reml:
    """One design's cross-products. `fit` takes any response, which makes simulation cheap."""

    def __init__(self, design: Design) -> None:
        self.rows, self.width = design.fixed.shape
        self.parameters = Parameters(design.effects, self.rows)
        self.layout = layout = Layout(design.effects, extra=self.width + 1)
        self.values = [column for term in design.effects for column in term.values.T]
        self.blocks, self.links, self.dense = layout.cross_products(self.values)
        # Orthonormal columns, and residuals for a response, keep the subtractions below exact.
        self.basis, self.triangle = np.linalg.qr(design.fixed)
        for offset, column in enumerate(self.basis.T):
            self._set_column(layout.outer_size + offset, np.ascontiguousarray(column))
        self.inner_places = self.parameters.repeated(layout.inner)
        self.outer_places = self.parameters.repeated(layout.outer)
        # With intercepts alone, or any effects that are uncorrelated, Lambda is a vector.
        self.is_diagonal = bool(self.parameters.is_diagonal.all())
        self.kinds: np.ndarray | None = None
        self.repeats = np.ones(layout.count, int)
        if self.is_diagonal:
            self.inner_owners = np.array(self.inner_places, int).ravel()
            self.outer_owners = np.array(self.outer_places, int).ravel()
            self._merge_equal_blocks()

    def fit(self, response: np.ndarray) -> Estimates:
        """Fit the model to a response with one value for each of the design's rows."""
        ordinary = self.basis.T @ response
        self._set_column(-1, response - self.basis @ ordinary)
        if self.kinds is not None:
            self.summed = self._sum_links_by_kind()
        freedom = self.rows - self.width
        try:
            theta, converged = self._search_variances() if self.is_diagonal else self._search()
            best = self._solve(theta)
            variance = best.penalised_squares / freedom
            sensitivity = self._sensitivity(theta, variance**0.5)
        except np.linalg.LinAlgError as error:
            raise UserError("The model fits the data exactly, so no test is possible.") from error
        corner = self._corner(best)
        shift = linalg.solve_triangular(corner[:-1, :-1].T, corner[-1, :-1])
        log_determinant = best.log_determinant + 2 * np.log(abs(self.triangle.diagonal())).sum()
        return Estimates(
            coefficients=linalg.solve_triangular(self.triangle, ordinary + shift),
            covariance=variance * self._unit_covariance(best),
            random_covariances=self.parameters.covariances(theta, variance),
            residual_variance=variance,
            minus_2_log_likelihood=log_determinant + freedom * (1 + np.log(2 * np.pi * variance)),
            converged=converged,
            singular=self.parameters.is_singular(theta),
            sensitivity=sensitivity,
        )

    def _set_column(self, at: int, column: np.ndarray) -> None:
        inner, outer = np.split(self.layout.sums(self.values, column), [self.layout.inner_size])
        self.links[:, :, at] = inner.reshape(self.layout.count, -1)
        self.dense[at, :] = self.dense[:, at] = outer
        self.dense[at, at] = column @ column

    def _merge_equal_blocks(self) -> None:
        """In a balanced study most blocks are equal, and each kind is then factorised once."""
        count, size, rest = self.links.shape
        keys = self.blocks.reshape(count, -1)
        _, first, kinds = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        if 2 * len(first) * size < count and len(first) * (size * rest) ** 2 < MAX_CELLS / 100:
            self.kinds, self.repeats, self.blocks = kinds, np.bincount(kinds), self.blocks[first]

    def _sum_links_by_kind(self) -> np.ndarray:
        """(kinds x size x size, rest x rest): all that `_solve` needs of equal blocks' links."""
        count, size, rest = self.links.shape
        links = self.links.reshape(count, -1)
        parts = (links[self.kinds == kind] for kind in range(len(self.blocks)))
        products = np.stack([part.T @ part for part in parts]).reshape(-1, size, rest, size, rest)
        return products.swapaxes(2, 3).reshape(-1, rest * rest)

    @cached_property
    def _lambda_places(self) -> tuple[np.ndarray, np.ndarray]:
        """For one block's Lambda and the dense part's, each entry's place in (0, 1, *theta)."""
        inner, outer = (
            [np.where(places < 0, 0, places + 2) for places in terms]
            for terms in (self.inner_places, self.outer_places)
        )
        fixed = np.eye(self.width + 1, dtype=int)
        return linalg.block_diag(*inner), linalg.block_diag(*outer, fixed)

    def _lambdas(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        entries, (inner, outer) = np.append([0, 1], theta), self._lambda_places
        return entries[inner], entries[outer]

    def _solve(self, theta: np.ndarray) -> _Solution:
        if self.is_diagonal:
            inner = theta[self.inner_owners]
            outer = np.append(theta[self.outer_owners], np.ones(self.width + 1))
            whitening, log_determinants = whiten(self.blocks * inner * inner[:, None])
            whitening = whitening * inner
            unexplained = self.dense - self._explained(whitening)
            remainder = unexplained * outer * outer[:, None]
        else:
            inner, outer = self._lambdas(theta)
            whitening, log_determinants = whiten(inner.T @ self.blocks @ inner)
            whitening = whitening @ inner.T
            unexplained = self.dense - self._explained(whitening)
            remainder = outer.T @ unexplained @ outer
        penalised = np.arange(self.layout.outer_size)
        remainder[penalised, penalised] += 1
        factor = np.linalg.cholesky(remainder)
        log_determinant = self.repeats @ log_determinants + 2 * np.log(factor.diagonal()[:-1]).sum()
        return _Solution(log_determinant, factor[-1, -1] ** 2, whitening, unexplained, factor)

    def _explained(self, whitening: np.ndarray) -> np.ndarray:
        if self.kinds is not None:
            return ((whitening.mT @ whitening).ravel() @ self.summed).reshape(self.dense.shape)
        solved = (whitening @ self.links).reshape(-1, self.layout.rest)
        return solved.T @ solved

    def _corner(self, solution: _Solution) -> np.ndarray:
        """The Cholesky factor's corner for the fixed effects and the response."""
        return solution.factor[self.layout.outer_size :, self.layout.outer_size :]

    def _unit_covariance(self, solution: _Solution) -> np.ndarray:
        inverse = np.linalg.inv(self._corner(solution)[:-1, :-1].T @ self.triangle)
        return inverse @ inverse.T

    def _deviance(self, solution: _Solution) -> float:
        """Up to a constant, with the residual variance at its best value for this theta."""
        unexplained_share = solution.penalised_squares / self.dense[-1, -1]
        return solution.log_determinant + (self.rows - self.width) * np.log(unexplained_share)

    def _search_variances(self) -> tuple[np.ndarray, bool]:
        """The search where Lambda is diagonal.

        It runs over sqrt(levels) * log(1 + (theta / noise)^2), in which the deviance is near a
        round bowl, and in which zero is no false resting point as it is in theta.
        """
        scale = np.sqrt(self.parameters.levels)

        def theta(point: np.ndarray) -> np.ndarray:
            return np.sqrt(np.expm1(point / scale)) * self.parameters.noise

        best = optimize.minimize(
            lambda point: self._deviance(self._solve(theta(point))),
            1.5 * scale,
            method="L-BFGS-B",
            bounds=[(0, 20 * unit) for unit in scale],
            options={"eps": 1e-5, "ftol": 1e-13, "gtol": 1e-4},
        )
        free = (best.x > 0) | (best.jac < 0)
        return theta(best.x), bool(np.all(abs(best.jac[free]) < 0.05))

    def _search(self) -> tuple[np.ndarray, bool]:
        start = np.where(self.parameters.is_diagonal, 2 * self.parameters.noise, 0)
        return self.parameters.minimise(self._deviance_and_gradient, start)

    def _deviance_and_gradient(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        solution = self._solve(theta)
        inner, outer = self._lambdas(theta)
        # The deviance sums the logs of the factor's diagonal, and counts the last one n - p times.
        times = np.append(np.ones(len(outer) - 1), self.rows - self.width)
        inverse = linalg.solve_triangular(solution.factor, np.eye(len(outer)), lower=True)
        pulled = outer @ (inverse.T * times) @ inverse
        by_outer = 2 * solution.unexplained @ pulled
        # A block acts through its own determinant, and through what it explains of the rest.
        shrunk = np.eye(len(inner)) - self.blocks @ solution.whitening.mT @ solution.whitening
        links = shrunk @ self.links
        weighted = (links.reshape(-1, len(outer)) @ (pulled @ outer.T)).reshape(links.shape)
        by_inner = 2 * (shrunk @ self.blocks - weighted @ links.mT).sum(axis=0) @ inner
        gradient = np.zeros(len(theta) + 2)
        for places, by_entry in zip(self._lambda_places, (by_inner, by_outer), strict=True):
            gradient += np.bincount(places.ravel(), by_entry.ravel(), len(gradient))
        return self._deviance(solution), gradient[2:]

    def _sensitivity(self, theta: np.ndarray, sigma: float) -> Sensitivity:
        """Central differences over (theta, sigma), as in lmerTest (Kuznetsova et al. 2017)."""
        centre = np.append(theta, sigma)
        moves = np.diag(STEP * np.append(self.parameters.scales(theta), sigma))

        @cache
        def solve(*theta: float) -> tuple[float, float, np.ndarray]:
            solution = self._solve(np.array(theta))
            covariance = self._unit_covariance(solution)
            return solution.log_determinant, solution.penalised_squares, covariance

        def deviance(move: np.ndarray) -> float:
            *theta, sigma = centre + move
            log_determinant, squares, _ = solve(*theta)
            freedom = self.rows - self.width
            return log_determinant + squares / sigma**2 + 2 * freedom * np.log(sigma)

        def bend(move: np.ndarray) -> float:
            return deviance(move) + deviance(-move) - 2 * deviance(0 * move)

        def covariance(move: np.ndarray) -> np.ndarray:
            *theta, sigma = centre + move
            return sigma**2 * solve(*theta)[2]

        hessian = np.diag([bend(move) for move in moves])
        for i, j in combinations(range(len(moves)), 2):
            hessian[i, j] = hessian[j, i] = (
                bend(moves[i] + moves[j]) - hessian[i, i] - hessian[j, j]
            ) / 2
        # Both are in units of the steps, which cancel in Satterthwaite's formula.
        sizes, directions = np.linalg.eigh(hessian)
        kept = sizes > 1e-9
        gradient = np.array([(covariance(move) - covariance(-move)) / 2 for move in moves])
        return Sensitivity(
            gradient, 2 * (directions[:, kept] / sizes[kept]) @ directions[:, kept].T
        )
