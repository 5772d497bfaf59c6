"""The scores of every map on every trial of a study."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from crohnlab.gaze.map_sources import MapSeries
from crohnlab.gaze.models import MeanScore, mean_score
from crohnlab.gaze.study import Study
from crohnlab.saliency.map_store import TESTED
from crohnlab.saliency.methods import METHODS
from crohnlab.stats.jackknife import ratio

CENTRE, PEERS, OTHER_GROUP = "centre", "peers", "other-group"
BASELINES = {CENTRE: "Centre blob", PEERS: "Own group's gaze", OTHER_GROUP: "Other group's gaze"}


@dataclass(frozen=True)
class Scores:
    """How well each map agrees with each trial, which is one observer's gaze on one image.

    A source is one method of one network, over all its folds, or else one of `BASELINES`.

    Attributes:
        groups: Each observer's group, by name.
        labels: Each image's label, by name.
        trials: A row for each trial: `observer`, `image`, `group`, `label`, and the measures of
            its gaze alone.
        series: The maps that were scored.
        of_series: By metric, an array (series, trials). NaN stands for a missing or constant map.
        of_baselines: By baseline and then by metric, an array (trials,).
    """

    study: Study
    groups: pd.Series
    labels: pd.Series
    trials: pd.DataFrame
    series: list[MapSeries]
    of_series: dict[str, np.ndarray]
    of_baselines: dict[str, dict[str, np.ndarray]]

    @cached_property
    def sources(self) -> dict[str, list[int]]:
        """For each source that is no baseline, where its folds' final maps are in `series`."""
        has_several_networks = len({series.network for series in self.series}) > 1
        positions = defaultdict(list)
        for position, series in enumerate(self.series):
            if series.epoch == TESTED:
                name, network = series.method, series.network
                needs_network = (has_several_networks and network != name) or name in BASELINES
                positions[f"{network}/{name}" if needs_network else name].append(position)
        return dict(positions)

    def of(self, source: str, metric: str) -> np.ndarray:
        """A source's score on each trial. Scores are averaged over folds, and maps never are."""
        if source in self.of_baselines:
            return self.of_baselines[source][metric]
        return mean_of_defined(self.of_series[metric][self.sources[source]])

    def mean(self, source: str, metric: str) -> MeanScore:
        """A source's mean score, with a 95% interval over observers and images."""
        return mean_score(self.trials, self.of(source, metric))

    def means_by_network(self, metric: str) -> dict[tuple[str, str], MeanScore]:
        """The mean score of each source that is no baseline, by its network and method."""
        firsts = {source: self.series[folds[0]] for source, folds in self.sources.items()}
        return {
            (series.network, series.method): self.mean(source, metric)
            for source, series in firsts.items()
        }

    def count_maps(self, positions: list[int]) -> tuple[int, int]:
        """How many maps these series have of the viewed images, and how many are constant."""
        is_first_trial = ~self.trials["image"].duplicated().to_numpy()
        viewed = set(self.trials["image"])
        maps = sum(len(viewed & self.series[position].loaders.keys()) for position in positions)
        scored = np.isfinite(self.of_series["nss"][positions][:, is_first_trial]).sum()
        return maps, int(maps - scored)

    def table(self) -> pd.DataFrame:
        """A row for each observer, image and source, as `gaze score` writes it."""
        keys = ["observer", "image"]
        parts = []
        for source in (*self.of_baselines, *self.sources):
            scores = {metric: self.of(source, metric) for metric in self.of_series}
            part = self.trials[keys].assign(source=source, **scores)
            parts.append(part.join(self.trials.drop(columns=keys)))
        return pd.concat(parts, ignore_index=True)


def source_title(source: str) -> str:
    """A source's name for a reader, such as "Grad-CAM (resnet)" for `resnet/grad-cam`."""
    network, _, method = source.rpartition("/")
    name = METHODS[method].title if method in METHODS else BASELINES.get(source, method)
    return f"{name} ({network})" if network else name


def mean_of_defined(values: np.ndarray) -> np.ndarray:
    """The mean over the first axis, without NaN. It is NaN where no value is defined."""
    return ratio(np.nansum(values, axis=0, dtype=float), np.isfinite(values).sum(axis=0))
