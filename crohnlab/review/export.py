"""Exams' readings as a study that `agreement`, `labels` and `fit` read."""

import io
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from crohnlab.data.classes import CROHN_CLASSES, INCONCLUSIVE
from crohnlab.data.readers.label_versions import label_versions
from crohnlab.data.readers.readings import CONSENSUS, INDEPENDENT, SELECTOR, parse_readings
from crohnlab.errors import UserError, listed
from crohnlab.exam.clinical_scores import SCORES
from crohnlab.exam.folder import ExamFolder
from crohnlab.files.atomic import write_bytes, write_json
from crohnlab.files.formats import FORMAT_VERSION
from crohnlab.files.images import write_image
from crohnlab.files.sheets import write_csv
from crohnlab.review.session import Review
from crohnlab.review.store import Reader

PHASES = {
    "annotate": SELECTOR,
    "blind": INDEPENDENT,
    "assisted": INDEPENDENT,
    "consensus": CONSENSUS,
}
MARKER = "export.json"
STRETCHES = 20
ONE_EXAM_NOTE = (
    "All frames come from one exam, so the groups are stretches of it. A test on them says "
    "nothing about a new patient: export several exams together for that."
)


def export_study(exams: Sequence[ExamFolder], out: Path) -> dict[str, Any]:
    reviews = {}
    for exam in exams:
        review = Review(exam)
        if (video := f"exam-{review.record['source'][:8]}") in reviews:
            raise UserError(f"{exam.path} holds the same frames as another exam given. Keep one.")
        reviews[video] = review
    if out.exists() and any(out.iterdir()) and not (out / MARKER).exists():
        raise UserError(f"{out} has other files in it. Give --export a new folder.")
    rows = [row for video, review in reviews.items() for row in _readings(video, review)]
    if not rows:
        raise UserError(f"{listed(exam.path for exam in exams)} has no readings yet.")
    write_json(out / MARKER, {"format": FORMAT_VERSION, "videos": list(reviews)})
    readings = pd.DataFrame(rows)
    manifest = readings.drop_duplicates("image").sort_values(["video", "frame"])
    manifest = manifest[["image", "video", "frame"]].join(_labels(readings, out), on="image")
    masks = []
    for video, review in reviews.items():
        masks += _write_pictures(review, manifest[manifest["video"] == video], out)
        for reader in review.store.readers():
            _write_reader(out, video, review, reader)
    manifest["mask"] = pd.Series(dict(masks), dtype=str).reindex(manifest["image"]).to_numpy()
    if len(reviews) == 1:
        stretch = np.arange(len(manifest)) * STRETCHES // len(manifest)
        manifest = manifest.drop(columns="video").assign(group=[f"stretch{n + 1}" for n in stretch])
        readings = readings.drop(columns="video").join(
            manifest.set_index("image")["group"], on="image"
        )
    write_csv(out / "readings.csv", readings)
    write_csv(out / "manifest.csv", manifest)
    labelled = ~manifest["label"].isin(["", INCONCLUSIVE])
    notes = [ONE_EXAM_NOTE] * (len(reviews) == 1)
    if waiting := (manifest["label"] == "").sum():
        notes.append(f"{waiting:,} frames have no label until their consensus.")
    counts = {"readings": len(readings), "frames": len(manifest), "labelled": int(labelled.sum())}
    return counts | {"notes": notes, "out": out}


def _image_names(video: str, review: Review) -> dict[int, str]:
    """A frame from a folder keeps its stem, by which `data.readings` finds the original."""
    frames = review.scores.frames
    names = [f"{frame:06}" for frame in review.numbers]
    if frames["name"].notna().all():
        stems = [str(PurePosixPath(name).with_suffix("")) for name in frames["name"]]
        is_inside = not any(name.startswith("/") or ".." in name.split("/") for name in stems)
        names = stems if len(set(stems)) == len(stems) and is_inside else names
    return {n: f"images/{video}/{name}.jpg" for n, name in zip(review.numbers, names, strict=True)}


def _readings(video: str, review: Review) -> list[dict[str, Any]]:
    names = _image_names(video, review)
    return [
        {
            "image": names[frame],
            "reader": reader.name,
            "label": ";".join(answer.labels),
            "phase": str(PHASES[reader.mode]),
            "mode": "assisted" if reader.mode == "assisted" else "blind",
            "video": video,
            "frame": frame,
            "note": answer.note,
            "time": answer.at,
        }
        for reader in review.store.readers()
        for frame, answer in review.store.answers(reader).items()
    ]


def _labels(readings: pd.DataFrame, out: Path) -> pd.DataFrame:
    """By image, the latest phase's label. Assisted readings count only where no other exists."""
    found = []
    for mode in ("blind", "assisted"):
        table = readings.loc[readings["mode"] == mode, ["image", "reader", "label", "phase"]]
        if table.empty:
            continue
        table.attrs["path"] = out / "readings.csv"
        parsed = parse_readings(table, CROHN_CLASSES)
        versions = label_versions(parsed)
        for phase in sorted(versions.filter(like="phase"), reverse=True):
            labels = versions[phase]
            kept = labels != ""
            if phase == "phase3":  # a frame that still awaits its consensus has no label
                kept |= parsed.answers.groupby("image")["label"].nunique().reindex(labels.index) > 1
            labels = labels[kept]
            source = "assisted" if mode == "assisted" else phase
            found.append(pd.DataFrame({"label": labels, "label_source": source}))
    labels = pd.concat(found)
    return labels[~labels.index.duplicated()]


def _write_pictures(review: Review, frames: pd.DataFrame, out: Path) -> list[tuple[str, str]]:
    """Gives the images that have a mask: the consensus's, or else the mean of the readers'."""
    painted = [(one, review.store.masked_frames(one)) for one in review.store.readers()]
    masks = []
    for image, frame in zip(frames["image"], frames["frame"], strict=True):
        if not (out / image).exists():
            write_bytes(out / image, review.jpeg(frame))
        painters = [reader for reader, own in painted if frame in own]
        if painters := [one for one in painters if one.mode == "consensus"] or painters:
            layers = [Image.open(io.BytesIO(review.mask(one, frame))) for one in painters]
            mean = np.mean([np.asarray(layer.getchannel("A")) for layer in layers], axis=0)
            name = "masks" + image.removeprefix("images").removesuffix(".jpg") + ".png"
            write_image(out / name, np.ceil(mean).astype(np.uint8))
            masks.append((image, name))
    return masks


def _write_reader(out: Path, video: str, review: Review, reader: Reader) -> None:
    """One JSON file for each video and reader, like those of the thesis's annotation tool."""
    content = {
        "format": FORMAT_VERSION,
        "video": video,
        "reader": reader.name,
        "mode": reader.mode,
        "annotations": [
            {"frame": frame, "labels": one.labels, "note": one.note, "time": one.at}
            for frame, one in review.store.answers(reader).items()
        ],
        "scores": {
            name: {"descriptors": descriptors, **SCORES[name](descriptors)}
            for name, descriptors in review.store.descriptors(reader).items()
        },
    }
    write_json(out / "annotations" / f"{video}-reader{reader.id}.json", content)
