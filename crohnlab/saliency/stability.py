"""Whether the folds' networks look at the same places (the thesis's tables 3.11 and 3.12)."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crohnlab.data.classes import LESION
from crohnlab.errors import UserError
from crohnlab.saliency.explain import explain_each
from crohnlab.saliency.explainer import Explainer
from crohnlab.saliency.methods import METHODS
from crohnlab.stats.jackknife import defined_mean
from crohnlab.stats.maps import correlation, human_like

COMPARED_SHAPE = (80, 80)  # the blurred maps hold no finer detail


def measure_stability(explainers: list[Explainer], frames: pd.DataFrame) -> list[dict[str, Any]]:
    """For each method and label: the correlation between two folds' maps of one frame."""
    if len(explainers) < 2:
        raise UserError("Stability compares folds, and only one is finished. Train another.")
    classes = explainers[0].classes
    first, second = np.triu_indices(len(explainers), 1)
    correlations, predicted = defaultdict(list), []
    for one in explain_each(explainers, [Path(path) for path in frames["path"]]):
        predicted.append(classes.names[one.probabilities.mean(axis=0).argmax()])
        for method, raw in one.maps.items():
            maps = human_like(raw, METHODS[method].per_pixel, COMPARED_SHAPE)
            correlations[method].append(correlation(maps[first], maps[second]))
    labels = np.where(frames["label"] == "", predicted, frames["label"])
    if classes.negative:
        labels = np.where(labels == classes.negative, "normal", LESION)
    found = []
    for method, values in correlations.items():
        for label in sorted(set(labels)):
            pairs = np.array(values)[labels == label]
            groups = frames["group"].to_numpy()[labels == label].repeat(pairs.shape[1])
            defined = pairs[np.isfinite(pairs)]
            found.append(
                {
                    "method": method,
                    "label": label,
                    "frames": len(pairs),
                    "cc": defined_mean(pairs.ravel(), groups),
                    "sd": defined.std() if len(defined) else None,
                    "blank_pairs": pairs.size - len(defined),
                }
            )
    return found
