"""What the `review` verb does: serve a cohort, export it, or write its reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from crohnlab.errors import UserError, listed
from crohnlab.exam.folder import ExamFolder
from crohnlab.files.atomic import write_text
from crohnlab.files.outputs import own_outputs
from crohnlab.files.sheets import TableSource
from crohnlab.review.cohort import Cohort
from crohnlab.review.details import read_details, set_details
from crohnlab.review.enrolment import Enrolment, enrol
from crohnlab.review.export import ExportSummary, export_study
from crohnlab.review.ready_app import Address, ReadyApp, open_port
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


def prepare_app(exams: Sequence[ExamFolder], setup: Setup, address: Address) -> ReadyApp:
    """Apply the setup, and take the port."""
    cohort = Cohort(exams)
    notes = setup.apply(cohort, serves=True)
    for review in cohort.reviews:
        where = f"{review.exam.path}: " if len(exams) > 1 else ""
        notes += [where + note for note in review.record.problem_notes]
    # Progress is counted now and kept, so that the first worklist opens at once.
    if idle := [review.exam.path for review in cohort.reviews if not review.status().readers]:
        notes.append(f"Nobody reads {listed(idle)} yet. Name the readers, as in --blind NAME.")
    folders = [exam.path for exam in exams]
    about = {"exam": folders[0], "exams": folders}
    return open_port(cohort, cohort.links(), notes, about, address, bool(setup.enrolment.revoke))


def export_cohort(
    exams: Sequence[ExamFolder], setup: Setup, out: Path, overwrite: bool
) -> ExportSummary:
    """Apply the setup, then export."""
    notes = setup.apply(Cohort(exams), serves=False)
    summary = export_study(exams, out, overwrite)
    summary.notes.extend(notes)
    return summary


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
        notes.append(
            f"Nobody has finished {listed(unfinished)}. A report is written once an --annotate, "
            "--assisted or --paired reader has pressed Finish. "
            "Blind and consensus readers get no report."
        )
    if not finished:
        raise UserError(notes[-1])
    with own_outputs("review", finished, overwrite):
        for path, reading in finished.items():
            write_text(path, reading_report(*reading))
    return WrittenReports(list(finished), notes)
