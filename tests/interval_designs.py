"""Synthetic studies whose true figures are known, for the tests and benchmarks/coverage.py.

Each design takes a generator and a number of patients. It gives two equally good models' metrics
on the same patients, and the first model's true figures on new patients.
"""

from functools import partial

import numpy as np
from scipy import special

from crohnlab.stats.jackknife import mean_of
from crohnlab.stats.roc import auroc

METRICS = ("accuracy", "sensitivity", "specificity", "auroc")
PREVALENCE = 0.4
FEATURES = 20


def scored(positive, scores, codes):
    right = (scores > 0.5) == positive
    means = [mean_of(codes, right, rows) for rows in (None, positive, ~positive)]
    return dict(zip(METRICS, [*means, auroc(positive, scores, codes)], strict=True))


def patients(rng, sizes):
    """Each frame's patient, and whether it shows a lesion. Patients differ in prevalence."""
    codes = np.arange(len(sizes)).repeat(sizes)
    return codes, rng.random(len(codes)) < rng.beta(2, 3, len(sizes))[codes]


def ordinary(rng, groups, frames=None):
    """Patients of unequal size and normally distributed difficulty."""
    sizes = rng.lognormal(3.4, 0.6, groups).astype(int) + 2
    codes, positive = patients(rng, sizes if frames is None else np.full(groups, frames))
    return _of_normal_difficulty(rng, codes, positive)


def _of_normal_difficulty(rng, codes, positive):
    groups, side = codes.max() + 1, positive.astype(int)
    shared = 2 * side - 1 + rng.normal(0, 0.4, (groups, 2))[codes, side]
    models = []
    for _ in range(2):
        own = rng.normal(0, 0.3, (groups, 2))[codes, side] + rng.normal(0, 0.75**0.5, len(codes))
        models.append(scored(positive, special.expit(shared + own), codes))
    return *models, dict(zip(METRICS, special.ndtr([1, 1, 1, 2**0.5]), strict=True))


def _from_accuracies(rng, groups, draw, truth):
    """A score is uniform on the right or the wrong half of the scale, so AUROC equals accuracy."""
    codes, positive = patients(rng, np.full(groups, 100))
    models = []
    for _ in range(2):
        right = rng.random(len(codes)) < draw()[codes]
        models.append(scored(positive, ((right == positive) + rng.random(len(codes))) / 2, codes))
    return *models, dict.fromkeys(METRICS, truth)


def skewed(rng, groups):
    """Most patients are nearly all right, with a long tail of worse ones."""
    return _from_accuracies(rng, groups, lambda: rng.beta(2.7, 0.3, groups), 0.9)


def one_hard_in_20(rng, groups):
    """One patient in 20 is classed right in 30% of frames, and the others in 99%."""
    return _from_accuracies(
        rng, groups, lambda: np.where(rng.random(groups) < 0.05, 0.3, 0.99), 0.9555
    )


def _features(rng, codes):
    return rng.normal(size=(codes.max() + 1, FEATURES))[codes] + rng.normal(
        size=(len(codes), FEATURES)
    )


def _ridge_truth(weights):
    """On new patients a linear score is normal, so its figures have a closed form."""
    spread = np.sqrt(2 * weights[:-1] @ weights[:-1])
    gap, margin = 3 * weights[0] / spread, (0.5 - weights[-1]) / spread
    sensitivity, specificity, area = special.ndtr([gap - margin, margin, gap / 2**0.5])
    accuracy = PREVALENCE * sensitivity + (1 - PREVALENCE) * specificity
    return accuracy, sensitivity, specificity, area


def cross_validated(rng, groups, shared_signal=False):
    """Ridge regression in five folds, on one feature with signal and 19 that only mark patients.

    The truth is the mean of the five fitted models. The second model has features of its own, or,
    with `shared_signal`, differs only in the noise that it overfits.
    """
    codes, positive = patients(rng, np.full(groups, 20))
    signal = _features(rng, codes)[:, 0]
    models, truths = [], []
    for _ in range(2):
        features = np.c_[_features(rng, codes), np.ones(len(codes))]
        features[:, 0] = (signal if shared_signal else features[:, 0]) + 3 * positive
        scores = np.zeros(len(codes))
        for fold in range(5):
            tested = codes % 5 == fold
            seen = features[~tested]
            gram = seen.T @ seen + np.eye(FEATURES + 1)
            weights = np.linalg.solve(gram, seen.T @ positive[~tested])
            scores[tested] = features[tested] @ weights
            truths.append(_ridge_truth(weights))
        models.append(scored(positive, scores, codes))
    return *models, dict(zip(METRICS, np.mean(truths[:5], axis=0), strict=True))


def rare_class(rng, groups):
    """Only a quarter of the patients have lesions, and a few of those have most of them."""
    lesions = rng.lognormal(2.5, 1.2, groups // 4).astype(int) + 1
    codes = np.append(np.arange(groups).repeat(50), np.arange(len(lesions)).repeat(lesions))
    return _of_normal_difficulty(rng, codes, np.arange(len(codes)) >= 50 * groups)


DESIGNS = {
    "ordinary": ordinary,
    "cross-validated": cross_validated,
    "cross-validated, same signal": partial(cross_validated, shared_signal=True),
    "skewed": skewed,
    "one hard patient in 20": one_hard_in_20,
    "rare class": rare_class,
    "one row a patient": partial(ordinary, frames=1),
}
