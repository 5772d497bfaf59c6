"""The exams that one app serves, and the one link by which each person reaches theirs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from secrets import compare_digest

from crohnlab.errors import UserError
from crohnlab.exam.folder import ExamFolder
from crohnlab.review.readers import NotAvailable, Reader
from crohnlab.review.session import Review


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
        return links_of(review.store.readers() for review in self.reviews)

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
            if any(reader.is_coordinator_named(name) for reader in review.store.readers())
        ]


def links_of(rosters: Iterable[Sequence[Reader]]) -> list[Link]:
    """A link for each person who has one, given each exam's readers."""
    links: dict[str, Link] = {}
    for reader in chain.from_iterable(rosters):
        if reader.secret:
            link = Link(reader.name, reader.role, f"r/{reader.secret}/")
            links.setdefault(reader.name.casefold(), link)
    return list(links.values())
