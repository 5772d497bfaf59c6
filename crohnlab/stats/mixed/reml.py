"""REML for crossed random intercepts (Bates et al. 2015), from the design's cross-products.

theta is each factor's standard deviation over the residual's. The rows are read once. After that,
one factor and those nested in it form a block-diagonal matrix, which is eliminated in one batched
step, so only the remaining levels meet a dense factorisation.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy import linalg, optimize

from crohnlab.errors import UserError
from crohnlab.stats.mixed.design import Design

MAX_OPERATIONS = 2e11  # in one evaluation: a few seconds
MAX_CELLS = 1e8
STEP = 2e-3


@dataclass
class Solution:
    log_determinant: float
    penalised_squares: float
    factor: np.ndarray  # the Cholesky factor's corner for the fixed effects and the response


@dataclass
class Estimates:
    coefficients: np.ndarray
    covariance: np.ndarray
    variances: np.ndarray  # of each random factor, then of the residual
    converged: bool
    # For Satterthwaite: how `covariance` moves with (theta, sigma), and their own covariance.
    slopes: np.ndarray | None = None
    parameter_covariance: np.ndarray | None = None


def _parents(child: np.ndarray, parent: np.ndarray) -> np.ndarray | None:
    """Each child level's parent level, if it has only one."""
    found = np.empty(child.max() + 1, int)
    found[child] = parent
    return found if (found[child] == parent).all() else None


def _cheapest_blocks(factors: list[np.ndarray], extra: int) -> tuple[dict[int, np.ndarray], int]:
    """For the factors to eliminate: each level's place in the padded blocks. And a block's size."""
    options = []
    for top in factors:
        nested = {
            i: found for i, f in enumerate(factors) if (found := _parents(f, top)) is not None
        }
        blocks, size = top.max() + 1, sum(np.bincount(found).max() for found in nested.values())
        rest = float(extra + sum(f.max() + 1 for i, f in enumerate(factors) if i not in nested))
        cells = float(blocks * size) * (size + rest) + rest**2
        options.append((blocks * size * (size + rest) ** 2 + rest**3, cells, size, nested))
    operations, cells, size, nested = min(options, key=lambda option: option[0])
    if operations > MAX_OPERATIONS or cells > MAX_CELLS:
        raise UserError(
            "The model crosses several factors of thousands of levels each, which is over the "
            "limit. Use a sample of the levels of one of them."
        )
    places, offset = {}, 0
    for index, parents in nested.items():
        rank = pd.Series(parents).groupby(parents).cumcount().to_numpy()
        places[index] = parents * size + offset + rank
        offset += rank.max() + 1
    return places, size


class Reml:
    """One design's cross-products. `fit` takes any response, which makes simulation cheap."""

    def __init__(self, design: Design) -> None:
        factors = list(design.random.values())
        self.rows, self.width = design.fixed.shape
        self.replicates = np.array([self.rows / (factor.max() + 1) for factor in factors])
        # Orthonormal columns, and residuals for a response, keep the subtractions below exact.
        self.basis, self.triangle = np.linalg.qr(design.fixed)
        places, size = _cheapest_blocks(factors, self.width + 1)
        self.inner = [places[index][factors[index]] for index in places]
        slots = -(-(max(map(np.max, places.values())) + 1) // size) * size
        self.inner_owner = np.full(slots, -1)  # -1 is padding
        for index, place in places.items():
            self.inner_owner[place] = index
        self.outer = []
        owners: list[int] = []
        for index, factor in enumerate(factors):
            if index not in places:
                self.outer.append(factor + len(owners))
                owners += [index] * (factor.max() + 1)
        self.outer_owner = np.array(owners, int)

        def counts(
            rows: list[np.ndarray], columns: list[np.ndarray], height: int, width: int
        ) -> np.ndarray:
            total = np.zeros(height * width)
            for row, column in product(rows, columns):
                total += np.bincount(row * width + column, minlength=len(total))
            return total.reshape(height, width)

        levels, rest = len(owners), len(owners) + self.width + 1
        self.blocks = counts(self.inner, [one % size for one in self.inner], slots, size).reshape(
            -1, size, size
        )
        self.links = counts(self.inner, self.outer, slots, rest)
        self.dense = counts(self.outer, self.outer, rest, rest)
        for offset, column in enumerate(self.basis.T):
            self._set_column(levels + offset, np.ascontiguousarray(column))
        # In a balanced study most blocks are equal, and each kind is then factorised once.
        self.owners = self.inner_owner.reshape(-1, size)
        keys = np.column_stack([self.blocks.reshape(len(self.blocks), -1), self.owners])
        _, first, kinds = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        self.kinds, self.repeats = None, np.ones(len(keys), int)
        if 2 * len(first) * size < len(keys) and len(first) * (size * rest) ** 2 < MAX_CELLS / 100:
            self.kinds, self.repeats = kinds, np.bincount(kinds)
            self.blocks, self.owners = self.blocks[first], self.owners[first]

    def _sum_links_by_kind(self) -> np.ndarray:
        """(kinds x size x size, rest x rest): all that `_solve` needs of equal blocks' links."""
        assert self.kinds is not None
        size, rest = self.blocks.shape[1], len(self.dense)
        links = self.links.reshape(len(self.kinds), -1)
        parts = (links[self.kinds == kind] for kind in range(len(self.blocks)))
        products = np.stack([part.T @ part for part in parts]).reshape(-1, size, rest, size, rest)
        return products.swapaxes(2, 3).reshape(-1, rest * rest)

    def _set_column(self, at: int, column: np.ndarray) -> None:
        self.links[:, at] = sum(np.bincount(one, column, len(self.links)) for one in self.inner)
        sums = sum(np.bincount(one, column, len(self.dense)) for one in self.outer)
        self.dense[at, :] = self.dense[:, at] = sums
        self.dense[at, at] = column @ column

    def _solve(self, theta: np.ndarray) -> Solution:
        size, levels = self.blocks.shape[1], len(self.outer_owner)
        inner = np.append(theta, 0)[self.owners]
        lower = np.linalg.cholesky(self.blocks * inner[:, :, None] * inner[:, None] + np.eye(size))
        whitening = np.linalg.inv(lower) * inner[:, None]
        if self.kinds is None:
            solved = (whitening @ self.links.reshape(len(lower), size, -1)).reshape(
                self.links.shape
            )
            explained = solved.T @ solved
        else:
            explained = ((whitening.mT @ whitening).ravel() @ self.summed).reshape(self.dense.shape)
        outer = np.append(theta[self.outer_owner], np.ones(self.width + 1))
        remainder = (self.dense - explained) * outer * outer[:, None]
        remainder.ravel()[: levels * (len(outer) + 1) : len(outer) + 1] += 1
        factor = np.linalg.cholesky(remainder)
        logs = (self.repeats @ np.log(lower.diagonal(axis1=1, axis2=2))).sum()
        logs += np.log(factor.diagonal()[:-1]).sum()
        return Solution(2 * logs, factor[-1, -1] ** 2, factor[levels:, levels:])

    def fit(self, response: np.ndarray) -> Estimates:
        ordinary = self.basis.T @ response
        self._set_column(-1, response - self.basis @ ordinary)
        if self.kinds is not None:
            self.summed = self._sum_links_by_kind()
        try:
            theta, converged = self._optimise()
            best = self._solve(theta)
            variance = best.penalised_squares / (self.rows - self.width)
            slopes, parameter_covariance = self._curvature(theta, variance**0.5)
        except np.linalg.LinAlgError as error:
            raise UserError("The model fits the data exactly, so no test is possible.") from error
        shift = linalg.solve_triangular(best.factor[:-1, :-1].T, best.factor[-1, :-1])
        return Estimates(
            linalg.solve_triangular(self.triangle, ordinary + shift),
            variance * self._unit_covariance(best),
            variance * np.append(theta**2, 1),
            converged,
            slopes,
            parameter_covariance,
        )

    def _unit_covariance(self, solution: Solution) -> np.ndarray:
        inverse = np.linalg.inv(solution.factor[:-1, :-1].T @ self.triangle)
        return inverse @ inverse.T

    def _optimise(self) -> tuple[np.ndarray, bool]:
        """Over sqrt(levels) * log(1 + replicates * theta^2), in which the deviance is near a round
        bowl, and in which zero is no false resting point as it is in theta."""
        scale = np.sqrt(self.rows / self.replicates)

        def theta(point: np.ndarray) -> np.ndarray:
            return np.sqrt(np.expm1(point / scale) / self.replicates)

        def deviance(point: np.ndarray) -> float:
            found = self._solve(theta(point))
            return found.log_determinant + (self.rows - self.width) * np.log(
                found.penalised_squares / self.dense[-1, -1]
            )

        best = optimize.minimize(
            deviance,
            1.5 * scale,
            method="L-BFGS-B",
            bounds=[(0, 20 * one) for one in scale],
            options={"eps": 1e-5, "ftol": 1e-13, "gtol": 1e-4},
        )
        free = (best.x > 0) | (best.jac < 0)
        return theta(best.x), bool(np.all(abs(best.jac[free]) < 0.05))

    def _curvature(self, theta: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray]:
        """Central differences over (theta, sigma), as in lmerTest (Kuznetsova et al. 2017)."""
        centre = np.append(theta, sigma)
        steps = STEP * np.append(np.hypot(theta, self.replicates**-0.5), sigma)
        moves = np.diag(steps)
        solve = cache(lambda *theta: self._solve(np.array(theta)))

        def deviance(move: np.ndarray) -> float:
            *theta, sigma = centre + move
            found = solve(*theta)
            return (
                found.log_determinant
                + found.penalised_squares / sigma**2
                + 2 * (self.rows - self.width) * np.log(sigma)
            )

        def bend(move: np.ndarray) -> float:
            return deviance(move) + deviance(-move) - 2 * deviance(0 * move)

        def covariance(move: np.ndarray) -> np.ndarray:
            *theta, sigma = centre + move
            return sigma**2 * self._unit_covariance(solve(*theta))

        hessian = np.diag([bend(move) for move in moves])
        for i, j in combinations(range(len(moves)), 2):
            hessian[i, j] = hessian[j, i] = (
                bend(moves[i] + moves[j]) - hessian[i, i] - hessian[j, j]
            ) / 2
        # Both are in units of the steps, which cancel in Satterthwaite's formula.
        sizes, directions = np.linalg.eigh(hessian)
        kept = sizes > 1e-9
        slopes = np.array([(covariance(move) - covariance(-move)) / 2 for move in moves])
        return slopes, 2 * (directions[:, kept] / sizes[kept]) @ directions[:, kept].T
