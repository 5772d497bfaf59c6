"""The reader of every tracker that exports a table. A `Layout` says what its columns are."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crohnlab.errors import UserError, suggestion
from crohnlab.files.sheets import Sheet, TableSource, name_key, read_sheet, same_spelling
from crohnlab.gaze.trackers import table_doubts, table_showings
from crohnlab.gaze.trackers.recording import NO_IMAGE, ReadOptions, Recording, StatedPlace, Trial

NAME_FIELDS = ("observer", "recording", "trial", "image", "eye")
PLACE_FIELDS = ("shown_width", "shown_height", "shown_left", "shown_top")
SCREEN_FIELDS = ("screen_width", "screen_height")
PAIRS = (PLACE_FIELDS[:2], PLACE_FIELDS[2:], SCREEN_FIELDS)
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
# Tobii's column names say that they count from the image's corner, and not from the screen's.
COORDINATES_BY_WORD = {
    "mcsnorm": "image-fractions",
    "mcspx": "image-pixels",
    "mappedfixationpoint": "image-pixels",
    "mappedgazedatapoint": "image-pixels",
}
VALID, INVALID = ("", "1", "1.0", "true", "yes", "valid"), ("0", "0.0", "false", "no", "invalid")


@dataclass(frozen=True)
class Layout:
    """What a tracker's table holds.

    Attributes:
        names: The tracker's names for each of `FIELDS` that it has, in order of preference.
            It may also have an `event` column, and a `sensor` column that marks the mouse's rows.
        required: The fields without which the table is refused.
        coordinates: What x and y are, if they are not pixels of the screen.
        times_from_onset: Whether the clock starts again as each image appears.
        onset_events: The events that mark an image's appearance.
        blank_names: What stands in the image column while there is no image.
        is_known_format: Whether the other columns are known to have no bearing on the trials.
    """

    names: Mapping[str, tuple[str, ...]]
    required: tuple[str, ...] = ("image", "x", "y")
    coordinates: str | None = None
    times_from_onset: bool = False
    onset_events: tuple[str, ...] = ()
    blank_names: tuple[str, ...] = ()
    is_known_format: bool = True

    def read(self, source: TableSource, options: ReadOptions) -> Recording:
        """The trials of a table that has this layout, but for the columns that the user names."""
        sheet, unread = _read_columns(source, self, options)
        if options.onset or options.offset:
            raise UserError(
                f"{sheet.source} is a table, and has no messages for --onset or --offset to name. "
                "Leave them out: a row belongs to the image that its image column names."
            )
        doubtful = unread.drop(columns=_named_among(unread, options))
        missing = [field for field in PLACE_FIELDS if field not in sheet.cells]
        lookalikes = {field: self.names.get(field, ()) for field in missing}
        table_doubts.check_lookalikes(sheet.source, doubtful, lookalikes)
        rows = _gaze_rows(sheet, self)
        if (rows["image"] == NO_IMAGE).all():
            raise UserError(f"{sheet.source} names no image in any row. Check --column image=NAME.")
        rows = table_showings.number_showings(sheet.source, rows, options.keep_repeats)
        are_samples = rows["duration"].isna().all() and rows["time"].notna().any()
        fixations = None if are_samples else table_showings.merge_fixations(rows)
        table_doubts.check(sheet.source, rows, fixations, doubtful, self.is_known_format)
        names_fixations = any(field in sheet.cells for field in FIXATION_FIELDS)
        if fixations is not None and not (names_fixations or options.rows_are_fixations):
            table_doubts.check_untimed(sheet.source, fixations)
        return Recording(
            list(_trials(rows, fixations, self.times_from_onset)),
            self._coordinates(options),
            tuple(unread),
            tuple(sheet.notes),
        )

    def _coordinates(self, options: ReadOptions) -> str | None:
        x_column = name_key(options.columns.get("x") or "".join(self.names["x"][:1]))
        by_name = (kind for word, kind in COORDINATES_BY_WORD.items() if word in x_column)
        return next(by_name, self.coordinates)


def _named_among(table: pd.DataFrame, options: ReadOptions) -> list[str]:
    ignored = {name_key(name) for name in options.ignored}
    return [column for column in table.columns if name_key(column) in ignored]


def _spellings(layout: Layout, options: ReadOptions) -> dict[str, tuple[str, ...]]:
    """The layout's names to look for, by field, less those that the user has replaced."""
    named = options.columns
    for field in named:
        if field not in FIELDS:
            raise UserError(f"--column: '{field}' is not a field. {suggestion(field, FIELDS)}")
    replaced = {field.partition("_")[0] for field in named if field in TIME_FIELDS}
    own_x = {name_key(name) for name in layout.names["x"]}
    names_samples = replaced == {"time"} and name_key(named.get("x", "")) not in {"", *own_x}
    if names_samples and layout.is_known_format:
        replaced |= {"duration", *FIXATION_FIELDS}
    replaced |= {field for field in TIME_FIELDS if field.partition("_")[0] in replaced}
    taken = {name_key(name) for name in (*named.values(), *options.ignored)}
    spellings = {
        field: tuple(name for name in (*names, field) if name_key(name) not in taken)
        for field, names in layout.names.items()
        if field not in replaced and field not in named
    }
    return {field: names for field, names in spellings.items() if names}


def _read_columns(
    source: TableSource, layout: Layout, options: ReadOptions
) -> tuple[Sheet, pd.DataFrame]:
    """The columns that are fields, under the fields' names, and the columns that are not."""
    spellings, named = _spellings(layout, options), options.columns
    wanted = ("image", "x", "y", *(field for field in layout.required if field in spellings))
    required = list(
        dict.fromkeys([*(named.get(field, field) for field in wanted), *named.values()])
    )
    try:
        sheet = read_sheet(source, required, list(spellings), spellings)
    except UserError as error:
        if "no column" not in str(error):
            raise
        raise UserError(f"{error} Name a column with --column FIELD=NAME.") from error
    columns = {field: field for field in spellings if field in sheet.cells} | dict(named)
    for pair in PAIRS:
        if len(missing := [field for field in pair if field not in columns]) == 1:
            raise UserError(
                f"{sheet.source} has only one of {' and '.join(pair)}. "
                f"Add --column {missing[0]}=NAME."
            )
    fields = pd.DataFrame({field: sheet.cells[column] for field, column in columns.items()})
    return sheet.with_cells(fields), sheet.cells.drop(columns=list(columns.values()))


def _gaze_rows(sheet: Sheet, layout: Layout) -> pd.DataFrame:
    """The rows that hold gaze, with every field. A number that the table lacks is NaN."""
    cells = sheet.cells
    blank = pd.Series("", cells.index)
    onsets_so_far = cells.get("event", blank).isin(layout.onset_events).cumsum()
    is_other_device = cells.get("sensor", blank).str.lower().isin(["mouse", "keyboard"])
    is_event = (cells["x"] == "") & (cells.get("event", blank) != "")
    is_empty = (cells[["image", "x"]] == "").all(axis=1) & (cells.get("movement", blank) == "")
    sheet = sheet.with_cells(cells[~(is_other_device | is_event | is_empty)])
    cells = sheet.cells

    rows = cells.reindex(columns=NAME_FIELDS, fill_value="").assign(
        onsets=onsets_so_far[cells.index]
    )
    rows["image"] = rows["image"].mask(rows["image"].isin(layout.blank_names), NO_IMAGE)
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


def _trials(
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
