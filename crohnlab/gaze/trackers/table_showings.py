"""Which rows of a tracker's table belong to one showing of an image, and which to one fixation."""

from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.errors import UserError
from crohnlab.gaze.trackers.recording import NO_IMAGE

SESSION = ["observer", "recording", "trial"]
# Shuffled rows step back in time half the time, and rows in order only where a showing begins.
MOST_STEPS_BACK = 1 / 3


def number_showings(source: Path, rows: pd.DataFrame, keep_repeats: bool) -> pd.DataFrame:
    """Put the rows in the order of viewing, and add the columns `showing` and `is_other_eye`.

    A showing ends where the observer, recording, trial or image changes, where the tracker marks
    an onset, where the clock or the fixations' numbering starts again, and where the clock shows
    that another image came between.
    """
    rows = _in_trial_order(rows).assign(is_other_eye=_is_other_eye(rows))
    rows["session"] = rows.groupby(SESSION, sort=False).ngroup()
    clock = rows["time"] if rows["time"].notna().any() else rows["fixation_index"]
    rows["clock"] = clock.where(rows["in_fixation"] & ~rows["is_other_eye"])
    rows = rows.sort_values("session", kind="stable")
    if _is_shuffled(rows):
        return _split_where_interrupted(_one_showing_for_each_image(rows))

    begins = _changes(rows[["session", "image", "onsets"]])
    timed = rows["clock"].dropna()
    steps_back = timed.groupby(begins.cumsum()[timed.index]).diff() < 0
    rows["showing"] = (begins | steps_back.reindex(rows.index, fill_value=False)).cumsum()
    if not _is_scattered(rows):
        return _split_where_interrupted(rows)
    if keep_repeats:
        return _one_showing_for_each_image(rows)
    raise UserError(
        f"{source}: each image's rows are scattered through the table, so its first showing cannot "
        "be told from later ones. Sort the rows by observer and time, name the column that "
        "numbers the showings with --column trial=NAME, or pool them all with --keep-repeats."
    )


def merge_fixations(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each fixation, however many of the table's rows repeat it.

    Gives `showing`, `time`, `duration`, `x` and `y`, indexed by the fixation's first row.
    """
    rows = rows[rows["in_fixation"] & ~rows["is_other_eye"]]
    previous = rows.shift()
    same_place = (rows["x"] == previous["x"]) & (rows["y"] == previous["y"])
    same_duration = rows["duration"].fillna(0) == previous["duration"].fillna(0)
    step = rows["time"] - previous["time"]
    seems_to_go_on = same_place & np.where(step.isna(), same_duration, step < rows["duration"])
    same_index = rows["fixation_index"] == previous["fixation_index"]
    goes_on = np.where(rows["fixation_index"].isna(), seems_to_go_on, same_index)
    begins = ~goes_on | (rows["showing"] != previous["showing"])
    fixation = begins.cumsum()
    # Some trackers write a fixation as it grows, and only its longest rows are then complete.
    longest = rows["duration"].groupby(fixation).transform("max")
    is_complete = ~(rows["duration"] < longest)
    position = rows.loc[is_complete, ["x", "y"]].groupby(fixation[is_complete]).mean()
    return rows.loc[begins, ["showing", "time"]].assign(
        duration=longest[begins], x=position["x"].to_numpy(), y=position["y"].to_numpy()
    )


def _changes(table: pd.DataFrame) -> pd.Series:
    return (table != table.shift()).any(axis=1)


def _in_trial_order(rows: pd.DataFrame) -> pd.DataFrame:
    """Numbered trials may have been sorted as text, or by their image."""
    numbers = pd.to_numeric(rows["trial"], errors="coerce")
    if numbers.isna().any():
        return rows
    recordings = rows.groupby(["observer", "recording"], sort=False).ngroup()
    return rows.iloc[np.lexsort([numbers, recordings])]


def _is_other_eye(rows: pd.DataFrame) -> pd.Series:
    """Where each eye has rows of its own, the one that was tracked for longer counts."""
    if rows["eye"].nunique() < 2:
        return pd.Series(False, rows.index)
    viewing = rows.groupby([*SESSION, "image"], sort=False).ngroup()
    tracked = rows["duration"].fillna(1).where(rows["in_fixation"], 0)
    by_eye = tracked.groupby([viewing, rows["eye"]]).sum().unstack(fill_value=-1)
    return rows["eye"] != viewing.map(by_eye.idxmax(axis=1))


def _is_shuffled(rows: pd.DataFrame) -> bool:
    """Whether the clock says that the rows' order means nothing."""
    timed = rows.dropna(subset="clock")
    steps = timed.groupby(["session", "image"])["clock"].diff().dropna()
    has_ties = timed.duplicated(["session", "image", "clock"]).any()
    return bool((steps < 0).mean() > MOST_STEPS_BACK and not has_ties)


def _is_scattered(rows: pd.DataFrame) -> bool:
    """Whether the images keep returning for a single row, which is no real showing."""
    rows = rows[rows["image"] != NO_IMAGE]
    showings = rows["showing"].nunique()
    viewings = len(rows.drop_duplicates(["session", "image"]))
    return showings > 2 * viewings and len(rows) < 2 * showings


def _split_where_interrupted(rows: pd.DataFrame) -> pd.DataFrame:
    """Sorting by image joins its showings, but a whole other showing then fits in the gap."""
    timed = rows[rows["clock"].notna() & rows["time"].notna()]
    timed = timed.assign(end=timed["time"] + timed["duration"].fillna(0))
    begins = _changes(rows[["showing"]])
    for _, session in timed.groupby("session"):
        by_showing = session.groupby("showing")
        if by_showing.ngroups > 1:
            spans = by_showing.agg({"time": "min", "end": "max"}).sort_values("time")
            gap_begins = by_showing["end"].shift()
            next_ends = np.append(spans["end"], np.inf)[np.searchsorted(spans["time"], gap_begins)]
            begins.loc[session.index[next_ends <= session["time"]]] = True
    return rows.assign(showing=begins.cumsum())


def _one_showing_for_each_image(rows: pd.DataFrame) -> pd.DataFrame:
    showing = rows.groupby(["session", "image"], sort=False).ngroup()
    rows = rows.assign(showing=showing)
    return rows.sort_values(["showing", "time", "fixation_index"], kind="stable")
