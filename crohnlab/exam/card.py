"""What an exported model says about itself. Reading it needs no runtime."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from crohnlab.runs.decision import DecisionRule


@dataclass(frozen=True)
class ModelCard:
    """The classes, input and decision rule of an exported model, and where it came from.

    Attributes:
        classes: The classes, in the order of the model's outputs.
        negative: The normal class, if there is one.
        size: The side of the square frames that the model takes, in pixels.
        field_box: Left, top, right and bottom of the training frames' field of view, from 0 to 1.
        folds: The folds whose networks it averages.
        weights: A digest of those networks' weights.
        synthetic: Whether it learned from synthetic data.
    """

    classes: list[str]
    negative: str | None
    size: int
    field_box: list[float]
    rule: str
    threshold: float
    network: str
    folds: list[int]
    weights: str
    int8: bool
    synthetic: bool

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """The card that was saved as JSON. Fields added since then take their defaults."""
        return cls(
            **{field.name: stored[field.name] for field in fields(cls) if field.name in stored}
        )

    @property
    def decision_rule(self) -> DecisionRule:
        """When the run that trained the model called a frame a lesion."""
        return DecisionRule(self.rule, self.threshold)
