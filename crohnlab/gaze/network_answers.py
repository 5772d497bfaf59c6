"""What the networks answered for a study's images."""

from typing import Any

import numpy as np
import pandas as pd

from crohnlab.gaze.map_sources import MapSeries
from crohnlab.gaze.models import mean_score
from crohnlab.gaze.scoring import Scores, mean_of_defined
from crohnlab.runs.outcomes import in_classes, is_right, outcomes


def series_outcomes(series: MapSeries, labels: pd.Series) -> pd.Series:
    """By image. Empty where there is no prediction, or no label that the network could give."""
    found = pd.Series("", labels.index, dtype=object)
    if series.classes and series.probabilities:
        images = list(series.probabilities)
        known = {label: in_classes(label, series.classes) for label in labels.unique()}
        truth = labels[images].map(known).to_numpy(str)
        found[images] = outcomes(
            truth, np.array(list(series.probabilities.values())), series.classes
        )
    return found


def grade_networks(scores: Scores, labels: pd.Series) -> list[dict[str, Any]]:
    """Each image counts once, as the share of the folds that get it right."""
    found = {}
    for positions in scores.sources().values():
        folds = [scores.series[position] for position in positions]
        named = np.array([series_outcomes(one, labels) for one in folds])
        right = mean_of_defined(np.where(named == "", np.nan, is_right(named)))
        if answered := int(np.isfinite(right).sum()):
            correct = np.nansum(right)
            found[folds[0].network] = {
                "correct": correct,
                "answered": answered,
                "accuracy": correct / answered,
            }
    return [{"name": name, "kind": "network", "abstained": 0, **row} for name, row in found.items()]


def scores_by_outcome(scores: Scores, labels: pd.Series, metric: str) -> list[dict[str, Any]]:
    """An image counts under each outcome that some fold gave it, with those folds' scores."""
    found = []
    for source, positions in scores.sources().items():
        named = np.array(
            [series_outcomes(scores.series[at], labels)[scores.trials["image"]] for at in positions]
        )
        for outcome in sorted(set(named.ravel()) - {""}, reverse=True):
            values = mean_of_defined(
                np.where(named == outcome, scores.of_series[metric][positions], np.nan)
            )
            images = scores.trials["image"][np.isfinite(values)].nunique()
            found.append(
                {
                    "source": source,
                    "outcome": outcome,
                    "images": images,
                    **mean_score(scores.trials, values),
                }
            )
    return found
