"""What a run knew of its data before it trained: the content of `run.json`."""

from dataclasses import dataclass, field

from crohnlab.data.fold_checks import FoldChecks

READING_RULES = 2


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
    checks: FoldChecks
    versions: dict[str, str]  # of crohnlab, Python and the libraries
    masks: int = 0  # frames that have one, if the recipe trains with masks
    fold_names: dict[int, str] = field(default_factory=dict)  # where the data names its folds
    notes: list[str] = field(default_factory=list)  # on how the data was read; may name patients
    reading_rules: int = 1  # a run resumes under the rules by which it first read its data

    @property
    def is_format_1(self) -> bool:
        """Whether the run read its data by the first release's rules."""
        return self.reading_rules == 1

    @property
    def exclusions(self) -> list[str]:
        """Each reason that left frames out, after their number, as in "12 inconclusive"."""
        return [f"{frames:,} {reason}" for reason, frames in self.excluded.items() if frames]

    def __post_init__(self) -> None:
        """Give their types to the values that were read from JSON."""
        if isinstance(self.checks, dict):
            known_ids = self.groups if self.groups in ("patient", "video", "group") else None
            checks = FoldChecks.from_stored({"known_ids": known_ids, **self.checks})
            object.__setattr__(self, "checks", checks)
        names = {int(fold): name for fold, name in self.fold_names.items()}
        object.__setattr__(self, "fold_names", names)
