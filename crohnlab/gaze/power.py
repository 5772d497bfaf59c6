"""How many observers and images a study needs, by simulating it from a pilot's variances."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from crohnlab.errors import UserError, suggestion
from crohnlab.files.tables import numbers, read_table
from crohnlab.gaze.models import Factors, two_groups
from crohnlab.gaze.scoring import CENTRE, OTHER_GROUP, PEERS
from crohnlab.progress import progress
from crohnlab.stats.jackknife import exact_interval
from crohnlab.stats.mixed.design import build_design
from crohnlab.stats.mixed.model import MixedModel, fit_mixed
from crohnlab.stats.mixed.reml import Reml

ALPHA = 0.05


def read_pilot(
    path: Path, source: str | None, metric: str, contrast: str, experts: str | None
) -> tuple[str, MixedModel, Factors, str]:
    """The source that was used, its strict model, and the levels and contrast in that model."""
    path = path / "scores.csv" if path.is_dir() else path
    table = read_table(path, ["observer", "image", "source", "group", metric], ["label"])
    sources = list(table["source"].unique())
    source = source or next(
        (name for name in sources if name not in (CENTRE, PEERS, OTHER_GROUP)), sources[0]
    )
    if source not in sources:
        raise UserError(f"{path} has no source '{source}'. {suggestion(source, sources)}")
    table = table[table["source"] == source]
    groups, names = two_groups(table.groupby("observer")["group"].first(), experts)
    table = table.assign(
        score=numbers(table, metric, allow_missing=True),
        group=groups[table["observer"]].to_numpy(),
        label=table.get("label", ""),
    )
    factors = Factors.of(names, table["label"])
    factors.require(contrast)
    table, factors = factors.narrowed(table[table["label"].isin(factors.labels or [""])], contrast)
    return source, fit_mixed(factors.formula(), table), factors, contrast.partition(":")[0]


@threadpool_limits.wrap(1)  # on matrices this small, threads only wait for each other
def simulate_power(
    pilot: MixedModel,
    factors: Factors,
    contrast: str,
    effect: float,
    sizes: tuple[Sequence[int], Sequence[int]],
    simulations: int,
    seed: int = 0,
) -> list[dict[str, Any]]:
    """For each count of observers and of images, both split evenly, with everyone seeing all."""
    weights = factors.weights(pilot, contrast)
    coefficients = effect * weights / (weights @ weights)  # the test sees no other fixed effect
    found = []
    for observers, images in progress(list(product(*sizes)), "Simulating"):
        table = pd.DataFrame(
            product(range(observers), range(images)), columns=["observer", "image"]
        )
        table["group"] = np.array(factors.groups)[table["observer"] % 2]
        table["label"] = np.array(factors.labels or [""])[
            table["image"] % max(1, len(factors.labels))
        ]
        design = build_design(pilot.design.formula, table.assign(score=table.index.to_numpy(float)))
        reml, mean = Reml(design), design.fixed @ coefficients
        deviations = {name: variance**0.5 for name, variance in pilot.variances.items()}
        rng, detected = np.random.default_rng([seed, observers, images]), 0
        for _ in range(simulations):
            response = mean + rng.normal(0, deviations["residual"], len(mean))
            for name, codes in design.random.items():
                response += rng.normal(0, deviations[name], codes.max() + 1)[codes]
            detected += MixedModel(design, reml.fit(response)).test(weights)["p"] < ALPHA
        low, high = exact_interval(power := detected / simulations, simulations)
        found.append(
            {
                "observers": observers,
                "images": images,
                "power": {"value": power, "low": low, "high": high},
            }
        )
    return found
