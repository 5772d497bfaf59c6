"""Stops an import where a table may not mean what it was taken to mean.

Each refusal prints the option that settles the question.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from crohnlab.errors import UserError, listed
from crohnlab.files.sheets import name_key
from crohnlab.gaze.trackers.recording import NO_IMAGE

SAMPLE_PERIODS_MS = (0.2, 110)  # from 5,000 samples a second down to about 10
MOST_OVERLAPS = 0.3
MANY_FIXATIONS = 50  # in one showing: about a quarter of a minute of looking
FEW_SAMPLES, SAMPLE_STEP = 10, 0.05  # the step is a share of the extent of a showing's gaze
OBSERVER_WORDS = "particip|subj|observ|reader|person|viewer|user.?(id|name|file)"

Meaning = tuple[str, tuple[str, ...]]  # in words, and the fields that could take the column


def check(
    source: Path,
    rows: pd.DataFrame,
    fixations: pd.DataFrame | None,
    unread: pd.DataFrame,
    is_known_format: bool,
) -> None:
    """Refuse a table whose times, or whose unread columns, leave its meaning in doubt.

    Args:
        rows: The table's rows of gaze, with their `showing`.
        fixations: What `merge_fixations` made of them. None if the rows are raw samples.
        unread: The columns that are no field, and that the user has not ruled out.
    """
    rows = rows[~rows["is_other_eye"]]
    for column, cells in unread.loc[rows.index].items():
        meanings = _meanings_of_any_column(str(column), cells, rows)
        if not is_known_format:
            meanings += _meanings_by_name(str(column), cells, rows, list(unread))
            meanings += _meanings_by_pattern(cells, rows, fixations)
        if meanings:
            raise _question(source, cells, *meanings[0])
    if fixations is None:
        _check_sample_rate(source, rows)
    else:
        _check_overlaps(source, fixations)
    if not is_known_format:
        _check_filled_down(source, rows)


def check_untimed(source: Path, fixations: pd.DataFrame) -> None:
    """Refuse rows with no times that are too many, or too close together, to be fixations."""
    if fixations["time"].notna().any():
        return
    places = fixations.groupby("showing")[["x", "y"]]
    typical, steps = places.size().median(), places.diff().abs().max(axis=1)
    extent = (places.transform("max") - places.transform("min")).max(axis=1)
    creeps = typical >= FEW_SAMPLES and (steps / extent).median() < SAMPLE_STEP
    are_many = typical > MANY_FIXATIONS and fixations["duration"].isna().all()
    if are_many or creeps:
        raise UserError(
            f"{source} has no times, and its rows ({typical:,.0f} in a typical trial) look like "
            "raw samples. If they are, add --column time_ms=NAME or fixation_index=NAME, or export "
            "them again with times. If each row is a fixation, add --rows-are-fixations."
        )


def check_lookalikes(
    source: Path, unread: pd.DataFrame, spellings: Mapping[str, Sequence[str]]
) -> None:
    """Refuse a column that is named like one of these fields, but with units that are not known."""
    for field, names in spellings.items():
        for column, cells in unread.items():
            if name_key(str(column)).startswith(tuple(map(name_key, names))):
                raise _question(source, cells, "where the image was shown, in pixels", (field,))


def _question(source: Path, cells: pd.Series, meaning: str, fields: Sequence[str]) -> UserError:
    options = " or ".join(f"--column '{field}={cells.name}'" for field in fields)
    return UserError(
        f"{source}: the column '{cells.name}' ({listed(cells.unique(), 3)}) is not read, and may "
        f"say {meaning}. If it does, add {options}. If not, add --ignore '{cells.name}'."
    )


def _meanings_of_any_column(column: str, cells: pd.Series, rows: pd.DataFrame) -> list[Meaning]:
    has_observers = (rows["observer"] != "").any()
    if not has_observers and re.search(OBSERVER_WORDS, column, re.I) and cells.nunique() > 1:
        return [("who was looking", ("observer",))]
    return []


def _meanings_by_name(
    column: str, cells: pd.Series, rows: pd.DataFrame, unread: list[str]
) -> Iterator[Meaning]:
    name, values = column.lower(), {str(value).lower() for value in cells.unique()}
    has_durations = rows["duration"].notna().any() or any(
        "dur" in other.lower() for other in unread
    )
    has_times = rows["time"].notna().any()
    if re.search("time|clock|^t$", name) and not (has_times or has_durations):
        yield "that the rows are raw samples, and not fixations", ("time_ms", "time_s")
    for side in ("width", "height"):
        is_other_size = re.search("pupil|aoi|screen|monitor|resolution|orig", name)
        is_named = side in name or re.search(rf"[\W_]{side[0]}$", name)
        if is_named and not is_other_size and rows[f"shown_{side}"].isna().all():
            yield "how large the image was shown", (f"shown_{side}",)
    if "valid" in name and len(values) > 1:
        yield "where tracking was lost", ("valid",)
    says_fixation = values & {"fixation", "fixations", "fix"}
    if says_fixation and len(values - {""}) > 1 and (has_durations or not has_times):
        yield "which rows are fixations", ("movement",)


def _meanings_by_pattern(
    cells: pd.Series, rows: pd.DataFrame, fixations: pd.DataFrame | None
) -> Iterator[Meaning]:
    """Whatever its name, a column that parts an image's rows into a few sets may be an id."""
    rows = rows.assign(value=cells)[rows["image"] != NO_IMAGE]
    if fixations is not None:
        rows = rows[rows.index.isin(fixations.index)]
    if rows.empty or (rows["value"] == "").any():
        return
    blocks = len(rows.drop_duplicates(["showing", "value"]))
    if blocks > rows["showing"].nunique():
        if len(rows) >= 2 * blocks:
            yield from _meanings_within_a_showing(rows, blocks, are_samples=fixations is None)
    elif (rows["observer"] == "").all():
        differs_within_an_image = rows.groupby("image")["value"].nunique().max() > 1
        images_seen = rows.groupby("value")["image"].nunique().max()
        if differs_within_an_image and images_seen >= min(2, rows["image"].nunique()):
            yield "who was looking, or which showing it was", ("observer", "trial")


def _meanings_within_a_showing(
    rows: pd.DataFrame, blocks: int, are_samples: bool
) -> Iterator[Meaning]:
    """For a column whose `value` repeats in each showing. `blocks` counts the different pairs."""
    pairs = rows[["showing", "value"]]
    takes_turns = (pairs != pairs.shift()).any(axis=1).sum() > blocks
    if are_samples:
        ties = rows.duplicated(["showing", "time"]).mean()
        if ties > MOST_OVERLAPS > rows.duplicated(["showing", "time", "value"]).mean():
            yield "which eye or observer a row is of", ("eye", "observer")
    elif takes_turns:
        yield "which eye, observer or kind of movement a row is of", ("eye", "observer", "movement")
    else:
        meaning = "who was looking, or which showing or fixation it was"
        yield meaning, ("observer", "trial", "fixation_index")


def _check_sample_rate(source: Path, rows: pd.DataFrame) -> None:
    steps = rows.groupby("showing")["time"].diff()
    period, (shortest, longest) = steps[steps > 0].median(), SAMPLE_PERIODS_MS
    if period < shortest or period > longest:
        raise UserError(
            f"{source}: rows with a time and no duration are raw samples, but these are "
            f"{period:,.3g} ms apart. If they are fixations, add --column duration_ms=NAME. If the "
            "times have another unit, name their column as time_s, time_ms or time_us."
        )


def _check_overlaps(source: Path, fixations: pd.DataFrame) -> None:
    by_showing = fixations.groupby("showing")
    steps, durations = by_showing["time"].diff(), by_showing["duration"].shift()
    overlaps = (steps < durations / 2)[steps.notna()]
    if overlaps.mean() > MOST_OVERLAPS:
        raise UserError(
            f"{source}: {overlaps.sum():,} of {len(fixations):,} fixations begin while the one "
            "before is still under way. If each is repeated on its samples' rows, add --column "
            "fixation_index=NAME. If each eye or observer has rows of its own, add --column "
            "eye=NAME or observer=NAME. Otherwise check the units of the time and the duration."
        )


def _check_filled_down(source: Path, rows: pd.DataFrame) -> None:
    is_named = rows["image"] != NO_IMAGE
    if is_named.sum() == rows["showing"][is_named].nunique() < (~is_named).sum():
        raise UserError(
            f"{source} names each image on one row only, and {(~is_named).sum():,} rows name "
            "none. Fill in the image on every row that belongs to it."
        )
