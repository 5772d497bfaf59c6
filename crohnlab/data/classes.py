"""Class names: the Crohn vocabulary with its aliases, and any other list."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd
from natsort import natsorted

from crohnlab.errors import UserError, listed, suggestion
from crohnlab.files.tables import cell_error

NORMAL = "N"
LESION = "lesion"
INCONCLUSIVE = "inconclusive"

# From least to most severe (Vallée 2022, section 1.4.3).
CROHN_ALIASES = {
    NORMAL: ("NP", "normal", "non-pathological"),
    "E": ("erythema", "erytheme"),
    "O": ("oedema", "edema", "oedeme"),
    "AU": ("UA", "aphthoid ulceration", "aphthoid ulcer"),
    "U3-10": ("U3_10",),
    "U>10": ("U+10", "U10"),
    "S": ("stenosis", "stenose"),
}
CROHN_CLASSES = tuple(CROHN_ALIASES)
# The thesis's middle coding (its table 1.4).
CROHN_FAMILIES = {
    NORMAL: NORMAL,
    **dict.fromkeys(("E", "O"), "oedema or erythema"),
    **dict.fromkeys(("AU", "U3-10", "U>10"), "ulcer"),
    "S": "S",
}
# No other vocabulary uses these, so one of them marks a list as Crohn's.
CROHN_ONLY = ("U3-10", "U>10")
INCONCLUSIVE_ALIASES = (INCONCLUSIVE, "NC", "non concluante", "non concluant", "?")
MAX_CLASSES = 1000


def spelling_key(label: str) -> str:
    """What stays of a label when case, accents and spaces are ignored."""
    text = unicodedata.normalize("NFKD", label.casefold()).replace("\N{EN DASH}", "-")
    return re.sub(r"[\s\u0300-\u036f]", "", text.replace("œ", "oe"))


_CROHN_BY_KEY = {
    spelling_key(spelling): name
    for name, aliases in CROHN_ALIASES.items()
    for spelling in (name, *aliases)
}
_INCONCLUSIVE_KEYS = {spelling_key(alias) for alias in INCONCLUSIVE_ALIASES}
_NEGATIVE_KEYS = {"n", "np", "normal", "normalcleanmucosa", "negative", "healthy"}


def crohn_name(label: str) -> str | None:
    return _CROHN_BY_KEY.get(spelling_key(label))


@dataclass(frozen=True)
class Classes:
    names: tuple[str, ...]
    negative: str | None = None
    ordered: bool = False  # the names go from least to most severe

    @property
    def is_crohn(self) -> bool:
        return set(self.names) <= set(CROHN_CLASSES)

    @property
    def negative_index(self) -> int | None:
        return None if self.negative is None else self.names.index(self.negative)

    def find(self, label: str) -> str | None:
        """The class that `label` spells, `INCONCLUSIVE`, or None."""
        key = spelling_key(label)
        alias = _CROHN_BY_KEY.get(key)
        for name in self.names:
            if spelling_key(name) == key:
                return name
        if alias and (same := [name for name in self.names if crohn_name(name) == alias]):
            return same[0]
        return INCONCLUSIVE if key in _INCONCLUSIVE_KEYS else None

    def standardise(self, table: pd.DataFrame, column: str, remedy: str = "") -> pd.Series:
        """The column in this list's spellings. Empty cells stay empty."""
        found = {label: self.find(label) if label else "" for label in table[column].unique()}
        if unknown := [label for label, name in found.items() if name is None]:
            problem = f"is not a known class. {suggestion(unknown[0], self.names)} {remedy}"
            raise cell_error(table, table[column] == unknown[0], column, problem.strip())
        return table[column].map(found)

    def with_negative(self, negative: str | None) -> "Classes":
        if negative is None:
            guesses = [name for name in self.names if spelling_key(name) in _NEGATIVE_KEYS]
            return Classes(self.names, guesses[0] if len(guesses) == 1 else None, self.ordered)
        if (name := self.find(negative)) not in self.names:
            raise UserError(
                f"The negative class '{negative}' is not among the classes. "
                f"{suggestion(negative, self.names)}"
            )
        return Classes(self.names, name, self.ordered)

    def binary(self) -> "Classes":
        if self.negative is None:
            raise UserError(
                f"A binary task needs to know which of {listed(self.names)} is normal. "
                "Set data.negative."
            )
        return self if len(self.names) == 2 else Classes((self.negative, LESION), self.negative)

    def regroup(self, labels: pd.Series) -> pd.Series:
        """Labels of this list as labels of `binary()`."""
        lesions = [name for name in self.names if name != self.negative]
        return labels if len(lesions) == 1 else labels.mask(labels.isin(lesions), LESION)


def infer_classes(
    labels: Iterable[str], declared: Sequence[str] | None = None, negative: str | None = None
) -> Classes:
    """The declared classes; else the Crohn classes that occur; else every label that occurs."""
    if declared:
        if len({spelling_key(name) for name in declared}) < len(declared):
            raise UserError(f"The class list {listed(declared)} names a class twice. Remove one.")
        return Classes(tuple(declared), ordered=True).with_negative(negative)
    spellings: dict[str, str] = {}
    for label, _ in sorted(Counter(labels).items(), key=lambda item: (-item[1], item[0])):
        if label and spelling_key(label) not in _INCONCLUSIVE_KEYS:
            spellings.setdefault(spelling_key(label), label)
    if len(spellings) > MAX_CLASSES:
        raise UserError(f"There are over {MAX_CLASSES:,} different labels. Check the label column.")
    crohn = {_CROHN_BY_KEY.get(key) for key in spellings}
    if None not in crohn or crohn & set(CROHN_ONLY):
        names = tuple(name for name in CROHN_CLASSES if name in crohn)
        return Classes(names, ordered=True).with_negative(negative)
    names = tuple(natsorted(spellings.values(), key=str.casefold))
    return Classes(names, ordered=all(name.isdigit() for name in names)).with_negative(negative)
