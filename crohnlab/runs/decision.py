"""The one rule that turns probabilities into a call of lesion or normal."""

from dataclasses import dataclass

import numpy as np

from crohnlab.config.schema import Config


@dataclass(frozen=True)
class DecisionRule:
    """When a frame counts as a lesion."""

    kind: str = "threshold"
    threshold: float = 0.5

    @staticmethod
    def of(config: Config) -> "DecisionRule":
        return DecisionRule(config.evaluation.rule, config.evaluation.threshold)

    def flags(self, probabilities: np.ndarray, negative: int) -> np.ndarray:
        if self.kind == "top-class":
            return probabilities.argmax(axis=1) != negative
        # The slack keeps 1 - 0.9 from falling short of 0.1.
        return 1 - probabilities[:, negative] >= self.threshold - 1e-15

    def __str__(self) -> str:
        if self.kind == "top-class":
            return "A frame counts as a lesion when its most likely class is not normal."
        return f"A frame counts as a lesion when 1 - p(normal) is at least {self.threshold:g}."
