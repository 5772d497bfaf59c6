"""Whether the names in one folder are those of a single series of frames, as one exam's are."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

import pandas as pd

from crohnlab.data.identity import find_id_candidates
from crohnlab.data.patterns import PathPattern

_PIECE = re.compile(r"\d+|[^\W\d_]+|[\W_]+")


def series_in(names: Sequence[str]) -> list[str]:
    """A file name from each of some series, if these names could be several patients'.

    Example:
        >>> series_in(["P1_01.jpg", "P1_02.jpg", "P2_01.jpg", "P2_02.jpg"])
        ['P1_01.jpg', 'P2_01.jpg']
        >>> series_in(["P1_01.jpg", "P1_02.jpg"])
        []
    """
    pieces = {name: _PIECE.findall(PurePath(name).stem) for name in names}
    return _by_first_difference(pieces) or _by_any_part(names)


def _by_first_difference(pieces: dict[str, list[str]]) -> list[str]:
    """In one series, names first differ at the frame's number, which never repeats."""
    names = list(pieces)
    for position in range(max(map(len, pieces.values()))):
        by_piece = defaultdict(list)
        for name in names:
            by_piece["".join(pieces[name][position : position + 1])].append(name)
        series = [alike for alike in by_piece.values() if len(alike) > 1]
        if len(series) != 1:
            return [alike[0] for alike in series]
        names = series[0]
    return []


def _by_any_part(names: Sequence[str]) -> list[str]:
    """An id may also follow a number that runs through the whole folder."""
    files = pd.Series(names, dtype=str)
    if not (candidates := find_id_candidates(files.to_frame("image"))):
        return []
    ids = PathPattern.parse(str(candidates[0].pattern), "A pattern").extract(files)["patient"]
    return files[~ids.duplicated()].tolist()
