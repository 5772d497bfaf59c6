"""What a reader has saved, in the form that their page keeps."""

from dataclasses import dataclass

from crohnlab.review.history import History
from crohnlab.review.readers import Reader
from crohnlab.review.rules import Rules
from crohnlab.review.scores import EnteredScore, entered_scores
from crohnlab.review.spans import Span
from crohnlab.review.store import LANDMARK, Records


@dataclass(frozen=True)
class SavedWork:
    """One reader's work. The answers, notes and masks are those within `span`.

    Attributes:
        span: The frames for which this replaces what the page knew.
        revision: What the page must quote with its next change.
        answers: The first frame, the last frame and the labels of each run of like answers.
        notes: The text on each frame that has a note.
        masks: A number for each frame that has a mask, which changes when the mask does.
        landmarks: The frame of each landmark.
        scores: Each clinical score's form.
        undo: What undo would take back, in words.
        redo: What redo would repeat.
        conclusion: `normal` or `lesions`, once the reader has finished.
    """

    span: Span
    revision: int
    answers: list[tuple[int, int, list[str]]]
    notes: dict[int, str]
    masks: dict[int, int]
    landmarks: dict[str, int]
    scores: dict[str, EnteredScore]
    undo: str | None
    redo: str | None
    conclusion: str | None


def saved_work(records: Records, reader: Reader, span: Span) -> SavedWork:
    """A reader's work as the records now stand."""
    rules, history = Rules(records, span), History(records, reader)
    runs: list[tuple[int, int, list[str]]] = []
    for frame, answer in rules.answers_on_view(reader).items():
        if runs and runs[-1][1:] == (frame - 1, answer.labels):
            runs[-1] = (runs[-1][0], frame, answer.labels)
        else:
            runs.append((frame, frame, answer.labels))
    undo, redo = history.next_action(redo=False), history.next_action(redo=True)
    return SavedWork(
        span=span,
        revision=rules.revision(reader),
        answers=runs,
        notes=records.notes(reader, span),
        masks=records.mask_versions(reader, span),
        landmarks=records.by_name(reader, LANDMARK),
        scores=entered_scores(records, reader),
        undo=undo.summary if undo else None,
        redo=redo.summary if redo else None,
        conclusion=next(other.conclusion for other in rules.readers if other.id == reader.id),
    )
