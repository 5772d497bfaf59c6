"""Scores every map against every observer, with the centre and the other observers beside them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from threadpoolctl import threadpool_limits

from crohnlab.files.parallel import in_parallel
from crohnlab.gaze.choices import DENSE_METRICS, FAST_METRICS, GAZE_METRICS
from crohnlab.gaze.dense_metrics import DenseScorer
from crohnlab.gaze.map_sources import MapSeries
from crohnlab.gaze.scores import CENTRE, OTHER_GROUP, PEERS, Scores
from crohnlab.gaze.study import Study
from crohnlab.gaze.viewing import Shape, Viewing
from crohnlab.progress import progress
from crohnlab.stats.maps import centre_blob

PIXELS_PER_CHUNK = 8_000_000
HEAT_PIXELS_AT_ONCE = 100_000_000  # over all the images that are scored side by side


def viewings(
    study: Study, images: Sequence[str] | None = None
) -> Iterator[tuple[str, pd.Index, Viewing]]:
    """Each image that anyone looked at: its name, its observers in order, and their gaze."""
    fixations = study.fixations
    if images is not None:
        fixations = fixations[fixations["image"].isin(images)]
    for image, rows in fixations.groupby("image"):
        owner, observers = pd.factorize(rows["observer"], sort=True)
        about = study.images.loc[image]
        shape = (int(about["height"]), int(about["width"]))
        viewing = Viewing(owner, rows[["x", "y"]].to_numpy(), shape, about["sigma"], study.padding)
        yield str(image), observers, viewing


def score_study(
    study: Study,
    series: list[MapSeries],
    groups: pd.Series,
    labels: pd.Series,
    metrics: Sequence[str] = GAZE_METRICS,
) -> Scores:
    """Score the maps and the baselines on every trial. NSS and CC are always among the metrics.

    Args:
        groups: Each observer's group, by name, which decides who their peers are.
        labels: Each image's label, by name.
    """
    trials = _gaze_measures(study)
    trials.insert(2, "group", groups[trials["observer"]].to_numpy())
    trials.insert(3, "label", labels[trials["image"]].to_numpy())
    baselines = [CENTRE, PEERS, OTHER_GROUP] if groups.nunique() > 1 else [CENTRE, PEERS]
    row_of = {name: len(series) + position for position, name in enumerate(baselines)}
    dense = [metric for metric in DENSE_METRICS if metric in metrics]
    shape = (len(series) + len(baselines), len(trials))
    tables = {metric: np.full(shape, np.nan, np.float32) for metric in (*FAST_METRICS, *dense)}

    shares = study.fixations[["x", "y"]].to_numpy() / study.fixated_sizes()
    image_of_fixation, images = pd.factorize(study.fixations["image"], sort=True)

    def score_image(seen: tuple[str, pd.Index, Viewing]) -> None:
        image, observers, viewing = seen
        dense_scorer = None
        if dense:
            elsewhere = shares[image_of_fixation != images.get_loc(image)]
            dense_scorer = DenseScorer(viewing, elsewhere, dense)
        own = slice(*(trials["image"].searchsorted(image, side) for side in ("left", "right")))
        views = {metric: table[:, own] for metric, table in tables.items()}
        scorer = _ImageScorer(viewing, dense_scorer, views)
        centre = MapSeries(CENTRE, CENTRE, {image: partial(centre_blob, viewing.shape)})
        for rows, maps, blur in _chunks([*series, centre], image):
            scorer.score_maps(rows, maps, blur)
        own_groups = groups[observers].to_numpy()
        same_group = own_groups[:, None] == own_groups
        scorer.score_others(row_of[PEERS], same_group & ~np.eye(len(observers), dtype=bool))
        if OTHER_GROUP in row_of:
            scorer.score_others(row_of[OTHER_GROUP], ~same_group)

    largest = (study.images["width"] * study.images["height"]).max()
    at_once = int(HEAT_PIXELS_AT_ONCE // (largest * len(groups)))
    with threadpool_limits(1 if at_once > 1 else None):  # the images already fill the cores
        for _ in progress(
            in_parallel(score_image, viewings(study), at_once), "Scoring", len(images)
        ):
            pass

    of_series = {metric: table[: len(series)] for metric, table in tables.items()}
    of_baselines = {
        name: {metric: table[row].astype(float) for metric, table in tables.items()}
        for name, row in row_of.items()
    }
    return Scores(study, groups, labels, trials, series, of_series, of_baselines)


@dataclass(frozen=True)
class _ImageScorer:
    """Fills in one image's trials. `tables` holds, by metric, a view (rows, observers) of them."""

    viewing: Viewing
    dense: DenseScorer | None
    tables: dict[str, np.ndarray]

    def score_maps(self, rows: list[int], maps: list[np.ndarray], blur: bool) -> None:
        """Score maps of one shape against every observer."""
        for metric, scores in self.viewing.score_maps(maps, blur).items():
            self.tables[metric][rows] = scores
        if self.dense is None:
            return
        enlarge = self.viewing.enlargement(maps[0].shape, blur)
        everyone = range(len(self.viewing.spans))
        for row, saliency in zip(rows, maps, strict=True):
            if np.isfinite(self.tables["nss"][row]).any():  # a blur would hide that it is constant
                full_size = enlarge(saliency.astype(np.float32))
                for metric, values in self.dense.score(full_size, everyone).items():
                    self.tables[metric][row] = values

    def score_others(self, row: int, others: np.ndarray) -> None:
        """Score each observer against the summed gaze of those that their row of `others` marks."""
        weights = others.astype(np.float32)
        for metric, scores in self.viewing.score_mixtures(weights).items():
            self.tables[metric][row] = scores
        if self.dense is None:
            return
        distinct, used_by = np.unique(weights, axis=0, return_inverse=True)
        for number, mixture in enumerate(distinct @ self.dense.heat):
            observers = np.flatnonzero(used_by == number).tolist()
            heat = mixture.reshape(self.viewing.shape)
            for metric, values in self.dense.score(heat, observers).items():
                self.tables[metric][row, observers] = values


def _chunks(
    all_series: list[MapSeries], image: str
) -> Iterator[tuple[list[int], list[np.ndarray], bool]]:
    """An image's maps in batches that share a shape and a blur, each with its series' positions."""
    waiting: dict[tuple[Shape, bool], dict[int, np.ndarray]] = defaultdict(dict)
    for row, series in enumerate(all_series):
        if image in series.loaders:
            saliency = series.loaders[image]()
            chunk = waiting[saliency.shape, series.blur]
            chunk[row] = saliency
            if len(chunk) * saliency.size >= PIXELS_PER_CHUNK:
                yield list(chunk), list(chunk.values()), series.blur
                chunk.clear()
    for (_, blur), chunk in waiting.items():
        if chunk:
            yield list(chunk), list(chunk.values()), blur


def _gaze_measures(study: Study) -> pd.DataFrame:
    """A row for each trial. Dispersion is the mean distance between two of its fixations."""
    points = study.fixations[["x", "y"]].to_numpy()
    from_centre = np.hypot(*(points - study.fixated_sizes() / 2).T)
    rows = []
    by_trial = study.fixations.groupby(["image", "observer"]).indices
    for (image, observer), own in sorted(by_trial.items()):
        dispersion = pdist(points[own]).mean() if len(own) > 1 else np.nan
        rows.append((observer, image, len(own), from_centre[own].mean(), dispersion))
    columns = ["observer", "image", "fixations", "centre_distance_px", "dispersion_px"]
    return pd.DataFrame(rows, columns=columns)
