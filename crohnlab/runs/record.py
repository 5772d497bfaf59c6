"""What a run knew of its data before it trained: the content of `run.json`."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class RunRecord:
    """The data that a run was given, and the checks of its folds."""

    fingerprint: str  # of the pixels, labels and ids
    layout: str
    synthetic: bool
    frames: int
    labels: str  # the label version
    excluded: dict[str, int]  # frames left out, by reason
    classes: list[str]
    negative: str | None
    folds: list[int]
    groups: str  # the column that gave the groups, or what they were inferred from
    checks: dict[str, Any]
    versions: dict[str, str]  # of crohnlab, Python and the libraries
    masks: int = 0  # frames that have one, if the recipe trains with masks
