"""The reader of every tracker that exports a table. A `Layout` says what its columns are."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from crohnlab.errors import UserError, suggestion
from crohnlab.files.sheets import (
    NoSuchColumn,
    Sheet,
    TableSource,
    name_key,
    read_sheet,
)
from crohnlab.gaze.trackers import table_doubts, table_showings
from crohnlab.gaze.trackers.recording import NO_IMAGE, ReadOptions, Recording
from crohnlab.gaze.trackers.table_rows import (
    FIELDS,
    FIXATION_FIELDS,
    PLACE_FIELDS,
    SCREEN_FIELDS,
    TIME_FIELDS,
    gaze_rows,
    trials_of,
)

PAIRS = (PLACE_FIELDS[:2], PLACE_FIELDS[2:], SCREEN_FIELDS)
# Tobii's column names say that they count from the image's corner, and not from the screen's.
COORDINATES_BY_WORD = {
    "mcsnorm": "image-fractions",
    "mcspx": "image-pixels",
    "mappedfixationpoint": "image-pixels",
    "mappedgazedatapoint": "image-pixels",
}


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
        rows = gaze_rows(sheet, self.onset_events, self.blank_names)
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
            list(trials_of(rows, fixations, self.times_from_onset)),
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
    replaced = _replaced_fields(layout, named)
    taken = {name_key(name) for name in (*named.values(), *options.ignored)}
    spellings = {
        field: tuple(name for name in (*names, field) if name_key(name) not in taken)
        for field, names in layout.names.items()
        if field not in replaced
    }
    return {field: names for field, names in spellings.items() if names}


def _replaced_fields(layout: Layout, named: Mapping[str, str]) -> set[str]:
    """The fields whose usual columns must not be read, given those that the user has named."""
    quantities = {field.partition("_")[0] for field in named if field in TIME_FIELDS}
    replaced = set(named)
    # A time and an x of the user's own ask for a tracker's raw samples, in place of its fixations.
    has_other_x = name_key(named.get("x", "")) not in {"", *map(name_key, layout.names["x"])}
    if layout.is_known_format and quantities == {"time"} and has_other_x:
        quantities.add("duration")
        replaced.update(FIXATION_FIELDS)
    return replaced | {field for field in TIME_FIELDS if field.partition("_")[0] in quantities}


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
    except NoSuchColumn as error:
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
