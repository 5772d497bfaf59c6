"""Whether the folds' networks look at the same places (the thesis's tables 3.11 and 3.12)."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.data.classes import LESION, Classes
from crohnlab.runs.decision import DecisionRule
from crohnlab.runs.run import Run
from crohnlab.saliency.check_results import MethodStability
from crohnlab.saliency.explainer import explain_each, load_explainers
from crohnlab.saliency.methods import METHODS
from crohnlab.saliency.options import MapOptions
from crohnlab.stats.jackknife import defined_mean
from crohnlab.stats.maps import correlation, human_like

COMPARED_SHAPE = (80, 80)  # the blurred maps hold no finer detail


def measure_stability(run: Run, frames: pd.DataFrame, options: MapOptions) -> list[MethodStability]:
    """For each method and label, the correlation between two folds' maps of one frame.

    `frames` has the columns path, label and group. A frame with no label counts as predicted.
    """
    explainers = list(load_explainers(run, None, options).values())
    first, second = np.triu_indices(len(explainers), 1)
    correlations, probabilities = defaultdict(list), []
    for image in explain_each(explainers, [Path(path) for path in frames["path"]]):
        probabilities.append(image.probabilities.mean(axis=0))
        for method, raw in image.maps.items():
            maps = human_like(raw, METHODS[method].per_pixel, COMPARED_SHAPE)
            correlations[method].append(correlation(maps[first], maps[second]))
    labels = _labels(frames["label"].to_numpy(str), np.array(probabilities), run.classes, run.rule)
    groups = frames["group"].to_numpy()
    return [
        _summarise(method, str(label), np.array(pairs)[labels == label], groups[labels == label])
        for method, pairs in correlations.items()
        for label in np.unique(labels)
    ]


def _labels(
    given: np.ndarray, probabilities: np.ndarray, classes: Classes, rule: DecisionRule
) -> np.ndarray:
    """Normal or lesion where there is a normal class, and else the class's name."""
    if (negative := classes.negative_index) is None:
        return np.where(given == "", np.array(classes.names)[probabilities.argmax(axis=1)], given)
    is_lesion = np.where(
        given == "", rule.flags(probabilities, negative), given != classes.negative
    )
    return np.where(is_lesion, LESION, "normal")


def _summarise(method: str, label: str, pairs: np.ndarray, groups: np.ndarray) -> MethodStability:
    """`pairs` holds the correlations, as (frames, pairs of folds)."""
    defined = pairs[np.isfinite(pairs)]
    return MethodStability(
        method,
        label,
        frames=len(pairs),
        cc=defined_mean(pairs.ravel(), groups.repeat(pairs.shape[1])),
        sd=float(defined.std()) if len(defined) else None,
        blank_pairs=pairs.size - len(defined),
    )
