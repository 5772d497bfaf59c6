"""What the networks answered for a study's images, and how they rank among its observers."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from crohnlab.gaze.labels import grade_observers
from crohnlab.gaze.map_sources import MapSeries
from crohnlab.gaze.models import MeanScore, mean_score
from crohnlab.gaze.scores import Scores, mean_of_defined
from crohnlab.runs.outcomes import in_classes, is_right, outcomes

NETWORK = "network"


@dataclass(frozen=True)
class Standing:
    """How often an observer or a network gave the right label.

    Attributes:
        kind: The observer's group, or `NETWORK`.
        correct: For a network, each image counts as the share of its folds that were right.
        accuracy: `correct` over `answered`, which is NaN if nothing was answered.
    """

    name: str
    kind: str
    correct: float
    answered: int
    abstained: int
    accuracy: float


@dataclass(frozen=True)
class OutcomeScore:
    """A source's mean score on the images that had one outcome, such as a false negative."""

    source: str
    outcome: str
    images: int
    mean: MeanScore

    def as_stored(self) -> dict[str, object]:
        keys = {"source": self.source, "outcome": self.outcome, "images": self.images}
        return keys | asdict(self.mean)


def series_outcomes(series: MapSeries, labels: pd.Series) -> pd.Series:
    """Each image's outcome under the decision rule of the run that made the maps.

    It is empty where there is no prediction, or no label that the network could give.
    """
    by_image = pd.Series("", labels.index, dtype=object)
    if series.classes and series.probabilities:
        images = list(series.probabilities)
        known = {label: in_classes(label, series.classes) for label in labels.unique()}
        truth = labels[images].map(known).to_numpy(str)
        probabilities = np.array(list(series.probabilities.values()))
        by_image[images] = outcomes(truth, probabilities, series.classes, series.rule)
    return by_image


def rank_readers(scores: Scores, count_own_vote: bool = False) -> list[Standing]:
    """The networks that were scored and the observers who gave answers, most accurate first.

    Args:
        count_own_vote: Whether an observer's own vote is part of the truth that grades them.
    """
    standings = _grade_networks(scores)
    if scores.study.answers is not None:
        grades = grade_observers(scores.study, count_own_vote).drop(columns="group")
        standings += [
            Standing(name, scores.groups[name], **grade)
            for name, grade in grades.to_dict("index").items()
        ]
    return sorted(standings, key=lambda standing: -np.nan_to_num(standing.accuracy))


def _grade_networks(scores: Scores) -> list[Standing]:
    by_network = {}
    for positions in scores.sources.values():
        folds = [scores.series[position] for position in positions]
        by_fold = np.array([series_outcomes(fold, scores.labels) for fold in folds])
        share_right = mean_of_defined(np.where(by_fold == "", np.nan, is_right(by_fold)))
        if answered := int(np.isfinite(share_right).sum()):
            name, correct = folds[0].network, float(np.nansum(share_right))
            by_network[name] = Standing(name, NETWORK, correct, answered, 0, correct / answered)
    return list(by_network.values())


def scores_by_outcome(scores: Scores, metric: str) -> list[OutcomeScore]:
    """Each source's mean score by its network's outcome.

    An image counts under each outcome that some fold gave it, with those folds' scores.
    """
    images, rows = scores.trials["image"], []
    for source, positions in scores.sources.items():
        folds = (scores.series[position] for position in positions)
        by_trial = np.array([series_outcomes(fold, scores.labels)[images] for fold in folds])
        for outcome in sorted(set(by_trial.ravel()) - {""}, reverse=True):
            own = np.where(by_trial == outcome, scores.of_series[metric][positions], np.nan)
            values = mean_of_defined(own)
            scored = images[np.isfinite(values)].nunique()
            rows.append(OutcomeScore(source, outcome, scored, mean_score(scores.trials, values)))
    return rows
