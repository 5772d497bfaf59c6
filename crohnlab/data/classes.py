"""Class names: the Crohn vocabulary with its aliases, and any other list."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import pandas as pd
from natsort import natsorted

from crohnlab.errors import UserError, listed, suggestion
from crohnlab.files.sheets import Sheet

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
INCONCLUSIVE_ALIASES = (INCONCLUSIVE, "non concluante", "non concluant", "?")
CROHN_DOUBT = "nc"  # "non concluante" beside Crohn's labels, but a normal control elsewhere
FINDINGS_SEPARATOR = ";"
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
    """The Crohn class that `label` spells, if it spells one."""
    return _CROHN_BY_KEY.get(spelling_key(label))


def is_normal(label: str) -> bool:
    """Whether `label` is one of the usual names of the normal class."""
    return spelling_key(label) in _NEGATIVE_KEYS


def is_doubt(label: str) -> bool:
    """Whether `label` says, in any vocabulary, that the reader could not decide."""
    return spelling_key(label) in _INCONCLUSIVE_KEYS


def split_findings(cell: str, known: Collection[str] = ()) -> list[str]:
    """The findings that one cell lists.

    A semicolon or a bar always parts findings. A comma, a slash or a plus sign may belong to a
    name, so it parts them only if every part is a Crohn class or has its `spelling_key` in `known`.

    Example:
        >>> split_findings("AU + U+10"), split_findings("Ulcer, deep")
        (['AU', 'U+10'], ['Ulcer, deep'])
    """
    findings: list[str] = []
    for piece in filter(None, map(str.strip, re.split(r"[;|]", cell))):
        parts = [part.strip() for part in re.split(r"[,/]|\+(?!\s*10)", piece)]
        are_classes = all(crohn_name(part) or spelling_key(part) in known for part in parts)
        findings += parts if are_classes else [piece]
    return findings or [cell]


@dataclass(frozen=True)
class Classes:
    """The classes in the order of a network's outputs. It can be used as the list of their names.

    Attributes:
        names: The classes.
        negative: The one that means a normal frame, if there is one.
        ordered: Whether the names go from the least to the most severe.
    """

    names: tuple[str, ...]
    negative: str | None = None
    ordered: bool = False

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __getitem__(self, index: int) -> str:
        return self.names[index]

    @property
    def others(self) -> tuple[str, ...]:
        """Every class but the normal one."""
        return tuple(name for name in self.names if name != self.negative)

    @property
    def severity(self) -> dict[str, float]:
        """A rank for each label. Any lesion outranks a doubt, and a doubt outranks normal."""
        ranks = {name: float(index) for index, name in enumerate(self.names)}
        return {INCONCLUSIVE: -1.0} | ranks | ({self.negative: -2.0} if self.negative else {})

    @property
    def is_crohn(self) -> bool:
        """Whether every class is one of the seven Crohn classes."""
        return set(self.names) <= set(CROHN_CLASSES)

    @property
    def negative_index(self) -> int | None:
        """The position of the normal class."""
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
        is_crohn_doubt = key == CROHN_DOUBT and _speaks_crohn(map(spelling_key, self.names))
        return INCONCLUSIVE if is_doubt(label) or is_crohn_doubt else None

    def standardise(self, sheet: Sheet, column: str, remedy: str = "") -> pd.Series:
        """The column in this list's spellings. Empty cells stay empty."""
        labels = sheet.cells[column]
        names = {label: self.find(label) if label else "" for label in labels.unique()}
        if unknown := [label for label, name in names.items() if name is None]:
            problem = f"is not a known class. {suggestion(unknown[0], self.names)} {remedy}"
            raise sheet.error(labels == unknown[0], column, problem.strip())
        return labels.map(names)

    def with_negative(self, negative: str | None) -> "Classes":
        """The same list with this normal class, or with the one that has a usual name for it."""
        if negative is None:
            guesses = list(filter(is_normal, self.names))
            return Classes(self.names, guesses[0] if len(guesses) == 1 else None, self.ordered)
        if (name := self.find(negative)) not in self.names:
            raise UserError(
                f"The negative class '{negative}' is not among the classes. "
                f"{suggestion(negative, self.names)}"
            )
        return Classes(self.names, name, self.ordered)

    def binary(self) -> "Classes":
        """The normal class and `lesion`. A list of two keeps its own names."""
        if self.negative is None:
            raise UserError(
                f"A binary task needs to know which of {listed(self.names)} is normal. "
                "Set data.negative."
            )
        return self if len(self.names) == 2 else Classes((self.negative, LESION), self.negative)

    def regroup(self, labels: pd.Series) -> pd.Series:
        """Labels of this list as labels of `binary()`."""
        return labels if len(self.others) == 1 else labels.mask(labels.isin(self.others), LESION)


def _speaks_crohn(keys: Iterable[str]) -> bool:
    """Whether these labels are Crohn's, beside which NC is a doubt and not the normal class."""
    names = {LESION if key == LESION else _CROHN_BY_KEY.get(key) for key in keys}
    return (None not in names and NORMAL in names) or bool(names & set(CROHN_ONLY))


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
        if label and not is_doubt(label):
            spellings.setdefault(spelling_key(label), label)
    if _speaks_crohn(spellings.keys() - {CROHN_DOUBT}):
        spellings.pop(CROHN_DOUBT, None)
    if len(spellings) > MAX_CLASSES:
        raise UserError(f"There are over {MAX_CLASSES:,} different labels. Check the label column.")
    crohn = {_CROHN_BY_KEY.get(key) for key in spellings}
    if None not in crohn or crohn & set(CROHN_ONLY):
        names = tuple(name for name in CROHN_CLASSES if name in crohn)
        return Classes(names, ordered=True).with_negative(negative)
    names = tuple(natsorted(spellings.values(), key=str.casefold))
    return Classes(names, ordered=all(name.isdigit() for name in names)).with_negative(negative)
