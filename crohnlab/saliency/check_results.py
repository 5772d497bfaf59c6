"""What `stability` and `sanity` find: the content of `stability.json` and `sanity.json`."""

from dataclasses import dataclass

import numpy as np

from crohnlab.stats.estimate import Estimate

RANDOM, CENTRE = "random", "centre"  # the baselines, which stand beside the methods


@dataclass(frozen=True)
class MethodStability:
    """How alike two folds' maps of one frame are, for one method and one label."""

    method: str
    label: str
    frames: int
    cc: Estimate  # the mean correlation, over frames and pairs of folds
    sd: float | None  # the correlations' standard deviation
    blank_pairs: int  # pairs with a blank map, which have no correlation


@dataclass(frozen=True)
class Stability:
    """The result of `stability`."""

    folds: int
    target: str
    stability: list[MethodStability]
    notes: list[str]


@dataclass(frozen=True)
class ErasingCurves:
    """The target's mean probability as a `share` of the pixels is blurred out, or put back."""

    share: np.ndarray
    deletion: np.ndarray
    insertion: np.ndarray


@dataclass(frozen=True)
class GlimpseHits:
    """How often an agent's last window holds the lesion, and how often it would by chance."""

    on_lesion: float
    chance: float


@dataclass(frozen=True)
class MethodCheck:
    """How one method, or one baseline, did in each check.

    Attributes:
        random_head: The correlation with the maps of a copy whose last layer is random.
        random_weights: The same for a copy whose every layer is random.
        permuted_labels: The same for a control that trained on permuted labels, if there is one.
        deletion: The area under the deletion curve. Lower is better.
        insertion: The area under the insertion curve. Higher is better.
        gain_over_random: Insertion less deletion, less the same for a random map.
        pointing: How often the map's peak is on the lesion.
        on_lesion: The share of the map that lies on the lesion.
        blank: How many maps were blank.
        failed: The checks that the method fails, in words. A baseline has None.
    """

    method: str
    random_head: Estimate | None
    random_weights: Estimate | None
    permuted_labels: Estimate | None
    deletion: Estimate
    insertion: Estimate
    gain_over_random: Estimate
    pointing: Estimate
    on_lesion: Estimate
    blank: int
    curves: ErasingCurves
    last_glimpse: GlimpseHits | None = None
    failed: list[str] | None = None

    def as_stored(self) -> dict[str, object]:
        """Only a glimpse agent's row has the key `last_glimpse`."""
        stored = dict(vars(self))
        if self.last_glimpse is None:
            del stored["last_glimpse"]
        return stored


@dataclass(frozen=True)
class Sanity:
    """The result of `sanity`."""

    fold: int
    frames: int
    methods: list[MethodCheck]  # then the baselines
    trusted: list[str]  # the methods that pass every check, the most faithful first
    notes: list[str]
