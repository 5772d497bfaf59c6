"""The readers' consensus as reference lesions, against which a model or a reader is measured."""

from collections.abc import Sequence

import pandas as pd

from crohnlab.data.classes import INCONCLUSIVE
from crohnlab.errors import UserError, counted, listed
from crohnlab.exam.folder import ExamFolder
from crohnlab.review.lesions import lesions_of
from crohnlab.review.readers import ANNOTATE, ASSISTED
from crohnlab.review.rules import Rules
from crohnlab.review.session import Review
from crohnlab.review.spans import spans_of
from crohnlab.review.study_readings import frame_labels

COLUMNS = ["exam", "first_frame", "last_frame", "label", "patient"]


def consensus_lesions(exams: Sequence[ExamFolder]) -> pd.DataFrame:
    """The lesions on which the readers who never saw the model have agreed.

    Returns:
        The columns `exam` (its folder's name), `first_frame`, `last_frame` and `label`, and
        `patient` if any exam has a code. A normal exam has one row, with no frames. Frames
        that consensus could not decide have the label `inconclusive`.

    Raises:
        UserError: If an exam has not been read in full, or still awaits a reader or consensus.
    """
    reviews = [Review(exam) for exam in exams]
    table = pd.DataFrame([row for review in reviews for row in _rows(review)], columns=COLUMNS)
    table = table.astype({"first_frame": "Int64", "last_frame": "Int64"})
    if (table["patient"] == "").all():
        return table.drop(columns="patient")
    return table.assign(patient=table["patient"].mask(table["patient"] == "", table["exam"]))


def _rows(review: Review) -> list[tuple[str, int | None, int | None, str, str]]:
    with review.store.open() as records:
        rules, settings = Rules(records), records.settings()
        _refuse_unsettled(review, rules)
        labels = frame_labels(rules)
    unaided = {frame: [own.label] for frame, own in labels.items() if own.source != ASSISTED}
    name, vocabulary = review.exam.name, settings.vocabulary
    rows: list[tuple[str, int | None, int | None, str, str]] = [
        (name, lesion.frames[0], lesion.frames[-1], lesion.label, settings.patient)
        for lesion in lesions_of(unaided, vocabulary)
    ]
    doubted = spans_of(frame for frame, labels in unaided.items() if labels == [INCONCLUSIVE])
    rows += [(name, first, last, INCONCLUSIVE, settings.patient) for first, last in doubted]
    return rows or [(name, None, None, vocabulary.normal, settings.patient)]


def _refuse_unsettled(review: Review, rules: Rules) -> None:
    path, frame_count = review.exam.path, review.record.frames
    is_finished = any(reader.mode == ANNOTATE and reader.conclusion for reader in rules.readers)
    if not is_finished and len(rules.votes) < frame_count:
        raise UserError(
            f"{path} has not been read in full without the model, so it cannot be a reference. "
            "Have an --annotate reader finish it, or give a table of its lesions."
        )
    waiting, awaited = rules.waiting(frame_count)
    if waiting:
        raise UserError(
            f"In {path}, {counted(waiting, 'frame has', 'frames have')} to wait for "
            f"{listed(awaited)}. Let them finish, or --revoke them."
        )
    if unsettled := sorted(rules.disputed - rules.settlements.keys()):
        raise UserError(
            f"{path}: frame {listed(unsettled)} has no consensus yet. Have a --consensus reader "
            "settle it."
        )
