"""Whether a network's maps move towards the experts as it learns (the thesis's section 4.5).

A run's checkpoints are not independent, and neither are its folds. So each trial gets one slope
of its score on accuracy for each fold, the folds' slopes are averaged, and the difference between
the groups' slopes, which is the slope of their difference, is tested over observers and images.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from crohnlab.gaze.models import GROUP, Factors, one_contrast
from crohnlab.gaze.network_answers import series_outcomes
from crohnlab.gaze.scoring import Scores, mean_of_defined
from crohnlab.runs.outcomes import accuracy
from crohnlab.saliency.map_store import TESTED
from crohnlab.stats.jackknife import ratio

LEAST_EPOCHS = 3


def slopes(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of each column of `y` on `x`, over the rows where it is defined."""
    defined = np.isfinite(y)
    offsets = np.where(defined, x[:, None], np.nan)
    offsets -= mean_of_defined(offsets)
    found = ratio(np.nansum(offsets * y, axis=0), np.nansum(offsets**2, axis=0))
    return np.where(defined.sum(axis=0) >= LEAST_EPOCHS, found, np.nan)


def learning_trends(
    scores: Scores, factors: Factors, labels: pd.Series, metric: str
) -> dict[str, Any] | None:
    """None unless there are maps over the epochs, from a network that predicts the labels."""
    by_fold: dict[int, list[tuple[int, Any, float]]] = defaultdict(list)
    for position, one in enumerate(scores.series):
        if one.epoch != TESTED and np.isfinite(
            right := accuracy(series_outcomes(one, labels).to_numpy())
        ):
            by_fold[one.fold].append((position, one.epoch, right))
    if not by_fold:
        return None
    trials, values = scores.trials, scores.of_series[metric]
    subsets = {"all images": (np.ones(len(trials), bool), GROUP)}
    if len(factors.labels) > 1:
        subsets[f"{factors.labels[0]} images"] = (
            (trials["label"] == factors.labels[0]).to_numpy(),
            f"{GROUP}:{factors.labels[0]}",
        )
    of_interest = (trials["group"] == factors.groups[0]).to_numpy()

    def gap(rows: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        first, second = (
            mean_of_defined(rows[:, chosen & side].T) for side in (of_interest, ~of_interest)
        )
        return first - second

    points, trends = [], []
    for name, (chosen, contrast) in subsets.items():
        for fold, rows in by_fold.items():
            gaps = gap(values[[position for position, *_ in rows]], chosen)
            points += [
                {"images": name, "fold": fold, "epoch": epoch, "accuracy": right, "gap": difference}
                for (_, epoch, right), difference in zip(rows, gaps, strict=True)
            ]
        for first_epoch in (0, 1):
            kept = [[row for row in rows if row[1] >= first_epoch] for rows in by_fold.values()]
            per_fold = np.array(
                [
                    slopes(
                        np.array([right for *_, right in rows]),
                        values[[position for position, *_ in rows]],
                    )
                    for rows in kept
                ]
            )
            curve = pd.DataFrame(points).query("images == @name and epoch >= @first_epoch").dropna()
            varies = len(curve) > 2 and curve[["accuracy", "gap"]].nunique().min() > 1
            trends.append(
                {
                    "images": name,
                    "first_epoch": first_epoch,
                    **one_contrast(trials, mean_of_defined(per_fold), factors, contrast),
                    "by_fold": dict(zip(by_fold, gap(per_fold, chosen), strict=True)),
                    "r": curve["accuracy"].corr(curve["gap"]) if varies else np.nan,
                }
            )
    positions = [position for rows in by_fold.values() for position, *_ in rows]
    first_trial = ~trials["image"].duplicated().to_numpy()
    given = sum(
        trials["image"][first_trial].isin(scores.series[at].loaders).sum() for at in positions
    )
    constant = given - np.isfinite(values[positions][:, first_trial]).sum()
    return {"points": points, "trends": trends, "constant_maps": int(constant)}
