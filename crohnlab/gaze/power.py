"""How many observers and images a study needs, by simulating it from a pilot's variances."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from crohnlab.errors import UserError, check_range, suggestion
from crohnlab.files.sheets import TableSource, read_sheet
from crohnlab.gaze.choices import FAST_METRICS, check_choice
from crohnlab.gaze.models import ALPHA, Factors, two_groups
from crohnlab.gaze.scores import BASELINES
from crohnlab.progress import progress
from crohnlab.reporting.document import Block, Notes, Table, count, percent
from crohnlab.stats.estimate import Estimate
from crohnlab.stats.jackknife import exact_interval
from crohnlab.stats.mixed.design import build_design
from crohnlab.stats.mixed.model import MixedModel, fit_mixed
from crohnlab.stats.mixed.reml import Reml

WANTED_POWER = 0.8
LEAST_SIZE, MOST_OBSERVERS, MOST_IMAGES = 4, 500, 5000


@dataclass(frozen=True)
class Pilot:
    """The strict model of one source's scores in a pilot study.

    Attributes:
        weights: The weights of the model's coefficients whose sum is the contrast.
        subject: What is tested, in words.
    """

    source: str
    model: MixedModel
    factors: Factors
    weights: np.ndarray
    subject: str
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class StudySize:
    """The share of simulated studies of one size that found the effect."""

    observers: int
    images: int
    power: Estimate


@dataclass(frozen=True)
class PowerTable:
    """The power of each size to detect `effect`, which the user gave or the pilot showed."""

    pilot: Pilot
    effect: float
    is_pilots_effect: bool
    sizes: list[StudySize]

    @property
    def smallest(self) -> StudySize | None:
        """Of the sizes with enough power, the one with the fewest observers."""
        enough = (size for size in self.sizes if size.power.value >= WANTED_POWER)
        return min(enough, key=lambda size: (size.observers, size.images), default=None)

    def as_stored(self) -> dict[str, object]:
        return {
            "source": self.pilot.source,
            "effect": self.effect,
            "variances": self.pilot.model.variances,
            "power": self.sizes,
            "smallest": self.smallest,
        }

    def blocks(self) -> list[Block]:
        """The table and the notes that the verb prints."""
        rows = [[count(s.observers), count(s.images), percent(s.power)] for s in self.sizes]
        notes = [f"None of these reaches {WANTED_POWER:.0%} power."]
        if smallest := self.smallest:
            notes = [
                f"{smallest.observers} observers and {smallest.images} images reach "
                f"{WANTED_POWER:.0%} power with the fewest observers."
            ]
        if self.is_pilots_effect:
            notes.append(
                "The effect is the pilot's own, which is often too hopeful. "
                "Give the smallest that matters with --effect."
            )
        heading = f"Power to detect {self.effect:.3g} in {self.pilot.subject}, at p < {ALPHA}"
        table = Table(heading, ["Observers", "Images", "Power, %"], rows)
        return [table, Notes([*notes, *self.pilot.notes])]


def read_pilot(
    scores: TableSource, source: str | None, metric: str, contrast: str, experts: str | None
) -> Pilot:
    """Fit the model to a table from `gaze score`, or to that in a folder from `gaze analyze`.

    Without a `source`, the first that is no baseline is used.
    """
    check_choice("--metric", metric, FAST_METRICS)
    if isinstance(scores, Path) and scores.is_dir():
        scores = scores / "scores.csv"
    sheet = read_sheet(scores, ["observer", "image", "source", "group", metric], ["label"])
    sources = list(sheet.cells["source"].unique())
    source = source or next((name for name in sources if name not in BASELINES), sources[0])
    if source not in sources:
        raise UserError(f"{sheet.source} has no source '{source}'. {suggestion(source, sources)}")
    table = sheet.cells[sheet.cells["source"] == source]
    groups, names = two_groups(table.groupby("observer")["group"].first(), experts)
    table = table.assign(
        score=sheet.with_cells(table).numbers(metric, allow_missing=True),
        group=groups[table["observer"]].to_numpy(),
        label=table.get("label", ""),
    )
    factors = Factors.of(names, table["label"])
    factors.require(contrast)
    subject = f"{metric.upper()} of {source} ({factors.contrasts()[contrast]})"
    table, factors = factors.narrowed(table[table["label"].isin(factors.labels or [""])], contrast)
    model = fit_mixed(factors.formula(), table, family="gaussian")
    return Pilot(source, model, factors, factors.weights(model, contrast), subject, sheet.notes)


@threadpool_limits.wrap(1)  # on matrices this small, threads only wait for each other
def simulate_power(
    pilot: Pilot,
    effect: float | None,
    observers: Sequence[int],
    images: Sequence[int],
    simulations: int,
    seed: int = 0,
) -> PowerTable:
    """Simulate each count of observers with each count of images.

    Both are split evenly between the levels, and everyone sees every image. Without an `effect`,
    the pilot's own is used.
    """
    check_range("--simulations", simulations, 10, 100_000)
    check_range("--seed", seed, 0, 2**32 - 1)
    check_range("--effect", effect, -1e6, 1e6)
    for size in observers:
        check_range("--observers", size, LEAST_SIZE, MOST_OBSERVERS)
    for size in images:
        check_range("--images", size, LEAST_SIZE, MOST_IMAGES)
    target = pilot.model.test(pilot.weights).estimate if effect is None else effect
    sizes = [
        StudySize(size[0], size[1], _power(pilot, target, size, simulations, seed))
        for size in progress(list(product(observers, images)), "Simulating")
    ]
    return PowerTable(pilot, target, effect is None, sizes)


def _power(
    pilot: Pilot, effect: float, size: tuple[int, int], simulations: int, seed: int
) -> Estimate:
    design = build_design(pilot.model.design.formula, _balanced_trials(pilot.factors, *size))
    weights = pilot.weights
    coefficients = effect * weights / (weights @ weights)  # the test sees no other fixed effect
    reml, mean = Reml(design), design.fixed @ coefficients
    deviations = {name: variance**0.5 for name, variance in pilot.model.variances.items()}
    rng, detected = np.random.default_rng([seed, *size]), 0
    for _ in range(simulations):
        response = mean + rng.normal(0, deviations["residual"], len(mean))
        for name, codes in design.random.items():
            response += rng.normal(0, deviations[name], codes.max() + 1)[codes]
        detected += MixedModel(design, reml.fit(response)).test(weights).p < ALPHA
    power = detected / simulations
    return Estimate(power, *exact_interval(power, simulations))


def _balanced_trials(factors: Factors, observers: int, images: int) -> pd.DataFrame:
    """Every observer on every image. The scores are placeholders, which only need to vary."""
    trials = pd.DataFrame(product(range(observers), range(images)), columns=["observer", "image"])
    labels = np.array(factors.labels or [""])
    return trials.assign(
        group=np.array(factors.groups)[trials["observer"] % 2],
        label=labels[trials["image"] % len(labels)],
        score=trials.index.to_numpy(float),
    )
