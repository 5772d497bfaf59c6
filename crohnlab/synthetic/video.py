"""A capsule-like video: scenes that turn slowly, a few lesions, and a name and clock burned in."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd

from crohnlab.data.classes import NORMAL
from crohnlab.files.atomic import atomic_file
from crohnlab.files.sheets import write_csv
from crohnlab.synthetic.frames import LESIONS, draw_frame, patient_colour

FRAMES_PER_SCENE, SCENES_PER_LESION = 8, 12
RATE = 25
MARGIN = 1 / 16  # of the field of view, on each side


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
    """The suffix chooses the container."""
    kind = {".mpg": "mpeg", ".avi": "avi", ".mp4": "mp4"}[path.suffix]
    with atomic_file(path) as file, av.open(file, "w", kind) as container:
        options = {"qmin": "2", "qmax": "2"} if codec.startswith("mpeg") else {"preset": "veryfast"}
        stream = container.add_stream(codec, RATE, options)
        assert isinstance(stream, av.VideoStream)
        for number, pixels in enumerate(frames):
            if number == 0:
                stream.height, stream.width = (side // 2 * 2 for side in pixels.shape[:2])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())


def synthesize_exam(folder: Path, count: int, size: int, seed: int) -> None:
    """`exam.mpg`, of a patient who is not in the study, and each frame's label in `exam.csv`."""
    rng = np.random.default_rng([seed, 9])
    colour, scenes = patient_colour(rng), np.arange(count) // FRAMES_PER_SCENE
    lesions = rng.choice(list(LESIONS), scenes[-1] + 1)
    labels = np.where(scenes % SCENES_PER_LESION == SCENES_PER_LESION // 2, lesions[scenes], NORMAL)

    def frames() -> Iterator[np.ndarray]:
        for number, label in enumerate(labels):
            if (age := number % FRAMES_PER_SCENE) == 0:
                scene, _ = draw_frame(label, size, colour, [seed, 9, number])
            turn = cv2.getRotationMatrix2D(((size - 1) / 2,) * 2, 3 * age, 1)
            yield as_exported(cv2.warpAffine(scene, turn, (size, size)), number)

    write_video(folder / "exam.mpg", frames())
    write_csv(folder / "exam.csv", pd.DataFrame({"frame": range(count), "label": labels}))
