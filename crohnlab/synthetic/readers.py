"""Simulated readers, who agree about as well as the thesis's (kappas 0.79, 0.68 and 0.57)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crohnlab.data.classes import CROHN_CLASSES, CROHN_FAMILIES, INCONCLUSIVE, NORMAL
from crohnlab.data.readers.readings import CONSENSUS, INDEPENDENT, SELECTOR

LESIONS = CROHN_CLASSES[1:]
SUBTLE = ("E", "O", "AU")
UNSETTLED = 0.008  # the share of consensus meetings that end in doubt


@dataclass(frozen=True)
class Habits:
    """How often a reader does each thing."""

    doubts: float
    false_alarms: float
    misses: float
    wrong_family: float = 0.15
    wrong_within_family: float = 0.2


EXPERT = Habits(doubts=0.009, false_alarms=0.04, misses=0.055)
READERS = {
    "simulated-selector": (SELECTOR, Habits(doubts=0.038, false_alarms=0.17, misses=0.03)),
    **{f"simulated-expert{number}": (INDEPENDENT, EXPERT) for number in (1, 2, 3)},
}


def _answer(truth: str, habits: Habits, rng: np.random.Generator) -> str:
    if rng.random() < habits.doubts:
        return INCONCLUSIVE
    if truth == NORMAL:
        return str(rng.choice(SUBTLE)) if rng.random() < habits.false_alarms else NORMAL
    if rng.random() < habits.misses:
        return NORMAL
    family = [name for name in LESIONS if CROHN_FAMILIES[name] == CROHN_FAMILIES[truth]]
    if rng.random() < habits.wrong_family:
        return str(rng.choice([name for name in LESIONS if name not in family]))
    if len(family) > 1 and rng.random() < habits.wrong_within_family:
        return str(rng.choice([name for name in family if name != truth]))
    return truth


def simulate_readings(frames: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """All read every frame; where they differ, a consensus nearly always finds the truth."""
    rows = []
    for image, truth, patient in frames[["image", "label", "patient"]].to_numpy():
        answers = [
            (name, phase, _answer(truth, habits, rng)) for name, (phase, habits) in READERS.items()
        ]
        if len({label for *_, label in answers}) > 1:
            settled = INCONCLUSIVE if rng.random() < UNSETTLED else truth
            answers.append(("simulated-consensus", CONSENSUS, settled))
        rows += [(image, *answer, patient) for answer in answers]
    return pd.DataFrame(rows, columns=["image", "reader", "phase", "label", "patient"])
