"""Whether an exam looks like the frames that the model learned from, by their embeddings.

Single frames cannot tell: a lesion lies further from the usual frame than another camera's mucosa.
So the mean of an exam's normal-looking frames is compared with the mean of the training data's, and
the yardstick is how far the training data's own patients lie from the rest of it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

EMBEDDING_WIDTH = 128
SHRINKAGE = 0.5  # towards equal variances, since a few hundred frames cannot fix a covariance
STRETCHES = 10
USUAL_SHARE = 0.95  # of the training groups lie within the limit
LEAST_GROUPS, LEAST_FRAMES_IN_A_GROUP, LEAST_FRAMES_IN_A_STRETCH = 5, 5, 20


@dataclass(frozen=True)
class UsualFrames:
    """A summary of the training data's normal frames. It holds no single frame's embedding.

    Attributes:
        mean: Their mean embedding, of shape (width,).
        whitening: A matrix (width, width) after which their spread is alike in every direction.
        limit: The distance within which 95% of the training groups lie from the other groups.
    """

    mean: np.ndarray
    whitening: np.ndarray
    limit: float = 1.0

    @classmethod
    def fit(cls, embeddings: np.ndarray, groups: np.ndarray) -> Self | None:
        """None if too few groups have several frames to show how much patients differ."""
        names, counts = np.unique(groups, return_counts=True)
        measured = names[counts >= LEAST_FRAMES_IN_A_GROUP]
        if len(measured) < LEAST_GROUPS or not np.ptp(embeddings, axis=0).any():
            return None
        distances = [
            cls(*_moments(embeddings[groups != name]))._distance(embeddings[groups == name])
            for name in measured
        ]
        limit = float(np.quantile(distances, USUAL_SHARE))
        return cls(*_moments(embeddings), limit) if limit > 0 else None

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """The summary that was saved as JSON."""
        return cls(np.array(stored["mean"]), np.array(stored["whitening"]), stored["limit"])

    def unlikeness(self, embeddings: np.ndarray, lesion_scores: np.ndarray) -> float | None:
        """An exam's distance as a multiple of the limit, or None if the exam is too short to tell.

        It is measured on the frames that score under 0.5, or else on the lowest-scoring quarter.
        It is the median over up to ten stretches, so that unlike parts cannot cancel each other.
        """
        chosen = embeddings[lesion_scores <= max(0.5, np.quantile(lesion_scores, 0.25))]
        if len(chosen) < LEAST_FRAMES_IN_A_STRETCH or chosen.shape[1] != len(self.mean):
            return None
        count = min(STRETCHES, len(chosen) // LEAST_FRAMES_IN_A_STRETCH)
        stretches = np.array_split(chosen, count)
        distances = [self._distance(stretch, apart=len(stretch) // 2) for stretch in stretches]
        return float(np.median(distances)) / self.limit

    def _distance(self, embeddings: np.ndarray, apart: int = 1) -> float:
        """Mahalanobis's distance between the means, without what a few scenes add by chance.

        Its square is the mean product of two frames that are at least `apart`. Nearer frames of a
        video show one scene, whose own oddities would be taken for the exam's.
        """
        whitened = (embeddings.astype(float) - self.mean) @ self.whitening
        later, sums_of_earlier = whitened[apart:], whitened[:-apart].cumsum(axis=0)
        pairs = len(later) * (len(later) + 1) / 2
        return float(max(0, (later * sums_of_earlier).sum() / pairs) ** 0.5)


def _moments(embeddings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(embeddings, rowvar=False)))
    shrunk = (1 - SHRINKAGE) * variances + SHRINKAGE * variances.mean() + 1e-12
    return embeddings.mean(axis=0), (axes / np.sqrt(shrunk)).round(4)


def shorten(embedding: np.ndarray) -> np.ndarray:
    """At most 128 numbers. Sums with random signs keep the angles between embeddings."""
    signed = embedding * _signs(len(embedding))
    return np.bincount(np.arange(len(signed)) % EMBEDDING_WIDTH, signed)


@cache
def _signs(count: int) -> np.ndarray:
    return np.random.RandomState(0).choice([-1.0, 1.0], count)  # this generator never changes
