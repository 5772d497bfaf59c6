"""A reader's one history of answers, strokes and landmarks, for undo and redo."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from crohnlab.review.readers import Reader
from crohnlab.review.store import Entry, Records, now


@dataclass(frozen=True)
class Action:
    """One step of the history: the kind of entry that it set, in words, and where to look."""

    id: int
    kind: str
    summary: str
    frame: int


class History:
    """Each action keeps the entries that it replaced. Swapping them undoes it, or redoes it."""

    def __init__(self, records: Records, reader: Reader) -> None:
        self.records, self.reader = records, reader

    def do(self, kind: str, values: Mapping[Any, object], summary: str, frame: int) -> None:
        """Set entries by their keys as one action. What had been undone can no longer be redone."""
        rows, reader = self.records.rows, self.reader.id
        undone = "FROM actions WHERE reader = ? AND undone = 1"
        rows(f"DELETE FROM replaced WHERE by_action IN (SELECT id {undone})", reader)
        rows(f"DELETE {undone}", reader)
        added = self.records.database.execute(
            "INSERT INTO actions VALUES (NULL, ?, ?, ?, ?, 0)", (reader, kind, summary, frame)
        )
        action, at = Action(added.lastrowid or 0, kind, summary, frame), now()
        self._replace(action, {key: Entry(value, at, action.id) for key, value in values.items()})

    def next_action(self, redo: bool) -> Action | None:
        """The action that undo would take back, or that redo would repeat."""
        order = "ASC" if redo else "DESC"
        rows = self.records.rows(
            "SELECT id, kind, summary, frame FROM actions WHERE reader = ? AND undone = ? "
            f"ORDER BY id {order} LIMIT 1",
            self.reader.id,
            redo,
        )
        return Action(*rows[0]) if rows else None

    def replaced_by(self, action: Action) -> dict[Any, Entry]:
        """The entries that `swap` would put in place, in the order of their keys."""
        query = "SELECT key, value, at, action FROM replaced WHERE by_action = ? ORDER BY key"
        return {row[0]: Entry(*row[1:]) for row in self.records.rows(query, action.id)}

    def swap(self, action: Action) -> None:
        """Undo an action, or redo it if it has been undone."""
        self._replace(action, self.replaced_by(action))
        self.records.rows("UPDATE actions SET undone = NOT undone WHERE id = ?", action.id)

    def _replace(self, action: Action, entries: Mapping[Any, Entry]) -> None:
        self.records.database.executemany(
            "INSERT OR REPLACE INTO replaced SELECT :id, :key, value, at, action FROM (SELECT 1) "
            "LEFT JOIN entries ON reader = :reader AND kind = :kind AND key = :key",
            [
                {"id": action.id, "key": key, "reader": self.reader.id, "kind": action.kind}
                for key in entries
            ],
        )
        self.records.put(self.reader, action.kind, entries)
