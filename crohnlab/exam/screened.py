"""An exam that a model has scored: its flagged frames, its findings and its maps."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from crohnlab.data.classes import CROHN_CLASSES
from crohnlab.data.similarity import SIZE, are_near_duplicates, texture_of
from crohnlab.errors import UserError
from crohnlab.exam.findings import FrameCalls, merge_findings
from crohnlab.exam.folder import ExamFolder, Scores
from crohnlab.exam.pictures import decode, with_map
from crohnlab.files.images import resize_image
from crohnlab.runs.decision import DecisionRule
from crohnlab.runs.predictions import probability_table

FINDING_COLUMNS = [
    *("rank", "frame", "time_s", "class", "score"),
    *("first_frame", "last_frame", "frames", "class_probability"),
]
TEXTURES_REMEMBERED = 4096


@dataclass(frozen=True)
class Finding:
    """Flagged frames that show one thing.

    Attributes:
        rank: Its place by score, from 1. Ranks change when the exam's threshold does.
        frame: The number of its highest-scoring frame, which is the one to show.
        time_s: That frame's playback time, or None in a folder of images.
        label: That frame's likeliest lesion class. None of its frames has a more severe one.
        score: That frame's lesion score, 1 - p(normal).
        probability: The probability of `label` alone in that frame.
        frames: The numbers of all its frames, in order. They need not be consecutive.
    """

    rank: int
    frame: int
    time_s: float | None
    label: str
    score: float
    probability: float
    frames: tuple[int, ...]

    def as_stored(self) -> dict[str, object]:
        """Its row of `findings.csv`."""
        call = (self.rank, self.frame, self.time_s, self.label, round(self.score, 6))
        extent = (self.frames[0], self.frames[-1], len(self.frames))
        return dict(zip(FINDING_COLUMNS, (*call, *extent, round(self.probability, 6)), strict=True))


class ScreenedExam:
    """An exam's scores under its decision rule. Each array has a row for each stored frame.

    Attributes:
        record: The content of `exam.json`.
        classes: The model's classes, in the order of `scores.probabilities`.
        rule: When a frame of this exam is flagged.
        numbers: The frames' numbers.
        lesion_score: 1 - p(normal).
        flagged: Whether the rule calls the frame a lesion.

    Example:
        >>> exam = ScreenedExam(ExamFolder("exam"))
        >>> [(finding.label, finding.frame) for finding in exam.findings[:2]]
        [('S', 148), ('AU', 52)]
    """

    def __init__(self, folder: ExamFolder, scores: Scores | None = None) -> None:
        self.folder, self.record = folder, folder.finished_record()
        if self.record.card is None:
            raise UserError(f"{folder.path} has no model's scores. Make the exam with `screen`.")
        self.card, self.scores = self.record.card, scores or folder.scores()
        self.classes, self.rule = self.card.classes, self.card.decision_rule
        if self.record.threshold is not None:
            self.rule = DecisionRule("threshold", self.record.threshold)
        probabilities, negative = self.scores.probabilities, self.card.negative_index
        self.numbers = self.scores.frames["frame"].to_numpy()
        self.lesion_score = 1 - probabilities[:, negative]
        self.flagged = self.rule.flags(probabilities, negative)
        lesion_only = np.where(np.arange(len(self.classes)) == negative, -1, probabilities)
        self._likeliest_lesion = lesion_only.argmax(axis=1)

    @cached_property
    def ranks(self) -> np.ndarray:
        """The rank of each frame's finding, which is 0 for a frame that is not flagged."""
        key = f"{self.rule.kind} {self.rule.threshold!r}"
        if (ranks := self.folder.ranks(key)) is None:
            self.folder.save_ranks(key, ranks := self._rank_findings())
        return ranks

    @cached_property
    def findings(self) -> list[Finding]:
        """Every finding, highest score first. Each flagged frame is in exactly one."""
        ends = np.bincount(self.ranks).cumsum()[:-1]
        by_rank = np.split(np.argsort(self.ranks, kind="stable"), ends)
        times = self.scores.frames["time_s"].to_numpy()
        return [self._finding(rank, by_rank[rank], times) for rank in range(1, len(by_rank))]

    def row(self, frame: int) -> int:
        """Where a frame is in the arrays. Raises KeyError for a frame that is not stored."""
        row = int(self.numbers.searchsorted(frame))
        if row == len(self.numbers) or self.numbers[row] != frame:
            raise KeyError(frame)
        return row

    @cached_property
    def has_maps(self) -> bool:
        """Whether the model gave each frame an activation map."""
        return self.folder.picture(int(self.numbers[0]))[1] is not None

    def overlay(self, frame: int) -> np.ndarray | None:
        """A frame under the model's map as RGB (H, W, 3), on the scale of `map_legend()`."""
        score = self.lesion_score[self.row(frame)]
        jpeg, activation = self.folder.picture(frame)
        return with_map(decode(jpeg), decode(activation), score) if activation else None

    def frame_table(self) -> pd.DataFrame:
        """A row for each frame, as in `frames.csv`."""
        frames = self.scores.frames
        table = frames[["frame", "time_s"]].join(
            probability_table(self.scores.probabilities.astype(np.float32), self.classes)
        )
        ranks = pd.Series(self.ranks, dtype="Int64").mask(self.ranks == 0)
        table = table.assign(flagged=self.flagged.astype(int), finding=ranks)
        return table.assign(image=frames["name"]) if frames["name"].notna().any() else table

    def finding_table(self) -> pd.DataFrame:
        """A row for each finding, as in `findings.csv`."""
        rows = [finding.as_stored() for finding in self.findings]
        return pd.DataFrame(rows, columns=FINDING_COLUMNS)

    def _finding(self, rank: int, rows: np.ndarray, times: np.ndarray) -> Finding:
        peak = rows[self.lesion_score[rows].argmax()]
        lesion = self._likeliest_lesion[peak]
        return Finding(
            rank=rank,
            frame=int(self.numbers[peak]),
            time_s=None if np.isnan(times[peak]) else float(times[peak]),
            label=self.classes[lesion],
            score=float(self.lesion_score[peak]),
            probability=float(self.scores.probabilities[peak, lesion]),
            frames=tuple(self.numbers[rows].tolist()),
        )

    def _rank_findings(self) -> np.ndarray:
        @lru_cache(TEXTURES_REMEMBERED)
        def texture(row: int) -> np.ndarray:
            jpeg, _ = self.folder.picture(int(self.numbers[row]))
            return texture_of(resize_image(decode(jpeg, SIZE), SIZE, SIZE))

        def same_scene(row: int, other: int) -> bool:
            return are_near_duplicates(texture(row), texture(other))

        calls = FrameCalls(
            self.numbers,
            self.lesion_score,
            self.flagged,
            self._likeliest_lesion,
            self.scores.embeddings,
            by_severity=self.classes == [name for name in CROHN_CLASSES if name in self.classes],
        )
        ranks = np.zeros(len(self.numbers), int)
        for rank, rows in enumerate(merge_findings(calls, same_scene), start=1):
            ranks[rows] = rank
        return ranks
