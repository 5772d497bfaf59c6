"""Whether a network's maps move towards the experts as it learns (the thesis's section 4.5).

A run's checkpoints are not independent, and neither are its folds. So each trial gets one slope
of its score on accuracy for each fold, the folds' slopes are averaged, and the difference between
the groups' slopes, which is the slope of their difference, is tested over observers and images.
"""

import math
from collections import defaultdict
from dataclasses import asdict, dataclass, field

import numpy as np
import pandas as pd

from crohnlab.gaze.answers import series_outcomes
from crohnlab.gaze.models import GROUP, Factors, one_contrast
from crohnlab.gaze.scores import Scores, mean_of_defined
from crohnlab.runs.outcomes import accuracy
from crohnlab.saliency.map_store import TESTED
from crohnlab.stats.jackknife import ratio
from crohnlab.stats.mixed.model import Test

LEAST_EPOCHS = 3
FIRST_EPOCHS = (0, 1)  # with and without the untrained network


@dataclass(frozen=True)
class GapPoint:
    """At one epoch of one fold: its accuracy, and the first group's score minus the second's."""

    images: str
    fold: int
    epoch: int
    accuracy: float
    gap: float


@dataclass(frozen=True)
class Trend(Test):
    """The slope of the groups' gap on the network's accuracy, with its test.

    Attributes:
        images: Which images it covers, in words.
        by_fold: The slope in each fold.
        r: The correlation of gap and accuracy over all folds and epochs, as the thesis gives it.
        p_holm: The p-value after Holm's correction.
    """

    images: str = ""
    first_epoch: int = 0
    by_fold: dict[int, float] = field(default_factory=dict)
    r: float = math.nan
    p_holm: float = math.nan


@dataclass(frozen=True)
class Learning:
    """The groups' gap over the epochs. `constant_maps` have no score, and are left out."""

    points: list[GapPoint]
    trends: list[Trend]
    constant_maps: int


@dataclass(frozen=True)
class _History:
    """One fold's checkpoints: where their maps are in the scores, and their scores by trial."""

    positions: list[int]
    epochs: np.ndarray
    accuracies: np.ndarray
    scores: np.ndarray  # (epochs, trials)

    def trial_slopes(self, first_epoch: int) -> np.ndarray:
        kept = self.epochs >= first_epoch
        return slopes(self.accuracies[kept], self.scores[kept])


@dataclass(frozen=True)
class _Subset:
    """Some of the images, with the contrast that tests them and each group's trials on them."""

    name: str
    contrast: str
    first_group: np.ndarray
    second_group: np.ndarray

    def gaps(self, values: np.ndarray) -> np.ndarray:
        """For each row of (rows, trials), the first group's mean minus the second's."""
        first, second = values[:, self.first_group], values[:, self.second_group]
        return mean_of_defined(first.T) - mean_of_defined(second.T)


def learning_trends(scores: Scores, factors: Factors, metric: str) -> Learning | None:
    """The trends on all images and on those of the first label, with and without epoch 0.

    Gives None unless there are maps over the epochs, from a network that predicts the labels.
    """
    if not (histories := _histories(scores, metric)):
        return None
    points, trends = [], []
    for subset in _subsets(scores.trials, factors):
        curve = [point for fold in histories for point in _points(subset, fold, histories[fold])]
        points += curve
        for first_epoch in FIRST_EPOCHS:
            by_fold = np.array([fold.trial_slopes(first_epoch) for fold in histories.values()])
            test = one_contrast(scores.trials, mean_of_defined(by_fold), factors, subset.contrast)
            trend = Trend(
                **asdict(test),
                images=subset.name,
                first_epoch=first_epoch,
                by_fold=dict(zip(histories, subset.gaps(by_fold), strict=True)),
                r=_pooled_correlation([point for point in curve if point.epoch >= first_epoch]),
            )
            trends.append(trend)
    positions = [position for fold in histories.values() for position in fold.positions]
    _, constant_maps = scores.count_maps(positions)
    return Learning(points, trends, constant_maps)


def slopes(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The least-squares slope of each column of `y` on `x`, over the rows where it is defined.

    A column with fewer than `LEAST_EPOCHS` such rows gets NaN.
    """
    defined = np.isfinite(y)
    offsets = np.where(defined, x[:, None], np.nan)
    offsets -= mean_of_defined(offsets)
    fitted = ratio(np.nansum(offsets * y, axis=0), np.nansum(offsets**2, axis=0))
    return np.where(defined.sum(axis=0) >= LEAST_EPOCHS, fitted, np.nan)


def _histories(scores: Scores, metric: str) -> dict[int, _History]:
    accuracies: dict[int, dict[int, float]] = defaultdict(dict)  # by fold, then by position
    for position, series in enumerate(scores.series):
        if series.epoch != TESTED:
            share_right = accuracy(series_outcomes(series, scores.labels).to_numpy())
            if np.isfinite(share_right):
                accuracies[series.fold][position] = share_right
    return {
        fold: _History(
            positions=list(own),
            epochs=np.array([scores.series[position].epoch for position in own]),
            accuracies=np.array(list(own.values())),
            scores=scores.of_series[metric][list(own)],
        )
        for fold, own in accuracies.items()
    }


def _subsets(trials: pd.DataFrame, factors: Factors) -> list[_Subset]:
    is_first = (trials["group"] == factors.groups[0]).to_numpy()
    subsets = [_Subset("all images", GROUP, is_first, ~is_first)]
    if len(factors.labels) > 1:
        label = factors.labels[0]
        has_label = (trials["label"] == label).to_numpy()
        sides = has_label & is_first, has_label & ~is_first
        subsets.append(_Subset(f"{label} images", f"{GROUP}:{label}", *sides))
    return subsets


def _points(subset: _Subset, fold: int, history: _History) -> list[GapPoint]:
    rows = zip(history.epochs, history.accuracies, subset.gaps(history.scores), strict=True)
    return [GapPoint(subset.name, fold, *row) for row in rows]


def _pooled_correlation(points: list[GapPoint]) -> float:
    pairs = pd.DataFrame([(point.accuracy, point.gap) for point in points]).dropna()
    varies = len(pairs) > 2 and pairs.nunique().min() > 1
    return pairs[0].corr(pairs[1]) if varies else math.nan
