"""The further figures that a clinical journal asks of a two-way decision."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from crohnlab.stats.estimate import Estimate
from crohnlab.stats.jackknife import (
    Resampled,
    estimate,
    groups_of_rarer_side,
    mean_of,
    ratio,
    sums_without,
    two_sided,
    unbounded_mean,
)
from crohnlab.stats.roc import roc_curve

THRESHOLDS = tuple(step / 20 for step in range(1, 20))
MOST_EXTREME = 1e-6  # probabilities nearer to 0 or 1 than this are mostly rounding
NEWTON_STEPS = 50


def clinical_metrics(
    positive: np.ndarray,
    flagged: np.ndarray,
    scores: np.ndarray,
    codes: np.ndarray,
    specificity: float = 0.9,
) -> dict[str, Resampled]:
    """The figures of this module by name, each ready for `estimate` or `paired_difference`.

    All arrays have shape (N,): the truth, the decision, the probability of being positive, and
    each row's group from `group_codes`.
    """
    return {
        "npv": negative_predictive_value(positive, flagged, codes),
        "mcc": matthews_correlation(positive, flagged, codes),
        "average_precision": average_precision(positive, scores, codes),
        "sensitivity_at_specificity": sensitivity_at(specificity, positive, scores, codes),
        "calibration_slope": calibration_slope(positive, scores, codes),
        "calibration_intercept": calibration_intercept(positive, scores, codes),
    }


def _undefined(codes: np.ndarray) -> Resampled:
    return Resampled(np.full(codes.max() + 2, np.nan), 0)


def negative_predictive_value(
    positive: np.ndarray, flagged: np.ndarray, codes: np.ndarray
) -> Resampled:
    """The share of the rows that were not flagged that are truly negative."""
    return mean_of(codes, ~positive, ~flagged)


def matthews_correlation(positive: np.ndarray, flagged: np.ndarray, codes: np.ndarray) -> Resampled:
    """The correlation of the decision with the truth. It is undefined if either never varies."""
    columns = np.column_stack([np.ones(len(codes)), positive, flagged, positive & flagged])
    rows, positives, flags, hits = sums_without(codes, columns).T
    spread = np.sqrt(positives * (rows - positives) * flags * (rows - flags))
    values = ratio(rows * hits - positives * flags, spread)
    return two_sided(values, positive, codes, (-1.0, 1.0))


def average_precision(positive: np.ndarray, scores: np.ndarray, codes: np.ndarray) -> Resampled:
    """The area under the precision-recall curve, in steps, as scikit-learn defines it.

    The values without each group are first-order approximations, which need only one sort.
    """
    if not positive.any():
        return _undefined(codes)
    level = np.unique(-scores, return_inverse=True)[1]
    positives, reached = np.bincount(level, positive), np.cumsum(np.bincount(level))
    precision = np.cumsum(positives) / reached
    area = positives @ precision / positive.sum()

    def from_here_down(terms: np.ndarray) -> np.ndarray:
        return np.cumsum(terms[::-1])[::-1][level]

    # A row moves the precision at every positive that it outranks, and a positive adds its own.
    influence = positive * (precision[level] - area + from_here_down(positives / reached))
    influence -= from_here_down(positives * precision / reached)
    values = area + ratio(sums_without(codes, influence), sums_without(codes, positive))
    return two_sided(values, positive, codes)


def sensitivity_at(
    specificity: float, positive: np.ndarray, scores: np.ndarray, codes: np.ndarray
) -> Resampled:
    """The highest sensitivity of any threshold whose specificity is at least `specificity`.

    This reads one point off the ROC curve, so the threshold comes from the same rows. Leaving out
    a group also moves the threshold, which is allowed for by the curve's slope at that point.
    """
    if positive.all() or not positive.any():
        return _undefined(codes)
    false_rates, true_rates = roc_curve(positive, scores)
    point = np.searchsorted(false_rates, 1 - specificity + 1e-9, side="right") - 1
    flagged = np.unique(-scores, return_inverse=True)[1] < point
    false_rate = mean_of(codes, flagged, ~positive)
    reach = 2 * np.sqrt(np.nan_to_num(false_rate.variance)) + 1 / (~positive).sum()
    around = np.clip([1 - specificity - reach, 1 - specificity + reach], 0, 1)
    slope = np.diff(np.interp(around, false_rates, true_rates)) / np.diff(around)
    true_rate = mean_of(codes, flagged, positive)
    values = true_rate.values - slope * (false_rate.values - false_rate.value)
    return two_sided(values, positive, codes)


def _log_odds(scores: np.ndarray) -> np.ndarray:
    return special.logit(scores.astype(float).clip(MOST_EXTREME, 1 - MOST_EXTREME))


def calibration_slope(positive: np.ndarray, scores: np.ndarray, codes: np.ndarray) -> Resampled:
    """The slope of a logistic regression of the truth on the scores' log odds.

    It is 1 for honest probabilities and below 1 for overconfident ones. It is undefined where the
    scores separate the two sides perfectly.
    """
    log_odds = _log_odds(scores)
    if positive.all() or not positive.any():
        return _undefined(codes)
    sides = log_odds[positive], log_odds[~positive]
    if max(side.min() for side in sides) >= min(side.max() for side in sides):
        return _undefined(codes)
    design = np.column_stack([np.ones(len(codes)), log_odds])
    return _last_coefficient(positive, design, np.zeros(len(codes)), codes)


def calibration_intercept(positive: np.ndarray, scores: np.ndarray, codes: np.ndarray) -> Resampled:
    """The shift in log odds that makes the mean probability equal the share of positives.

    It is 0 for honest probabilities, and negative where they are too high on the whole.
    """
    if positive.all() or not positive.any():
        return _undefined(codes)
    return _last_coefficient(positive, np.ones((len(codes), 1)), _log_odds(scores), codes)


def _last_coefficient(
    positive: np.ndarray, design: np.ndarray, offset: np.ndarray, codes: np.ndarray
) -> Resampled:
    """A logistic regression's last coefficient, and one Newton step from it without each group."""
    coefficients = _fit_logistic(positive, design, offset)
    fitted = special.expit(design @ coefficients + offset)
    gradients = sums_without(codes, design * (positive - fitted)[:, None])
    curvatures = sums_without(
        codes, np.einsum("n,ni,nj->nij", fitted * (1 - fitted), design, design)
    )
    steps = np.einsum("gij,gj->gi", np.linalg.pinv(curvatures), gradients)
    return Resampled(coefficients[-1] + steps[:, -1], groups_of_rarer_side(positive, codes))


def _fit_logistic(positive: np.ndarray, design: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """Newton's method, halving any step that overshoots."""
    signs = np.where(positive, 1, -1)

    def likelihood(coefficients: np.ndarray) -> float:
        return special.log_expit(signs * (design @ coefficients + offset)).sum()

    coefficients = np.zeros(design.shape[1])
    for _ in range(NEWTON_STEPS):
        fitted = special.expit(design @ coefficients + offset)
        curvature = design.T * (fitted * (1 - fitted)) @ design
        step = np.linalg.pinv(curvature) @ design.T @ (positive - fitted)
        so_far = likelihood(coefficients)
        while likelihood(coefficients + step) < so_far:
            step /= 2
        coefficients = coefficients + step
        if np.abs(step).max() < 1e-7:
            break
    return coefficients


@dataclass(frozen=True)
class NetBenefit:
    """One point of a decision curve. Flagging nothing has a net benefit of 0."""

    threshold: float
    model: Estimate
    flag_all: float


def decision_curve(
    positive: np.ndarray,
    scores: np.ndarray,
    codes: np.ndarray,
    thresholds: Sequence[float] = THRESHOLDS,
) -> list[NetBenefit]:
    """The net benefit of flagging the rows that score at least each threshold.

    Net benefit is true positives per row, less false positives per row times the threshold's odds
    (Vickers and Elkin 2006). All arrays have shape (N,).
    """
    curve = []
    for threshold in thresholds:
        gain = np.where(positive, 1, -threshold / (1 - threshold))
        benefit = unbounded_mean(codes, gain * (scores >= threshold))
        curve.append(NetBenefit(threshold, estimate(benefit), float(gain.mean())))
    return curve
