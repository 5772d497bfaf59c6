"""One exam under review. Whatever a reader does to it passes through here."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from crohnlab.errors import UserError
from crohnlab.exam.folder import ExamFolder
from crohnlab.review.activity import Heartbeat, record_heartbeat
from crohnlab.review.changes import Change, Conclude, Desk, Outcome, SetAnswer, SetNote
from crohnlab.review.content import ExamContent, content_of
from crohnlab.review.enrolment import Enrolment, enrol
from crohnlab.review.pairing import why_closed
from crohnlab.review.progress import ExamStatus, Progress, Tally, progress_of, tally
from crohnlab.review.readers import COORDINATOR, NotAvailable, Reader
from crohnlab.review.rules import Rules
from crohnlab.review.saved_work import SavedWork, saved_work
from crohnlab.review.spans import NO_FRAME, WHOLE_EXAM, spans_of
from crohnlab.review.store import ReadingStore, Records

CONTEXT = 10  # frames shown on either side of the one that is read


class OutOfDate(UserError):
    """The page that sent a change has not seen an earlier one, which another tab made."""


class Closed(UserError):
    """A paired reading is finished, or is not yet open."""


@dataclass(frozen=True)
class Stamp:
    """A change's name, so that it is saved once however often it is sent, and its revision."""

    token: str
    revision: int


class Review:
    """An exam with its readers and their readings.

    Example:
        >>> review = Review(ExamFolder("exam"))
        >>> (ana,) = review.enrol({"blind": ["Ana"]}, frames="0-99")
        >>> review.answer(ana, 10, 12, ["E"]).message
        'Saved Erythema for 3 frames from 10 to 12.'
    """

    def __init__(self, exam: ExamFolder) -> None:
        self.exam, self.record = exam, exam.finished_record()
        self.code = f"exam-{self.record.source[:8]}"  # names the exam wherever its name must not
        self.store = ReadingStore(exam.readings)
        self._tallies: dict[int, tuple[int, Tally]] = {}

    @property
    def content(self) -> ExamContent:
        """The exam's frames, and the model's view of them."""
        return content_of(self.exam)

    def enrol(
        self,
        names: Mapping[str, Sequence[str]],
        revoke: Sequence[str] = (),
        frames: str | None = None,
    ) -> list[Reader]:
        """Add readers by role to this exam alone, and give those who then have a link."""
        enrol([self], Enrolment(names, revoke, frames=frames))
        return [reader for reader in self.store.readers() if reader.secret]

    def answer(
        self, reader: Reader, first: int, last: int, labels: Sequence[str], note: str = ""
    ) -> Outcome:
        """Answer the reader's frames from `first` to `last`. A note goes on the first."""
        outcome, _ = self.change(reader, SetAnswer([(first, last)], list(labels)))
        if note:
            self.change(reader, SetNote(first, note))
        return outcome

    def change(
        self, reader: Reader, change: Change, stamp: Stamp | None = None
    ) -> tuple[Outcome, SavedWork]:
        """Save a change. Gives what it did, and the reader's work on the frames that it touched."""
        with self.store.change() as records:
            reader = self._current(records, reader)
            if stamp and stamp.token == records.last_token(reader):  # the first reply was lost
                span = NO_FRAME if isinstance(change, Conclude) else WHOLE_EXAM
                return Outcome(span, "Saved."), saved_work(records, reader, span)
            self._refuse_closed(records, reader)
            if stamp and stamp.revision != Rules(records).revision(reader):
                raise OutOfDate("This reading has been changed in another tab.")
            if reader.conclusion and not isinstance(change, Conclude):
                raise UserError("You have finished this exam. Reopen it to change anything.")
            outcome = change.apply(Desk(records, reader, self.content))
            token = stamp.token if stamp else None
            records.update_reader(reader, revision=reader.revision + 1, last_token=token)
            return outcome, saved_work(records, reader, outcome.span)

    def heartbeat(self, reader: Reader, beat: Heartbeat) -> int:
        """Record what an open page reports. Gives the revision that the page should have."""
        seen = spans_of(self.content.within(beat.seen))
        with self.open_as(reader, write=True) as records:
            record_heartbeat(records, self._current(records, reader), replace(beat, seen=seen))
            return Rules(records).revision(reader)

    @contextmanager
    def open_as(self, reader: Reader, write: bool = False) -> Iterator[Records]:
        """The records, provided that this reading may be opened now."""
        with self.store.open(write) as records:
            self._refuse_closed(records, self._current(records, reader))
            yield records

    def progress(self, name: str | None = None) -> list[Progress]:
        """How far each reading has got, or each of one person's."""
        return self.status(name).readings

    def status(self, name: str | None = None) -> ExamStatus:
        """The progress with the settings and the readers, from one opening of the database."""
        with self.store.open() as records:
            version, rules, settings = records.version(), Rules(records), records.settings()
            frames, readings = self.record.frames, []
            for reader in rules.readers:
                if reader.mode == COORDINATOR or (name and not reader.is_named(name)):
                    continue
                if self._tallies.get(reader.id, (None,))[0] != version:
                    self._tallies[reader.id] = (version, tally(rules, reader, frames))
                _, counts = self._tallies[reader.id]
                readings.append(progress_of(rules, reader, counts, frames, settings.washout_days))
            return ExamStatus(settings, rules.readers, readings)

    @staticmethod
    def _current(records: Records, reader: Reader) -> Reader:
        current = next(other for other in records.readers() if other.id == reader.id)
        if current.secret is None or current.mode == COORDINATOR:
            raise NotAvailable
        return current

    @staticmethod
    def _refuse_closed(records: Records, reader: Reader) -> None:
        if reason := why_closed(reader, records.readers(), records.settings().washout_days):
            raise Closed(reason)
