"""Fixations from raw samples, by dispersion (I-DT, Salvucci and Goldberg 2000).

Everything goes by the time stamps, since trackers do not keep an even rate.
"""

from dataclasses import dataclass

import numpy as np

MAX_GAP_MS = 75  # a longer loss, such as a blink, ends a fixation


@dataclass(frozen=True)
class Thresholds:
    """How still the eye must stay, and for how long, for its samples to be a fixation."""

    dispersion_degrees: float = 1.5  # width plus height
    min_duration_ms: float = 80


def detect_fixations(
    samples: np.ndarray, pixels_per_degree: float, thresholds: Thresholds
) -> np.ndarray:
    """Rows of (time in ms, x, y), with NaN for lost tracking, to rows of (start, duration, x, y).

    A fixation that the trial's end cuts short counts if it has lasted long enough.
    """
    period = float(np.median(np.diff(samples[:, 0]))) if len(samples) > 1 else 0.0
    valid = samples[np.isfinite(samples).all(axis=1)]
    times, xs, ys = valid.T.tolist()
    limit, longest_step = thresholds.dispersion_degrees * pixels_per_degree, MAX_GAP_MS + period
    fixations, first = [], 0
    while first < len(times):
        left = right = xs[first]
        top = bottom = ys[first]
        end = first + 1
        while end < len(times) and times[end] - times[end - 1] <= longest_step:
            left, right = min(left, xs[end]), max(right, xs[end])
            top, bottom = min(top, ys[end]), max(bottom, ys[end])
            if right - left + bottom - top > limit:
                break
            end += 1
        duration = times[end - 1] - times[first] + period
        if end - first > 1 and duration >= thresholds.min_duration_ms:
            fixations.append([times[first], duration, *valid[first:end, 1:].mean(axis=0)])
            first = end
        else:
            first += 1
    return np.array(fixations).reshape(-1, 4)
