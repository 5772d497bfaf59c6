"""A capsule-like video: scenes that turn slowly, a few lesions, and a name and clock burned in."""

from collections.abc import Container, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
import pandas as pd

from crohnlab.data.classes import NORMAL
from crohnlab.errors import check_range
from crohnlab.files.atomic import atomic_file
from crohnlab.files.sheets import write_csv
from crohnlab.synthetic.frames import LESIONS, draw_frame, patient_colour

FRAMES_PER_SCENE, SCENES_PER_LESION = 8, 12
RATE = 25
MARGIN = 1 / 16  # of the field of view, on each side
FLICKER = (0, 1, 4, 7)  # the frames of its scene in which a flickering lesion is in view
MOST_EXAMS = 1000


class _Shot(NamedTuple):
    label: str
    scene: int  # which mucosa is drawn
    age: int  # how many frames the scene has turned for


def as_exported(view: np.ndarray, number: int) -> np.ndarray:
    """A field of view as reader software exports it: on black, with text in the corners."""
    margin = round(MARGIN * len(view))
    frame = np.pad(view, ((margin, margin), (margin, margin), (0, 0)))
    clock = f"{number // 7200:02}:{number // 120 % 60:02}:{number // 2 % 60:02}"
    scale, white = len(view) / 800, (255, 255, 255)
    for text, baseline in ((clock, margin), ("SYNTHETIC", len(frame) - margin // 3)):
        cv2.putText(frame, text, (2, baseline), cv2.FONT_HERSHEY_SIMPLEX, scale, white)
    return frame


def write_video(path: Path, frames: Iterable[np.ndarray], codec: str = "mpeg2video") -> None:
    """Encode uint8 RGB frames (H, W, 3). The suffix, .mpg, .avi or .mp4, chooses the container."""
    kind = {".mpg": "mpeg", ".avi": "avi", ".mp4": "mp4"}[path.suffix]
    with atomic_file(path) as file, av.open(file, "w", kind) as container:
        options = {"qmin": "2", "qmax": "2"} if codec.startswith("mpeg") else {"preset": "veryfast"}
        stream = container.add_stream(codec, RATE, options)
        assert isinstance(stream, av.VideoStream)
        for number, pixels in enumerate(frames):
            if number == 0:
                encoder = stream.codec_context
                encoder.height, encoder.width = (side // 2 * 2 for side in pixels.shape[:2])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())


def synthesize_exam(folder: Path, count: int, size: int, seed: int) -> None:
    """`exam.mpg`, of a patient who is not in the study, and each frame's label in `exam.csv`."""
    rng = np.random.default_rng([seed, 9])
    colour, scenes = patient_colour(rng), np.arange(count) // FRAMES_PER_SCENE
    lesions = rng.choice(list(LESIONS), scenes[-1] + 1)
    labels = np.where(scenes % SCENES_PER_LESION == SCENES_PER_LESION // 2, lesions[scenes], NORMAL)

    shots = (
        _Shot(label, number - number % FRAMES_PER_SCENE, number % FRAMES_PER_SCENE)
        for number, label in enumerate(labels)
    )
    write_video(folder / "exam.mpg", _film(shots, size, colour, [seed, 9]))
    write_csv(folder / "exam.csv", pd.DataFrame({"frame": range(count), "label": labels}))


def synthesize_cohort(folder: Path, exams: int, size: int, seed: int) -> None:
    """Short exams in `cohort/`, of patients who are not in the study, and their `lesions.csv`.

    Every third exam is normal. Each of the others has a steady lesion, one that flickers in and out
    of view, one that returns, and a stenosis that touches an erythema. The first two exams of every
    six are one patient's.
    """
    check_range("--cohort", exams, 1, MOST_EXAMS)
    rows = []
    for index in range(exams):
        rng, name = np.random.default_rng([seed, 10, index]), f"exam{index + 1:02}"
        patient = index - 1 if index % 6 == 1 else index
        colour = patient_colour(np.random.default_rng([seed, 11, patient]))
        shots, sightings = _plan_exam(rng, is_normal=index % 3 == 2)
        write_video(
            folder / "cohort" / f"{name}.mpg", _film(shots, size, colour, [seed, 10, index])
        )
        identity = {"exam": name, "patient": f"synthetic{seed}-c{patient + 1:03}"}
        rows += [identity | sighting for sighting in sightings or [{"label": NORMAL}]]
    columns = ["exam", "patient", "lesion", "first_frame", "last_frame", "label"]
    write_csv(folder / "lesions.csv", pd.DataFrame(rows, columns=columns, dtype=object))


def _plan_exam(
    rng: np.random.Generator, is_normal: bool
) -> tuple[list[_Shot], list[dict[str, object]]]:
    """The shots in order, and a row for each time that a lesion is in view."""
    steady, flickering, returning = rng.choice(list(LESIONS), 3).tolist()
    episodes = [
        [("returning", returning)],
        [("steady", steady)],
        [("flickering", flickering)],
        [("touching-mild", "E"), ("touching-severe", "S")],
    ]
    episodes = [*(episodes[at] for at in rng.permutation(len(episodes))), episodes[0]]
    shots: list[_Shot] = []
    sightings: list[dict[str, object]] = []
    scenes: dict[str, int] = {}

    def add_scene(
        label: str, scene: int, in_view: Container[int] = range(FRAMES_PER_SCENE)
    ) -> None:
        shots.extend(
            _Shot(label if age in in_view else NORMAL, scene, age)
            for age in range(FRAMES_PER_SCENE)
        )

    for episode in episodes:
        for _ in range(rng.integers(1, 4)):
            add_scene(NORMAL, len(shots))
        for lesion, label in () if is_normal else episode:
            first = len(shots)
            in_view = FLICKER if lesion == "flickering" else range(FRAMES_PER_SCENE)
            add_scene(label, scenes.setdefault(lesion, first), in_view)
            frames = {"first_frame": first, "last_frame": len(shots) - 1}
            sightings.append({"lesion": lesion, "label": label, **frames})
    add_scene(NORMAL, len(shots))
    return shots, sightings


def _film(
    shots: Iterable[_Shot], size: int, colour: np.ndarray, seed: list[int]
) -> Iterator[np.ndarray]:
    @lru_cache(2)
    def draw(label: str, scene: int) -> np.ndarray:
        return draw_frame(label, size, colour, [*seed, scene])[0]

    for number, shot in enumerate(shots):
        turn = cv2.getRotationMatrix2D(((size - 1) / 2,) * 2, 3 * shot.age, 1)
        scene = draw(shot.label, shot.scene)
        turned = cv2.warpAffine(scene, turn, (size, size), flags=cv2.INTER_CUBIC)  # keeps it sharp
        yield as_exported(turned, number)
