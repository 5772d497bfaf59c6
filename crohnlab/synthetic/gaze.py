"""A simulated eye-tracking study with a planted effect: experts look at lesions more."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy import special

from crohnlab.data.classes import CROHN_CLASSES, LESION, NORMAL
from crohnlab.files.atomic import write_text
from crohnlab.files.formats import FORMAT_VERSION
from crohnlab.files.images import write_image
from crohnlab.files.sheets import write_csv
from crohnlab.stats.maps import THESIS_SIGMA
from crohnlab.synthetic.frames import draw_frame, patient_colour

FIXATIONS = 6
ABSTAINS, MISSING_TRIALS = 0.04, 0.02


@dataclass(frozen=True)
class Kind:
    on_lesion: float  # the share of fixations drawn to a lesion
    accuracy: float
    roaming: float  # how far the others stray from the centre, as a share of the side


GROUPS = {"expert": Kind(0.6, 0.92, 0.19), "novice": Kind(0.3, 0.68, 0.19)}


def simulate_gaze(folder: Path, images: int, observers: int, size: int, seed: int) -> None:
    """The stimuli are new frames, half of them with a lesion. `observers` is for each group."""
    rng = np.random.default_rng([seed, 2])
    people = [
        (f"simulated-{group}{number + 1:02d}", group, rng.normal(0, 0.4))
        for group in GROUPS
        for number in range(observers)
    ]
    fixations, answers, labels = [], [], []
    for index in range(images):
        image = f"stimulus{index + 1:03d}.jpg"
        label = NORMAL if index % 2 else CROHN_CLASSES[1 + index // 2 % 6]
        pixels, mask = draw_frame(label, size, patient_colour(rng), [seed, 3, index])
        write_image(folder / "stimuli" / image, pixels)
        labels.append((image, label))
        conspicuity = rng.normal(0, 0.5)
        for observer, group, keenness in people:
            kind = GROUPS[group]
            points = rng.normal(0.5, kind.roaming, (FIXATIONS, 2)) * size
            if mask.any():
                drawn = rng.random(FIXATIONS) < special.expit(
                    special.logit(kind.on_lesion) + keenness + conspicuity
                )
                points[drawn] = (
                    np.argwhere(mask).mean(axis=0)[::-1]
                    + 0.5
                    + rng.normal(0, 0.03 * size, (drawn.sum(), 2))
                )
            if rng.random() > MISSING_TRIALS:
                durations = rng.gamma(6, 50, FIXATIONS).round()
                fixations += [
                    (observer, image, *point.round(1), ms)
                    for point, ms in zip(points, durations, strict=True)
                ]
            says_lesion = mask.any() == (rng.random() < kind.accuracy)
            answers.append(
                (
                    observer,
                    image,
                    "" if rng.random() < ABSTAINS else LESION if says_lesion else NORMAL,
                )
            )
    write_csv(
        folder / "fixations.csv",
        pd.DataFrame(fixations, columns=["observer", "image", "x", "y", "duration_ms"]),
    )
    write_csv(folder / "answers.csv", pd.DataFrame(answers, columns=["observer", "image", "label"]))
    write_csv(folder / "images.csv", pd.DataFrame(labels, columns=["image", "label"]))
    write_csv(
        folder / "observers.csv",
        pd.DataFrame([person[:2] for person in people], columns=["observer", "group"]),
    )
    settings = {
        "format": FORMAT_VERSION,
        "synthetic": True,
        "pixels_per_degree": round(THESIS_SIGMA * size, 2),
    }
    write_text(folder / "study.yaml", yaml.safe_dump(settings))
