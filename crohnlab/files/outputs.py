"""A verb replaces only what it wrote itself, and only if nobody has changed it since.

A hidden ledger in each folder records which verb wrote which file, with the file's checksum.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from crohnlab.errors import UserError
from crohnlab.files.atomic import write_json
from crohnlab.files.digests import file_digest
from crohnlab.files.sheets import file_of

LEDGER = ".crohnlab-outputs.json"


@contextmanager
def own_outputs(
    verb: str, paths: Iterable[Path], overwrite: bool = False, inputs: Iterable[object] = ()
) -> Iterator[None]:
    """Guard the files that the block is about to write. Enter it before the work starts.

    Args:
        verb: The verb's name, such as "labels".
        paths: The files that the block may write.
        overwrite: The user's word that other files may be replaced.
        inputs: What the verb reads. Those that are paths are never replaced.

    Example:
        >>> with own_outputs("labels", [out], overwrite, inputs=[readings]):
        ...     write_csv(out, labels)
    """
    read = {file_of(source).resolve() for source in inputs if isinstance(source, Path)}
    before = {path: _digest(path) for path in paths}
    ledgers = {folder: _ledger(folder) for folder in {path.parent for path in before}}
    for path, checksum in before.items():
        if path.resolve() in read:
            raise UserError(f"--out would overwrite the input {path}. Choose another name.")
        if path.is_dir():
            raise UserError(f"{path} is a folder, and `{verb}` writes a file. Give a file's name.")
        if checksum and not overwrite and ledgers[path.parent].get(path.name) != [verb, checksum]:
            raise UserError(
                f"{path} exists, and `{verb}` did not write it or it has been edited since. "
                "Choose another name, or add --overwrite to replace it."
            )
    has_ended_well = False
    try:
        yield
        has_ended_well = True
    finally:
        written: dict[Path, dict[str, list[str]]] = defaultdict(dict)
        for path in before:
            if (checksum := _digest(path)) and (checksum != before[path] or has_ended_well):
                written[path.parent][path.name] = [verb, checksum]
        for folder, entries in written.items():
            write_json(folder / LEDGER, _ledger(folder) | entries)


def _digest(path: Path) -> str | None:
    return file_digest(path) if path.is_file() else None


def _ledger(folder: Path) -> dict[str, list[str]]:
    """A missing or damaged ledger vouches for nothing."""
    try:
        return dict(json.loads((folder / LEDGER).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
