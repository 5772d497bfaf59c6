"""A ranking study's folder: its own copy of the pictures, its readers and their rankings."""

import json
import random
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from crohnlab.errors import UserError, suggestion
from crohnlab.files.database import create_database, transaction
from crohnlab.review.cohort import Link
from crohnlab.review.readers import NotAvailable, new_secret, tidy_name
from crohnlab.review.store import now

PLAIN = ""  # stands for a method: the frame with no map
TABLES = [
    "CREATE TABLE IF NOT EXISTS frames (frame INTEGER PRIMARY KEY, image TEXT)",
    """CREATE TABLE IF NOT EXISTS pictures (frame INTEGER, method TEXT, jpeg BLOB,
    PRIMARY KEY (frame, method))""",
    "CREATE TABLE IF NOT EXISTS rankers (name TEXT PRIMARY KEY, secret TEXT, seed INTEGER)",
    """CREATE TABLE IF NOT EXISTS rankings (name TEXT, frame INTEGER, ranks TEXT, at TEXT,
    PRIMARY KEY (name, frame))""",
]


@dataclass(frozen=True)
class Ranker:
    """A reader of a ranking study. `seed` fixes their orders, and `secret` is None once revoked."""

    name: str
    secret: str | None
    seed: int

    def slots(self, frame: int, methods: Sequence[str]) -> list[str]:
        """The methods in the order in which this reader is shown their maps of a frame."""
        return _shuffled(methods, f"{self.seed} {frame}")


class MapRanking:
    """Each reader gets the frames in an order of their own, and each frame's maps shuffled anew.

    A page knows a frame only by its `place` in the reader's order, and a map by its `slot`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / "rankings.db"

    def _rows(self, query: str, *values: object, write: bool = False) -> list[Any]:
        with transaction(self.path, write) as database:
            return database.execute(query, values).fetchall()

    def exists(self) -> bool:
        """Whether the study has its pictures."""
        if not self.path.is_file():
            return False
        create_database(self.path, TABLES)
        return bool(self._rows("SELECT 1 FROM frames LIMIT 1"))

    def create(self, frames: Iterable[tuple[str, Mapping[str, bytes]]]) -> None:
        """Store each image's name and its JPEGs by method, all of them or none."""
        create_database(self.path, TABLES)
        with transaction(self.path, write=True) as database:
            for frame, (image, jpegs) in enumerate(frames):
                database.execute("INSERT INTO frames VALUES (?, ?)", (frame, image))
                rows = [(frame, method, jpeg) for method, jpeg in jpegs.items()]
                database.executemany("INSERT INTO pictures VALUES (?, ?, ?)", rows)

    def rankers(self) -> list[Ranker]:
        """Everyone who was ever enrolled."""
        return [Ranker(*row) for row in self._rows("SELECT * FROM rankers ORDER BY rowid")]

    def enrol(self, names: Sequence[str], revoke: Sequence[str]) -> None:
        """Add and revoke readers. A revoked reader stays so."""
        known = {ranker.name.casefold(): ranker.name for ranker in self.rankers()}
        with transaction(self.path, write=True) as database:
            for name in map(tidy_name, names):
                row = (known.setdefault(name.casefold(), name), new_secret(), secrets.randbits(62))
                database.execute("INSERT OR IGNORE INTO rankers VALUES (?, ?, ?)", row)
            for name in map(tidy_name, revoke):
                if name.casefold() not in known:
                    hint = suggestion(name, known.values())
                    raise UserError(f"--revoke: no reader is named '{name}'. {hint}")
                query = "UPDATE rankers SET secret = NULL WHERE name = ?"
                database.execute(query, (known[name.casefold()],))

    def links(self) -> list[Link]:
        """A link for each reader who has one."""
        return [Link(r.name, "ranking", f"r/{r.secret}/") for r in self.rankers() if r.secret]

    def holder(self, secret: str) -> Ranker | None:
        """The reader whose link this is, or None if it is nobody's or has been revoked."""
        for ranker in self.rankers():
            if ranker.secret and secrets.compare_digest(ranker.secret.encode(), secret.encode()):
                return ranker
        return None

    def methods(self) -> list[str]:
        """The methods that are compared, in alphabetical order."""
        query = "SELECT method FROM pictures WHERE frame = 0 AND method != ? ORDER BY method"
        return [method for (method,) in self._rows(query, PLAIN)]

    def _order(self, ranker: Ranker) -> list[int]:
        frames = [frame for (frame,) in self._rows("SELECT frame FROM frames")]
        return _shuffled(frames, f"{ranker.seed}")

    def _frame_and_slots(self, ranker: Ranker, place: int) -> tuple[int, list[str]]:
        if not 0 <= place < len(order := self._order(ranker)):
            raise NotAvailable
        return order[place], ranker.slots(order[place], self.methods())

    def picture(self, ranker: Ranker, place: int, slot: int) -> bytes:
        """The plain frame for slot 0, and from slot 1 its maps."""
        frame, methods = self._frame_and_slots(ranker, place)
        if not 0 <= slot <= len(methods):
            raise NotAvailable
        query = "SELECT jpeg FROM pictures WHERE frame = ? AND method = ?"
        return self._rows(query, frame, [PLAIN, *methods][slot])[0][0]

    def own_ranks(self, ranker: Ranker) -> list[list[float] | None]:
        """For each place, the rank that the reader gave each slot's map, or None."""
        saved = dict(self._rows("SELECT frame, ranks FROM rankings WHERE name = ?", ranker.name))
        methods = self.methods()
        return [
            [json.loads(saved[frame])[m] for m in ranker.slots(frame, methods)]
            if frame in saved
            else None
            for frame in self._order(ranker)
        ]

    def rank(self, ranker: Ranker, place: int, ranks: Sequence[float]) -> None:
        """Save a rank for each slot, from 1 for the best. Equal maps share their mean rank."""
        frame, methods = self._frame_and_slots(ranker, place)
        if len(ranks) != len(methods) or pd.Series(ranks).rank().tolist() != list(ranks):
            raise UserError("Give each map a rank, from 1 for the best.")
        row = (ranker.name, frame, json.dumps(dict(zip(methods, ranks, strict=True))), now())
        self._rows("INSERT OR REPLACE INTO rankings VALUES (?, ?, ?, ?)", *row, write=True)

    def table(self) -> pd.DataFrame:
        """Every ranking, with the columns `reader`, `image`, `method` and `rank`."""
        query = (
            "SELECT name, image, ranks FROM rankings JOIN frames USING (frame) ORDER BY 1, frame"
        )
        rows = [
            (name, image, method, rank)
            for name, image, ranks in self._rows(query)
            for method, rank in sorted(json.loads(ranks).items())
        ]
        return pd.DataFrame(rows, columns=["reader", "image", "method", "rank"])


def _shuffled(items: Sequence[Any], seed: str) -> list[Any]:
    generator = random.Random(seed)  # only its `random` is promised never to change
    return sorted(items, key=lambda _: generator.random())
