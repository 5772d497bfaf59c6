"""What an import used and what it left out, in counts and in words."""

from dataclasses import dataclass, fields
from pathlib import Path

from crohnlab.errors import counted, listed
from crohnlab.reporting.document import Block, Notes, Rows, Table, count

SUSPECT_SHARE_OUTSIDE = 0.25
STRAY_GLANCES = 2  # so few fixations outside say nothing of where an image was


@dataclass
class Quality:
    """One observer's row of quality.csv.

    Each of a file's fixations is in one of the counts from `fixations` to `other_eye`. Only one
    that lasts from an image into the next, or that several images share, is counted for each.
    """

    observer: str
    trials: int = 0
    empty_trials: int = 0
    repeated_trials: int = 0
    samples: int = 0
    lost_samples: int = 0
    fixations: int = 0
    at_onset: int = 0
    outside: int = 0
    no_image: int = 0
    other_images: int = 0
    in_repeats: int = 0
    no_position: int = 0
    other_eye: int = 0
    repeated_rows: int = 0

    @property
    def seems_misplaced(self) -> bool:
        """Whether so much gaze misses the images that they may have been somewhere else."""
        placed = self.outside + self.fixations
        return self.outside > max(STRAY_GLANCES, SUSPECT_SHARE_OUTSIDE * placed)


IN_THE_TABLE = [field.name for field in fields(Quality)][1:9]
LEFT_OUT = {
    "at_onset": "under way as their image appeared (--keep-first keeps them)",
    "outside": "outside their image (check --screen, --placement, --shown and --coordinates)",
    "no_image": "made while no image was on the screen",
    "other_images": "on images that are not among the stimuli",
    "in_repeats": "in later showings of an image (--keep-repeats keeps them)",
    "no_position": "without a position",
    "other_eye": "of the eye that was tracked less well",
}


@dataclass(frozen=True)
class ImportSummary:
    """What `gaze import` read.

    Attributes:
        images: How many images the study has gaze on.
        not_stimuli: The names in the files that match no stimulus.
        not_shown: The stimuli that no trial names.
        unread_columns: The files' columns that had no use.
        notes: Whatever else was assumed or left out.
    """

    observers: list[Quality]
    images: int
    not_stimuli: list[str]
    not_shown: list[str]
    unread_columns: list[str]
    notes: list[str]

    def total(self, name: str) -> int:
        """One of `Quality`'s counts, over all the observers."""
        return sum(getattr(row, name) for row in self.observers)

    def losses(self) -> str:
        """The fixations that were left out, by cause. Empty if there are none."""
        causes = [(self.total(name), cause) for name, cause in LEFT_OUT.items()]
        return "; ".join(f"{number:,} {cause}" for number, cause in causes if number)

    def blocks(self, stimuli: Path | None) -> list[Block]:
        """The table and the notes that the verb prints."""
        rows: Rows = [
            [row.observer, *(count(getattr(row, name)) for name in IN_THE_TABLE)]
            for row in self.observers
        ]
        header = [name.replace("_", " ").capitalize() for name in ("observer", *IN_THE_TABLE)]
        return [Table(counted(self.images, "image"), header, rows), Notes(self._sentences(stimuli))]

    def _sentences(self, stimuli: Path | None) -> list[str]:
        sentences = []
        outside, kept = self.total("outside"), self.total("fixations")
        if (share := outside / (outside + kept)) > SUSPECT_SHARE_OUTSIDE:
            sentences.append(
                f"{share:.0%} of the fixations fall outside their image. If the images were not "
                "where this import put them, the fixations that are left are misplaced too."
            )
        if losses := self.losses():
            sentences.append(f"Fixations left out: {losses}.")
        if repeated := self.total("repeated_rows"):
            rows = counted(repeated, "row only repeats", "rows only repeat")
            sentences.append(f"{rows} a fixation, which counts once.")
        named = {
            "These observers have no fixation left": [
                row.observer for row in self.observers if not row.fixations
            ],
            f"These images are not in {stimuli}, and are left out": self.not_stimuli,
            f"These images of {stimuli} are in no trial, and are left out": self.not_shown,
            "Columns that were not read": self.unread_columns,
        }
        sentences += [f"{what}: {listed(names)}." for what, names in named.items() if names]
        return [*sentences, *self.notes]
