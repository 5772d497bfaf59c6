"""Turns a network's maps of some frames into the small form that a `MapStore` keeps."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd
from torch import Tensor

from crohnlab.runs.decision import DecisionRule
from crohnlab.runs.outcomes import accuracy, outcomes
from crohnlab.saliency.map_maker import MapMaker
from crohnlab.saliency.map_store import MapIndex, Snapshot
from crohnlab.stats.maps import is_blank, resize, scale_to_one


def describe_maps(maker: MapMaker, frames: pd.DataFrame) -> MapIndex:
    """The index of this maker's maps of frames with an image, path, checksum and label."""
    return MapIndex(
        images=frames["image"].tolist(),
        paths=[str(path) for path in frames["path"]],
        checksums=frames["checksum"].tolist(),
        labels=frames["label"].tolist(),
        methods=maker.methods,
        target=maker.target,
        layer=maker.layer,
        classes=list(maker.classes.names),
        negative=maker.classes.negative,
    )


def take_snapshot(
    maker: MapMaker, batches: Iterable[Tensor], labels: list[str], rule: DecisionRule, side: int
) -> Snapshot:
    """Maps of normalised batches, at most `side` pixels wide, with the accuracy under `rule`."""
    maps, probabilities, targets, windows = defaultdict(list), [], [], []
    for inputs in batches:
        explained = maker.explain(inputs)
        probabilities.append(explained.probabilities)
        targets += explained.targets
        windows.append(explained.windows)
        for method, raw in explained.maps.items():
            maps[method].append(_as_bytes(raw, side))
    scores = np.concatenate(probabilities)
    return Snapshot(
        {method: np.concatenate(parts) for method, parts in maps.items()},
        scores,
        np.array(targets),
        accuracy(outcomes(np.array(labels), scores, maker.classes, rule)),
        np.concatenate(windows),
    )


def _as_bytes(maps: np.ndarray, side: int) -> np.ndarray:
    shape = min(side, maps.shape[1]), min(side, maps.shape[2])
    small = scale_to_one(resize(scale_to_one(maps), shape))
    small[is_blank(maps)] = 0
    return (255 * small).round().astype(np.uint8)
