"""Recognises the wanted columns in a header row, however it spells them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from crohnlab.errors import UserError, listed


class NoSuchColumn(UserError):
    """The table lacks a required column. A caller can add how to name it."""


def name_key(name: str) -> str:
    """What stays of a column's name when case, spaces and underscores are ignored."""
    return re.sub(r"[\s_]+", "", name).casefold()


class WantedColumns:
    """The columns that a caller asks for, each with its spellings in order of preference."""

    def __init__(
        self, required: Sequence[str], optional: Sequence[str], aliases: Mapping[str, Sequence[str]]
    ) -> None:
        self.required = required
        self.spellings: dict[str, Sequence[str]] = {}
        for name in (*required, *optional):
            others = aliases.get(name, ())
            # The name itself comes first, unless the aliases give it another place.
            self.spellings[name] = others if name in others else (name, *others)

    def standard_names(self, cells: Sequence[str]) -> list[str]:
        """The row with each wanted column under the caller's name for it."""
        keys = [name_key(cell) for cell in cells]
        header = list(cells)
        for name, spellings in self.spellings.items():
            if used := next((word for word in spellings if name_key(word) in keys), None):
                alike = [at for at, key in enumerate(keys) if key == name_key(used)]
                header = ["" if old == name else old for old in header]  # a namesake gives way
                for at in [at for at in alike if cells[at] == used] or alike:
                    header[at] = name
        return header

    def are_in(self, cells: Sequence[str]) -> bool:
        """Whether this row has every required column, and so is the header."""
        return not self.missing_from(cells)

    def missing_from(self, cells: Sequence[str]) -> list[str]:
        """The required columns that this row does not name."""
        header = self.standard_names(cells)
        return [name for name in self.required if name not in header]

    def not_found(self, source: Path, rows: Iterable[Sequence[str]]) -> UserError:
        """The error for a table in which none of these rows is the header."""
        nearest = max(rows, key=lambda row: (-len(self.missing_from(row)), len(row)), default=())
        needs = f"It needs a header row with: {listed(self.required, most=20)}."
        if not nearest:
            return UserError(
                f"{source} is empty. {needs}" if self.required else f"{source} is empty."
            )
        missing = self.missing_from(nearest)
        return NoSuchColumn(
            f"{source} has no column named {listed(missing)}. Its header seems to be: "
            f"{listed((cell[:30] for cell in nearest), most=20)}. {needs}"
        )
