"""An exam's name, its patient's code and its date. Only the code ever enters an exported study."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from crohnlab.errors import UserError, listed
from crohnlab.files.sheets import TableSource, read_sheet
from crohnlab.review.session import Review

DETAILS = ("name", "patient", "date")
MAX_DETAIL = 120


def set_details(review: Review, details: Mapping[str, str]) -> None:
    """Change those of an exam's `name`, `patient` and `date` that are given."""
    tidy: dict[str, Any] = {key: " ".join(text.split()) for key, text in details.items()}
    for key, text in tidy.items():
        if len(text) > MAX_DETAIL:
            raise UserError(f"An exam's {key} may have {MAX_DETAIL} characters. Shorten it.")
    with review.store.change() as records:
        records.set_settings(replace(records.settings(), **tidy))


def read_details(reviews: Sequence[Review], table: TableSource) -> list[str]:
    """Set the exams' details from a table whose `exam` column has their folders' names or codes.

    An empty cell leaves a detail as it is. Gives notes for the user.
    """
    sheet = read_sheet(table, ["exam"], DETAILS)
    sheet.require_filled("exam")
    cells = sheet.cells
    if not (columns := [column for column in DETAILS if column in cells]):
        raise UserError(f"{sheet.source} needs a column named {' or '.join(DETAILS)}.")
    if (repeated := cells["exam"].duplicated()).any():
        raise sheet.error(repeated, "exam", "has a row already. Keep one.")
    matches = {
        name: [review for review in reviews if name in (review.exam.name, review.code)]
        for name in cells["exam"]
    }
    if (shared := cells["exam"].map(lambda name: len(matches[name]) > 1)).any():
        raise sheet.error(shared, "exam", "is the name of several folders. Give the exam's code.")
    if not any(matches.values()):
        folders = listed(review.exam.name for review in reviews)
        raise UserError(f"{sheet.source} names none of the exams. Their folders are {folders}.")
    for _, row in cells.iterrows():
        for review in matches[row["exam"]]:
            set_details(review, {column: row[column] for column in columns if row[column]})
    named = [review for same in matches.values() for review in same]
    left_out = {
        "These rows name no exam that was given": [name for name in matches if not matches[name]],
        "These exams have no row": [review.exam.name for review in reviews if review not in named],
        "These columns were not read": [name for name in cells if name not in ("exam", *DETAILS)],
    }
    notes = [
        f"{sheet.source}: {what}: {listed(items)}." for what, items in left_out.items() if items
    ]
    return [*sheet.notes, *notes]
