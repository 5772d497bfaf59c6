"""Where a reader is, which frames they have seen, and for how long they have been reading."""

import json
from dataclasses import dataclass

from crohnlab.review.readers import Reader
from crohnlab.review.spans import Span, merged
from crohnlab.review.store import Records, now


@dataclass(frozen=True)
class Heartbeat:
    """What an open page says every few seconds. To receive one twice changes nothing.

    Attributes:
        visit: A name that the page chose when it was loaded.
        seconds: The active reading time since then.
        seen: Frames that have been on the screen at full size.
        queue: The name of the queue that is open.
        frame: The frame of that queue at which reading would go on.
    """

    visit: str
    seconds: float
    seen: list[Span]
    queue: str
    frame: int


@dataclass(frozen=True)
class Activity:
    """All of one reading's heartbeats together. The times are None until the first."""

    queue: str | None
    frame: int | None
    seen: list[Span]
    active_seconds: float
    began_at: str | None

    @property
    def frames_seen(self) -> int:
        """How many different frames have been on the screen."""
        return sum(last - first + 1 for first, last in self.seen)


def read_activity(records: Records, reader: Reader) -> Activity:
    """What has been recorded of a reading so far."""
    places = records.rows("SELECT queue, frame, seen FROM places WHERE reader = ?", reader.id)
    queue, frame, seen = places[0] if places else (None, None, "[]")
    query = "SELECT total(seconds), min(began_at) FROM visits WHERE reader = ?"
    return Activity(queue, frame, json.loads(seen), *records.rows(query, reader.id)[0])


def record_heartbeat(records: Records, reader: Reader, beat: Heartbeat) -> None:
    """Keep the reader's place. Time and frames seen count only until they have finished."""
    seen = read_activity(records, reader).seen
    if reader.conclusion is None:
        seen = merged([*seen, *beat.seen])
        records.rows(
            "INSERT INTO visits VALUES (?, ?, ?, ?) "
            "ON CONFLICT (reader, visit) DO UPDATE SET seconds = max(seconds, excluded.seconds)",
            *(reader.id, beat.visit, beat.seconds, now()),
        )
    place = (reader.id, beat.queue, beat.frame, json.dumps(seen))
    records.rows("INSERT OR REPLACE INTO places VALUES (?, ?, ?, ?)", *place)
