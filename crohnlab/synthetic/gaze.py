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
class Habits:
    """How the observers of one group look and answer."""

    on_lesion: float  # the share of fixations drawn to a lesion
    accuracy: float
    roaming: float  # how far the others stray from the centre, as a share of the side


GROUPS = {"expert": Habits(0.6, 0.92, 0.19), "novice": Habits(0.3, 0.68, 0.19)}


def simulate_gaze(folder: Path, images: int, observers: int, size: int, seed: int) -> None:
    """Write a gaze study on new frames of `size` pixels, half of which have a lesion.

    `observers` is the number in each group.
    """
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
            habits = GROUPS[group]
            pull = special.expit(special.logit(habits.on_lesion) + keenness + conspicuity)
            points = _look(rng, mask, habits.roaming, pull)
            if rng.random() > MISSING_TRIALS:
                durations = rng.gamma(6, 50, FIXATIONS).round()
                rows = np.column_stack([points.round(1), durations])
                fixations += [(observer, image, *row) for row in rows]
            answers.append((observer, image, _answer(rng, bool(mask.any()), habits.accuracy)))
    tables = {
        "fixations": pd.DataFrame(
            fixations, columns=["observer", "image", "x", "y", "duration_ms"]
        ),
        "answers": pd.DataFrame(answers, columns=["observer", "image", "label"]),
        "images": pd.DataFrame(labels, columns=["image", "label"]),
        "observers": pd.DataFrame([person[:2] for person in people], columns=["observer", "group"]),
    }
    for name, table in tables.items():
        write_csv(folder / f"{name}.csv", table)
    degree = round(THESIS_SIGMA * size, 2)
    settings = {"format": FORMAT_VERSION, "synthetic": True, "pixels_per_degree": degree}
    write_text(folder / "study.yaml", yaml.safe_dump(settings))


def _look(rng: np.random.Generator, mask: np.ndarray, roaming: float, pull: float) -> np.ndarray:
    """Fixations around the centre, each of which goes to the lesion with the chance `pull`."""
    size = len(mask)
    points = rng.normal(0.5, roaming, (FIXATIONS, 2)) * size
    if mask.any():
        drawn = rng.random(FIXATIONS) < pull
        lesion = np.argwhere(mask).mean(axis=0)[::-1] + 0.5
        points[drawn] = lesion + rng.normal(0, 0.03 * size, (drawn.sum(), 2))
    return points


def _answer(rng: np.random.Generator, has_lesion: bool, accuracy: float) -> str:
    says_lesion = has_lesion == (rng.random() < accuracy)
    if rng.random() < ABSTAINS:
        return ""
    return LESION if says_lesion else NORMAL
