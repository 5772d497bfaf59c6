"""EyeTribe recordings, as PyTribe logs them."""

from pathlib import Path

import numpy as np

from crohnlab.errors import UserError
from crohnlab.files.tables import numbers, read_table
from crohnlab.gaze.trackers.trial import Trial

TRACKING_GAZE = 1  # the bit of `state` without which a position is meaningless


def read_eyetribe(path: Path) -> list[Trial]:
    table = read_table(
        path, ["timestamp", "time", "fix", "state", "rawx", "rawy"], ["avgx", "avgy"]
    )
    is_message = (table["timestamp"] == "MSG").to_numpy()
    rows = table[~is_message]
    # The tracker's smoothed position: its raw one jitters by more than a fixation's width.
    columns = ["time", *(["avgx", "avgy"] if "avgx" in rows else ["rawx", "rawy"])]
    samples = np.column_stack([numbers(rows, column, allow_missing=True) for column in columns])
    state = np.nan_to_num(numbers(rows, "state", allow_missing=True)).astype(int)
    samples[(state & TRACKING_GAZE == 0) | (samples[:, 1:] == 0).all(axis=1), 1:] = np.nan

    # A message has only four fields: its clock time is under `fix`, and its text under `state`.
    messages = table[is_message]
    texts, clocks = messages["state"].tolist(), numbers(messages, "fix")
    lines = np.searchsorted(rows.index, messages.index)
    trials = []
    for at in np.flatnonzero(np.array(texts[:-1]) == "image_on"):
        ends = (
            i
            for i in range(at + 2, len(texts))
            if texts[i] in ("image_off", "stop_recording", "image_on")
        )
        end = next(ends, None)
        shown = samples[lines[at] : None if end is None else lines[end]]
        trials.append(Trial(path.stem, texts[at + 1], clocks[at], samples=shown))
    if not trials:
        raise UserError(
            f"{path} has no trial. Log the message image_on, then the image's name, at each onset."
        )
    return trials
