"""What an exported model says about itself. Reading it needs no runtime."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from crohnlab.exam.operating import CrossValidated
from crohnlab.runs.decision import DecisionRule


@dataclass(frozen=True)
class ModelCard:
    """The classes, input and decision rule of an exported model, and where it came from.

    Attributes:
        classes: The classes, in the order of the model's outputs.
        negative: The normal class, if there is one.
        size: The side of the square frames that the model takes, in pixels.
        field_box: Left, top, right and bottom of the training frames' field of view, from 0 to 1.
        folds: The folds whose networks it averages. It is empty for a final model.
        weights: A digest of those networks' weights.
        synthetic: Whether it learned from synthetic data.
        final: Whether it is a run's final model, trained on every group outside the holdout.
        cross_validated: How its recipe did in cross-validation, if there is a normal class.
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
    final: bool = False
    cross_validated: CrossValidated | None = None

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """The card that was saved as JSON. Fields added since then take their defaults."""
        values = {field.name: stored[field.name] for field in fields(cls) if field.name in stored}
        if figures := values.get("cross_validated"):
            values["cross_validated"] = CrossValidated.from_stored(figures)
        return cls(**values)

    @property
    def decision_rule(self) -> DecisionRule:
        """When the run that trained the model called a frame a lesion."""
        return DecisionRule(self.rule, self.threshold)

    @property
    def negative_index(self) -> int:
        """Where the normal class is among the outputs. The model must have one."""
        assert self.negative is not None
        return self.classes.index(self.negative)

    def scores_like(self, other: "ModelCard") -> bool:
        """Whether both are exports of the same networks, which score a frame alike."""
        return all(
            getattr(self, name) == getattr(other, name) for name in ("weights", "int8", "field_box")
        )
