"""A cohort at a glance: a reader's own exams, or for a coordinator everyone's."""

from dataclasses import dataclass, replace

from crohnlab.review.cohort import Cohort, Link, links_of
from crohnlab.review.progress import REVOKED, Progress, Tally
from crohnlab.review.readers import COORDINATOR, NotAvailable, Reader


@dataclass(frozen=True)
class Task:
    """One reading in a worklist, with its exam's code and the name that readers see."""

    code: str
    title: str
    progress: Progress


@dataclass(frozen=True)
class Worklist:
    """A person's readings. Paired readers get every first reading before any second."""

    reader: str
    is_coordinator: bool
    tasks: list[Task]


@dataclass(frozen=True)
class ExamOverview:
    """One exam as a coordinator sees it. It holds counts, and none of the answers."""

    code: str
    folder: str
    name: str
    patient: str
    date: str
    readings: list[Progress]


@dataclass(frozen=True)
class Overview:
    """A coordinator's exams, and the links of those who read them."""

    exams: list[ExamOverview]
    links: list[Link]


def worklist(cohort: Cohort, person: Reader) -> Worklist:
    """The readings from which a person has not been revoked."""
    if person.mode == COORDINATOR:
        return Worklist(person.name, is_coordinator=True, tasks=[])
    statuses = {review.code: review.status(person.name) for review in cohort.reviews}
    tasks = [
        Task(code, status.settings.name or code, _for_reader(progress))
        for code, status in statuses.items()
        for progress in status.readings
        if progress.state != REVOKED
    ]
    tasks.sort(key=lambda task: task.progress.turn)
    return Worklist(person.name, is_coordinator=False, tasks=tasks)


def _for_reader(progress: Progress) -> Progress:
    """Even the number of answers in a first reading would tell a paired reader what it found."""
    return replace(progress, tally=Tally(0)) if progress.closed else progress


def overview(cohort: Cohort, person: Reader) -> Overview:
    """Everyone's progress in the exams that a person coordinates."""
    exams, rosters = [], []
    for review in cohort.reviews:
        status = review.status()
        if any(reader.is_coordinator_named(person.name) for reader in status.readers):
            details = (status.settings.name, status.settings.patient, status.settings.date)
            exams.append(ExamOverview(review.code, review.exam.name, *details, status.readings))
            rosters.append(status.readers)
    if not exams:
        raise NotAvailable
    return Overview(exams, links_of(rosters))
