"""Trackers that export a table: EyeLink Data Viewer, Tobii Pro Lab, Gazepoint, or any other."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.errors import UserError, suggestion
from crohnlab.files.sheets import name_key
from crohnlab.files.tables import numbers, read_table
from crohnlab.gaze.trackers.trial import Trial

FIELDS = (
    "observer",
    "image",
    "trial",
    "x",
    "y",
    "time_ms",
    "time_s",
    "duration_ms",
    "duration_s",
    "valid",
)


@dataclass(frozen=True)
class Export:
    """A tracker's names for our fields, and for a few of its own."""

    names: Mapping[str, tuple[str, ...]]
    required: tuple[str, ...] = ("image", "x", "y")
    in_fractions: bool = False
    times_from_onset: bool = False


EXPORTS = {
    "dataviewer": Export(
        {
            "observer": ("RECORDING_SESSION_LABEL",),
            "image": ("image_name", "stimulus", "picture", "imagefile", "page_name"),
            "trial": ("TRIAL_INDEX",),
            "x": ("CURRENT_FIX_X",),
            "y": ("CURRENT_FIX_Y",),
            "time_ms": ("CURRENT_FIX_START",),
            "duration_ms": ("CURRENT_FIX_DURATION",),
        },
        required=("image", "x", "y", "duration_ms"),
    ),
    "tobii": Export(
        {
            "observer": ("Participant name",),
            "image": ("Presented Media name", "Presented Stimulus name"),
            "trial": ("Recording name",),
            "x": ("Fixation point X [DACS px]", "Fixation point X"),
            "y": ("Fixation point Y [DACS px]", "Fixation point Y"),
            "duration_ms": (
                "Eye movement event duration [ms]",
                "Eye movement event duration",
                "Gaze event duration [ms]",
                "Gaze event duration",
            ),
            "movement": ("Eye movement type",),
            "fixation": ("Eye movement type index",),
            "sensor": (),
            "event": (),
        },
        required=("image", "x", "y", "duration_ms", "movement", "fixation"),
    ),
    "gazepoint": Export(
        {
            "image": ("MEDIA_NAME",),
            "x": ("FPOGX",),
            "y": ("FPOGY",),
            "time_s": ("FPOGS",),
            "duration_s": ("FPOGD",),
            "fixation": ("FPOGID",),
            "valid": ("FPOGV",),
        },
        required=("image", "x", "y", "duration_s", "fixation"),
        in_fractions=True,
        times_from_onset=True,
    ),
    "table": Export(
        {
            "observer": ("participant", "subject"),
            "image": ("stimulus",),
            "duration_ms": (),
            "time_ms": (),
        }
    ),
}


def read_export(path: Path, kind: str, columns: Mapping[str, str]) -> list[Trial]:
    """`columns` gives the file's own name for any of `FIELDS`."""
    export = EXPORTS[kind]
    for field in columns:
        if field not in FIELDS:
            raise UserError(f"--column: '{field}' is not a field. {suggestion(field, FIELDS)}")
    names = {**export.names, **{field: (name,) for field, name in columns.items()}}
    aliases = {field: (*spellings, field) for field, spellings in names.items()}
    required = list(dict.fromkeys([*export.required, *columns]))
    try:
        table = read_table(path, required, list(names), aliases)
    except UserError as error:
        hint = " Name a column with --column FIELD=NAME." * ("no column" in str(error))
        raise UserError(f"{error}{hint}") from error
    table = table.filter(items=list(dict.fromkeys([*required, *names])))
    if "sensor" in table:
        table = table[~table["sensor"].str.lower().isin(["mouse", "keyboard"])]
    if "event" in table:
        table = table[table["event"] == ""]
    rows = pd.DataFrame(
        {
            "observer": table.get("observer", path.stem),
            "image": table["image"],
            "trial": table.get("trial", ""),
            "time": _milliseconds(table, "time"),
            "duration": _milliseconds(table, "duration"),
            "x": numbers(table, "x", allow_missing=True),
            "y": numbers(table, "y", allow_missing=True),
        }
    )
    lost = (rows["x"] == 0) & (rows["y"] == 0)
    if "valid" in table:
        lost |= table["valid"].str.lower().isin(["0", "false", "no", "invalid"])
    rows.loc[lost, ["x", "y"]] = np.nan
    rows["fixation"] = table.get("fixation", rows.index.to_series())
    rows["movement"] = table["movement"].map(name_key) if "movement" in table else "fixation"
    are_samples = rows["duration"].isna().all() and rows["time"].notna().any()
    if not (trials := list(_trials(rows, export, are_samples))):
        raise UserError(f"{path} names no image in any row. Check --column image=NAME.")
    return trials


def _milliseconds(table: pd.DataFrame, field: str) -> np.ndarray | float:
    for unit, scale in (("s", 1000), ("ms", 1)):
        if f"{field}_{unit}" in table:
            return scale * numbers(table, f"{field}_{unit}", allow_missing=True)
    return np.nan


def _trials(rows: pd.DataFrame, export: Export, are_samples: bool) -> Iterator[Trial]:
    for (observer, image, _), shown in rows.groupby(["observer", "image", "trial"], sort=False):
        if not image:
            continue
        trial = Trial(str(observer), str(image), np.nan, in_fractions=export.in_fractions)
        if are_samples:
            timed = shown.dropna(subset="time").sort_values("time")
            trial.onset, trial.samples = timed["time"].min(), timed[["time", "x", "y"]].to_numpy()
            yield trial
            continue
        in_fixation = shown["movement"] == "fixation"
        found = in_fixation & shown["x"].notna() & shown["y"].notna()
        # A fixation may repeat on each of its sample rows, and is complete on the last.
        fixations = shown[found].drop_duplicates("fixation", keep="last")
        trial.fixations = fixations.sort_values("time", kind="stable")[
            ["time", "duration", "x", "y"]
        ].to_numpy()
        lost = (in_fixation & ~found) | (shown["movement"] == "eyesnotfound")
        trial.samples = np.where(lost.to_numpy()[:, None], np.nan, np.zeros(3))  # only to count
        if export.times_from_onset:
            trial.onset = 0.0
        elif not found.iloc[0]:
            trial.onset = -np.inf  # the image came on between two fixations
        yield trial
