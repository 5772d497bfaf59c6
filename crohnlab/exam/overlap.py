"""Whether a model learned from an exam, which is then no test of it."""

from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from crohnlab.data.identity import id_key, id_keys
from crohnlab.data.splits import HOLDOUT
from crohnlab.errors import counted
from crohnlab.exam.source import Source
from crohnlab.runs.fold_folder import FoldFolder
from crohnlab.runs.run import Run

# Of a checksum: enough not to collide by chance, and of no use to anyone who lacks the file.
MARK_DIGITS = 14


def learned_frames(run: Run, folds: Sequence[FoldFolder]) -> pd.DataFrame:
    """The rows of the run's splits on which any of these networks was trained or validated."""
    held_out = [HOLDOUT, folds[0].number] if len(folds) == 1 else [HOLDOUT]
    return run.splits[~run.splits["fold"].isin(held_out)]


def marks_of(checksums: Iterable[str]) -> list[str]:
    """What an exported model keeps of its training files, to know them again."""
    return sorted({checksum[:MARK_DIGITS] for checksum in checksums})


def find_leaks(source: Source, marks: Collection[str], learned: pd.DataFrame | None) -> list[str]:
    """A sentence for each sign that the model learned from this exam. None of them names it.

    Args:
        marks: Those of the model's training files.
        learned: The rows of its run's splits that it learned from, if the run is at hand.
    """
    leaks = []
    if shared := sum(checksum[:MARK_DIGITS] in marks for checksum in source.checksums):
        leaks.append(f"The model learned from {counted(shared, 'file')} of this exam.")
    path = source.path.resolve()
    name = id_key(path.name if path.is_dir() else path.stem)
    for column in ("patient", "video"):
        if learned is not None and column in learned and name in {*id_keys(learned[column])} - {""}:
            leaks.append(f"This exam has the name of a {column} that the model learned from.")
    return leaks
