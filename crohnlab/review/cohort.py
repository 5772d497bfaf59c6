"""The exams that one app serves, and the one link by which each person reaches theirs."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from secrets import compare_digest

from natsort import natsorted

from crohnlab.errors import UserError, listed
from crohnlab.exam.cohort_folder import CohortFolder, expand_wildcards
from crohnlab.exam.folder import ExamFolder
from crohnlab.review.readers import COORDINATOR, NotAvailable, Reader
from crohnlab.review.session import Review

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Link:
    """A person's name, role and link. The link is relative until `under` gives it an address."""

    reader: str
    mode: str
    link: str

    def under(self, address: str) -> "Link":
        """The same link below an address such as `http://127.0.0.1:8420`."""
        return Link(self.reader, self.mode, f"{address.rstrip('/')}/{self.link}")


class Cohort:
    """Exams that are read together. Each keeps its own readings, and a name joins them.

    Nothing about the readers is remembered here, so a change by another process acts at once.

    Example:
        >>> cohort = Cohort([ExamFolder("first"), ExamFolder("second")])
        >>> cohort.reviews[0].progress()[0].state
        'not started'
    """

    def __init__(self, exams: Sequence[ExamFolder]) -> None:
        self._by_code: dict[str, Review] = {}
        for exam in exams:
            review = Review(exam)
            if (other := self._by_code.setdefault(review.code, review)) is not review:
                raise UserError(
                    f"{exam.path} holds the same frames as {other.exam.path}. Keep one."
                )
        self.reviews = list(self._by_code.values())
        self._found_in: dict[str, Review] = {}  # where to look first for a secret

    def links(self) -> list[Link]:
        """A link for each person who has one."""
        return links_of(self.reviews)

    def holder(self, secret: str) -> Reader | None:
        """The person whose link this is, or None if it is nobody's or has been revoked."""
        likeliest = [self._found_in[secret]] if secret in self._found_in else []
        for review in (*likeliest, *self.reviews):
            for reader in review.store.readers():
                if reader.secret and compare_digest(reader.secret.encode(), secret.encode()):
                    self._found_in[secret] = review
                    return reader
        return None

    def reading(self, name: str, code: str, turn: int) -> tuple[Review, Reader]:
        """One of a person's readings, unless they have been revoked from its exam."""
        if review := self._by_code.get(code):
            for reader in review.store.readers():
                if reader.is_named(name) and reader.turn == turn and reader.secret:
                    return review, reader
        raise NotAvailable

    def coordinated_by(self, name: str) -> list[Review]:
        """The exams of which a person is a coordinator."""
        return [
            review
            for review in self.reviews
            for reader in review.store.readers()
            if reader.is_named(name) and reader.mode == COORDINATOR and reader.secret
        ]


def links_of(reviews: Sequence[Review]) -> list[Link]:
    """A link for each person who has one in any of these exams."""
    links: dict[str, Link] = {}
    for review in reviews:
        for reader in review.store.readers():
            if reader.secret:
                link = Link(reader.name, reader.role, f"r/{reader.secret}/")
                links.setdefault(reader.name.casefold(), link)
    return list(links.values())


def find_exams(
    paths: Sequence[Path],
    out: Path | None = None,
    whole_frame: bool = False,
    one_exam: bool = False,
    prepare: bool = False,
) -> Iterator[ExamFolder]:
    """The exams that paths stand for: an exam, a folder of exams, or a video or images.

    A video or a folder of images is kept, masked, in `out` or else in `NAME-review` beside it.
    With `prepare`, that folder is made if it is not there yet.
    """
    sources = 0
    for path in expand_wildcards(paths):
        if path.name in CohortFolder.OWN_FILES and CohortFolder(path.parent).exists():
            continue  # `cohort/*` gives these too
        inside = natsorted(path.glob("*/exam.json"), key=str) if path.is_dir() else []
        if ExamFolder(path).exists():
            yield ExamFolder(path)
        elif inside:
            yield from _ready([ExamFolder(record.parent) for record in inside])
        else:
            if (sources := sources + 1) > 1 and out:
                raise UserError("--out holds one exam. Leave it out, or give one video at a time.")
            folder = out or path.resolve().with_name(f"{path.resolve().name}-review")
            if prepare:
                from crohnlab.exam.screening import prepare_exam  # it loads the video decoder

                prepare_exam(path, folder, whole_frame, one_exam)
            elif not ExamFolder(folder).exists():
                raise UserError(f"{path} is not an exam. Give the folder that `screen` wrote.")
            yield ExamFolder(folder)
    if not sources and (out or whole_frame or one_exam):
        raise UserError(
            "--out, --one-exam and --whole-frame are for a video or images. Leave them out here."
        )


def _ready(exams: list[ExamFolder]) -> list[ExamFolder]:
    """One interrupted exam must not keep readers from the rest of its cohort."""
    ready = [exam for exam in exams if exam.read_record().state != "started"]
    if ready and (others := [exam.path for exam in exams if exam not in ready]):
        log.warning("Left out, since their screening has not finished: %s.", listed(others))
    return ready or exams
