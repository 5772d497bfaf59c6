"""Everything that a reader can change. Each change is checked, then saved whole or not at all."""

import base64
import io
import json
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from PIL import Image

from crohnlab.errors import UserError
from crohnlab.review.content import ExamContent
from crohnlab.review.history import History
from crohnlab.review.readers import (
    CONSENSUS,
    EXAM_WITH_LESIONS,
    NORMAL_EXAM,
    READS_WHOLE_EXAM,
    Reader,
)
from crohnlab.review.rules import Rules
from crohnlab.review.spans import NO_FRAME, Span, describe
from crohnlab.review.store import ANSWER, LANDMARK, MASK, NOTE, SCORE, Entry, Records, now
from crohnlab.review.vocabulary import SEPARATOR

MAX_NOTE, MAX_DESCRIPTORS = 2000, 4000
LANDMARKS = {"duodenum": "first duodenal frame", "caecum": "first caecal frame"}


@dataclass(frozen=True)
class Desk:
    """What a change works on: one reader's records of one exam, within one transaction."""

    records: Records
    reader: Reader
    content: ExamContent

    @property
    def history(self) -> History:
        """The reader's history of undo and redo."""
        return History(self.records, self.reader)


@dataclass(frozen=True)
class Outcome:
    """What a change did: the frames that it touched, in words, and where to look if it moved."""

    span: Span = NO_FRAME
    message: str = ""
    frame: int | None = None


@dataclass(frozen=True)
class SetAnswer:
    """Give the same labels to the reader's frames within some spans. No label clears them."""

    spans: list[Span]
    labels: list[str]
    kind: Literal["answer"] = "answer"

    def apply(self, desk: Desk) -> Outcome:
        vocabulary = desk.records.settings().vocabulary
        labels, frames = vocabulary.in_order(self.labels), desk.content.within(self.spans)
        rules = Rules(desk.records, (frames[0], frames[-1]) if frames else NO_FRAME)
        if not (frames := rules.asked_of(desk.reader, frames)):
            raise UserError("There is no frame here for you to answer.")
        rules.refuse_locked(desk.reader, frames)
        if desk.reader.mode == CONSENSUS:
            if not labels and not rules.counted(desk.reader).keys() & frames:
                raise UserError("Another member of the panel gave this. Choose a class instead.")
            rules.show_to_panel(frames)
        summary = f"{vocabulary.spelled_out(labels) or 'no answer'} for {describe(frames)}"
        replaced = len(rules.answers_on_view(desk.reader).keys() & frames)
        values = dict.fromkeys(frames, SEPARATOR.join(labels) or None)
        desk.history.do(ANSWER, values, summary, frames[0])
        in_place = f", in place of {replaced:,} earlier" if replaced else ""
        return Outcome(rules.span, f"Saved {summary}{in_place}.")


@dataclass(frozen=True)
class SetNote:
    """Replace the note on one frame. It stays there whatever becomes of the frame's answer."""

    frame: int
    text: str
    kind: Literal["note"] = "note"

    def apply(self, desk: Desk) -> Outcome:
        desk.content.row(self.frame)
        if len(self.text) > MAX_NOTE:
            raise UserError(f"A note may have {MAX_NOTE:,} characters. Shorten it.")
        text = self.text if self.text.strip() else None
        desk.records.put(desk.reader, NOTE, {self.frame: Entry(text, now())})
        return Outcome((self.frame, self.frame))


@dataclass(frozen=True)
class SetMask:
    """Replace the mask on one frame with a PNG in base64, which is opaque where it is painted."""

    frame: int
    png: str
    kind: Literal["mask"] = "mask"

    def apply(self, desk: Desk) -> Outcome:
        size = Image.open(io.BytesIO(desk.content.jpeg(self.frame))).size
        span = (self.frame, self.frame)
        if not Rules(desk.records, span).asked_of(desk.reader, [self.frame]):
            raise UserError("This frame is not yours to answer, so it takes no mask.")
        try:
            png = base64.b64decode(self.png, validate=True)
            image = Image.open(io.BytesIO(png), formats=["PNG"])
            if image.size != size or image.mode != "RGBA":
                raise ValueError
            is_painted = np.asarray(image.getchannel("A")).any()
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise UserError("A mask must be an RGBA PNG of its frame's size.") from error
        summary = f"a stroke on frame {self.frame}"
        desk.history.do(MASK, {self.frame: png if is_painted else None}, summary, self.frame)
        return Outcome(span, f"Saved {summary}.")


@dataclass(frozen=True)
class SetLandmark:
    """Mark the first duodenal or caecal frame, or with no frame remove that mark."""

    name: Literal["duodenum", "caecum"]
    frame: int | None
    kind: Literal["landmark"] = "landmark"

    def apply(self, desk: Desk) -> Outcome:
        marks = desk.records.by_name(desk.reader, LANDMARK)
        if self.frame is None:
            summary, frame = f"no {LANDMARKS[self.name]}", marks.get(self.name, 0)
        else:
            desk.content.row(self.frame)
            summary, frame = f"{self.frame} as the {LANDMARKS[self.name]}", self.frame
            marks[self.name] = frame
            if marks.keys() == LANDMARKS.keys() and marks["duodenum"] >= marks["caecum"]:
                raise UserError("The duodenum comes before the caecum. Move the other mark first.")
        desk.history.do(LANDMARK, {self.name: self.frame}, summary, frame)
        return Outcome(message=f"Saved {summary}.")


@dataclass(frozen=True)
class SetScore:
    """Keep a score's form as it stands, complete or not. No descriptors withdraws the score."""

    name: Literal["lewis", "cecdai"]
    descriptors: dict[str, Any] | None
    kind: Literal["score"] = "score"

    def apply(self, desk: Desk) -> Outcome:
        text = None if self.descriptors is None else json.dumps(self.descriptors)
        if text and len(text) > MAX_DESCRIPTORS:
            raise UserError("These descriptors are longer than any score's.")
        desk.records.put(desk.reader, SCORE, {self.name: Entry(text, now())})
        return Outcome()


@dataclass(frozen=True)
class Step:
    """Undo the latest answer, stroke or landmark, or redo the one that was last undone."""

    kind: Literal["undo", "redo"]

    def apply(self, desk: Desk) -> Outcome:
        if (action := desk.history.next_action(redo=self.kind == "redo")) is None:
            raise UserError(f"There is nothing to {self.kind}.")
        span = NO_FRAME
        if action.kind != LANDMARK:
            frames = list(desk.history.replaced_by(action))
            span = (frames[0], frames[-1])
        if action.kind == ANSWER:
            Rules(desk.records, span).refuse_locked(desk.reader, frames)
        desk.history.swap(action)
        verb = "Redid" if self.kind == "redo" else "Undid"
        return Outcome(span, f"{verb} {action.summary}.", action.frame)


@dataclass(frozen=True)
class Conclude:
    """Finish reading an exam as `normal` or with `lesions`, or with no conclusion reopen it."""

    conclusion: Literal["normal", "lesions"] | None
    kind: Literal["conclude"] = "conclude"

    def apply(self, desk: Desk) -> Outcome:
        if desk.reader.mode not in READS_WHOLE_EXAM:
            raise UserError("Your reading is finished once each of your frames has an answer.")
        vocabulary, answers = desk.records.settings().vocabulary, desk.records.answers(desk.reader)
        has_lesions = any(vocabulary.is_lesion(answer.most_severe) for answer in answers.values())
        if self.conclusion == NORMAL_EXAM and has_lesions:
            raise UserError("You have marked a lesion, so the exam cannot be finished as normal.")
        if self.conclusion == EXAM_WITH_LESIONS and not has_lesions:
            raise UserError("You have marked no lesion. Mark one, or finish the exam as normal.")
        finished_at = now() if self.conclusion else None
        desk.records.update_reader(desk.reader, conclusion=self.conclusion, finished_at=finished_at)
        return Outcome(message="Finished." if self.conclusion else "Reopened.")


Change = SetAnswer | SetNote | SetMask | SetLandmark | SetScore | Step | Conclude
