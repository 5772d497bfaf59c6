"""Every map against every observer, with the centre and the other observers beside them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from crohnlab.gaze.dense_metrics import DenseScorer
from crohnlab.gaze.map_sources import MapSeries
from crohnlab.gaze.metrics import DENSE_METRICS, FAST_METRICS, GAZE_METRICS
from crohnlab.gaze.study import Study
from crohnlab.gaze.viewing import Viewing
from crohnlab.progress import progress
from crohnlab.saliency.map_store import TESTED
from crohnlab.stats.jackknife import ratio
from crohnlab.stats.maps import centre_blob

CENTRE, PEERS, OTHER_GROUP = "centre", "peers", "other-group"
PIXELS_PER_CHUNK = 8_000_000


@dataclass
class Scores:
    trials: pd.DataFrame  # observer, image, group, label and the measures of gaze alone
    series: list[MapSeries]
    of_series: dict[str, np.ndarray]  # by metric: (series, trials); NaN: no map, or a constant one
    of_baselines: dict[str, dict[str, np.ndarray]]  # by baseline and metric: (trials,)

    def sources(self) -> dict[str, list[int]]:
        """Each method of each network, with the positions of its folds' tested maps."""
        several = len({one.network for one in self.series}) > 1
        found = defaultdict(list)
        for position, one in enumerate(self.series):
            if one.epoch == TESTED:
                named = (several and one.network != one.method) or one.method in self.of_baselines
                found[f"{one.network}/{one.method}" if named else one.method].append(position)
        return found

    def of(self, source: str, metric: str) -> np.ndarray:
        """Scores are averaged over the folds, and maps never are."""
        if source in self.of_baselines:
            return self.of_baselines[source][metric]
        return mean_of_defined(self.of_series[metric][self.sources()[source]])

    def table(self) -> pd.DataFrame:
        keys, rest = (
            self.trials[["observer", "image"]],
            self.trials.drop(columns=["observer", "image"]),
        )
        parts = [
            keys.assign(
                source=source, **{metric: self.of(source, metric) for metric in self.of_series}
            ).join(rest)
            for source in (*self.of_baselines, *self.sources())
        ]
        return pd.concat(parts, ignore_index=True)

    def account(self, study: Study) -> dict[str, Any]:
        """Everything that is not in the means."""
        seen = set(self.trials["image"])
        first_trial = ~self.trials["image"].duplicated().to_numpy()
        maps = {}
        for source, positions in self.sources().items():
            folds = [self.series[position] for position in positions]
            given = sum(len(seen & one.loaders.keys()) for one in folds)
            scored = np.isfinite(self.of_series["nss"][positions][:, first_trial]).sum()
            maps[source] = {
                "maps": given,
                "constant_maps": int(given - scored),
                "images_without_map": len(seen.difference(*(one.loaders for one in folds))),
                "trained_on": sum(one.trained_on for one in folds),
            }
        return {
            "trials": len(self.trials),
            "missing_trials": len(study.observers) * len(study.images) - len(self.trials),
            "points_outside": study.outside,
            "points_lost": study.lost,
            "trials_without_peers": int(np.isnan(self.of_baselines[PEERS]["nss"]).sum()),
            "sources": maps,
        }


def mean_of_defined(values: np.ndarray) -> np.ndarray:
    """Over the first axis."""
    return ratio(np.nansum(values, axis=0, dtype=float), np.isfinite(values).sum(axis=0))


def viewings(
    study: Study, images: Sequence[str] | None = None
) -> Iterator[tuple[str, pd.Index, Viewing]]:
    """Each image that anyone looked at, with its observers in the order of its `Viewing`."""
    fixations = study.fixations
    if images is not None:
        fixations = fixations[fixations["image"].isin(images)]
    for image, rows in fixations.groupby("image"):
        owner, observers = pd.factorize(rows["observer"], sort=True)
        about = study.images.loc[image]
        shape = (int(about["height"]), int(about["width"]))
        yield (
            str(image),
            observers,
            Viewing(owner, rows[["x", "y"]].to_numpy(), shape, about["sigma"], study.padding),
        )


def score_study(
    study: Study,
    series: list[MapSeries],
    groups: pd.Series,
    labels: pd.Series,
    metrics: Sequence[str] = GAZE_METRICS,
) -> Scores:
    dense = [metric for metric in DENSE_METRICS if metric in metrics]
    trials = _gaze_measures(study)
    trials.insert(2, "group", groups[trials["observer"]].to_numpy())
    trials.insert(3, "label", labels[trials["image"]].to_numpy())
    baselines = [CENTRE, PEERS, *[OTHER_GROUP] * (groups.nunique() > 1)]
    shape = (len(series) + len(baselines), len(trials))
    values = {metric: np.full(shape, np.nan, np.float32) for metric in (*FAST_METRICS, *dense)}
    sizes = study.images.loc[study.fixations["image"], ["width", "height"]].to_numpy()
    shares, shown = (
        study.fixations[["x", "y"]].to_numpy() / sizes,
        pd.factorize(study.fixations["image"], sort=True)[0],
    )
    start = 0
    for number, (image, observers, viewing) in enumerate(
        progress(viewings(study), "Scoring", shown.max() + 1)
    ):
        here = {
            metric: table[:, start : start + len(observers)] for metric, table in values.items()
        }
        start += len(observers)
        scorer = DenseScorer(viewing, shares[shown != number], dense) if dense else None
        centre = MapSeries(CENTRE, CENTRE, {image: partial(centre_blob, viewing.shape)})
        for rows, maps, blur in _chunks([*series, centre], image):
            _score_maps(viewing, scorer, rows, maps, blur, here)
        same_group = groups[observers].to_numpy()[:, None] == groups[observers].to_numpy()
        mixtures = (same_group & ~np.eye(len(observers), dtype=bool), ~same_group)
        for row, weights in zip(range(len(series) + 1, shape[0]), mixtures, strict=False):
            _score_mixtures(
                viewing, scorer, weights.astype(np.float32), {m: t[row] for m, t in here.items()}
            )
    of_baselines = {
        name: {metric: table[len(series) + at].astype(float) for metric, table in values.items()}
        for at, name in enumerate(baselines)
    }
    return Scores(
        trials, series, {m: table[: len(series)] for m, table in values.items()}, of_baselines
    )


def _chunks(
    series: list[MapSeries], image: str
) -> Iterator[tuple[list[int], list[np.ndarray], bool]]:
    """Maps that can be scored together, a few at a time."""
    waiting: dict[tuple[Any, bool], dict[int, np.ndarray]] = defaultdict(dict)
    for row, one in enumerate(series):
        if image in one.loaders:
            saliency = one.loaders[image]()
            chunk = waiting[saliency.shape, one.blur]
            chunk[row] = saliency
            if len(chunk) * saliency.size >= PIXELS_PER_CHUNK:
                yield list(chunk), list(chunk.values()), one.blur
                chunk.clear()
    yield from (
        (list(chunk), list(chunk.values()), blur) for (_, blur), chunk in waiting.items() if chunk
    )


def _score_maps(
    viewing: Viewing,
    scorer: DenseScorer | None,
    rows: list[int],
    maps: list[np.ndarray],
    blur: bool,
    out: dict[str, np.ndarray],
) -> None:
    for metric, scores in viewing.score_maps(maps, blur).items():
        out[metric][rows] = scores
    if scorer is None:
        return
    enlarge = viewing.enlargement(maps[0].shape, blur)
    for row, saliency in zip(rows, maps, strict=True):
        if np.isfinite(out["nss"][row]).any():
            for metric, found in scorer.score(
                enlarge(saliency.astype(np.float32)), range(len(viewing.spans))
            ).items():
                out[metric][row] = found


def _score_mixtures(
    viewing: Viewing, scorer: DenseScorer | None, weights: np.ndarray, out: dict[str, np.ndarray]
) -> None:
    for metric, scores in viewing.score_mixtures(weights).items():
        out[metric][:] = scores
    if scorer is None:
        return
    distinct, used_by = np.unique(weights, axis=0, return_inverse=True)
    for number, mixture in enumerate(distinct @ scorer.heat):
        observers = np.flatnonzero(used_by == number).tolist()
        for metric, found in scorer.score(mixture.reshape(viewing.shape), observers).items():
            out[metric][observers] = found


def _gaze_measures(study: Study) -> pd.DataFrame:
    """A row for each trial. Dispersion is the mean distance between two of its fixations."""
    fixations = study.fixations
    points = fixations[["x", "y"]].to_numpy()
    from_centre = np.hypot(
        *(points - study.images.loc[fixations["image"], ["width", "height"]].to_numpy() / 2).T
    )
    rows = [
        (
            observer,
            image,
            len(at),
            from_centre[at].mean(),
            pdist(points[at]).mean() if len(at) > 1 else np.nan,
        )
        for (image, observer), at in sorted(
            fixations.groupby(["image", "observer"]).indices.items()
        )
    ]
    return pd.DataFrame(
        rows, columns=["observer", "image", "fixations", "centre_distance_px", "dispersion_px"]
    )
