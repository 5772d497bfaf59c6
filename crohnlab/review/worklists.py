"""A cohort at a glance: a reader's own exams, or for a coordinator everyone's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from crohnlab.review.cohort import Cohort, Link, links_of
from crohnlab.review.progress import REVOKED, Progress, Tally
from crohnlab.review.readers import COORDINATOR, Reader
from crohnlab.review.session import Review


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
    tasks = [
        Task(review.code, review.store.settings().name or review.code, _for_reader(progress))
        for review in cohort.reviews
        for progress in review.progress(person.name)
        if progress.state != REVOKED
    ]
    tasks.sort(key=lambda task: task.progress.turn)
    return Worklist(person.name, is_coordinator=False, tasks=tasks)


def _for_reader(progress: Progress) -> Progress:
    """Even the number of answers in a first reading would tell a paired reader what it found."""
    return replace(progress, tally=Tally(0)) if progress.closed else progress


def overview(reviews: Sequence[Review]) -> Overview:
    """Everyone's progress in these exams."""
    exams = []
    for review in reviews:
        settings = review.store.settings()
        details = (settings.name, settings.patient, settings.date)
        exams.append(ExamOverview(review.code, review.exam.name, *details, review.progress()))
    return Overview(exams, links_of(reviews))
