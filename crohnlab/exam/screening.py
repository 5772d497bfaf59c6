"""One pass over an exam: mask each frame, score it and keep it. Running it again resumes."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from filelock import Timeout

from crohnlab.errors import Busy, UserError, listed
from crohnlab.exam.card import ModelCard
from crohnlab.exam.field_of_view import FieldOfView, find_field_of_view
from crohnlab.exam.folder import EMBEDDING_TYPE, PROBABILITY_TYPE, ExamFolder, StoredFrame
from crohnlab.exam.likeness import shorten
from crohnlab.exam.model import ExportedModel
from crohnlab.exam.pictures import mean_colour
from crohnlab.exam.record import ExamRecord
from crohnlab.exam.source import Frame, Shape, Source
from crohnlab.exam.sources import open_source
from crohnlab.files.atomic import remove_abandoned
from crohnlab.files.parallel import in_parallel
from crohnlab.files.privacy import lock_file
from crohnlab.progress import progress

log = logging.getLogger(__name__)

FRAMES_PER_COMMIT = 256
FIELDS_REMEMBERED = 16
JPEG_QUALITY = (cv2.IMWRITE_JPEG_QUALITY, 92)


def prepare_exam(
    source: Path, out: Path, whole_frame: bool = False, one_exam: bool = False
) -> ExamFolder:
    """Mask a video or a folder of images into the folder `out` for reading, with no model."""
    frames, exam = open_source(source, one_exam), ExamFolder(out)
    with claim(exam, source):
        screen(frames, None, exam, whole_frame)
    return exam


def refuse_out_in_source(out: Path, source: Path) -> None:
    """Outputs among the frames would be taken for a part of the exam."""
    if out.resolve().is_relative_to(source.resolve()):
        raise UserError(f"--out {out} is inside what is screened. Choose another folder.")


@contextmanager
def claim(exam: ExamFolder, source: Path) -> Iterator[None]:
    """Hold an exam's folder for this process. A folder with the user's own files is refused."""
    refuse_out_in_source(exam.path, source)
    ours = (exam.database, exam.frames, exam.findings, exam.report)
    if not exam.exists() and (clashes := [path.name for path in ours if path.exists()]):
        raise UserError(
            f"{exam.path} is not an exam, and its {listed(clashes)} would be overwritten. Choose "
            "another folder with --out."
        )
    try:
        lock = lock_file(exam.path / ".lock").acquire(blocking=False)
    except Timeout:
        raise Busy(f"Another process is screening into {exam.path}. Wait for it.") from None
    with lock:
        remove_abandoned(exam.path)
        yield


def screen(
    source: Source, model: ExportedModel | None, exam: ExamFolder, whole_frame: bool
) -> ExamRecord:
    """Store every frame in a claimed folder. Without a model, the frames are only masked."""
    record = ExamRecord("started", source.fingerprint, whole_frame)
    if model:
        record = replace(record, model=model.checksum, card=model.card)
    if exam.exists():
        wanted, record = record, exam.read_record()
        _refuse_another_exam(exam, record, wanted)
    if record.state == "started":
        _store_frames(source, model, exam, record)
        if not exam.exists():
            raise UserError(f"No frame of {source.path} can be read. Copy or export it again.")
    # A finished exam gains a problem if, say, files that cannot be read have joined its folder.
    problems = list(dict.fromkeys([*record.problems, *source.problems]))
    finished = replace(
        record,
        state="incomplete" if problems else "complete",
        frames=len(exam.numbers()),
        problems=problems,
        unread=record.unread or source.unread,
    )
    if finished != record:
        exam.write_record(finished)
    return finished


def _refuse_another_exam(exam: ExamFolder, stored: ExamRecord, wanted: ExamRecord) -> None:
    same_model = stored.model == wanted.model
    if stored.state != "started" and stored.card and wanted.card:
        same_model = stored.card.scores_like(wanted.card)  # a new export may bring a better curve
    alike = {
        "source": stored.source == wanted.source,
        "choice of --whole-frame": stored.whole_frame == wanted.whole_frame,
        "model": same_model,
    }
    if changed := [name for name, is_same in alike.items() if not is_same]:
        raise UserError(
            f"{exam.path} holds an exam with another {listed(changed)}. Choose another folder "
            "with --out."
        )


def _store_frames(
    source: Source, model: ExportedModel | None, exam: ExamFolder, record: ExamRecord
) -> None:
    cv2.setNumThreads(0)  # the frames are already spread over the cores
    kept = []
    if exam.exists():
        exam.create_database()
        kept = exam.numbers()
    if kept:
        log.info("Resuming after frame %s.", f"{kept[-1]:,}")
    frames = source.frames(kept[-1] + 1 if kept else 0, set(kept))
    pairs = _with_fields(source, frames, record.whole_frame)
    stored = in_parallel(lambda pair: _process(*pair, model), pairs)
    bar = iter(progress(stored, "Screening", source.expected, initial=len(kept), unit="frame"))
    while batch := list(islice(bar, FRAMES_PER_COMMIT)):
        if not exam.exists():  # only now, so that a refused source leaves the folder free
            exam.write_record(record)
            exam.create_database()
        exam.add(batch)


def _with_fields(
    source: Source, frames: Iterator[Frame], whole_frame: bool
) -> Iterator[tuple[Frame, FieldOfView]]:
    fields: dict[Shape, FieldOfView] = {}
    for frame in frames:
        if (shape := frame.pixels.shape[:2]) not in fields:
            if len(fields) == FIELDS_REMEMBERED:
                fields.clear()
            fields[shape] = FieldOfView.whole(*shape) if whole_frame else _field_of(source, frame)
        yield frame, fields[shape]


def _field_of(source: Source, frame: Frame) -> FieldOfView:
    """The field of view of the source's frames that have this one's size."""
    samples = source.samples(frame.pixels.shape[:2]) or [frame.pixels]
    if (field := find_field_of_view(samples)) is None:
        raise UserError(
            f"{source.path} shows no lit field of view at frame {frame.number:,}. If its frames "
            "carry no text, screen them unmasked with --whole-frame."
        )
    if field.hides_mucosa(samples):
        source.report(
            "Bowel is in view outside the one field of view that was read, as when two cameras "
            "stand side by side or the picture moves. Export each camera as a file of its own, or "
            "screen the frames unmasked with --whole-frame."
        )
    return field


def _process(frame: Frame, field: FieldOfView, model: ExportedModel | None) -> StoredFrame:
    view = field.cut(frame.pixels)
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(view, cv2.COLOR_RGB2BGR), JPEG_QUALITY)[1].tobytes()
    masked = StoredFrame(frame.number, frame.time_s, frame.name, jpeg, mean_colour(view))
    if model is None:
        return masked
    outputs = model(model.like_training_frames(view))
    if not np.isfinite(scores := outputs["probabilities"]).all():
        raise UserError(f"{model.path} gives no score for frame {frame.number}. Export it again.")
    activation = outputs.get("activation")
    return replace(
        masked,
        probabilities=scores.astype(PROBABILITY_TYPE).tobytes(),
        embedding=shorten(outputs["embedding"]).astype(EMBEDDING_TYPE).tobytes(),
        activation=None if activation is None else _lesion_map(activation, scores, model.card),
    )


def _lesion_map(activation: np.ndarray, scores: np.ndarray, card: ModelCard) -> bytes:
    """Where the likeliest lesion class outweighs normal, from its least to its most."""
    negative = card.negative_index
    lesion = np.where(np.arange(len(scores)) == negative, -1, scores).argmax()
    evidence = activation[lesion] - activation[negative]
    evidence = (evidence - evidence.min()) / (np.ptp(evidence) or 1)
    # The map covers the model's input, whose margins the kept frame lacks.
    height, width = evidence.shape
    left, top, right, bottom = card.field_box
    shift = [
        [right - left, 0, width * left + (right - left - 1) / 2],
        [0, bottom - top, height * top + (bottom - top - 1) / 2],
    ]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    evidence = cv2.warpAffine(
        evidence, np.array(shift), (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return cv2.imencode(".png", (255 * evidence).round().astype(np.uint8))[1].tobytes()
