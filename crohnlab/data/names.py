"""Frames' names, which two tables may write with more or fewer folders, or another suffix."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from crohnlab.files.images import IMAGE_SUFFIXES

NO_MATCH = -1
_SUFFIX = re.compile(f"({'|'.join(map(re.escape, IMAGE_SUFFIXES))})$")


def image_ids(names: pd.Series) -> pd.Series:
    """Names as written on any system, in one form."""
    return names.str.replace("\\", "/").str.removeprefix("./")


def match_names(ours: pd.Series, theirs: pd.Series) -> np.ndarray:
    """For each of our names, the position of the same frame in `theirs`, or `NO_MATCH`.

    Case and the suffix may differ, and either side may leave out leading folders. Names in
    different folders never match, and neither does a name that could mean several frames.

    Example:
        >>> match_names(pd.Series(["a/1.jpg", "a/2.jpg"]), pd.Series(["b/1.jpg", "2"]))
        array([-1,  1])
    """
    position_of = {name: position for position, name in enumerate(theirs)}
    our_names = ours.unique()
    matches = {name: name for name in our_names if name in position_of}
    if unmatched := [name for name in our_names if name not in matches]:
        matches |= _loose_matches(unmatched, (name for name in position_of if name not in matches))
    return np.array([position_of.get(matches.get(name), NO_MATCH) for name in ours], dtype=int)


def _loose_matches(ours: list[str], theirs: Iterable[str]) -> dict[str, str]:
    by_whole_path, by_ending = defaultdict(list), defaultdict(list)
    for name in theirs:
        whole, *shorter = _endings(name)
        by_whole_path[whole].append(name)
        for ending in shorter:
            by_ending[ending].append(name)
    claims = defaultdict(list)
    for name in ours:
        whole, *shorter = _endings(name)
        from_longest = (
            by_whole_path.get(whole),
            by_ending.get(whole),
            *map(by_whole_path.get, shorter),
        )
        if len(fitting := next(filter(None, from_longest), [])) == 1:
            claims[fitting[0]].append(name)
    return {claimants[0]: name for name, claimants in claims.items() if len(claimants) == 1}


def _endings(name: str) -> list[str]:
    """The path without its suffix, and then without each of its leading folders in turn."""
    parts = _SUFFIX.sub("", name.casefold()).split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
