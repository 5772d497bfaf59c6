"""A screened exam's tables and report. None of them names the video, which may name the patient."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from crohnlab.exam.pictures import decode, with_map
from crohnlab.exam.record import INCOMPLETE_NOTE
from crohnlab.exam.screened import ScreenedExam
from crohnlab.files.images import encode_image
from crohnlab.files.sheets import write_csv
from crohnlab.reporting.document import Block, Figure, Notes, Section, Table
from crohnlab.reporting.html import write_html
from crohnlab.reporting.plots import drawing

IN_GALLERY, IN_TERMINAL, TIMELINE_BINS = 48, 10, 1100
GALLERY_SIDE = 256


def problem_notes(record: Any) -> list[str]:  # TRANSITIONAL: use record.problem_notes
    return [INCOMPLETE_NOTE, *record["problems"]] if record["problems"] else []


def write_outputs(exam: ScreenedExam) -> dict[str, Any]:
    """Write the two tables and the report. Gives a summary."""
    folder, card, problems = exam.folder, vars(exam.card), exam.record.problems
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
            axes.text(finding.frame, 1.02, str(rank), ha="center", color="#a8431f")
        axes.set(xlabel="Frame", ylabel="Lesion score", ylim=(0, 1.12), xmargin=0)
    return figure


def with_activation(jpeg: bytes, activation: bytes) -> np.ndarray:  # TRANSITIONAL
    return with_map(decode(jpeg), decode(activation), 1)


def _tile(exam: ScreenedExam, finding: dict[Any, Any]) -> Figure:
    jpeg, activation = exam.folder.picture(finding["frame"])
    views: Sequence[np.ndarray] = [decode(jpeg)]
    if activation:
        views = [*views, with_map(decode(jpeg), decode(activation), finding["score"])]
    sheet = Image.fromarray(np.hstack(views))
    sheet.thumbnail((2 * GALLERY_SIDE, GALLERY_SIDE))
    title = "{rank}. {class}, score {score:.3f}, frame {frame}".format(**finding)
    note = "Flagged: {frames}, from frame {first_frame} to {last_frame}.".format(**finding)
    return Figure(title, encode_image(np.asarray(sheet), "JPEG"), "image/jpeg", note)
