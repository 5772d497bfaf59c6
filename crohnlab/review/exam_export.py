"""One exam's share of an exported study: its rows of each table, its masks and its JSON files."""

import io
from collections import Counter
from typing import NamedTuple

import numpy as np
from PIL import Image

from crohnlab.files.formats import FORMAT_VERSION
from crohnlab.files.images import encode_image
from crohnlab.files.plain import to_plain
from crohnlab.review.changes import LANDMARKS
from crohnlab.review.readers import ASSISTED, BLIND, CONSENSUS, COORDINATOR, Reader
from crohnlab.review.rules import Rules
from crohnlab.review.session import Review
from crohnlab.review.sittings import Sitting, sitting_of
from crohnlab.review.study_readings import PHASES, FrameLabel, counted_readings, frame_labels
from crohnlab.review.vocabulary import SEPARATOR

Row = dict[str, object]
# What is saved and yet left out of a table. Each is counted in the export's notes.
OUTSIDE_LIST = "Answers left out because their frames are not in the blind list"
SUPERSEDED = "Consensus answers left out because a later one replaced them"
MASK_WITHOUT_LESION = "Masks left out because their frames have no lesion class"
NOTE_WITHOUT_ANSWER = "Notes that are only in annotations/, because their frames have no answer"
INCOMPLETE_SCORE = "Clinical scores that are half filled in, and so have no total"


class ManifestRow(NamedTuple):
    """One answered frame. `image` and `mask` are paths in the study, and it may have no mask."""

    image: str
    video: str
    frame: int
    label: str
    label_source: str
    mask: str


class ExamExport:
    """Everything that one exam adds to a study, read at one moment. It writes nothing.

    Attributes:
        frames: Its rows of the manifest.
        readings: Its rows of `readings.csv`.
        tables: Its rows of each table in `tables/`, by the table's name.
        masks: Each mask's PNG, by its path in the study.
        annotations: The content of each JSON file, by its path in the study.
        left_out: How often each reason to leave something out applies.
        is_unread: Whether nobody has entered anything, nor finished the exam as normal.
    """

    def __init__(self, review: Review) -> None:
        self.review, self.code = review, review.code
        self.left_out: Counter[str] = Counter()
        self.is_unread = True
        self.masks: dict[str, bytes] = {}
        self.annotations: dict[str, Row] = {}
        self.tables: dict[str, list[Row]] = {"sittings": [], "lesions": [], "scores": []}
        with review.store.open() as records:
            rules, self.settings = Rules(records), records.settings()
            self.readings = self._readings(rules)
            self.frames = self._frames(rules)
            for reader in rules.readers:
                if reader.mode != COORDINATOR:
                    sitting = sitting_of(rules, reader)
                    self._add_to_tables(sitting)
                    self._add_annotations(rules, sitting)

    def image(self, frame: int) -> str:
        """A frame's path in the study. It holds nothing of the source's name."""
        return f"images/{self.code}/{frame:06}.jpg"

    def _readings(self, rules: Rules) -> list[Row]:
        notes = {reader.id: rules.records.notes(reader) for reader in rules.readers}
        is_crohn = self.settings.vocabulary.classes.is_crohn  # only these can share a cell
        return [
            {
                "image": self.image(frame),
                "reader": reader.name,
                "label": SEPARATOR.join(answer.labels) if is_crohn else answer.most_severe,
                "phase": str(PHASES[reader.mode]),
                "mode": ASSISTED if reader.mode == ASSISTED else BLIND,
                "video": self.code,
                "frame": frame,
                "note": notes[reader.id].get(frame, ""),
                "time": answer.at,
            }
            for reader, frame, answer in counted_readings(rules)
        ]

    def _frames(self, rules: Rules) -> list[ManifestRow]:
        labels = frame_labels(rules)
        masks = {
            frame: self._add_mask(rules, frame, painters)
            for frame, painters in self._painters(rules, labels).items()
        }
        return [
            ManifestRow(
                self.image(frame), self.code, frame, own.label, own.source, masks.get(frame, "")
            )
            for frame, own in labels.items()
        ]

    def _painters(self, rules: Rules, labels: dict[int, FrameLabel]) -> dict[int, list[Reader]]:
        """By frame, whose masks count. Both the painter and the study must call it a lesion."""
        is_lesion = self.settings.vocabulary.is_lesion
        painters: dict[int, list[Reader]] = {}
        for reader in (reader for reader in rules.readers if reader.mode in PHASES):
            answers = rules.answers_on_view(reader)
            for frame in rules.records.mask_versions(reader):
                answer = answers.get(frame)
                if answer and is_lesion(answer.most_severe) and is_lesion(labels[frame].label):
                    painters.setdefault(frame, []).append(reader)
                else:
                    self.left_out[MASK_WITHOUT_LESION] += 1
        return painters

    def _add_mask(self, rules: Rules, frame: int, painters: list[Reader]) -> str:
        """The mean of the panel's masks, or else of all the readers'. Gives its path."""
        chosen = [reader for reader in painters if reader.mode == CONSENSUS] or painters
        layers = [Image.open(io.BytesIO(rules.records.mask(r, frame) or b"")) for r in chosen]
        mean = np.mean([np.asarray(layer.getchannel("A")) for layer in layers], axis=0)
        path = f"masks/{self.code}/{frame:06}.png"
        self.masks[path] = encode_image(np.ceil(mean).astype(np.uint8))
        return path

    def _add_to_tables(self, sitting: Sitting) -> None:
        reader, activity = sitting.reader, sitting.activity
        who = {"exam": self.code, "reader": reader.name, "mode": reader.mode, "turn": reader.turn}
        whole = {
            "patient": self.settings.patient,
            "conclusion": reader.conclusion or "",
            "lesions": len(sitting.lesions),
            "active_seconds": round(activity.active_seconds, 1),
            "frames_seen": activity.frames_seen,
            "frames": self.review.record.frames,
            "began_at": activity.began_at or "",
            "finished_at": reader.finished_at or "",
            **{name: str(sitting.landmarks.get(name, "")) for name in LANDMARKS},
        }
        self.tables["sittings"].append(who | whole)
        for lesion in sitting.lesions:
            ends = {"first_frame": lesion.frames[0], "last_frame": lesion.frames[-1]}
            self.tables["lesions"].append(who | ends | {"label": lesion.label})
        for name, score in sitting.scores.items():
            if result := score.result:
                total = {"score": name, "total": result.total, "category": result.category or ""}
                self.tables["scores"].append(who | total)
            else:
                self.left_out[INCOMPLETE_SCORE] += 1

    def _add_annotations(self, rules: Rules, sitting: Sitting) -> None:
        """A JSON file for each exam and reader, like those of the thesis's annotation tool."""
        reader = sitting.reader
        answers, notes = rules.records.answers(reader), rules.records.notes(reader)
        counted, masked = rules.counted(reader), sorted(rules.records.mask_versions(reader))
        if any([answers, notes, masked, sitting.scores, sitting.landmarks, reader.conclusion]):
            self.is_unread = False
        uncounted = SUPERSEDED if reader.mode == CONSENSUS else OUTSIDE_LIST
        self.left_out[uncounted] += len(answers) - len(counted)
        self.left_out[NOTE_WITHOUT_ANSWER] += len(notes.keys() - counted.keys())
        self.annotations[f"annotations/{self.code}-reader{reader.id}.json"] = {
            "format": FORMAT_VERSION,
            "video": self.code,
            "reader": reader.name,
            "mode": reader.mode,
            "conclusion": reader.conclusion,
            "annotations": [
                {
                    "frame": frame,
                    "labels": answer.labels,
                    "note": notes.get(frame, ""),
                    "time": answer.at,
                    "counted": frame in counted,
                }
                for frame, answer in answers.items()
            ],
            "notes": notes,
            "masked_frames": masked,
            "landmarks": sitting.landmarks,
            "scores": {
                name: {"descriptors": score.descriptors}
                | (to_plain(score.result) or {"total": None, "problem": score.problem})
                for name, score in sitting.scores.items()
            },
        }
