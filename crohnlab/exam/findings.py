"""From thousands of flagged frames to a short ranked list, and the frames most worth labelling."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import entr

NEIGHBOURS = 5  # flagged frames this near each other show one thing
LONGEST_STRETCH = 20  # frames: a longer run may hold several lesions
ALIKE = 0.8  # cosine between embeddings, from which the pixels are compared
COMPARED = 3
RETURN_WITHIN = 600  # frames: the capsule rocks back and forth, and sees a lesion again
CANDIDATES, SUGGESTIONS = 3000, 300


@dataclass
class Finding:
    peak: int  # the row of its highest score
    rows: np.ndarray  # of its flagged frames, in order


def _directions(embeddings: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Unit vectors from the exam's mean frame, since what all frames share is no likeness."""
    centred = embeddings[rows].astype(np.float32) - embeddings.mean(axis=0, dtype=np.float32)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6)


def _stretches(numbers: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    runs = np.split(rows, np.flatnonzero(np.diff(numbers[rows]) > NEIGHBOURS) + 1)
    return [
        stretch
        for run in runs
        if len(run)
        for stretch in np.array_split(run, -(-len(run) // LONGEST_STRETCH))
    ]


def merge_findings(
    numbers: np.ndarray,
    scores: np.ndarray,
    flagged: np.ndarray,
    embeddings: np.ndarray,
    same_scene: Callable[[int, int], bool],
) -> list[Finding]:
    """Highest peak first. Each flagged frame is in exactly one finding.

    A stretch joins a finding only if the two peaks' rows show the `same_scene`. Embeddings alone
    would hide one lesion behind another of its class, and so would a chain of likenesses.
    """
    stretches = _stretches(numbers, np.flatnonzero(flagged))
    peaks = np.array([stretch[scores[stretch].argmax()] for stretch in stretches], int)
    directions, places = _directions(embeddings, peaks), numbers[peaks]
    members: dict[int, list[np.ndarray]] = {}
    leads = np.zeros(len(peaks), bool)
    for one in np.argsort(-scores[peaks], kind="stable"):
        first, last = places.searchsorted(
            places[one] + np.array([-RETURN_WITHIN, RETURN_WITHIN + 1])
        )
        near = first + np.flatnonzero(leads[first:last])
        likeness = directions[near] @ directions[one]
        alike = [near[at] for at in np.argsort(-likeness)[:COMPARED] if likeness[at] >= ALIKE]
        same = next((other for other in alike if same_scene(peaks[one], peaks[other])), None)
        if same is not None:
            members[same].append(stretches[one])
        else:
            members[one], leads[one] = [stretches[one]], True
    return [Finding(peaks[one], np.sort(np.concatenate(rows))) for one, rows in members.items()]


def worth_labelling(probabilities: np.ndarray, embeddings: np.ndarray) -> list[int]:
    """Rows, each the one with most entropy times distance from those before it."""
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
