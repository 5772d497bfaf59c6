"""Paired readings: the order of a reader's two arms, and when each may be opened."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from crohnlab.review.readers import AIDED, ARMS, UNAIDED, Reader


class Counterbalance:
    """Chooses each order so that both are about equally common for each reader and each exam."""

    def __init__(self, rosters: Sequence[Sequence[Reader]]) -> None:
        # How many more pairs start aided than unaided, by the exam's place and by the name.
        self._excess: Counter[int | str] = Counter()
        for exam, readers in enumerate(rosters):
            for reader in readers:
                if reader.mode in ARMS and reader.turn == 1:
                    self._count(exam, reader.name, reader.mode)

    def order(self, exam: int, name: str) -> tuple[str, str]:
        """The two arms in the order in which this reader reads the exam at this place."""
        of_reader = self._excess[name.casefold()]
        aided_first = (of_reader + self._excess[exam] or of_reader) < 0
        arms = (AIDED, UNAIDED) if aided_first else (UNAIDED, AIDED)
        self._count(exam, name, arms[0])
        return arms

    def _count(self, exam: int, name: str, first_arm: str) -> None:
        for key in (exam, name.casefold()):
            self._excess[key] += 1 if first_arm == AIDED else -1


def why_closed(reader: Reader, readers: Sequence[Reader], washout_days: float) -> str | None:
    """Why a paired reading cannot be opened now, or None if it can.

    A finished one stays closed, so that nothing of the first reading is seen during the second.
    """
    if reader.mode not in ARMS:
        return None
    if reader.conclusion:
        return "This reading is finished."
    if reader.turn == 1:
        return None
    first = next(other for other in readers if other.is_named(reader.name) and other.turn == 1)
    if first.finished_at is None:
        return "It opens after your first reading."
    opens = datetime.fromisoformat(first.finished_at) + timedelta(days=washout_days)
    return f"It opens on {opens:%Y-%m-%d at %H:%M} UTC." if opens > datetime.now(UTC) else None
