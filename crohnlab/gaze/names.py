"""Matches the names of images and observers as different files spell them."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from crohnlab.files.images import IMAGE_SUFFIXES


class NameMatcher:
    """Finds a name among known ones: as written, or else by its stem in any case.

    Where several have that stem, the folders and then the suffix decide.

    Example:
        >>> match = NameMatcher(["ulcer/01.jpg", "normal/01.jpg"])
        >>> match("C:/study/Ulcer/01.bmp"), match("01.jpg")
        ('ulcer/01.jpg', None)
    """

    def __init__(self, known: Iterable[str]) -> None:
        self.known = set(known)
        self.by_stem = defaultdict(list)
        for name in sorted(self.known):
            self.by_stem[_stem(name)].append(name)

    def __call__(self, name: str) -> str | None:
        """The known name that `name` stands for. None if there is none, or more than one."""
        candidates = self.candidates(name)
        return candidates[0] if len(candidates) == 1 else None

    def candidates(self, name: str) -> list[str]:
        """The known names that fit `name` best."""
        if name in self.known:
            return [name]
        likeness = {known: _likeness(name, known) for known in self.by_stem.get(_stem(name), [])}
        return [known for known, score in likeness.items() if score == max(likeness.values())]


def name_as_path(name: str) -> PurePosixPath:
    """A name as a path, whichever system's separators it has."""
    return PurePosixPath(name.replace("\\", "/"))


def _stem(name: str) -> str:
    path = name_as_path(name.casefold())
    return path.stem if path.suffix in (*IMAGE_SUFFIXES, ".npy") else path.name


def _likeness(name: str, known: str) -> tuple[int, bool]:
    """How many of their last folders two names share, and whether they share the suffix."""
    first, second = name_as_path(name.casefold()), name_as_path(known.casefold())
    folders = zip(reversed(first.parent.parts), reversed(second.parent.parts), strict=False)
    shared = [*(ours == theirs for ours, theirs in folders), False].index(False)
    return shared, first.suffix == second.suffix
