"""What the `review` verb does: serve a cohort, export it, or write its reports."""

import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from crohnlab.errors import UserError, listed
from crohnlab.exam.folder import ExamFolder
from crohnlab.files.atomic import write_text
from crohnlab.files.outputs import own_outputs
from crohnlab.files.sheets import TableSource
from crohnlab.reporting.document import Block, Notes, Table
from crohnlab.review.cohort import Cohort, Link
from crohnlab.review.details import read_details, set_details
from crohnlab.review.enrolment import Enrolment, enrol
from crohnlab.review.export import ExportSummary, export_study
from crohnlab.review.progress import DONE, REVOKED
from crohnlab.review.report import reading_report


@dataclass(frozen=True)
class Setup:
    """What a command changes before it serves, exports or reports.

    Attributes:
        enrolment: The readers to add or revoke, and what they read.
        details: The `name`, `patient` and `date` of a single exam.
        table: A table of those details for several exams.
    """

    enrolment: Enrolment
    details: Mapping[str, str] = field(default_factory=dict)
    table: TableSource | None = None

    def apply(self, cohort: Cohort, serves: bool) -> list[str]:
        """Make the changes, and give notes for the user."""
        reviews, notes = cohort.reviews, []
        if self.details and len(reviews) > 1:
            raise UserError(
                f"--{next(iter(self.details))} describes one exam. For several, give --details a "
                "table with the columns exam, name, patient and date."
            )
        if serves or not self.enrolment.is_empty:
            notes += enrol(reviews, self.enrolment)
        if self.table is not None:
            notes += read_details(reviews, self.table)
        if self.details:
            set_details(reviews[0], self.details)
        if revoked := self.enrolment.revoke:
            exams = listed(review.exam.path for review in reviews)
            notes.append(f"Revoked {listed(revoked)} from {exams}. Their readings are kept.")
        return notes


@dataclass(frozen=True)
class ReadyApp:
    """A cohort whose links are ready. `listener` is None if there is nothing to serve."""

    cohort: Cohort
    links: list[Link]
    notes: list[str]
    listener: socket.socket | None

    def as_stored(self) -> dict[str, object]:
        """What `--json` prints."""
        exams = [review.exam.path for review in self.cohort.reviews]
        return {"exam": exams[0], "exams": exams, "readers": self.links, "notes": self.notes}

    def blocks(self) -> list[Block]:
        """Each reader's link, and how many of their readings are done."""
        if self.listener is None:
            return [Notes(self.notes)]
        readings = [own for review in self.cohort.reviews for own in review.progress()]
        rows = []
        for link in self.links:
            states = [r.state for r in readings if r.reader == link.reader and r.state != REVOKED]
            done = f"{states.count(DONE)} of {len(states)}" if states else ""
            rows.append([link.reader, link.mode, done, link.link])
        note = (
            "Give each reader their own link. Readings go to each exam's readings.db. Ctrl+C stops."
        )
        return [Notes(self.notes), Table("Links", ["Reader", "Mode", "Done", "Link"], rows, note)]

    def serve(self) -> None:
        """Serve until interrupted."""
        from crohnlab.review import server

        if self.listener:
            server.serve(self.cohort, self.listener)


def prepare_app(
    exams: Sequence[ExamFolder], setup: Setup, host: str, port: int, url: str | None = None
) -> ReadyApp:
    """Apply the setup and take the port. Links start with `url`, if a proxy stands in front."""
    from crohnlab.review.server import CannotListen, listen  # only serving needs FastAPI

    if url and not url.startswith(("http://", "https://")):
        raise UserError(f"--url {url} must start with https:// or http://.")
    cohort = Cohort(exams)
    notes = setup.apply(cohort, serves=True)
    for review in cohort.reviews:
        where = f"{review.exam.path}: " if len(exams) > 1 else ""
        notes += [where + note for note in review.record.problem_notes]
    if idle := [review.exam.path for review in cohort.reviews if not review.store.readers()]:
        notes.append(f"{listed(idle)} has no reader yet. Name its readers, as in --blind NAME.")
    try:
        listener, address = listen(host, port)
    except CannotListen:
        if not setup.enrolment.revoke:
            raise
        notes.append(
            f"Port {port} is not free, so this command serves nothing. An app that is running "
            "already obeys the change."
        )
        return ReadyApp(cohort, [], notes, None)
    return ReadyApp(
        cohort, [link.under(url or address) for link in cohort.links()], notes, listener
    )


def export_cohort(
    exams: Sequence[ExamFolder], setup: Setup, out: Path, overwrite: bool
) -> ExportSummary:
    """Apply the setup, then export."""
    notes = setup.apply(Cohort(exams), serves=False)
    summary = export_study(exams, out, overwrite)
    summary.notes.extend(notes)
    return summary


def export_blocks(summary: ExportSummary) -> list[Block]:
    """An export in a few sentences."""
    return [
        f"{summary.readings:,} readings of {summary.frames:,} frames; {summary.labelled:,} frames "
        "have a label.",
        Notes(summary.notes),
        f"{summary.key} leads from the study back to the exams. Do not share it.",
    ]


@dataclass(frozen=True)
class WrittenReports:
    """The clinician's reports that were written, and what was left out."""

    reports: list[Path]
    notes: list[str]


def write_reports(
    exams: Sequence[ExamFolder], setup: Setup, out: Path, overwrite: bool
) -> WrittenReports:
    """Apply the setup, then write a clinician's report for each finished reading."""
    cohort = Cohort(exams)
    notes = setup.apply(cohort, serves=False)
    finished = {
        out / f"{review.code}-reader{reader.id}.html": (review, reader)
        for review in cohort.reviews
        for reader in review.store.readers()
        if reader.conclusion
    }
    reported = [review for review, _ in finished.values()]
    if unfinished := [review.exam.path for review in cohort.reviews if review not in reported]:
        notes.append(f"Nobody has finished {listed(unfinished)}. A reader does so with Finish.")
    if not finished:
        raise UserError(notes[-1])
    with own_outputs("review", finished, overwrite):
        for path, reading in finished.items():
            write_text(path, reading_report(*reading))
    return WrittenReports(list(finished), notes)
