"""The study's rules. The queues, the changes, the progress and the export all ask them here.

1. A blind reader answers the listed frames only, and only those answers count.
2. A frame is ready once each blind reader who has a link has answered it, or if it is not listed.
3. A ready frame is discordant if its readers' most severe classes differ, or one is inconclusive.
4. A discordant frame waits for no reader who joins later.
5. An answer that consensus has seen can no longer change.
6. The consensus readers are one panel. A frame has one settlement, which is their latest answer.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

from crohnlab.data.classes import INCONCLUSIVE
from crohnlab.errors import UserError, listed
from crohnlab.review.readers import BLIND, CONSENSUS, VOTING, Reader
from crohnlab.review.spans import WHOLE_EXAM, Span
from crohnlab.review.store import Answer, Records


class Rules:
    """The rules applied to the frames within a span, as the records stand. It never refreshes."""

    def __init__(self, records: Records, span: Span = WHOLE_EXAM) -> None:
        self.records, self.span = records, span
        self.readers = records.readers()
        self._counted: dict[int, dict[int, Answer]] = {}

    @cached_property
    def listed(self) -> set[int] | None:
        """The frames that are read blind, or None if all are."""
        return self.records.blind_frames(self.span)

    def is_listed(self, frame: int) -> bool:
        """Whether blind readers are asked for this frame."""
        return self.listed is None or frame in self.listed

    @cached_property
    def shown(self) -> set[tuple[int, int]]:
        """The frame and the reader's id of each answer that consensus has seen."""
        return self.records.shown(self.span)

    def counted(self, reader: Reader) -> dict[int, Answer]:
        """Those of a reader's answers that are part of the study, in the order of their frames."""
        if reader.id not in self._counted:
            self._counted[reader.id] = {
                frame: answer
                for frame, answer in self.records.answers(reader, self.span).items()
                if self._counts(reader, frame)
            }
        return self._counted[reader.id]

    def _counts(self, reader: Reader, frame: int) -> bool:
        if reader.mode == BLIND:
            return self.is_listed(frame) or (frame, reader.id) in self.shown
        return reader.mode != CONSENSUS or self.settlements[frame][0].id == reader.id

    @cached_property
    def votes(self) -> dict[int, list[tuple[Reader, Answer]]]:
        """By frame, the answers of the annotators and of the blind readers."""
        votes: dict[int, list[tuple[Reader, Answer]]] = {}
        for reader in self.readers:
            if reader.mode in VOTING:
                for frame, answer in self.counted(reader).items():
                    votes.setdefault(frame, []).append((reader, answer))
        return votes

    @cached_property
    def settlements(self) -> dict[int, tuple[Reader, Answer]]:
        """By frame, the panel's latest answer and who gave it."""
        given = [
            (frame, (reader, answer))
            for reader in self.readers
            if reader.mode == CONSENSUS
            for frame, answer in self.records.answers(reader, self.span).items()
        ]
        return dict(sorted(given, key=lambda item: (item[0], item[1][1].action)))

    @cached_property
    def _blind_readers(self) -> list[Reader]:
        return [reader for reader in self.readers if reader.mode == BLIND and reader.secret]

    @cached_property
    def _referred(self) -> set[int]:
        return self.records.referred(self.span)

    def awaited(self, frame: int) -> list[Reader]:
        """The blind readers whose answer a frame still needs before it can go to consensus."""
        if frame in self._referred or not self.is_listed(frame):
            return []
        return [reader for reader in self._blind_readers if frame not in self.counted(reader)]

    def waiting(self, frame_count: int) -> tuple[int, list[str]]:
        """How many frames of the whole exam are not ready, and the names of those they wait for."""
        asked = frame_count if self.listed is None else len(self.listed)
        begun = [frame for frame in {*self.votes, *self._referred} if self.is_listed(frame)]
        awaited = [self.awaited(frame) for frame in begun]
        if self._blind_readers and asked > len(begun):
            untouched = asked - len(begun)
            return untouched + sum(map(bool, awaited)), [r.name for r in self._blind_readers]
        names = {reader.name for readers in awaited for reader in readers}
        return sum(map(bool, awaited)), sorted(names)

    @cached_property
    def disputed(self) -> set[int]:
        """The frames whose answers call for a consensus, whether or not they are ready for it."""
        most_severe = {
            frame: {answer.most_severe for _, answer in votes}
            for frame, votes in self.votes.items()
        }
        return {
            frame
            for frame, labels in most_severe.items()
            if len(labels) > 1 or INCONCLUSIVE in labels
        }

    @cached_property
    def discordant(self) -> list[int]:
        """The panel's queue, in order. It includes the frames that have been settled."""
        ready = {frame for frame in self.disputed if not self.awaited(frame)}
        return sorted(ready | self.settlements.keys())

    def answers_on_view(self, reader: Reader) -> dict[int, Answer]:
        """The answers that a reader's page shows as saved: their own, or the whole panel's."""
        if reader.mode == CONSENSUS:
            return {frame: answer for frame, (_, answer) in self.settlements.items()}
        return self.counted(reader)

    def revision(self, reader: Reader) -> int:
        """A number that grows whenever what this reader's page shows as saved has changed."""
        if reader.mode == CONSENSUS:
            return sum(other.revision for other in self.readers if other.mode == CONSENSUS)
        return next(other.revision for other in self.readers if other.id == reader.id)

    def asked_of(self, reader: Reader, frames: Sequence[int]) -> list[int]:
        """Those of the frames that a reader is asked to answer."""
        if reader.mode == CONSENSUS:
            discordant = set(self.discordant)
            return [frame for frame in frames if frame in discordant]
        return [frame for frame in frames if reader.mode != BLIND or self.is_listed(frame)]

    def refuse_locked(self, reader: Reader, frames: Iterable[int]) -> None:
        """Refuse to change an answer that consensus has seen."""
        if locked := [frame for frame in frames if (frame, reader.id) in self.shown]:
            raise UserError(
                f"Your answer for frame {listed(locked)} has been shown in consensus, so it can "
                "no longer change."
            )

    def show_to_panel(self, frames: Sequence[int]) -> None:
        """Record that consensus has seen these discordant frames, with every answer to them."""
        self.records.refer(frames)
        self.records.show(
            (frame, reader.id) for frame in frames for reader, _ in self.votes.get(frame, [])
        )

    def before_a_reader_joins(self) -> None:
        """Keep the discordant frames in the panel's queue when a blind reader joins late."""
        if self._blind_readers:
            self.records.refer(frame for frame in self.discordant if self.is_listed(frame))
