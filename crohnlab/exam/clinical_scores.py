"""The Lewis score (Gralnek et al. 2008) and CECDAI (Gal et al. 2008), from a reader's descriptors.

Neither follows from frame predictions. docs/reading.md gives the weights' sources.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from crohnlab.errors import UserError, listed, suggestion

Weights = Mapping[str, Mapping[str, int]]

VILLI: Weights = {
    "extent": {"short": 8, "long": 12, "whole": 20},
    "pattern": {"single": 1, "patchy": 14, "diffuse": 17},
}
ULCERS: Weights = {
    "number": {"single": 3, "few": 5, "multiple": 10},
    "extent": {"short": 5, "long": 10, "whole": 15},
    "size": {"small": 9, "medium": 12, "large": 18},
}
STENOSIS: Weights = {
    "number": {"single": 14, "multiple": 20},
    "ulcerated": {"true": 24, "false": 2},
    "traversed": {"true": 7, "false": 10},
}
TERTILE = {"villi": VILLI, "ulcers": ULCERS}
LEWIS_BANDS = ((790, "moderate-severe"), (135, "mild"), (0, "normal"))
SEGMENTS = ("proximal", "distal")
CECDAI_HIGHEST = {"inflammation": 5, "extent": 3, "stricture": 3}
NOTHING = ("", "none", "null", "normal", "~")
SPELLINGS = {"yes": "true", "no": "false", "a": "inflammation", "b": "extent", "c": "stricture"}


@dataclass(frozen=True)
class ClinicalScore:
    """A score's total, its band if it has agreed bands, and a line for each step of its sum."""

    total: int
    category: str | None
    arithmetic: list[str]


@dataclass(frozen=True)
class Tertile:
    """The points of one third of the small bowel."""

    villi: int
    ulcers: int
    total: int


@dataclass(frozen=True)
class LewisScore(ClinicalScore):
    """The Lewis score. `worst_tertiles` numbers, from 1, each tertile that has the most points."""

    tertiles: list[Tertile]
    worst_tertiles: list[int]
    stenosis: int


@dataclass(frozen=True)
class Cecdai(ClinicalScore):
    """CECDAI, with the points of each half of the small bowel."""

    proximal: int
    distal: int


def _word(value: Any) -> str:
    text = str(value).strip().lower()
    return SPELLINGS.get(text, text)


def _entries(
    given: Any, allowed: Mapping[str, Any] | tuple[str, ...], where: str
) -> dict[str, Any]:
    """Those that are filled in. An unknown key is refused, since a typo would lower the score."""
    if _word(given) in NOTHING:
        return {}
    if not isinstance(given, dict):
        raise UserError(f"{where} must give {listed(allowed)} by name.")
    entries = {_word(key): value for key, value in given.items()}
    if len(entries) < len(given):
        raise UserError(f"{where} gives one descriptor twice. Keep one.")
    for key in entries:
        if key not in allowed:
            raise UserError(f"{where} has the unknown key '{key}'. {suggestion(key, allowed)}")
    return {key: value for key, value in entries.items() if _word(value) not in NOTHING}


def _product(given: Any, weights: Weights, where: str) -> tuple[int, str]:
    """An item's points, and its arithmetic."""
    if not (entries := _entries(given, weights, where)):
        return 0, "none = 0"
    if missing := [key for key in weights if key not in entries]:
        raise UserError(
            f"{where} has no {listed(missing)}. Give all of {listed(weights)}, or none."
        )
    words = {key: _word(entries[key]) for key in weights}
    for key, word in words.items():
        if word not in weights[key]:
            raise UserError(f"{where}: {key} cannot be '{word}'. {suggestion(word, weights[key])}")
    points = math.prod(weights[key][word] for key, word in words.items())
    factors = " x ".join(f"{weights[key][word]} ({key} {word})" for key, word in words.items())
    return points, f"{factors} = {points}"


def lewis(descriptors: Any) -> LewisScore:
    """The worst tertile's points for villi and ulcers, plus the points for a stenosis.

    Example:
        >>> ulcer = {"number": "single", "extent": "short", "size": "small"}
        >>> lewis({"tertiles": [{"ulcers": ulcer}, {}, {}]}).total
        135
    """
    study = _entries(descriptors, ("tertiles", "stenosis"), "The Lewis score")
    given = study.get("tertiles", [None] * 3)
    if not isinstance(given, list) or len(given) != 3:
        raise UserError("tertiles must be a list of three. Write {} for a normal one.")
    tertiles, arithmetic = [], []
    for number, tertile in enumerate(given, start=1):
        entries, parts = _entries(tertile, TERTILE, f"Tertile {number}"), {}
        for item, weights in TERTILE.items():
            where = f"Tertile {number}, {item}"
            parts[item], line = _product(entries.get(item), weights, where)
            arithmetic.append(f"{where}: {line}")
        tertiles.append(Tertile(**parts, total=sum(parts.values())))
    worst = max(tertile.total for tertile in tertiles)
    tied = [number for number, tertile in enumerate(tertiles, 1) if tertile.total == worst]
    stenosis, line = _product(study.get("stenosis"), STENOSIS, "Stenosis")
    total = worst + stenosis
    arithmetic += [
        f"Stenosis: {line}",
        f"Total: {worst} (worst tertile: {listed(tied)}) + {stenosis} (stenosis) = {total}",
    ]
    category = next(name for least, name in LEWIS_BANDS if total >= least)
    return LewisScore(total, category, arithmetic, tertiles, tied, stenosis)


def cecdai(descriptors: Any) -> Cecdai:
    """Inflammation times extent, plus stricture, in each half. It has no agreed categories."""
    study = _entries(descriptors, SEGMENTS, "CECDAI")
    parts, arithmetic = {}, []
    for segment in SEGMENTS:
        where = f"The {segment} segment"
        entries = _entries(study.get(segment), CECDAI_HIGHEST, where)
        grades = []
        for key, highest in CECDAI_HIGHEST.items():
            if (word := _word(entries.get(key, 0))) not in map(str, range(highest + 1)):
                raise UserError(f"{where}: {key} cannot be '{word}'. Give 0 to {highest}.")
            grades.append(int(word))
        inflammation, extent, stricture = grades
        if bool(inflammation) != bool(extent):
            raise UserError(
                f"{where} has inflammation {inflammation} with extent {extent}. Give both above "
                "0, or both 0."
            )
        parts[segment] = inflammation * extent + stricture
        arithmetic.append(
            f"{segment.capitalize()}: {inflammation} (inflammation) x {extent} (extent) + "
            f"{stricture} (stricture) = {parts[segment]}"
        )
    total = sum(parts.values())
    arithmetic.append("Total: {proximal} + {distal} = {total}".format(**parts, total=total))
    return Cecdai(total, None, arithmetic, **parts)


SCORES: dict[str, Callable[[Any], ClinicalScore]] = {"lewis": lewis, "cecdai": cecdai}
