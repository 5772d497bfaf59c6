"""What a reader's page is told. Whatever a mode must not see is left out here, not in the page."""

from dataclasses import dataclass, field

import numpy as np

from crohnlab.exam.clinical_scores import STENOSIS, TERTILE, Weights
from crohnlab.exam.pictures import MapLegend, map_legend
from crohnlab.files.images import encode_image
from crohnlab.review.activity import Activity, read_activity
from crohnlab.review.content import ExamContent
from crohnlab.review.lesions import lesions_of
from crohnlab.review.readers import (
    AIDED,
    ANNOTATE,
    ARMS,
    ASSISTED,
    BLIND,
    CONSENSUS,
    READS_WHOLE_EXAM,
    SEES_MODEL,
    UNAIDED,
    NotAvailable,
    Reader,
)
from crohnlab.review.rules import Rules
from crohnlab.review.saved_work import SavedWork, saved_work
from crohnlab.review.session import CONTEXT, Review
from crohnlab.review.spans import WHOLE_EXAM, Span, spans_of
from crohnlab.review.vocabulary import Vocabulary

TIMELINE_BINS = 1400
QUEUES = {
    ANNOTATE: ["in-order"],
    BLIND: ["shuffled"],
    CONSENSUS: ["discordant"],
    ASSISTED: ["findings", "worth-labelling", "in-order"],
    UNAIDED: ["in-order"],
    AIDED: ["findings", "in-order"],
}


@dataclass(frozen=True)
class FindingView:
    """A finding. `label` is its class in the study's words, or None if the study lacks it."""

    frame: int
    spans: list[Span]
    label: str | None
    title: str
    probability: float


@dataclass(frozen=True)
class ModelView:
    """What the model made of the exam. `scores` has the highest in each bin of the timeline."""

    findings: list[FindingView]
    scores: list[float]
    legend: MapLegend | None


@dataclass(frozen=True)
class ReadingView:
    """All that a page needs to open a reading."""

    reader: str
    mode: str
    exam: str
    frames: list[Span]
    classes: list[tuple[str, str]]  # each label and its full name, the normal class first
    queues: list[str]
    notices: list[str]
    can_finish: bool
    is_paired: bool
    model: ModelView | None
    activity: Activity
    work: SavedWork
    context: int = CONTEXT
    lewis: dict[str, Weights] = field(default_factory=lambda: TERTILE | {"stenosis": STENOSIS})


@dataclass(frozen=True)
class Queue:
    """Frames in the order in which they are read. The panel is also told what it waits for."""

    frames: list[int]
    waiting: int = 0
    awaited: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Opinion:
    """Someone else's answer and note, as the panel sees them."""

    reader: str
    labels: list[str]
    note: str


@dataclass(frozen=True)
class FrameView:
    """What there is to know of a frame beyond the reader's own work."""

    time_s: float | None
    opinions: list[Opinion] = field(default_factory=list)
    settled_by: Opinion | None = None
    probabilities: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class LesionView:
    """One line of a reader's list of their own lesions."""

    first: int
    last: int
    frame: int
    title: str


def reading_view(review: Review, reader: Reader) -> ReadingView:
    """Describe a reading, with all that has been saved of it."""
    with review.open_as(reader) as records:
        settings, activity = records.settings(), read_activity(records, reader)
        work = saved_work(records, reader, WHOLE_EXAM)
    sees_model = reader.mode in SEES_MODEL
    record = review.exam.finished_record()
    return ReadingView(
        reader=reader.name,
        mode=reader.mode,
        exam=settings.name or review.code,
        frames=spans_of(review.content.numbers),
        classes=list(settings.vocabulary.titles.items()),
        queues=QUEUES[reader.mode],
        notices=[*record.problem_notes, *(record.model_notes if sees_model else [])],
        can_finish=reader.mode in READS_WHOLE_EXAM,
        is_paired=reader.mode in ARMS,
        model=_model_view(review.content, settings.vocabulary) if sees_model else None,
        activity=activity,
        work=work,
    )


def _bin_starts(frame_count: int) -> np.ndarray:
    return np.unique(np.arange(TIMELINE_BINS) * frame_count // TIMELINE_BINS)


def _model_view(content: ExamContent, vocabulary: Vocabulary) -> ModelView:
    screened, findings = content.screened, []
    known = {name: vocabulary.classes.find(name) for name in screened.classes}
    for finding in screened.findings:
        label = known[finding.label]
        title = vocabulary.titles[label] if label else finding.label
        spans = spans_of(finding.frames)
        findings.append(FindingView(finding.frame, spans, label, title, finding.probability))
    highest = np.maximum.reduceat(screened.lesion_score, _bin_starts(len(content.numbers)))
    return ModelView(
        findings, highest.round(3).tolist(), map_legend() if screened.has_maps else None
    )


def colour_bar(review: Review) -> list[str]:
    """The mean colour of each bin of the timeline, for CSS. No model has a part in it."""
    colours = review.content.colours
    starts = _bin_starts(len(colours))
    means = (
        np.add.reduceat(colours, starts, dtype=float) / np.diff([*starts, len(colours)])[:, None]
    )
    return [f"#{rgb.tobytes().hex()}" for rgb in means.round().astype(np.uint8)]


def queue(review: Review, reader: Reader, name: str) -> Queue:
    """One of the queues that the reader's mode has."""
    if name not in QUEUES[reader.mode]:
        raise NotAvailable
    content = review.content
    if name == "in-order":
        return Queue(content.numbers)
    if name == "findings":
        return Queue([finding.frame for finding in content.screened.findings])
    if name == "worth-labelling":
        return Queue(content.worth_labelling)
    with review.open_as(reader) as records:
        rules = Rules(records)
        if name == "discordant":
            return Queue(rules.discordant, *rules.waiting(review.record.frames))
        # The whole exam is shuffled, so that choosing more frames keeps the order.
        order = np.random.default_rng(reader.seed).permutation(content.numbers).tolist()
        return Queue(rules.asked_of(reader, order))


def frame_view(review: Review, reader: Reader, frame: int) -> FrameView:
    """Describe a frame. To show the panel its answers is to lock them."""
    content = review.content
    row = content.row(frame)
    time_s = None if np.isnan(content.times[row]) else float(content.times[row])
    if reader.mode in SEES_MODEL:
        screened, classes = content.screened, review.store.settings().vocabulary.classes
        names = [classes.find(name) or name for name in screened.classes]
        shares = screened.scores.probabilities[row].round(4).tolist()
        return FrameView(time_s, probabilities=dict(zip(names, shares, strict=True)))
    if reader.mode != CONSENSUS:
        return FrameView(time_s)
    with review.open_as(reader, write=True) as records:
        rules = Rules(records, (frame, frame))
        if not rules.discordant:
            return FrameView(time_s)
        rules.show_to_panel([frame])

        def opinion(other: Reader, labels: list[str]) -> Opinion:
            return Opinion(other.name, labels, records.notes(other, rules.span).get(frame, ""))

        opinions = [opinion(other, answer.labels) for other, answer in rules.votes.get(frame, [])]
        colleague, answer = rules.settlements.get(frame, (reader, None))
        if answer is None or colleague.id == reader.id:
            return FrameView(time_s, opinions)
        return FrameView(time_s, opinions, opinion(colleague, answer.labels))


def overlay(review: Review, reader: Reader, frame: int) -> bytes:
    """A frame under the model's map, as JPEG."""
    review.content.row(frame)
    if reader.mode not in SEES_MODEL or (pixels := review.content.screened.overlay(frame)) is None:
        raise NotAvailable
    return encode_image(pixels, "JPEG")


def own_work(review: Review, reader: Reader) -> SavedWork:
    """All that the reader has saved."""
    with review.open_as(reader) as records:
        return saved_work(records, reader, WHOLE_EXAM)


def own_mask(review: Review, reader: Reader, frame: int) -> bytes:
    """The reader's mask on a frame, as PNG."""
    review.content.row(frame)
    with review.open_as(reader) as records:
        if (png := records.mask(reader, frame)) is None:
            raise NotAvailable
        return png


def own_lesions(review: Review, reader: Reader) -> list[LesionView]:
    """The lesions that the reader's answers add up to."""
    with review.open_as(reader) as records:
        vocabulary, answers = records.settings().vocabulary, Rules(records).answers_on_view(reader)
    labels = {frame: answer.labels for frame, answer in answers.items()}
    return [
        LesionView(
            lesion.frames[0],
            lesion.frames[-1],
            lesion.middle,
            vocabulary.spelled_out(lesion.labels),
        )
        for lesion in lesions_of(labels, vocabulary)
    ]
