"""A screened exam's tables and report. None of them names the video, which may name the patient."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from PIL import Image, ImageOps

from crohnlab.errors import counted
from crohnlab.exam.operating import OperatingPoint
from crohnlab.exam.pictures import decode, map_legend
from crohnlab.exam.screened import Finding, ScreenedExam
from crohnlab.exam.wording import FRAMES_IN_AN_EXAM, basis, clock, false_frames
from crohnlab.files.images import encode_image
from crohnlab.files.parallel import in_parallel
from crohnlab.files.sheets import write_csv
from crohnlab.reporting.document import Block, Figure, Notes, Section, Table, percent
from crohnlab.reporting.html import write_html
from crohnlab.reporting.plots import drawing

IN_GALLERY, IN_TERMINAL, TIMELINE_BINS = 48, 10, 1100
GALLERY_SIDE = 256
NARROWEST_GAP = 0.004  # of the timeline, so that a single lost frame shows
LABEL_WIDTH = 0.03  # of the timeline
SCORE_MEANING = (
    "The lesion score is the model's probability of any lesion in the frame. The percentage after "
    "a class is its probability of that class alone."
)


@dataclass(frozen=True)
class ExamSummary:
    """What `screen` found in one exam.

    Attributes:
        complete: Whether every part of the source was read. If not, `problems` says why.
        threshold: The lesion score from which frames are flagged, or None under the top-class rule.
        operating_point: What that rule achieved in cross-validation, if the model says.
        unlike_training: Whether the exam looks unlike the training frames, or None if unchecked.
        leaks: A sentence for each sign that the model learned from this exam.
        notes: What a reader must be told before trusting the findings.
        method: Sentences on the decision rule and what it achieved.
    """

    complete: bool
    problems: list[str]
    synthetic: bool
    frames: int
    flagged: int
    findings: int
    first_findings: list[Finding]
    threshold: float | None
    operating_point: OperatingPoint | None
    unlike_training: bool | None
    unlikeness: float | None
    leaks: list[str]
    notes: list[str]
    method: list[str]
    device: str
    written: list[Path]

    @property
    def headline(self) -> str:
        """The result in one sentence."""
        part = "" if self.complete else " that could be read"
        return (
            f"Of {counted(self.frames, 'frame')}{part}, the model flagged {self.flagged:,}, which "
            f"make {counted(self.findings, 'finding')}."
        )

    def blocks(self) -> list[Block]:
        """What the verb prints."""
        first = _listing("First findings", self.first_findings)
        return [Notes(self.notes), self.headline, " ".join(self.method), *first]


def write_outputs(exam: ScreenedExam, device: str) -> ExamSummary:
    """Write `frames.csv`, `findings.csv` and `report.html`."""
    folder, record = exam.folder, exam.record
    table = exam.finding_table()
    if record.problems:  # or else a program would read a short list as a clean exam
        table = pd.concat([table.astype(object), pd.DataFrame({"class": ["INCOMPLETE EXAM"]})])
    write_csv(folder.findings, table)
    write_csv(folder.frames, exam.frame_table())
    summary = ExamSummary(
        complete=not record.problems,
        problems=record.problems,
        synthetic=record.synthetic,
        frames=len(exam.numbers),
        flagged=int(exam.flagged.sum()),
        findings=len(exam.findings),
        first_findings=exam.findings[:IN_TERMINAL],
        threshold=exam.rule.threshold if exam.rule.kind == "threshold" else None,
        operating_point=record.achieved,
        unlike_training=record.unlike_training,
        unlikeness=record.unlikeness,
        leaks=record.leaks,
        notes=[*record.problem_notes, *record.model_notes],
        method=_rule_sentences(exam),
        device=device,
        written=[folder.frames, folder.findings, folder.report],
    )
    sections = [
        Section("Summary", [Notes(summary.notes), " ".join(summary.method), _timeline(exam)]),
        Section("Gallery", _gallery(exam)),
        Section("Findings", _listing("All findings", exam.findings)),
        Section("Method", _method(exam)),
    ]
    title = "Incomplete exam" if record.problems else "Screened exam"
    write_html(folder.report, title, sections, summary.headline, exam.classes)
    return summary


def _rule_sentences(exam: ScreenedExam) -> list[str]:
    point, figures = exam.record.achieved, exam.card.cross_validated
    if point is None or figures is None:
        return [str(exam.rule), "The model does not say what this achieved in cross-validation."]
    measured = "this rule"
    if exam.record.threshold is not None and point.threshold != exam.record.threshold:
        measured = f"the nearest threshold measured, {point.threshold:g},"
    return [
        str(exam.rule),
        f"In cross-validation, on {basis(figures)}, {measured} flagged "
        f"{percent(point.sensitivity)} percent of lesion frames and passed "
        f"{percent(point.specificity)} percent of normal ones.",
        f"At that rate it would flag {false_frames(point)} of {FRAMES_IN_AN_EXAM:,} normal frames.",
        *figures.notes,
    ]


def _method(exam: ScreenedExam) -> list[Block]:
    card, unlikeness = exam.card, exam.record.unlikeness
    likeness = (
        "The exam was not compared with the training frames: it is too short, or the model carries "
        "no summary of them."
        if unlikeness is None
        else f"The exam's distance from the training frames is {unlikeness:.2f}, where over 1 is "
        "unusual. A low distance does not show that the model works on this exam."
    )
    return [
        f"The model is {card.network} at {card.size} px{', in int8' if card.int8 else ''}.",
        "Neighbouring and near-identical flagged frames of one class are one finding. Times are "
        "those of playback, not of transit. The model misses lesions: a frame that is not flagged "
        "has not been shown to be normal.",
        likeness,
    ]


def _listing(title: str, findings: Sequence[Finding]) -> list[Block]:
    rows = [
        [
            str(finding.rank),
            str(finding.frame),
            clock(finding.time_s),
            f"{finding.label} ({finding.probability:.0%})",
            f"{finding.score:.3f}",
            f"{finding.frames[0]} to {finding.frames[-1]}",
            str(len(finding.frames)),
        ]
        for finding in findings
    ]
    header = ["Rank", "Frame", "Time", "Likeliest class", "Lesion score", "Frames", "Flagged"]
    return [Table(title, header, rows, SCORE_MEANING)] if rows else []


def unread_places(exam: ScreenedExam) -> list[tuple[int, int]]:
    """The first and last frame number of each stretch that was not read."""
    numbers = np.append(-1, exam.numbers)
    gaps = [(numbers[at] + 1, numbers[at + 1] - 1) for at in np.flatnonzero(np.diff(numbers) > 1)]
    elsewhere = [
        (first, last)
        for first, last in exam.record.unread
        if first > numbers[-1] or first in numbers  # the others are among the gaps
    ]
    return sorted((int(first), int(last)) for first, last in [*gaps, *elsewhere])


def _timeline(exam: ScreenedExam) -> Figure:
    numbers, unread = exam.numbers, unread_places(exam)
    starts = np.arange(0, len(numbers), math.ceil(len(numbers) / TIMELINE_BINS))
    note = "The highest lesion score around each frame. Numbers are the findings' ranks."
    if unread:
        note += " Hatched stretches were not read; those of unknown place are drawn at the end."
    with drawing(figure := Figure("Timeline", b"", note=note, wide=True), (11, 2.5)) as axes:
        highest = np.maximum.reduceat(exam.lesion_score, starts)
        axes.stairs(highest, [*numbers[starts], numbers[-1] + 1], fill=True, color="#1f5fa8")
        if exam.rule.kind == "threshold":
            axes.axhline(exam.rule.threshold, color="0.5", linewidth=0.8, linestyle="--")
        for frame, ranks in _rank_labels(exam.findings[:IN_TERMINAL], int(numbers[-1])):
            axes.text(frame, 1.02, ranks, ha="center", color="#a8431f")
        if unread:
            least = NARROWEST_GAP * numbers[-1]
            spans = [(first, max(last + 1 - first, least)) for first, last in unread]
            style = {"facecolor": "#fbe3dc", "edgecolor": "#a8431f", "hatch": "////"}
            axes.broken_barh(spans, (0, 1), gid="not-read", **style)  # type: ignore[arg-type]
        axes.set(xlabel="Frame", ylabel="Lesion score", ylim=(0, 1.12), xmargin=0)
        _add_times(axes, exam.scores.frames.dropna(subset="time_s"))
    return figure


def _rank_labels(findings: Sequence[Finding], last_frame: int) -> list[tuple[float, str]]:
    """Where to write the ranks. Findings too close to be told apart share a label, as in "6, 7"."""
    ordered = sorted(findings, key=lambda finding: finding.frame)
    frames, ranks = (
        np.array([(finding.frame, finding.rank) for finding in ordered]).reshape(-1, 2).T
    )
    breaks = np.flatnonzero(np.diff(frames) > LABEL_WIDTH * last_frame) + 1
    return [
        (float(near.mean()), ", ".join(map(str, their_ranks)))
        for near, their_ranks in zip(np.split(frames, breaks), np.split(ranks, breaks), strict=True)
        if len(near)
    ]


def _add_times(axes: Axes, timed: pd.DataFrame) -> None:
    if len(timed) > 1:
        marks = timed.iloc[np.unique(np.linspace(0, len(timed) - 1, 9).round().astype(int))]
        top = axes.secondary_xaxis("top")
        top.set_xticks(marks["frame"], [clock(seconds) for seconds in marks["time_s"]])
        top.set_xlabel("Playback time (minutes:seconds)")


def _gallery(exam: ScreenedExam) -> list[Block]:
    """The first findings, and the best one of each class that would otherwise have no picture."""
    if not exam.findings:
        return []
    best_of_class = {finding.label: finding for finding in reversed(exam.findings)}
    later = [finding for finding in best_of_class.values() if finding.rank > IN_GALLERY]
    shown = [*exam.findings[:IN_GALLERY], *sorted(later, key=lambda finding: finding.rank)]
    sentences = [SCORE_MEANING]
    if len(shown) < len(exam.findings):
        sentences.insert(
            0,
            f"Only {len(shown)} of the {len(exam.findings):,} findings are pictured: the first "
            f"{IN_GALLERY}, and the best of each other class. The table below lists them all, and "
            "`crohnlab review` shows each one.",
        )
    if exam.has_maps:
        sentences.append(map_legend().meaning)
    return [" ".join(sentences), *in_parallel(partial(_tile, exam), shown)]


def _tile(exam: ScreenedExam, finding: Finding) -> Figure:
    frame, overlay = decode(exam.folder.picture(finding.frame)[0]), exam.overlay(finding.frame)
    sheet = Image.fromarray(frame if overlay is None else np.hstack([frame, overlay]))
    sheet = ImageOps.contain(sheet, (2 * GALLERY_SIDE, GALLERY_SIDE))
    when = "" if finding.time_s is None else f" at {clock(finding.time_s)}"
    title = (
        f"{finding.rank}. {finding.label} ({finding.probability:.0%}), frame {finding.frame}{when}"
    )
    note = (
        f"Lesion score {finding.score:.3f}. {counted(len(finding.frames), 'flagged frame')}, from "
        f"{finding.frames[0]} to {finding.frames[-1]}."
    )
    return Figure(title, encode_image(np.asarray(sheet), "JPEG"), "image/jpeg", note)
