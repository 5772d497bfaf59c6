"""What the checks of a set of folds found, as a run stores it, and what that amounts to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from crohnlab.errors import counted, listed

NEAR_IN_ORDER = 5


class Verdict(StrEnum):
    """Only `NO_LEAK` is an all-clear."""

    LEAK = "leak"
    NO_LEAK = "no leak between known patients"
    CANNOT_TELL = "cannot tell"


@dataclass(frozen=True)
class TwoLabels:
    """A frame, or several identical files, that the data labels in more than one way."""

    images: list[str]
    labels: list[str]


@dataclass(frozen=True)
class MissingClasses:
    """The classes that the training or the test set of one fold lacks."""

    fold: int
    part: str  # "training" or "test"
    classes: list[str]


@dataclass(frozen=True)
class NeighbourBaseline:
    """The score of copying the label of the nearest-numbered frame of another fold."""

    binary_accuracy: float | None  # None if no class is the normal one
    accuracy: float
    share_near_another_fold: float
    leaks: bool

    def describe(self) -> str:
        """The figures in two sentences."""
        two_way = self.binary_accuracy
        return (
            f"{self.share_near_another_fold:.1%} of the frames are within {NEAR_IN_ORDER} numbers "
            "of another fold's. Copying the nearest one's label, with no pixels, scores "
            f"{self.accuracy:.1%}"
            + ("." if two_way is None else f" ({two_way:.1%} for normal or not).")
        )


@dataclass(frozen=True)
class FoldChecks:
    """What crosses from one fold to another, and what a fold lacks.

    Example:
        >>> checks = FoldChecks(shared_patients=["p1", "p2"], known_ids="patient")
        >>> checks.verdict, checks.describe_leaks()
        (<Verdict.LEAK: 'leak'>, ['2 patients are in more than one fold: p1, p2.'])
    """

    shared_patients: list[str] = field(default_factory=list)
    shared_videos: list[str] = field(default_factory=list)
    shared_files: int = 0
    two_labels: list[TwoLabels] = field(default_factory=list)
    missing_classes: list[MissingClasses] = field(default_factory=list)
    neighbour_baseline: NeighbourBaseline | None = None
    shared_groups: list[str] = field(default_factory=list)  # of the data's own group column
    shared_near_duplicates: int = 0  # pairs, where the pixels were compared
    parted_neighbours: int = 0  # pairs that follow each other in a folder and look alike
    known_ids: str | None = None  # the kind of id that every frame has

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "FoldChecks":
        """Read the `checks` of a `run.json`."""
        baseline = stored["neighbour_baseline"]
        nested = {
            "two_labels": [TwoLabels(**entry) for entry in stored["two_labels"]],
            "missing_classes": [MissingClasses(**entry) for entry in stored["missing_classes"]],
            "neighbour_baseline": NeighbourBaseline(**baseline) if baseline else None,
        }
        return cls(**{**stored, **nested})

    @property
    def verdict(self) -> Verdict:
        """A leak if any check found one. Otherwise an all-clear, but only if the ids are known."""
        if self.describe_leaks():
            return Verdict.LEAK
        return Verdict.NO_LEAK if self.known_ids else Verdict.CANNOT_TELL

    def describe_verdict(self) -> str:
        """The verdict in a sentence or two. `describe_leaks` gives the details of a leak."""
        if self.verdict is Verdict.LEAK:
            return "These folds leak, so figures measured on them are likely to be too high."
        if self.verdict is Verdict.CANNOT_TELL:
            return (
                "These checks cannot tell whether the folds leak: without an id for every frame, "
                "one patient's frames may be in several folds."
            )
        if self.known_ids == "patient":
            return "These checks found no leak between known patients."
        return (
            "These checks found no leak between known patients, taking each "
            f"{self.known_ids} to come from a different patient."
        )

    def describe_leaks(self) -> list[str]:
        """A sentence for each kind of leak that was found."""
        shared = {
            "patient": self.shared_patients,
            "video": self.shared_videos,
            "group": self.shared_groups,
        }
        leaks = [
            f"{counted(len(ids), kind + ' is', kind + 's are')} in more than one fold: "
            f"{listed(ids)}."
            for kind, ids in shared.items()
            if ids
        ]
        if self.shared_files:
            files = counted(self.shared_files, "file has", "files have")
            leaks.append(f"{files} an identical copy in another fold.")
        if self.neighbour_baseline and self.neighbour_baseline.leaks:
            leaks.append(self.neighbour_baseline.describe())
        if pairs := self.parted_neighbours:
            leaks.append(
                f"The folds separate {counted(pairs, 'pair')} of neighbours that look alike."
            )
        if pairs := self.shared_near_duplicates:
            leaks.append(f"The folds separate {counted(pairs, 'pair')} of near-duplicates.")
        return leaks

    def describe_leaks_without_ids(self) -> list[str]:
        """`describe_leaks` for text that will be published, which must name no patient."""
        return [
            sentence.partition(": ")[0].removesuffix(".") + "."
            for sentence in self.describe_leaks()
        ]

    def describe_gaps(self) -> list[str]:
        """A sentence for each fold that lacks a class, and one on frames with two labels."""
        gaps = [
            f"Fold {gap.fold} has no {listed(gap.classes)} in its {gap.part} set."
            for gap in self.missing_classes
        ]
        if self.two_labels:
            names = listed(" = ".join(frame.images) for frame in self.two_labels)
            frames = counted(len(self.two_labels), "frame has", "frames have")
            gaps.append(f"{frames} two different labels: {names}.")
        return gaps
