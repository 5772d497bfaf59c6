"""A screened exam's tables and report. None of them names the video, which may name the patient."""

import io
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from crohnlab.data.similarity import SIZE, are_near_duplicates, texture_of
from crohnlab.exam.findings import Finding, merge_findings
from crohnlab.exam.folder import ExamFolder, Scores
from crohnlab.files.images import encode_image, resize_image
from crohnlab.files.sheets import write_csv
from crohnlab.reporting.document import Block, Figure, Notes, Section, Table
from crohnlab.reporting.html import write_html
from crohnlab.reporting.overlays import overlay
from crohnlab.reporting.plots import drawing
from crohnlab.runs.decision import DecisionRule
from crohnlab.runs.predictions import probability_table

IN_GALLERY, IN_TERMINAL, TIMELINE_BINS = 48, 10, 1100
GALLERY_SIDE = 256
COLUMNS = ["rank", "frame", "time_s", "class", "score", "first_frame", "last_frame", "frames"]


class ScreenedExam:
    def __init__(self, folder: ExamFolder, scores: Scores | None = None) -> None:
        self.folder, self.record = folder, folder.finished_record()
        self.scores, card = scores or folder.scores(), self.record["card"]
        self.classes, self.rule = card["classes"], DecisionRule(card["rule"], card["threshold"])
        probabilities, negative = self.scores.probabilities, self.classes.index(card["negative"])
        self.numbers = self.scores.frames["frame"].to_numpy()
        self.lesion_score = 1 - probabilities[:, negative]
        self.flagged = self.rule.flags(probabilities, negative)
        lesions = np.where(np.arange(len(self.classes)) == negative, -1, probabilities)
        self.likeliest_lesion = np.array(self.classes)[lesions.argmax(axis=1)]
        if (ranks := folder.ranks()) is None:
            folder.save_ranks(ranks := self._rank_findings())
        self.ranks = ranks  # of each frame's finding; 0 for none
        by_rank = np.split(np.argsort(ranks, kind="stable"), np.bincount(ranks).cumsum()[:-1])
        self.findings = [
            Finding(rows[self.lesion_score[rows].argmax()], rows) for rows in by_rank[1:]
        ]

    def _rank_findings(self) -> np.ndarray:
        @lru_cache(4096)
        def texture(row: int) -> np.ndarray:
            image = Image.open(io.BytesIO(self.folder.picture(int(self.numbers[row]))[0]))
            image.draft("RGB", (SIZE, SIZE))
            return texture_of(resize_image(image, SIZE, SIZE))

        def same_scene(row: int, other: int) -> bool:
            return are_near_duplicates(texture(row), texture(other))

        ranks, embeddings = np.zeros(len(self.numbers), int), self.scores.embeddings
        found = merge_findings(
            self.numbers, self.lesion_score, self.flagged, embeddings, same_scene
        )
        for rank, finding in enumerate(found, start=1):
            ranks[finding.rows] = rank
        return ranks

    def frame_table(self) -> pd.DataFrame:
        frames = self.scores.frames
        table = frames[["frame", "time_s"]].join(
            probability_table(self.scores.probabilities.astype(np.float32), self.classes)
        )
        ranks = pd.Series(self.ranks, dtype="Int64").mask(self.ranks == 0)
        table = table.assign(flagged=self.flagged.astype(int), finding=ranks)
        return table.assign(image=frames["name"]) if frames["name"].notna().any() else table

    def finding_table(self) -> pd.DataFrame:
        times = self.scores.frames["time_s"].to_numpy()
        rows = [
            (
                rank,
                self.numbers[one.peak],
                times[one.peak],
                self.likeliest_lesion[one.peak],
                round(self.lesion_score[one.peak], 6),
                *self.numbers[one.rows[[0, -1]]],
                len(one.rows),
            )
            for rank, one in enumerate(self.findings, start=1)
        ]
        return pd.DataFrame(rows, columns=COLUMNS)


def problem_notes(record: dict[str, Any]) -> list[str]:
    warning = "INCOMPLETE: part of this exam could not be read, and it may hold lesions."
    return [warning, *record["problems"]] if record["problems"] else []


def write_outputs(exam: ScreenedExam) -> dict[str, Any]:
    """Write the two tables and the report. Gives a summary."""
    folder, card, problems = exam.folder, exam.record["card"], exam.record["problems"]
    table = exam.finding_table()
    findings = table.to_dict("records")
    if problems:  # or else a program would read a short list as a clean exam
        table = pd.concat([table.astype(object), pd.DataFrame({"class": ["INCOMPLETE EXAM"]})])
    write_csv(folder.findings, table)
    write_csv(folder.frames, exam.frame_table())
    summary = {
        "complete": not problems,
        "problems": problems,
        "synthetic": card["synthetic"],
        "frames": len(exam.numbers),
        "flagged": int(exam.flagged.sum()),
        "findings": len(findings),
        "first_findings": findings[:IN_TERMINAL],
        "written": [folder.frames, folder.findings, folder.report],
    }
    method: list[Block] = [
        f"Model: {card['network']} at {card['size']} px{', int8' * card['int8']}. {exam.rule}",
        "Neighbouring and near-identical flagged frames are one finding. Times are those of "
        "playback, not of transit. The model misses lesions: a frame that is not flagged has not "
        "been shown to be normal.",
    ]
    sections = [
        Section("Summary", [*_opening(summary), _timeline(exam)]),
        Section("Gallery", [_tile(exam, finding) for finding in findings[:IN_GALLERY]]),
        Section("Findings", _listing("All findings", findings)),
        Section("Method", method),
    ]
    write_html(folder.report, "Incomplete exam" if problems else "Screened exam", sections)
    return summary


def summary_blocks(summary: dict[str, Any]) -> list[Block]:
    return [*_opening(summary), *_listing("First findings", summary["first_findings"])]


def _opening(summary: dict[str, Any]) -> list[Block]:
    synthetic = ["The model learned from synthetic data: its scores mean nothing for a patient."]
    return [
        Notes([*problem_notes(summary), *synthetic * summary["synthetic"]]),
        "{frames:,} frames scored, {flagged:,} flagged, in {findings:,} findings.".format(
            **summary
        ),
    ]


def _listing(title: str, findings: list[dict[Any, Any]]) -> list[Block]:
    cells = (
        "{rank}",
        "{frame}",
        "{class}",
        "{score:.3f}",
        "{first_frame} to {last_frame}",
        "{frames}",
    )
    rows = [[cell.format(**finding) for cell in cells] for finding in findings]
    header = ["Rank", "Frame", "Class", "Score", "Frames", "Flagged"]
    return [Table(title, header, rows)] if rows else []


def _timeline(exam: ScreenedExam) -> Figure:
    numbers, leading = exam.numbers, exam.findings[:IN_TERMINAL]
    starts = np.arange(0, len(numbers), -(-len(numbers) // TIMELINE_BINS))
    note = "The highest lesion score around each frame. Numbers are the findings' ranks."
    with drawing(figure := Figure("Timeline", b"", note=note, wide=True), (11, 2.2)) as axes:
        highest = np.maximum.reduceat(exam.lesion_score, starts)
        axes.stairs(highest, [*numbers[starts], numbers[-1] + 1], fill=True, color="#1f5fa8")
        if exam.rule.kind == "threshold":
            axes.axhline(exam.rule.threshold, color="0.5", linewidth=0.8, linestyle="--")
        for rank, finding in enumerate(leading, start=1):
            axes.text(numbers[finding.peak], 1.02, str(rank), ha="center", color="#a8431f")
        axes.set(xlabel="Frame", ylabel="Lesion score", ylim=(0, 1.12), xmargin=0)
    return figure


def decode(content: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(content)))


def with_activation(jpeg: bytes, activation: bytes) -> np.ndarray:
    return overlay(decode(jpeg), decode(activation).astype(np.float32), blur=False)


def _tile(exam: ScreenedExam, finding: dict[Any, Any]) -> Figure:
    jpeg, activation = exam.folder.picture(finding["frame"])
    views: Sequence[np.ndarray] = [decode(jpeg)]
    if activation:
        views = [*views, with_activation(jpeg, activation)]
    sheet = Image.fromarray(np.hstack(views))
    sheet.thumbnail((2 * GALLERY_SIDE, GALLERY_SIDE))
    title = "{rank}. {class}, score {score:.3f}, frame {frame}".format(**finding)
    note = "Flagged: {frames}, from frame {first_frame} to {last_frame}.".format(**finding)
    return Figure(title, encode_image(np.asarray(sheet), "JPEG"), "image/jpeg", note)
