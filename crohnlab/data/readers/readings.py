"""Readers' answers, from a long table or from one column per reader."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from crohnlab.data.classes import (
    INCONCLUSIVE,
    Classes,
    crohn_name,
    infer_classes,
)
from crohnlab.data.layouts import COLUMN_ALIASES, ID_COLUMNS, image_ids
from crohnlab.errors import UserError, listed
from crohnlab.files.sheets import Sheet, name_key, same_spelling
from crohnlab.files.tables import cell_error, read_table, require_filled

SELECTOR, INDEPENDENT, CONSENSUS = 1, 2, 3
PHASE_NAMES = {"selector": SELECTOR, "independent": INDEPENDENT, "consensus": CONSENSUS}
NOT_READERS = (*ID_COLUMNS, "fold", "mask", "site", "device", "date", "note", "notes", "comment")
ALIASES = {**COLUMN_ALIASES, "reader": ("rater", "annotator", "observer", "reader id")}
MAX_READERS = 100


@dataclass
class Readings:
    source: Path
    answers: pd.DataFrame  # image, reader, phase, label: one row for each of the first three
    classes: Classes
    groups: pd.Series | None  # by image, where the table names patients, videos or groups
    assisted: int  # readings left out because a model helped

    def matrix(self, *phases: int) -> pd.DataFrame:
        """Images by readers. A reader who took part in several of `phases` counts once."""
        rows = self.answers[self.answers["phase"].isin(phases)].sort_values("phase", kind="stable")
        rows = rows.drop_duplicates(["image", "reader"], keep="last")
        return rows.pivot(index="image", columns="reader", values="label")


def read_readings(
    path: Path, classes: Sequence[str] | None = None, negative: str | None = None
) -> Readings:
    table = read_table(path, ["image"], ["reader", "label", "phase", "mode", *ID_COLUMNS], ALIASES)
    return parse_readings(table, classes, negative)


def parse_readings(
    table: Sheet | pd.DataFrame, classes: Sequence[str] | None = None, negative: str | None = None
) -> Readings:
    """Readings from a sheet of text whose columns have their standard names."""
    if isinstance(table, Sheet):  # TRANSITIONAL: the DataFrame form is going away
        source, table = table.source, table.cells.copy()
        table.attrs["path"] = source
    path = table.attrs["path"]
    require_filled(table, "image")
    table["image"] = image_ids(table["image"])
    column = next((name for name in ID_COLUMNS if name in table), None)
    if column:
        require_filled(table, column)
    groups = table.groupby("image")[column].first().str.casefold() if column else None
    table = _long_form(table)
    table = table[table["label"] != ""]
    require_filled(table, "reader")
    # "Dr A" and "dr a" are one reader; counting two would give them two votes.
    table["reader"] = same_spelling(table["reader"])
    table["phase"] = _phases(table)
    assisted = _assisted(table)
    table = _one_lesion_per_row(table[~assisted])
    if table.empty:
        raise UserError(f"{path} has no blind reading. Model-assisted readings do not count.")
    if table["reader"].nunique() > MAX_READERS:
        raise UserError(f"{path} is over the limit of {MAX_READERS} readers. Check its columns.")
    found = infer_classes(table["label"], classes, negative)
    table["label"] = found.standardise(table, "label", "For other labels, declare the classes.")
    return Readings(path, _most_severe(table, found), found, groups, int(assisted.sum()))


def _long_form(table: pd.DataFrame) -> pd.DataFrame:
    if "reader" in table and "label" in table:
        return table
    shared = [name for name in ("image", "phase", "mode") if name in table]
    readers = [name for name in table if name not in shared and name.lower() not in NOT_READERS]
    if "reader" in table or "label" in table or len(readers) < 2:
        raise UserError(
            f"{table.attrs['path']} has the columns {listed(table.columns)}. Readings need "
            "image, reader and label; or image and one column for each reader."
        )
    long = table.melt(shared, readers, "reader", "label", ignore_index=False)
    long.attrs = table.attrs
    return long


def _phases(table: pd.DataFrame) -> pd.Series:
    """The phase column; without it, readers named selector or consensus have those roles."""
    numbered = {f"{prefix}{n}": n for n in PHASE_NAMES.values() for prefix in ("", "phase")}
    by_role = table["reader"].map(name_key).map(PHASE_NAMES).fillna(INDEPENDENT)
    if "phase" not in table:
        return by_role.astype(int)
    text = table["phase"].map(name_key).str.replace(r"[.,]0+$", "", regex=True)
    phases = text.map(PHASE_NAMES | numbered)
    if phases.isna().any():
        problem = "is not a phase. Write 1 (selector), 2 (independent) or 3 (consensus)."
        raise cell_error(table, phases.isna(), "phase", problem)
    return phases.astype(int)


def _assisted(table: pd.DataFrame) -> pd.Series:
    if "mode" not in table:
        return pd.Series(False, index=table.index)
    mode = table["mode"].str.lower()
    if (unknown := ~mode.isin(["", "blind", "assisted"])).any():
        raise cell_error(table, unknown, "mode", "is not a mode. Write blind or assisted.")
    return mode == "assisted"


def _one_lesion_per_row(table: pd.DataFrame) -> pd.DataFrame:
    def lesions(cell: str) -> list[str]:
        parts = [part.strip() for part in re.split(r"[;,|/]|\+(?!\s*10)", cell) if part.strip()]
        return parts if parts and all(map(crohn_name, parts)) else [cell]

    split = {cell: lesions(cell) for cell in table["label"].unique()}
    return table.assign(label=table["label"].map(split.get)).explode("label")


def _most_severe(table: pd.DataFrame, classes: Classes) -> pd.DataFrame:
    """One answer per reading. Any lesion outranks a doubt, and a doubt outranks normal."""
    keys = ["image", "reader", "phase"]
    table = table.drop_duplicates([*keys, "label"])
    if not classes.ordered:
        lesions = table[~table["label"].isin([classes.negative, INCONCLUSIVE])]
        if (several := lesions.duplicated(keys)).any():
            raise cell_error(
                lesions,
                several,
                "label",
                "is this reader's second label for the image, and the classes have no order of "
                "severity. Declare the classes from least to most severe, or keep one label.",
            )
    rank = {name: float(index) for index, name in enumerate(classes.names)}
    rank |= {classes.negative or "": -2.0, INCONCLUSIVE: -1.0}
    table = table.sort_values("label", key=lambda labels: labels.map(rank), kind="stable")
    answers = table.drop_duplicates(keys, keep="last")[[*keys, "label"]]
    return answers.sort_values(keys).reset_index(drop=True)
