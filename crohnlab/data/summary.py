"""A few sentences on what was read, for `fit` to print before it trains and for `audit`."""

import pandas as pd

from crohnlab.data.classes import crohn_name
from crohnlab.data.frame_set import FrameSet
from crohnlab.data.groups import describe_basis
from crohnlab.data.identity import ID_COLUMNS, id_keys
from crohnlab.errors import counted, listed


def describe_frames(frame_set: FrameSet, splits: pd.DataFrame, basis: str) -> list[str]:
    """The frames, their groups and classes, and what was left out."""
    counts = frame_set.frames["label"].value_counts()
    classes = (f"{name} {counts.get(name, 0):,}" for name in frame_set.classes)
    left_out = (f"{count:,} {reason}" for reason, count in frame_set.excluded.items())
    return [
        describe_groups(frame_set, splits, basis),
        f"Classes: {listed(classes, most=20)}.",
        f"Left out: {'; '.join(left_out) or 'no frame'}.",
    ]


def describe_groups(frame_set: FrameSet, splits: pd.DataFrame, basis: str) -> str:
    """How many frames, groups and patients there are, and where the groups come from."""
    frames = f"{len(splits):,} {'synthetic ' if frame_set.layout.is_synthetic else ''}frames"
    if basis in ID_COLUMNS[:2]:
        frames += f" of {counted(id_keys(splits[basis]).nunique(), basis)},"
    return f"{frames} in {counted(splits['group'].nunique(), 'group')}. {describe_basis(basis)}"


def reading_notes(frame_set: FrameSet) -> list[str]:
    """How the data was interpreted, and which of its parts play no role."""
    notes = list(frame_set.notes)
    if len(frame_set.merged) > 1 and not all(map(crohn_name, frame_set.merged)):
        notes.append(f"These count as lesions: {listed(frame_set.merged, most=20)}.")
    if unused := frame_set.unused_columns:
        notes.append(f"Columns that training does not use: {listed(unused, most=20)}.")
    if "fold" in frame_set.frames and frame_set.fold_column != "fold":
        notes.append("The data's own folds are not used. data.split=official would use them.")
    return notes
