"""EyeTribe recordings, as PyTribe logs them."""

import numpy as np

from crohnlab.errors import UserError, listed
from crohnlab.files.sheets import Sheet, TableSource, read_sheet
from crohnlab.gaze.trackers.recording import NO_IMAGE, ReadOptions, Recording, Trial

COLUMNS = ("timestamp", "time", "fix", "state", "rawx", "rawy")
# The tracker's smoothed position. Its raw one jitters by more than a fixation's width.
SMOOTHED = ("avgx", "avgy")
TRACKING_GAZE = 1  # the bit of `state` without which a position is meaningless


def read(source: TableSource, options: ReadOptions) -> Recording:
    """A trial begins at the message `image_on`, and the next message names its image."""
    sheet = read_sheet(source, COLUMNS, SMOOTHED)
    if options.columns:
        raise UserError(
            f"{sheet.source} is an EyeTribe log, whose columns are fixed. Leave out --column, "
            "or add --tracker table."
        )
    is_message = sheet.cells["timestamp"] == "MSG"
    sample_rows, messages = sheet.cells[~is_message], sheet.cells[is_message]
    samples = _samples(sheet.with_cells(sample_rows))
    # A message has only four fields: its clock time is under `fix`, and its text under `state`.
    texts, clocks = messages["state"].tolist(), sheet.with_cells(messages).numbers("fix")
    next_sample = [*np.searchsorted(sample_rows.index, messages.index), len(samples)]

    onset = options.onset or "image_on"
    endings = (options.offset or "image_off", "stop_recording", onset)
    if options.offset and options.offset not in texts:
        raise UserError(
            f"--offset: {sheet.source} has no message '{options.offset}'. "
            f"It has {listed(dict.fromkeys(texts))}."
        )
    trials, unread, is_unclaimed = [], [], np.ones(len(samples), bool)
    for first in (at for at, text in enumerate(texts) if text == onset):
        last = next((at for at in range(first + 1, len(texts)) if texts[at] in endings), len(texts))
        if last > first + 1:
            shown = slice(next_sample[first], next_sample[last])
            trials.append(Trial(texts[first + 1], samples=samples[shown], onset=clocks[first]))
            unread += texts[first + 2 : last]
            is_unclaimed[shown] = False
    if not trials:
        raise UserError(
            f"{sheet.source} has no trial. Log the message {onset}, then the image's name, at "
            "each onset, or name your own message with --onset."
        )
    notes = list(sheet.notes)
    if unnamed := texts.count(onset) - len(trials):
        notes.append(f"Trials left out because no image's name follows {onset}: {unnamed:,}.")
    if unread := [text for text in dict.fromkeys(unread) if text not in options.ignored]:
        notes.append(
            f"These messages came during a trial and were not read: {listed(unread)}. If one "
            "marks the image's removal, name it with --offset."
        )
    return Recording(
        [*trials, Trial(NO_IMAGE, samples=samples[is_unclaimed])],
        unread_columns=tuple(name for name in sheet.cells if name not in (*COLUMNS, *SMOOTHED)),
        notes=tuple(notes),
    )


def _samples(sheet: Sheet) -> np.ndarray:
    position = SMOOTHED if set(SMOOTHED) <= set(sheet.cells) else ("rawx", "rawy")
    columns = [sheet.numbers(column, allow_missing=True) for column in ("time", *position)]
    samples = np.column_stack(columns)
    state = np.nan_to_num(sheet.numbers("state", allow_missing=True)).astype(int)
    samples[(state & TRACKING_GAZE == 0) | (samples[:, 1:] == 0).all(axis=1), 1:] = np.nan
    return samples
