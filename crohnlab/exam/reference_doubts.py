"""Stops at a lesion list that may not mean what it would be taken to mean."""

from collections.abc import Collection

import pandas as pd

from crohnlab.data.classes import CROHN_CLASSES, Classes
from crohnlab.data.identity import find_id_candidates
from crohnlab.errors import UserError
from crohnlab.files.sheets import Sheet


def refuse_undeclared_patients(sheet: Sheet, unread: Collection[str]) -> None:
    """Exams of one patient that were taken for two would narrow the intervals."""
    if sheet.cells.empty:
        return
    cells = sheet.cells[[column for column in unread if column != "video"]]
    cells = cells.assign(video=sheet.cells["exam"], image=cells.index.astype(str))
    if columns := [candidate.column for candidate in find_id_candidates(cells) if candidate.column]:
        raise _question(sheet, "patient", columns[0], "name patients")


def refuse_undeclared_labels(sheet: Sheet, unread: Collection[str], model: Classes) -> None:
    """With its classes unread, a list's normal and inconclusive rows would count as lesions."""
    if "label" in sheet.cells:
        return
    for column in unread:
        texts = [text for text in sheet.cells[column].unique() if text and not text.isdigit()]
        named = [text for text in texts if model.find(text) or Classes(CROHN_CLASSES).find(text)]
        if named and 2 * len(named) >= len(texts):
            raise _question(sheet, "label", column, "hold the classes")


def refuse_undeclared_lesions(sheet: Sheet, unread: Collection[str]) -> None:
    """A lesion would count once for each sighting, or for each reader who marked it.

    Args:
        sheet: The rows of lesions, with `label`, and the frame numbers `first` and `last`.
    """
    rows = sheet.cells
    if "lesion" in rows:
        return
    ordered = rows.sort_values("first", kind="stable")
    overlaps = ordered["first"] <= ordered.groupby(["exam", "label"])["last"].shift()
    if overlaps.any():
        raise sheet.error(
            overlaps[rows.index],
            "first_frame",
            "lies within another row of that exam and class. If they are one lesion, as two "
            "readers marked it, keep one row. If not, add a lesion column that tells them apart.",
        )
    for column in unread:
        if _joins_sightings(rows[rows[column] != ""], column):
            raise _question(sheet, "lesion", column, "join the sightings of one lesion")


def _joins_sightings(rows: pd.DataFrame, column: str) -> bool:
    """Whether a column's values differ within an exam, and repeat there only within a class."""
    differs = (rows.groupby("exam")[column].nunique() > 1).any()
    labels = rows.groupby(["exam", column])["label"]
    return bool(differs and (labels.size() > 1).any() and (labels.nunique() == 1).all())


def _question(sheet: Sheet, role: str, column: str, meaning: str) -> UserError:
    return UserError(
        f"{sheet.source} has no {role} column, but '{column}' could {meaning}. If it does, rename "
        f"it {role}. If not, remove it or add a {role} column."
    )
