"""The fields that a tracker's table may have, their values as numbers, and the trials they give."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from crohnlab.files.sheets import Sheet, name_key, same_spelling
from crohnlab.gaze.trackers.recording import NO_IMAGE, StatedPlace, Trial

NAME_FIELDS = ("observer", "recording", "trial", "image", "eye")
PLACE_FIELDS = ("shown_width", "shown_height", "shown_left", "shown_top")
SCREEN_FIELDS = ("screen_width", "screen_height")
MILLISECONDS = {"s": 1000, "ms": 1, "us": 0.001}
TIME_FIELDS = tuple(f"{what}_{unit}" for what in ("time", "duration") for unit in MILLISECONDS)
FIXATION_FIELDS = ("fixation_index", "movement")
FIELDS = (
    *NAME_FIELDS,
    *("x", "y", "valid"),
    *TIME_FIELDS,
    *FIXATION_FIELDS,
    *PLACE_FIELDS,
    *SCREEN_FIELDS,
)
VALID, INVALID = ("", "1", "1.0", "true", "yes", "valid"), ("0", "0.0", "false", "no", "invalid")


def gaze_rows(
    sheet: Sheet, onset_events: Sequence[str], blank_names: Sequence[str]
) -> pd.DataFrame:
    """The rows that hold gaze, with every field. A number that the table lacks is NaN."""
    cells = sheet.cells
    blank = pd.Series("", cells.index)
    onsets_so_far = cells.get("event", blank).isin(onset_events).cumsum()
    is_other_device = cells.get("sensor", blank).str.lower().isin(["mouse", "keyboard"])
    is_event = (cells["x"] == "") & (cells.get("event", blank) != "")
    is_empty = (cells[["image", "x"]] == "").all(axis=1) & (cells.get("movement", blank) == "")
    sheet = sheet.with_cells(cells[~(is_other_device | is_event | is_empty)])
    cells = sheet.cells

    rows = cells.reindex(columns=NAME_FIELDS, fill_value="").assign(
        onsets=onsets_so_far[cells.index]
    )
    rows["image"] = rows["image"].mask(rows["image"].isin(blank_names), NO_IMAGE)
    if "observer" in cells:
        sheet.require_filled("observer")
        rows["observer"] = same_spelling(rows["observer"])
    for field in ("x", "y", "fixation_index", *PLACE_FIELDS, *SCREEN_FIELDS):
        rows[field] = sheet.numbers(field, allow_missing=True) if field in cells else np.nan
    rows["time"], rows["duration"] = _milliseconds(sheet, "time"), _milliseconds(sheet, "duration")

    has_position = rows[["x", "y"]].notna().all(axis=1) & (rows[["x", "y"]] != 0).any(axis=1)
    has_position &= _is_valid(sheet)
    rows.loc[~has_position, ["x", "y"]] = np.nan
    movement = cells.get("movement", pd.Series("fixation", cells.index)).map(name_key)
    says_fixation = movement.str.startswith("fix")
    if len(cells) and not says_fixation.any() and rows["duration"].notna().any():
        raise sheet.error(~says_fixation, "movement", "is not 'fixation', and no other row's is.")
    rows["in_fixation"] = says_fixation & has_position
    rows["is_lost"] = (says_fixation & ~has_position) | (movement == "eyesnotfound")
    return rows


def _milliseconds(sheet: Sheet, what: str) -> np.ndarray | float:
    for unit, scale in MILLISECONDS.items():
        if f"{what}_{unit}" in sheet.cells:
            return scale * sheet.numbers(f"{what}_{unit}", allow_missing=True)
    return np.nan


def _is_valid(sheet: Sheet) -> pd.Series | bool:
    if "valid" not in sheet.cells:
        return True
    flags = sheet.cells["valid"].str.lower()
    if (unknown := ~flags.isin([*VALID, *INVALID])).any():
        raise sheet.error(
            unknown, "valid", "is neither yes nor no. Write 1 or 0, or --ignore the column."
        )
    return flags.isin(VALID)


def trials_of(
    rows: pd.DataFrame, fixations: pd.DataFrame | None, times_from_onset: bool
) -> Iterator[Trial]:
    """A trial for each showing. Without `fixations`, the rows are raw samples."""
    is_kept = ~rows["is_other_eye"]
    other_eye = (rows["in_fixation"] & ~is_kept).groupby(rows["showing"]).sum()
    rows = rows[is_kept]
    stated = rows.groupby("showing")[["observer", "image", *PLACE_FIELDS, *SCREEN_FIELDS]].first()
    by_showing = {} if fixations is None else dict(iter(fixations.groupby("showing")))
    for showing, own_rows in rows.groupby("showing"):
        about = stated.loc[showing]
        samples = own_rows[["time", "x", "y"]].to_numpy()
        if fixations is None:
            samples = samples[np.isfinite(samples[:, 0])]
            own, onset, repeated_rows = None, samples[0, 0] if len(samples) else np.nan, 0
        else:
            merged = by_showing.get(showing, fixations[:0])
            own = merged[["time", "duration", "x", "y"]].to_numpy()
            samples = np.where(own_rows[["is_lost"]], np.nan, np.zeros(3))  # only to be counted
            repeated_rows = int(own_rows["in_fixation"].sum()) - len(own)
            # An image that came on between two fixations found none under way.
            unknown_onset = np.nan if own_rows["in_fixation"].iloc[0] else -np.inf
            onset = 0.0 if times_from_onset else unknown_onset
        yield Trial(
            about["image"],
            own,
            samples,
            onset,
            about["observer"],
            screen=_pair(about, *SCREEN_FIELDS, positive=True),
            place=StatedPlace(
                shown=_pair(about, "shown_width", "shown_height", positive=True),
                corner=_pair(about, "shown_left", "shown_top"),
            ),
            other_eye=0 if fixations is None else int(other_eye[showing]),
            repeated_rows=repeated_rows,
        )


def _pair(
    row: pd.Series, first: str, second: str, positive: bool = False
) -> tuple[float, float] | None:
    pair = float(row[first]), float(row[second])
    is_usable = all(math.isfinite(value) and (value > 0 or not positive) for value in pair)
    return pair if is_usable else None
