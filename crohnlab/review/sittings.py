"""Each reading of an exam as a whole: its time and conclusion, its lesions and its scores."""

from dataclasses import dataclass

from crohnlab.review.activity import Activity, read_activity
from crohnlab.review.lesions import Lesion, lesions_of
from crohnlab.review.readers import Reader
from crohnlab.review.rules import Rules
from crohnlab.review.scores import EnteredScore, entered_scores
from crohnlab.review.store import LANDMARK


@dataclass(frozen=True)
class Sitting:
    """One reader's reading of one exam, however many visits it took."""

    reader: Reader
    activity: Activity
    lesions: list[Lesion]
    landmarks: dict[str, int]
    scores: dict[str, EnteredScore]


def sitting_of(rules: Rules, reader: Reader) -> Sitting:
    """Gather what a reader made of the exam."""
    records = rules.records
    answers = {frame: answer.labels for frame, answer in rules.counted(reader).items()}
    return Sitting(
        reader,
        read_activity(records, reader),
        lesions_of(answers, records.settings().vocabulary),
        records.by_name(reader, LANDMARK),
        entered_scores(records, reader),
    )
