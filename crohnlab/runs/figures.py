"""The figures that predictions are summed up in. `files.plain.to_plain` gives their JSON."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from crohnlab.runs.decision import DecisionRule
from crohnlab.runs.two_way import TwoWay
from crohnlab.stats.calibration import ReliabilityBin
from crohnlab.stats.clinical import NetBenefit
from crohnlab.stats.estimate import Estimate

Estimates: TypeAlias = dict[str, Estimate]  # by the metric's name, such as "auroc"


def without_absent(result: object, *optional: str) -> dict[str, Any]:
    """A result's fields, less those of the `optional` ones that are None."""
    fields = vars(result).items()
    return {name: value for name, value in fields if value is not None or name not in optional}


@dataclass(frozen=True)
class Headline:
    """How many frames were scored, and the two-way metrics if there is a normal class."""

    n: int
    groups: int
    prevalence: float | None  # the share of frames that are not normal
    binary: Estimates | None


@dataclass(frozen=True)
class Subset(Headline):
    """The figures of one fold, site or other part. `multiclass` holds only the accuracy."""

    multiclass: Estimates


@dataclass(frozen=True)
class ClassFigures:
    """One class against the rest, deciding by the most likely class."""

    n: int
    groups: int
    sensitivity: Estimate
    specificity: Estimate
    precision: Estimate
    f1: Estimate
    auroc: Estimate


@dataclass(frozen=True)
class Figures(Headline):
    """What the summary of one model and the mean over several seeds have in common."""

    multiclass: Estimates | None
    two_way: TwoWay | None  # what `binary` sets against what
    wanted_specificity: float  # at which `binary` gives its `sensitivity_at_specificity`
    leaks: tuple[str, ...]  # a sentence for each known leak between training and test
    notes: tuple[str, ...]  # every caveat, the leaks included


@dataclass(frozen=True)
class SeedSummary(Figures):
    """The mean over a recipe's seeds. `multiclass` is None if there are only two classes."""

    seeds: int


@dataclass(frozen=True)
class Summary(Figures):
    """The metrics of one set of predictions."""

    classes: tuple[str, ...]
    negative: str | None
    rule: DecisionRule
    per_class: dict[str, ClassFigures]
    confusion: np.ndarray  # (true class, most likely class)
    reliability: list[ReliabilityBin] | None
    decision_curve: list[NetBenefit] | None
    against_consensus: Headline | None  # if the model learned another label version

    def as_stored(self) -> dict[str, Any]:
        """The fields, less those that do not apply."""
        return without_absent(self, "reliability", "decision_curve", "against_consensus")
