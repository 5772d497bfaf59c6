"""The parameters of the random effects' covariances, and the search for their best values.

As in lme4 (Bates et al. 2015), theta holds each term's lower-triangular factor T, row by row. The
term's covariance is T T', in units of the residual variance where the model has one.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy import optimize

from crohnlab.stats.mixed.design import RandomEffects

SINGULAR = 1e-4  # lme4's bound on the diagonal of T
MOST_ROUNDS = 8
REACH = 6.0  # one round changes a parameter by a factor of at most sinh(REACH)
NEGLIGIBLE = 1e-6  # a change in the deviance

# From theta, followed by any other parameters, to the deviance and its gradient.
Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]


class Parameters:
    """What each element of theta stands for.

    Args:
        effects: The model's random effects.
        information: The sum of the rows' weights, which is their number in a Gaussian model.

    Attributes:
        noise: For each element, the standard error of one level's effect. A standard deviation
            well below it is as good as zero.
    """

    def __init__(self, effects: Sequence[RandomEffects], information: float) -> None:
        self.effects = effects
        self.places: list[np.ndarray] = []  # of T's entries in theta, with -1 above the diagonal
        diagonal: list[int] = []
        levels: list[int] = []
        for term in effects:
            rows, columns = np.tril_indices(len(term.names))
            places = np.full((len(term.names),) * 2, -1)
            places[rows, columns] = len(diagonal) + np.arange(len(rows))
            self.places.append(places)
            diagonal += places[rows, rows].tolist()
            levels += [term.levels] * len(rows)
        self.count = len(diagonal)
        self.diagonal = np.array(diagonal)  # for each element, the last one of its row of T
        self.is_diagonal = self.diagonal == np.arange(self.count)
        self.levels = np.array(levels)
        self.noise = np.sqrt(self.levels / information)

    def factors(self, theta: np.ndarray) -> list[np.ndarray]:
        """Each term's T."""
        padded = np.append(theta, 0)
        return [padded[places] for places in self.places]

    def repeated(self, levels: Mapping[int, int]) -> list[np.ndarray]:
        """For terms with these numbers of levels, `places` once for each level."""
        return [self.places[index] for index, times in levels.items() for _ in range(times)]

    def covariances(self, theta: np.ndarray, unit: float = 1.0) -> list[np.ndarray]:
        """Each term's covariance matrix, on the scale of the user's columns."""
        pairs = zip(self.effects, self.factors(theta), strict=True)
        roots = [term.to_original @ factor for term, factor in pairs]
        return [unit * root @ root.T for root in roots]

    def is_singular(self, theta: np.ndarray) -> bool:
        return bool(abs(theta[self.is_diagonal]).min() < SINGULAR)

    def scales(self, theta: np.ndarray) -> np.ndarray:
        """For each element, the size of change that matters near this theta."""
        own = np.where(self.is_diagonal, 0, theta)
        return np.sqrt(own**2 + theta[self.diagonal] ** 2 + self.noise**2)

    def minimise(self, objective: Objective, start: np.ndarray) -> tuple[np.ndarray, bool]:
        """The best point, and whether the search converged.

        A column of T may change its sign freely, so no bounds are needed. Each round measures
        theta by the last round's result, until a round gains nothing.
        """
        point, deviance, converged = start, np.inf, False
        for _ in range(MOST_ROUNDS):
            before = deviance
            point, deviance, steepest = self._descend(objective, self._off_zero(point))
            if converged := before - deviance < 100 * NEGLIGIBLE and steepest < 0.01:
                break
        return self._with_exact_zeros(objective, point, deviance), bool(converged)

    def _off_zero(self, point: np.ndarray) -> np.ndarray:
        """The gradient vanishes where a deviation is zero, even if that is no minimum."""
        theta, others = np.split(point, [self.count])
        least = np.where(self.is_diagonal, 0.1 * self.noise, 0)
        return np.append(np.copysign(np.maximum(abs(theta), least), theta), others)

    def _descend(self, objective: Objective, start: np.ndarray) -> tuple[np.ndarray, float, float]:
        """BFGS over asinh(theta), scaled so that the deviance is near a round bowl."""
        theta, others = np.split(start, [self.count])
        scales, spread = self.scales(theta), 2 * np.sqrt(self.levels)

        def point_and_slopes(position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            angles, others = position[: self.count] / spread, position[self.count :]
            within_reach = angles.clip(-REACH, REACH)
            slopes = scales * np.cosh(within_reach) / spread * (angles == within_reach)
            point = np.append(scales * np.sinh(within_reach), others)
            return point, np.append(slopes, np.ones(len(others)))

        def deviance_and_gradient(position: np.ndarray) -> tuple[float, np.ndarray]:
            point, slopes = point_and_slopes(position)
            deviance, gradient = objective(point)
            return deviance, gradient * slopes

        origin = np.append(np.arcsinh(theta / scales) * spread, others)
        best = optimize.minimize(
            deviance_and_gradient, origin, jac=True, method="BFGS", options={"gtol": 1e-4}
        )
        return point_and_slopes(best.x)[0], best.fun, abs(best.jac).max()

    def _with_exact_zeros(
        self, objective: Objective, point: np.ndarray, deviance: float
    ) -> np.ndarray:
        for index in np.flatnonzero(abs(point[: self.count]) < 0.1 * self.noise):
            zeroed = point.copy()
            zeroed[index] = 0
            if objective(zeroed)[0] < deviance + NEGLIGIBLE:
                point = zeroed
        return point
