"""The clinician's report of one reading, as one page of HTML that prints on A4."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

import jinja2
import numpy as np

from crohnlab import __version__
from crohnlab.data.classes import INCONCLUSIVE
from crohnlab.review.changes import LANDMARKS
from crohnlab.review.content import ExamContent
from crohnlab.review.readers import SEES_MODEL, Reader
from crohnlab.review.rules import Rules
from crohnlab.review.scores import TITLES
from crohnlab.review.session import Review
from crohnlab.review.sittings import sitting_of
from crohnlab.review.spans import describe, spans_of

MAX_PICTURES = 200


@dataclass(frozen=True)
class Tile:
    """A lesion or a landmark in the report. `picture` is a JPEG in base64, or empty."""

    title: str
    where: str
    picture: str
    notes: list[str]


def reading_report(review: Review, reader: Reader) -> str:
    """What one reader found in an exam, how much of it they saw, and the scores that they gave."""
    content = review.content
    with review.store.open() as records:
        rules, settings, notes = Rules(records), records.settings(), records.notes(reader)
        sitting, answers = sitting_of(rules, reader), rules.counted(reader)
    lesions = [
        Tile(
            settings.vocabulary.spelled_out(lesion.labels),
            _where(content, lesion.frames),
            _picture(content, lesion.middle) if place < MAX_PICTURES else "",
            [notes.pop(frame) for frame in lesion.frames if frame in notes],
        )
        for place, lesion in enumerate(sitting.lesions)
    ]
    marks = [(LANDMARKS[name], frame) for name, frame in sitting.landmarks.items()]
    landmarks = [
        Tile(title.capitalize(), _where(content, [frame]), _picture(content, frame), [])
        for title, frame in sorted(marks, key=lambda mark: mark[1])
    ]
    doubts = [frame for frame, answer in answers.items() if answer.most_severe == INCONCLUSIVE]
    sees_model = reader.mode in SEES_MODEL
    findings = content.screened.findings if sees_model else []
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("crohnlab.review", "."), autoescape=True, trim_blocks=True
    )
    return environment.get_template("report.html.jinja").render(
        title=settings.name or review.code,
        settings=settings,
        sitting=sitting,
        frame_count=review.record.frames,
        warnings=[*review.record.problem_notes, *(review.record.model_notes if sees_model else [])],
        sees_model=sees_model,
        findings=len(findings),
        undecided=sum(not answers.keys() >= set(finding.frames) for finding in findings),
        lesions=lesions,
        max_pictures=MAX_PICTURES,
        landmarks=landmarks,
        doubts=[_where(content, range(first, last + 1)) for first, last in spans_of(doubts)],
        notes=[(_where(content, [frame]), text) for frame, text in notes.items()],
        score_titles=TITLES,
        version=__version__,
    )


def _where(content: ExamContent, frames: Sequence[int]) -> str:
    seconds = content.times[content.row(frames[0])]
    if np.isnan(seconds):
        return describe(frames)
    minutes, second = divmod(int(seconds), 60)
    return f"{describe(frames)}, at {minutes // 60}:{minutes % 60:02}:{second:02}"


def _picture(content: ExamContent, frame: int) -> str:
    return base64.b64encode(content.jpeg(frame)).decode()
