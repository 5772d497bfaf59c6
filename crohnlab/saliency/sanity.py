"""Checks of whether a method's maps say anything about this network.

Lesion frames are used, since a normal one has nothing to find.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.data.masks import load_mask
from crohnlab.models.classifier import Classifier
from crohnlab.progress import progress
from crohnlab.saliency import pointing
from crohnlab.saliency.check_results import CENTRE, RANDOM, ErasingCurves, MethodCheck
from crohnlab.saliency.erasing import SHARES, Eraser
from crohnlab.saliency.explainer import Explainer
from crohnlab.saliency.methods import ANY_LESION, METHODS, PREDICTED
from crohnlab.saliency.options import MapOptions
from crohnlab.saliency.randomised import randomised
from crohnlab.stats.estimate import Estimate
from crohnlab.stats.jackknife import defined_mean
from crohnlab.stats.maps import centre_blob, correlation, human_like, is_blank, resize

TOO_SIMILAR = 0.5


@dataclass
class FrameScores:
    """One method's scores, frame by frame."""

    similarity: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    deletion: list[np.ndarray] = field(default_factory=list)  # a curve over SHARES
    insertion: list[np.ndarray] = field(default_factory=list)
    pointing: list[float] = field(default_factory=list)
    on_lesion: list[float] = field(default_factory=list)
    blank: int = 0

    @property
    def gap(self) -> np.ndarray:
        """Each frame's area under the insertion curve, less that under the deletion curve."""
        return _areas(self.insertion) - _areas(self.deletion)


class SanityChecks:
    """The checks of one network. A method that does not suit it is refused on construction."""

    def __init__(self, network: Classifier, negative: str | None, options: MapOptions) -> None:
        self.negative, self.layer = negative, options.layer
        target = ANY_LESION if negative else PREDICTED
        self.explainer = Explainer(network, negative, options.methods, target, options.layer)
        self.controls: dict[str, Explainer] = {}
        self.add_control("random_head", randomised(network, whole=False))
        self.add_control("random_weights", randomised(network, whole=True))
        self._scores: dict[str, FrameScores] = defaultdict(FrameScores)
        self._last_glimpses: list[tuple[np.ndarray, np.ndarray]] = []
        self._rng = np.random.default_rng(0)

    def add_control(self, name: str, network: Classifier) -> None:
        """Compare the maps with this network's too. `name` is a field of `MethodCheck`."""
        own = self.explainer
        self.controls[name] = Explainer(
            network.to(own.device), self.negative, own.methods, own.target, self.layer
        )

    def run(self, frames: pd.DataFrame) -> list[MethodCheck]:
        """A row for each method and baseline. `frames` has a path, mask_path and group."""
        size = self.explainer.size
        masks = (load_mask(cell, size) if cell else None for cell in frames["mask_path"])
        batches = self.explainer.read([Path(path) for path in frames["path"]])
        for batch in progress(batches, "Checking", -(-len(frames) // self.explainer.batch_size)):
            self._score_batch(batch, [next(masks) for _ in batch])
        groups = frames["group"].to_numpy()
        rows = {method: self._summarise(method, groups) for method in self._scores}
        return [
            replace(row, failed=_failures(row, rows[CENTRE])) if method in METHODS else row
            for method, row in rows.items()
        ]

    def _score_batch(self, frames: np.ndarray, masks: list[np.ndarray | None]) -> None:
        explained = self.explainer(frames)
        maps = _smooth(explained.maps)
        for name, control in self.controls.items():
            for method, spoiled in _smooth(control(frames).maps).items():
                self._scores[method].similarity[name].extend(_similarity(maps[method], spoiled))
        maps[RANDOM] = self._random_maps(len(frames))
        maps[CENTRE] = np.broadcast_to(centre_blob(maps[RANDOM].shape[1:]), maps[RANDOM].shape)
        eraser = Eraser(self.explainer, frames, explained.codes)
        for method, stack in maps.items():
            scores = self._scores[method]
            deletion, insertion = eraser.curves(stack, self._random_maps(len(frames)))
            scores.deletion.extend(deletion)
            scores.insertion.extend(insertion)
            scores.pointing.extend(map(pointing.points_at_lesion, stack, masks))
            scores.on_lesion.extend(map(pointing.share_on_lesion, stack, masks))
            scores.blank += int(is_blank(stack).sum())
        for windows, mask in zip(explained.windows, masks, strict=True):
            if len(windows) and mask is not None:
                self._last_glimpses.append((windows[-1], pointing.lesion_centre(mask)))

    def _random_maps(self, count: int) -> np.ndarray:
        """They are smooth like the others, since scattered pixels disturb a network more."""
        size = self.explainer.size
        return resize(self._rng.random((count, 8, 8)), (size, size))

    def _summarise(self, method: str, groups: np.ndarray) -> MethodCheck:
        scores = self._scores[method]
        similarity = {
            name: defined_mean(np.array(values), groups)
            for name, values in scores.similarity.items()
        }
        has_glimpses = method == "glimpses" and len(self._last_glimpses) > 1
        return MethodCheck(
            method,
            random_head=similarity.get("random_head"),
            random_weights=similarity.get("random_weights"),
            permuted_labels=similarity.get("permuted_labels"),
            deletion=defined_mean(_areas(scores.deletion), groups),
            insertion=defined_mean(_areas(scores.insertion), groups),
            gain_over_random=defined_mean(scores.gap - self._scores[RANDOM].gap, groups),
            pointing=defined_mean(np.array(scores.pointing), groups, share=True),
            on_lesion=defined_mean(np.array(scores.on_lesion), groups, share=True),
            blank=scores.blank,
            curves=ErasingCurves(
                SHARES, np.mean(scores.deletion, axis=0), np.mean(scores.insertion, axis=0)
            ),
            last_glimpse=pointing.last_glimpse_hits(self._last_glimpses) if has_glimpses else None,
        )


def _areas(curves: list[np.ndarray]) -> np.ndarray:
    return np.asarray(np.trapezoid(curves, SHARES))


def _smooth(maps: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {method: human_like(raw, METHODS[method].per_pixel) for method, raw in maps.items()}


def _similarity(maps: np.ndarray, spoiled: np.ndarray) -> np.ndarray:
    """A map that goes blank has changed, which counts as 0. One that was blank has no value."""
    similar = np.where(is_blank(spoiled), 0, correlation(maps, spoiled))
    return np.where(is_blank(maps), np.nan, similar)


def _failures(row: MethodCheck, centre: MethodCheck) -> list[str]:
    def too_similar(similarity: Estimate | None) -> bool:
        return similarity is not None and similarity.value > TOO_SIMILAR

    gain = row.gain_over_random
    checks = {
        "ignores the last layer": too_similar(row.random_head),
        "ignores the weights": too_similar(row.random_weights),
        "ignores the labels": too_similar(row.permuted_labels),
        "no better than a random map": not np.fmin(gain.low, gain.value) > 0,
        "points no better than the centre": row.pointing.value <= centre.pointing.value,
    }
    return [failure for failure, failed in checks.items() if failed]
