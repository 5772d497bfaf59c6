"""What a cell of a readings table says, before the list of classes is settled."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress

import pandas as pd

from crohnlab.data.classes import (
    CROHN_CLASSES,
    Classes,
    is_normal,
    spelling_key,
    split_findings,
)
from crohnlab.files.sheets import MISSING_WORDS


class Vocabulary:
    """The labels that are known beforehand: the declared classes, or else Crohn's and normal."""

    def __init__(self, declared: Sequence[str] | None, negative: str | None) -> None:
        self.is_declared = bool(declared)
        self.classes = Classes(tuple(declared or CROHN_CLASSES))
        self.own_keys = set(map(spelling_key, [*(declared or ()), *filter(None, [negative])]))

    def knows(self, label: str) -> bool:
        """Whether the label names a known class, or a doubt."""
        is_own = spelling_key(label) in self.own_keys
        return (
            is_own or bool(self.classes.find(label)) or (is_normal(label) and not self.is_declared)
        )

    def key(self, label: str) -> str:
        """One form for all the spellings of a label."""
        return self.classes.find(label) or spelling_key(label)

    def findings(self, cell: str, others: Collection[str] = ()) -> list[str]:
        """The findings in a cell, which has none if it is empty or says `NA`.

        `others` holds the `spelling_key` of more labels that may be listed with commas.
        """
        if spelling_key(cell) in self.own_keys:
            return [cell]
        if cell.lower() in MISSING_WORDS:
            return []
        listed = _json_list(cell)
        return split_findings(cell, others or self.own_keys) if listed is None else listed

    def findings_by_cell(self, cells: pd.Series) -> dict[str, list[str]]:
        """For each distinct cell. A label that stands alone in one may be listed in another."""
        distinct = cells.unique().tolist()
        alone = {spelling_key(label) for cell in distinct for label in self.findings(cell)}
        known = self.own_keys if self.is_declared else self.own_keys | alone
        return {cell: self.findings(cell, known) for cell in distinct}


def _json_list(cell: str) -> list[str] | None:
    """Label Studio writes several choices as `{"choices": ["E", "AU"]}`."""
    if cell.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            content = json.loads(cell)
            labels = content.get("choices") if isinstance(content, dict) else content
            if isinstance(labels, list) and all(isinstance(label, str) for label in labels):
                return [label.strip() for label in labels if label.strip()]
    return None
