"""What a frame's path says about it, as in `{label}/{patient}/*` or `{video}_{frame}.jpg`."""

import re
from dataclasses import dataclass
from itertools import zip_longest

import pandas as pd

from crohnlab.errors import UserError, listed, suggestion
from crohnlab.files.sheets import Sheet

FRAME = "frame"
_PIECES = re.compile(r"(\{[^{}/]*\}|\*\*/|\*)")
_WILDCARDS = {"**/": "(?:[^/]+/)*", "*": "[^/]*?"}


@dataclass(frozen=True)
class PathPattern:
    """A pattern that is matched against the end of each path, in any letter case.

    `{name}` takes some of a folder's or file's name into the column of that name, and `{frame}`
    takes a frame's number. `*` passes over part of a name, and `**/` over any number of folders.

    Example:
        >>> pattern = PathPattern.parse("{video}_{frame}.jpg", "data.pattern")
        >>> pattern.extract(pd.Series(["Ulcer/a_1_500.jpg"])).to_dict("records")
        [{'video': 'a_1', 'frame': '500'}]
    """

    text: str
    setting: str  # what messages call it, such as "data.pattern" or "--pattern"
    expression: re.Pattern[str]

    @classmethod
    def parse(cls, text: str, setting: str) -> "PathPattern":
        """Read a pattern as the user typed it, and refuse one that is malformed."""
        pieces = _PIECES.split(text.replace("\\", "/").removeprefix("./"))
        names = [piece[1:-1].strip().lower() for piece in pieces[1::2] if piece not in _WILDCARDS]
        has_stray_brace = any("{" in piece or "}" in piece for piece in pieces[::2])
        are_names_valid = len(set(names)) == len(names) and all(map(str.isidentifier, names))
        if not names or has_stray_brace or not are_names_valid:
            raise UserError(
                f"{setting} is '{text}'. Name each part of the path once, in braces, as in "
                "'{label}/{patient}/*' or '{video}_{frame}.jpg'."
            )
        for name in names:  # a misspelt id would otherwise become a column that nothing uses
            hint = suggestion(name, ("patient", "video", "group", "label", "fold", FRAME))
            if hint.startswith("Did you mean") and f"'{name}'" not in hint:
                raise UserError(f"{setting} has the part {{{name}}}. {hint}")
        body = "".join(_translate(pieces, position) for position in range(len(pieces)))
        return cls(text, setting, re.compile(rf"(?:^|/){body}$", re.IGNORECASE))

    @property
    def fields(self) -> list[str]:
        """The names in braces, from left to right."""
        return list(self.expression.groupindex)

    def extract(self, paths: pd.Series) -> pd.DataFrame:
        """A column of text for each field, which is empty where a path does not match."""
        return paths.str.extract(self.expression).fillna("")

    def apply(self, sheet: Sheet, remedy: str = "", allow_unmatched: bool = False) -> Sheet:
        """The sheet with a column for each field, read from its `image` column.

        Args:
            sheet: A table whose paths have forward slashes.
            remedy: One more sentence for the error about paths that do not match.
            allow_unmatched: Leave such paths' cells empty, as long as some path matches.
        """
        if clashes := [name for name in self.fields if name != FRAME and name in sheet.cells]:
            raise UserError(
                f"{self.setting} reads {listed(clashes)} from the paths, but {sheet.source} has "
                "such a column too. Put a * in its place in the pattern."
            )
        parts = self.extract(sheet.cells["image"])
        unmatched = parts[self.fields[0]] == ""
        if unmatched.all() or (unmatched.any() and not allow_unmatched):
            problem = f"does not match {self.setting}, which is '{self.text}'. Correct the pattern."
            advice = "" if unmatched.all() else remedy
            raise sheet.error(unmatched, "image", f"{problem} {advice}".strip())
        return sheet.with_cells(sheet.cells.assign(**parts))


def combined(given: str | None, addition: str) -> str:
    """A pattern that reads what both do. Where both describe one name, `addition` is taken.

    Example:
        >>> combined("{fold}/{label}/*", "{patient}_{frame}.*")
        '{fold}/{label}/{patient}_{frame}.*'
    """
    parts = (given or "*").replace("\\", "/").split("/")
    added = addition.split("/")
    if "**" in parts[-len(added) :]:  # the added folders lie among those that it passes over
        gap = len(parts) - parts[::-1].index("**")
        parts[gap:gap] = ["*" for _ in added[len(parts) - gap :]]
    levels = zip_longest(parts[::-1], added[::-1], fillvalue="*")
    return "/".join([old if new == "*" else new for old, new in levels][::-1])


def _translate(pieces: list[str], position: int) -> str:
    """One piece as a regular expression. Plain text and special pieces alternate."""
    piece = pieces[position]
    if position % 2 == 0:
        return re.escape(piece)
    if piece in _WILDCARDS:
        return _WILDCARDS[piece]
    name = piece[1:-1].strip().lower()
    if name != FRAME:
        return f"(?P<{name}>[^/]+?)"
    follows_another_part = position > 1 and not pieces[position - 1]
    return r"(?P<frame>\d+)" if follows_another_part else r"(?P<frame>[^\W\d_]*\d+)"
