"""Who takes part in reading an exam, and in which way."""

import secrets
import unicodedata
from dataclasses import dataclass

from crohnlab.errors import UserError

ANNOTATE, BLIND, CONSENSUS, ASSISTED = "annotate", "blind", "consensus", "assisted"
COORDINATOR = "coordinator"
# A paired reader reads each exam twice, once in each of two arms.
PAIRED, UNAIDED, AIDED = "paired", "unaided", "aided"

ROLES = (ANNOTATE, BLIND, CONSENSUS, ASSISTED, PAIRED, COORDINATOR)
ARMS = (UNAIDED, AIDED)
VOTING = (ANNOTATE, BLIND)  # their answers are compared, and go to consensus where they differ
SEES_MODEL = (ASSISTED, AIDED)
READS_WHOLE_EXAM = (ANNOTATE, ASSISTED, *ARMS)  # the others have a list of frames

NORMAL_EXAM, EXAM_WITH_LESIONS = "normal", "lesions"
MAX_NAME = 80


def tidy_name(typed: str) -> str:
    """A person's name with single spaces, and with its accents in one encoding."""
    name = unicodedata.normalize("NFC", " ".join(typed.split()))
    if not 0 < len(name) <= MAX_NAME:
        raise UserError(f"A reader's name needs 1 to {MAX_NAME} characters.")
    return name


def new_secret() -> str:
    """The secret part of a new link."""
    return secrets.token_urlsafe(24)


class NotAvailable(Exception):
    """It does not exist, or it is not this reader's to see. They are not told which."""


@dataclass(frozen=True)
class Reader:
    """One person's reading of one exam. A paired reader has two, which share nothing but a link.

    Attributes:
        id: Its number within the exam.
        name: The person's name, which is the same in every exam of a cohort.
        mode: The person's role, or for a paired reader the arm, `unaided` or `aided`.
        secret: The secret part of the person's link, or None once it has been revoked.
        seed: What fixes a blind reader's own order of frames.
        turn: 2 for a paired reader's second reading, and otherwise 1.
        revision: How many changes have been saved, by which a page knows that it is out of date.
        conclusion: `normal` or `lesions` once the reader has finished, and until then None.
        finished_at: When they finished, in UTC.
    """

    id: int
    name: str
    mode: str
    secret: str | None
    seed: int
    turn: int
    revision: int
    conclusion: str | None
    finished_at: str | None

    @property
    def role(self) -> str:
        """What the person was enrolled as."""
        return PAIRED if self.mode in ARMS else self.mode

    def is_named(self, name: str) -> bool:
        """Whether this is that person, however the name is capitalised."""
        return self.name.casefold() == name.casefold()

    def is_coordinator_named(self, name: str) -> bool:
        """Whether this is that person, as a coordinator whose link has not been revoked."""
        return self.is_named(name) and self.mode == COORDINATOR and self.secret is not None
