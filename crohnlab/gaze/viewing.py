"""How everyone looked at one image, and how well any map agrees with each of them.

A heat map is a sum of separable Gaussians, and resizing and blurring a map are linear. So NSS and
CC come from small matrix products, with no full-size picture of either.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from crohnlab.stats.maps import axis_operator, is_blank

Shape = tuple[int, int]


@dataclass(frozen=True)
class Enlargement:
    """From a map's own grid to the stimulus, as one matrix for each axis."""

    rows: np.ndarray
    columns: np.ndarray
    is_identity: bool

    @cached_property
    def _grams(self) -> tuple[np.ndarray, np.ndarray]:
        return self.rows.T @ self.rows, self.columns.T @ self.columns

    def __call__(self, saliency: np.ndarray) -> np.ndarray:
        return saliency if self.is_identity else self.rows @ saliency @ self.columns.T

    def sums(self, maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each of the maps (N, h, w), the sums of its enlarged values and of their squares."""
        totals = (maps @ self.columns.sum(axis=0)) @ self.rows.sum(axis=0)
        weighted = maps if self.is_identity else self._grams[0] @ maps @ self._grams[1]
        return totals.astype(float), np.vecdot(maps, weighted).sum(axis=1, dtype=float)

    def at(self, maps: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The enlarged maps' values at these pixels, as (maps, points)."""
        if self.is_identity:
            return maps[:, y, x]
        return np.vecdot(self.rows[y] @ maps, self.columns[x])


@lru_cache(maxsize=16)
def enlargement(source: Shape, target: Shape, sigma: float, padding: str) -> Enlargement:
    """Resizes bilinearly from `source` to `target`, then blurs by `sigma` pixels."""
    rows, columns = (
        axis_operator(*sizes, sigma, padding) for sizes in zip(source, target, strict=True)
    )
    return Enlargement(rows, columns, source == target and not sigma)


class Viewing:
    """Everyone's fixations on one image. A pixel that an observer fixated twice counts once.

    Args:
        owner: For each fixation, its observer's number, from 0 and without gaps.
        points: The fixations (K, 2) as x and y, all inside the image.
        shape: The image's height and width.
        sigma: The blur that turns fixations into a heat map, in pixels.
        padding: How the blur treats the image's edge, in SciPy's word.

    Attributes:
        spans: For each observer, the slice of `x` and `y` that holds their fixations.
        products: The inner product of each two observers' heat maps.
    """

    def __init__(
        self, owner: np.ndarray, points: np.ndarray, shape: Shape, sigma: float, padding: str
    ) -> None:
        x, y = np.floor(points).astype(int).T
        self.owner, self.y, self.x = np.unique([owner, y, x], axis=1)
        self.shape, self.sigma, self.padding = shape, sigma, padding
        self.pixels = shape[0] * shape[1]
        membership = self.owner == np.arange(self.owner.max() + 1)[:, None]
        self.spans = [slice(row.argmax(), row.argmax() + row.sum()) for row in membership]
        self.average = membership / membership.sum(axis=1, keepdims=True)  # over own fixations
        blur = enlargement(shape, shape, sigma, padding)
        self.down, self.across = blur.rows.T[self.y], blur.columns.T[self.x]
        # Scaled so that each observer's heat map sums to 1.
        mass = membership @ (self.down.sum(axis=1) * self.across.sum(axis=1))
        self.down = (self.down / mass[self.owner, None]).astype(np.float32)
        self._membership = membership.astype(np.float32)
        overlaps = (self.down @ self.down.T) * (self.across @ self.across.T)
        self.products = (self._membership @ overlaps @ self._membership.T).astype(float)
        self._projections: dict[tuple[Shape, float], np.ndarray] = {}

    def heat_maps(self, through: Enlargement | None = None) -> np.ndarray:
        """Each observer's heat map (observers, H, W), which sums to 1.

        With `through`, the heat maps are carried back to the grid that it enlarges from.
        """
        down, across = self.down, self.across
        if through and not through.is_identity:
            down, across = down @ through.rows, across @ through.columns
        maps = np.empty((len(self.spans), down.shape[1], across.shape[1]), np.float32)
        for span, heat in zip(self.spans, maps, strict=True):
            np.matmul(down[span].T, across[span], out=heat)
        return maps

    def enlargement(self, source: Shape, blur: bool) -> Enlargement:
        """From a map of the shape `source` to the image, with the fixations' blur if `blur`."""
        return enlargement(source, self.shape, self.sigma if blur else 0.0, self.padding)

    def score_maps(self, maps: list[np.ndarray], blur: bool) -> dict[str, np.ndarray]:
        """NSS and CC, each as (maps, observers), of maps of one shape. A constant map gets NaN."""
        source = maps[0].shape
        enlarge = self.enlargement(source, blur)
        stack, blank = np.empty((len(maps), *source), np.float32), []
        for saliency, row in zip(maps, stack, strict=True):
            blank.append(is_blank(saliency))
            # Centred, so that float32 keeps the variance. A blur with zero padding would notice.
            np.subtract(saliency, 0.0 if blur else saliency.mean(), out=row, casting="unsafe")
        if (source, blur) not in self._projections:
            self._projections[source, blur] = self.heat_maps(enlarge).reshape(len(self.spans), -1)
        # For so small a result `@` would hold Python's lock, and stall the other images' threads.
        products = np.dot(self._projections[source, blur], stack.reshape(len(stack), -1).T).T
        totals, squares = enlarge.sums(stack)
        at_fixations = enlarge.at(stack, self.y, self.x) @ self.average.T
        return self._nss_and_cc(
            totals[:, None], np.where(blank, np.nan, squares)[:, None], at_fixations, products
        )

    def score_mixtures(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """NSS and CC of each observer against the sum of the heat maps that their row picks."""
        heat_at_fixations = self._membership @ (self.down[:, self.y] * self.across[:, self.x])
        at_fixations = ((weights @ heat_at_fixations) * self.average).sum(axis=1)
        weighted = weights @ self.products
        squares = np.where(weights.any(axis=1), (weighted * weights).sum(axis=1), np.nan)
        return self._nss_and_cc(weights.sum(axis=1), squares, at_fixations, weighted.diagonal())

    def _nss_and_cc(
        self,
        totals: np.ndarray,
        squares: np.ndarray,
        at_fixations: np.ndarray,
        products: np.ndarray,
    ) -> dict[str, np.ndarray]:
        mean = totals / self.pixels
        spread = np.sqrt(squares - totals * mean)
        heat_spread = np.sqrt(self.products.diagonal() - 1 / self.pixels)
        return {
            "nss": (at_fixations - mean) * self.pixels**0.5 / spread,
            "cc": (products - mean) / (spread * heat_spread),
        }
