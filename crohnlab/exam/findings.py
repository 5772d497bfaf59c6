"""From thousands of flagged frames to a short ranked list, and the frames most worth labelling."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import entr

NEIGHBOURS = 5  # flagged frames this near each other show one thing
LONGEST_STRETCH = 20  # frames: a longer run may hold several lesions
FRAMES_OF_A_MILDER_LESION = 3  # fewer, beside a more severe class, are its edge
ALIKE = 0.8  # cosine between embeddings, from which the pixels are compared
COMPARED = 3
RETURN_WITHIN = 600  # frames: the capsule rocks back and forth, and sees a lesion again
CANDIDATES, SUGGESTIONS = 3000, 300


@dataclass(frozen=True)
class FrameCalls:
    """What the model says of each frame of an exam. Every array has a row for each frame.

    Attributes:
        numbers: The frames' numbers, in order.
        scores: 1 - p(normal).
        flagged: Whether the decision rule calls the frame a lesion.
        lesions: The likeliest lesion class, as an index.
        embeddings: (frames, width).
        by_severity: Whether a higher index in `lesions` is a more severe class.
    """

    numbers: np.ndarray
    scores: np.ndarray
    flagged: np.ndarray
    lesions: np.ndarray
    embeddings: np.ndarray
    by_severity: bool

    def peak(self, rows: np.ndarray) -> int:
        """The row with the highest score."""
        return int(rows[self.scores[rows].argmax()])


def _directions(embeddings: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Unit vectors from the exam's mean frame, since what all frames share is no likeness."""
    centred = embeddings[rows].astype(np.float32) - embeddings.mean(axis=0, dtype=np.float32)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6)


def _stretches(calls: FrameCalls) -> list[np.ndarray]:
    """The rows of neighbouring flagged frames, in the order of their peaks."""
    rows = np.flatnonzero(calls.flagged)
    runs = np.split(rows, np.flatnonzero(np.diff(calls.numbers[rows]) > NEIGHBOURS) + 1)
    stretches = [
        part
        for run in runs
        if len(run)
        for stretch in np.array_split(run, math.ceil(len(run) / LONGEST_STRETCH))
        for part in _by_class(stretch, calls)
    ]
    return sorted(stretches, key=calls.peak)


def _by_class(stretch: np.ndarray, calls: FrameCalls) -> list[np.ndarray]:
    """A part for each class. Only a brief flicker of a milder class stays with the peak."""
    lesions, leading = calls.lesions[stretch], calls.lesions[calls.peak(stretch)]
    if calls.by_severity:
        brief = np.bincount(lesions)[lesions] < FRAMES_OF_A_MILDER_LESION
        lesions = np.where(brief & (lesions < leading), leading, lesions)
    return [stretch[lesions == lesion] for lesion in np.unique(lesions)]


def merge_findings(calls: FrameCalls, same_scene: Callable[[int, int], bool]) -> list[np.ndarray]:
    """The rows of each finding, highest peak first. Each flagged frame is in exactly one.

    No frame of a finding has a more severe class than its peak, which is the frame that is shown.
    A stretch joins a finding only if the two peaks have one class and their rows show the
    `same_scene`. Embeddings alone would hide one lesion behind another of its class, and so would
    a chain of likenesses.
    """
    stretches = _stretches(calls)
    peaks = np.array([calls.peak(stretch) for stretch in stretches], int)
    directions, places = _directions(calls.embeddings, peaks), calls.numbers[peaks]
    lesions = calls.lesions[peaks]
    members: dict[int, list[np.ndarray]] = {}
    leads = np.zeros(len(peaks), bool)
    for at in np.argsort(-calls.scores[peaks], kind="stable"):
        first, last = places.searchsorted(
            places[at] + np.array([-RETURN_WITHIN, RETURN_WITHIN + 1])
        )
        near = first + np.flatnonzero(leads[first:last] & (lesions[first:last] == lesions[at]))
        likeness = directions[near] @ directions[at]
        closest = np.argsort(-likeness)[:COMPARED]
        alike = near[closest[likeness[closest] >= ALIKE]]
        lead = next((other for other in alike if same_scene(peaks[at], peaks[other])), at)
        members.setdefault(lead, []).append(stretches[at])
        leads[lead] = True
    return [np.sort(np.concatenate(parts)) for parts in members.values()]


def worth_labelling(probabilities: np.ndarray, embeddings: np.ndarray) -> list[int]:
    """Up to 300 rows of frames that the model is unsure of, and that are unlike each other.

    Each has the most entropy times distance from those before it.
    """
    doubt = entr(probabilities).sum(axis=1)
    rows = np.argsort(-doubt, kind="stable")[:CANDIDATES]
    directions, distance = _directions(embeddings, rows), np.ones(len(rows))
    chosen = []
    for _ in range(min(SUGGESTIONS, len(rows))):
        best = (distance * (doubt[rows] + 1e-12)).argmax()
        chosen.append(int(rows[best]))
        distance = np.minimum(distance, (1 - directions @ directions[best]).clip(0))
        distance[best] = -1
    return chosen
