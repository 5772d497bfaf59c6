"""The one rule that turns probabilities into a call of lesion or normal."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from crohnlab.config.schema import Config

if TYPE_CHECKING:
    from crohnlab.runs.two_way import TwoWay


def reaches(scores: np.ndarray, threshold: float) -> np.ndarray:
    """Whether each score is at least the threshold, so that 1 - 0.9 does not fall short of 0.1."""
    return scores >= threshold - 1e-15


@dataclass(frozen=True)
class DecisionRule:
    """When a frame counts as a lesion: by a `threshold` on 1 - p(normal), or by its `top-class`."""

    kind: str = "threshold"
    threshold: float = 0.5

    @staticmethod
    def of(config: Config) -> "DecisionRule":
        """The rule that a run's `evaluation` settings give."""
        return DecisionRule(config.evaluation.rule, config.evaluation.threshold)

    def flags(self, probabilities: np.ndarray, negative: int) -> np.ndarray:
        """Which rows of (frames, classes) are flagged. `negative` is the normal class's column."""
        if self.kind == "top-class":
            return probabilities.argmax(axis=1) != negative
        return reaches(1 - probabilities[:, negative], self.threshold)

    def describe(self, two_way: "TwoWay | None" = None) -> str:
        """The rule as a sentence, in the words of `two_way` if those are not "lesion"."""
        noun, normal = "a lesion", "normal"
        if two_way and not two_way.lesions:
            noun, normal = two_way.noun, two_way.negative
        if self.kind == "top-class":
            return f"A frame counts as {noun} when its most likely class is not {normal}."
        return f"A frame counts as {noun} when 1 - p({normal}) is at least {self.threshold:g}."

    def __str__(self) -> str:
        return self.describe()
