"""How far each reader has got with an exam."""

from dataclasses import dataclass

from crohnlab.review.activity import read_activity
from crohnlab.review.pairing import why_closed
from crohnlab.review.readers import CONSENSUS, READS_WHOLE_EXAM, Reader
from crohnlab.review.rules import Rules
from crohnlab.review.store import Settings

NOT_STARTED, READING, WAITING = "not started", "reading", "waiting"
DONE, REVOKED = "done", "revoked"


@dataclass(frozen=True)
class Tally:
    """A reader's answers against what is asked of them. It is slow to count, and so it is kept.

    Attributes:
        answered: How many of the frames asked have an answer.
        asked: The length of the reader's list, or None for one who reads the whole exam.
        waiting: For the panel, how many frames still wait for a blind reader.
        awaited: For the panel, the names of those readers.
    """

    answered: int
    asked: int | None = None
    waiting: int = 0
    awaited: tuple[str, ...] = ()


@dataclass(frozen=True)
class Progress:
    """One reading's state. `closed` says why a paired reading cannot be opened now."""

    reader: str
    mode: str
    turn: int
    state: str
    tally: Tally
    frames: int
    frames_seen: int
    active_seconds: float
    closed: str | None


@dataclass(frozen=True)
class ExamStatus:
    """An exam's settings, its readers and their progress, all read at one moment."""

    settings: Settings
    readers: list[Reader]
    readings: list[Progress]


def tally(rules: Rules, reader: Reader, frame_count: int) -> Tally:
    """Count a reader's answers over the whole exam."""
    if reader.mode in READS_WHOLE_EXAM:
        return Tally(rules.records.answer_count(reader))
    answers = rules.answers_on_view(reader)
    if reader.mode == CONSENSUS:
        waiting, awaited = rules.waiting(frame_count)
        return Tally(len(answers), len(rules.discordant), waiting, tuple(awaited))
    asked = frame_count if rules.listed is None else len(rules.listed)
    return Tally(sum(map(rules.is_listed, answers)), asked)


def progress_of(
    rules: Rules, reader: Reader, counts: Tally, frame_count: int, washout_days: float
) -> Progress:
    """A reading's state, from its tally and from what has been recorded of its activity."""
    activity = read_activity(rules.records, reader)
    closed = why_closed(reader, rules.readers, washout_days)
    if reader.secret is None:
        state = REVOKED
    elif reader.conclusion or (counts.answered == counts.asked and not counts.waiting):
        state = DONE
    elif closed or counts.answered == counts.asked:
        state = WAITING
    else:
        state = READING if counts.answered or activity.began_at else NOT_STARTED
    seen = (frame_count, activity.frames_seen, activity.active_seconds)
    return Progress(reader.name, reader.mode, reader.turn, state, counts, *seen, closed)
