"""Who may open what crohnlab writes: its owner alone, unless its folder is shared with a group.

Nearly every output names frames or patients, so one rule covers them all. A folder counts as shared
when it is both setgid and writable by its group, as `chmod g+rwxs FOLDER` makes it.
"""

import stat
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock

SHARED_BITS = stat.S_ISGID | stat.S_IWGRP


def is_shared(folder: Path) -> bool:
    """Whether what is written in this existing folder is for its group too."""
    return folder.stat().st_mode & SHARED_BITS == SHARED_BITS


def make_folder(folder: Path) -> None:
    """Create a folder and its missing parents, each as private as the folder that it is in."""
    if folder.is_dir():
        return
    make_folder(folder.parent)
    folder.mkdir(0o700, exist_ok=True)
    if is_shared(folder.parent):
        with suppress(PermissionError):  # another member of the group made it just now
            folder.chmod(0o2770)


def make_file(path: Path) -> None:
    """Create an empty file with the right permissions, unless it exists."""
    make_folder(path.parent)
    if not path.exists():
        path.touch(0o600)
        if is_shared(path.parent):
            path.chmod(0o660)


def lock_file(path: Path) -> BaseFileLock:
    """A lock between processes, which everyone who shares its folder can take."""
    make_folder(path.parent)
    return FileLock(path, mode=0o660 if is_shared(path.parent) else 0o600)
