"""An app whose port is taken and whose links can be printed, just before it starts to serve."""

import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from crohnlab.errors import UserError
from crohnlab.reporting.document import Block, Notes, Table
from crohnlab.review.cohort import Cohort, Link
from crohnlab.review.ranking.store import MapRanking


@dataclass(frozen=True)
class Address:
    """Where to listen, and the `url` with which links start if a proxy stands in front."""

    host: str
    port: int
    url: str | None = None

    def __post_init__(self) -> None:
        if self.url and not self.url.startswith(("http://", "https://")):
            raise UserError(f"--url {self.url} must start with https:// or http://.")


@dataclass(frozen=True)
class ReadyApp:
    """A study with its links. `listener` is None if there is nothing to serve."""

    study: Cohort | MapRanking
    links: Sequence[Link]
    notes: Sequence[str]
    about: Mapping[str, object]  # the JSON keys that say what is served
    listener: socket.socket | None

    def as_stored(self) -> dict[str, object]:
        """What `--json` prints."""
        return {**self.about, "readers": self.links, "notes": self.notes}

    def blocks(self) -> list[Block]:
        """The notes, and each reader's link."""
        if self.listener is None:
            return [Notes(self.notes)]
        rows = [[link.reader, link.mode, link.link] for link in self.links]
        note = "Give each reader their own link. Ctrl+C stops the app."
        return [Notes(self.notes), Table("Links", ["Reader", "Mode", "Link"], rows, note)]

    def serve(self) -> None:
        """Serve until interrupted."""
        from crohnlab.review import server

        if self.listener:
            server.serve(self.study, self.listener)


def open_port(
    study: Cohort | MapRanking,
    links: Sequence[Link],
    notes: Sequence[str],
    about: Mapping[str, object],
    address: Address,
    has_revoked: bool,
) -> ReadyApp:
    """Take the port. To find it taken is no error for a command whose job was to revoke."""
    from crohnlab.review.server import CannotListen, listen  # only serving needs FastAPI

    try:
        listener, start = listen(address.host, address.port)
    except CannotListen:
        if not has_revoked:
            raise
        note = (
            f"Port {address.port} is not free, so this command serves nothing. An app that is "
            "running already obeys the change."
        )
        return ReadyApp(study, [], [*notes, note], about, None)
    links = [link.under(address.url or start) for link in links]
    return ReadyApp(study, links, notes, about, listener)
