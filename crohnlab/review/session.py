"""What each reader of an exam may see and do. The server adds nothing to these rules."""

import io
import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from crohnlab.data.classes import CROHN_CLASSES, INCONCLUSIVE, NORMAL
from crohnlab.errors import UserError
from crohnlab.exam.clinical_scores import STENOSIS, TERTILE
from crohnlab.exam.findings import worth_labelling
from crohnlab.exam.folder import ExamFolder
from crohnlab.exam.report import ScreenedExam, problem_notes, with_activation
from crohnlab.files.images import encode_image
from crohnlab.review.store import UNAIDED, Answer, Reader, ReadingStore

LABELS = (*CROHN_CLASSES, INCONCLUSIVE)
CONTEXT = 10  # frames on either side
QUEUES = {
    "annotate": ["in-order"],
    "blind": ["shuffled"],
    "consensus": ["discordant"],
    "assisted": ["findings", "worth-labelling", "in-order"],
}


class NotAvailable(Exception):
    """It does not exist, or it is not this reader's to see. They are not told which."""


class Review:
    def __init__(self, exam: ExamFolder) -> None:
        self.exam, self.record, self.scores = exam, exam.finished_record(), exam.scores()
        self.numbers: list[int] = self.scores.frames["frame"].tolist()
        self.store = ReadingStore(exam.readings)

    @cached_property
    def screened(self) -> ScreenedExam | None:
        return ScreenedExam(self.exam, self.scores) if self.record["card"] else None

    def enrol(
        self, names: Mapping[str, Sequence[str]], revoked: Sequence[str], frames: str | None
    ) -> list[Reader]:
        """The readers who have a link."""
        added = [(name, mode) for mode in names for name in names[mode]]
        if not added and not self.store.readers():
            added = [("reader", "assisted" if self.screened else "annotate")]
        if names.get("assisted") and not self.screened:
            raise UserError(f"{self.exam.path} has no model's scores. Use `screen`, or --annotate.")
        chosen = None if frames is None else self._choose_frames(frames)
        self.store.change_readers(added, revoked)
        if chosen is not None:
            self.store.set_blind_frames(chosen)
        return [reader for reader in self.store.readers() if reader.secret]

    def _choose_frames(self, text: str) -> list[int]:
        text = "".join(text.lower().split())
        if text == "all":
            chosen = self.numbers
        elif text == "selected":
            selectors = [one for one in self.store.readers() if one.mode == "annotate"]
            chosen = sorted({frame for one in selectors for frame in self.store.answers(one)})
        elif sample := re.fullmatch(r"sample:(\d+)", text):
            order = np.random.default_rng(0).permutation(self.numbers)
            chosen = sorted(order[: int(sample[1])].tolist())
        elif re.fullmatch(r"\d+(-\d+)?(,\d+(-\d+)?)*", text):
            ends = [[*map(int, part.split("-"))] for part in text.split(",")]
            if max(map(max, ends)) > self.numbers[-1]:
                raise UserError(f"--frames {text} goes past the last frame, {self.numbers[-1]}.")
            chosen = sorted({frame for one in ends for frame in self._between(min(one), max(one))})
        else:
            raise UserError(f"--frames {text}: give all, selected, sample:N, or like 10-90,400.")
        if not chosen:
            raise UserError(f"--frames {text} chooses no frame of {self.exam.path}. Choose others.")
        return chosen

    def _between(self, first: int, last: int) -> list[int]:
        return self.numbers[bisect_left(self.numbers, first) : bisect_right(self.numbers, last)]

    def _row(self, frame: int) -> int:
        if not self._between(frame, frame):
            raise NotAvailable
        return bisect_left(self.numbers, frame)

    def describe(self, reader: Reader) -> dict[str, Any]:
        return {
            "reader": reader.name,
            "mode": reader.mode,
            "queues": QUEUES[reader.mode],
            "last_frame": self.numbers[-1],
            "context": CONTEXT,
            "lewis": TERTILE | {"stenosis": STENOSIS},
            "problems": problem_notes(self.record),
            "descriptors": self.store.descriptors(reader),
        }

    def queue(self, reader: Reader, name: str) -> list[int]:
        if name not in QUEUES[reader.mode]:
            raise NotAvailable
        if name == "shuffled":  # of the whole exam, so that choosing more frames keeps the order
            order = np.random.default_rng(reader.seed).permutation(self.numbers)
            return order[np.isin(order, self.store.blind_frames() or order)].tolist()
        if name == "discordant":
            return sorted(self.discordant(0, self.numbers[-1]))
        if name == "in-order":
            return self.numbers
        assert self.screened is not None
        if name == "findings":
            return [self.numbers[finding.peak] for finding in self.screened.findings]
        rows = worth_labelling(self.scores.probabilities, self.scores.embeddings)
        return [self.numbers[row] for row in rows]

    def discordant(self, first: int, last: int) -> dict[int, dict[str, Answer]]:
        """Everyone's answers, where each blind reader has given one, and they differ in their most
        severe class or are inconclusive."""
        readers = [one for one in self.store.readers() if one.mode in UNAIDED]
        awaited = {one.name for one in readers if one.mode == "blind" and one.secret}
        frames: dict[int, dict[str, Answer]] = {}
        for reader in readers:
            for frame, answer in self.store.answers(reader, first, last).items():
                frames.setdefault(frame, {})[reader.name] = answer
        return {
            frame: answers
            for frame, answers in frames.items()
            if awaited <= answers.keys() and _needs_consensus(answers)
        }

    def labels(self, reader: Reader, first: int = 0, last: int = 2**62) -> dict[int, list[str]]:
        return {key: one.labels for key, one in self.store.answers(reader, first, last).items()}

    def details(self, reader: Reader, frame: int) -> dict[str, Any]:
        row, own = self._row(frame), self.store.answers(reader, frame, frame).get(frame)
        found: dict[str, Any] = {
            "note": own.note if own else "",
            "has_mask": self.store.mask(reader, frame) is not None,
        }
        if reader.mode == "consensus" and self.discordant(frame, frame):
            self.store.reveal([frame])  # first, so that what is shown is what stays
            found["answers"] = [
                {"reader": name, "labels": answer.labels, "note": answer.note}
                for name, answer in self.discordant(frame, frame).get(frame, {}).items()
            ]
        if reader.mode == "assisted" and (screened := self.screened):
            probabilities = self.scores.probabilities[row].round(4).tolist()
            found["model"] = dict(zip(screened.classes, probabilities, strict=True))
            found["has_overlay"] = self._picture(frame)[1] is not None
            if ranks := screened.ranks[row]:
                found["finding"] = screened.numbers[screened.findings[ranks - 1].rows].tolist()
        return found

    def answer(
        self, reader: Reader, first: int, last: int, labels: Sequence[str], note: str
    ) -> dict[int, list[str]]:
        chosen = [label for label in LABELS if label in labels]
        if len(chosen) != len(labels) or not chosen:
            raise UserError("Choose among the classes, each at most once.")
        if len(chosen) > 1 and (NORMAL in chosen or INCONCLUSIVE in chosen):
            raise UserError("Normal and inconclusive each stand alone.")
        frames = self._between(first, last)
        if reader.mode == "consensus":
            self.store.reveal(frames := sorted(self.discordant(first, last)))
        if not frames:
            raise UserError("There is no frame here for you to answer.")
        self.store.answer(reader, frames, chosen, note)
        return dict.fromkeys(frames, chosen)

    def undo(self, reader: Reader) -> dict[int, list[str] | None]:
        if not (frames := self.store.undo(reader)):
            raise UserError("There is nothing to undo.")
        restored = self.labels(reader, frames[0], frames[-1])
        return {frame: restored.get(frame) for frame in frames}

    def _picture(self, frame: int) -> tuple[bytes, bytes | None]:
        self._row(frame)
        return self.exam.picture(frame)

    def jpeg(self, frame: int) -> bytes:
        return self._picture(frame)[0]

    def overlay(self, reader: Reader, frame: int) -> bytes:
        jpeg, activation = self._picture(frame)
        if reader.mode != "assisted" or activation is None:
            raise NotAvailable
        return encode_image(with_activation(jpeg, activation), "JPEG")

    def mask(self, reader: Reader, frame: int) -> bytes:
        self._row(frame)
        if (png := self.store.mask(reader, frame)) is None:
            raise NotAvailable
        return png

    def set_mask(self, reader: Reader, frame: int, png: bytes) -> None:
        """The PNG is opaque where it is painted. An empty one removes the mask."""
        size = Image.open(io.BytesIO(self.jpeg(frame))).size
        try:
            image = Image.open(io.BytesIO(png), formats=["PNG"])
            if image.size != size or image.mode != "RGBA":
                raise ValueError
            painted = np.asarray(image.getchannel("A")).any()
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise UserError("A mask must be an RGBA PNG of its frame's size.") from error
        self.store.set_mask(reader, frame, png if painted else None)


def _needs_consensus(answers: Mapping[str, Answer]) -> bool:
    most_severe = {answer.labels[-1] for answer in answers.values()}
    return len(most_severe) > 1 or INCONCLUSIVE in most_severe
