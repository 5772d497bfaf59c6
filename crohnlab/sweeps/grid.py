"""A sweep's runs: every combination of its axes, each with a fixed folder."""

import hashlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from crohnlab.config.loading import Recipe, load_recipe, resolve
from crohnlab.config.schema import Config
from crohnlab.config.settings import typed_values, with_values
from crohnlab.errors import UserError

MAX_RUNS = 100_000
SEED, FOLDS = "seed", "data.folds"


@dataclass
class Level:
    """One value of an axis: its name, and the settings that it changes."""

    name: str
    values: dict[str, Any]


@dataclass
class Job:
    """One combination of the axes' levels, with the whole config that it trains."""

    index: int
    levels: dict[str, str]  # by axis
    folder: str  # below the sweep's; jobs that differ only in their folds share one
    config: Config


@dataclass
class Sweep:
    """A grid's folder, its jobs in order, and the recipe that they came from."""

    out: Path
    jobs: list[Job]
    recipe: Recipe


def load_sweep(name: str, overrides: Sequence[str] = ()) -> Sweep:
    """The grid of a recipe that has a `sweep` section, with every job's config checked."""
    recipe = load_recipe(name, overrides)
    if not recipe.sweep:
        raise UserError(
            f"{name} has no `sweep:` section. Add one, or an axis such as 'sweep.seed=[0,1,2]'."
        )
    if recipe.config.trainer.fast_dev_run:
        raise UserError("trainer.fast_dev_run keeps nothing for a sweep. Try one run with `fit`.")
    # Seeds and folds come last, so that one folder holds all the repeats of a recipe.
    names = sorted(recipe.sweep, key=lambda axis: {SEED: 1, FOLDS: 2}.get(axis, 0))
    if (count := math.prod(len(recipe.sweep[axis]) for axis in names)) > MAX_RUNS:
        raise UserError(f"{name} has {count:,} runs, over the limit of {MAX_RUNS:,}. Split it.")
    axes = [_levels(axis, recipe.sweep[axis], name) for axis in names]
    _refuse_overlap(names, axes, name)
    out = Path(recipe.config.out).expanduser().absolute()
    base = with_values(recipe.config, {"wandb.group": recipe.config.wandb.group or out.name})
    jobs = []
    for index, combination in enumerate(product(*axes)):
        levels = {axis: level.name for axis, level in zip(names, combination, strict=True)}
        parts = [_folder_name(f"{axis}={text}") for axis, text in levels.items() if axis != FOLDS]
        folder = "/".join(parts) or "run"
        values = {key: value for level in combination for key, value in level.values.items()}
        try:
            config = resolve(with_values(base, values | {"out": f"{out}/{folder}"}))
        except UserError as error:
            raise UserError(f"{name}, run {index} ({folder}): {error}") from error
        jobs.append(Job(index, levels, folder, config))
    return Sweep(out, jobs, recipe)


def _levels(axis: str, given: Any, source: str) -> list[Level]:
    """An axis is a setting with a list of values, or a name with named sets of settings."""
    source = f"{source}, sweep.{axis}"
    if isinstance(given, list):
        settings = [typed_values({axis: text}, source) for text in given]
        levels = [Level(_level_name([*values.values()]), values) for values in settings]
    elif isinstance(given, dict) and all(isinstance(level, dict) for level in given.values()):
        levels = [Level(str(name), typed_values(level, source)) for name, level in given.items()]
    else:
        raise UserError(
            f"{source} must be a list of values, as in `data.size: [160, 224]`, or named sets of "
            "settings, as in `small: {data.size: 160}`."
        )
    if not levels or len({level.name for level in levels}) < len(levels):
        raise UserError(f"{source} is empty or repeats a value. List each value once.")
    return levels


def _refuse_overlap(names: list[str], axes: list[list[Level]], source: str) -> None:
    owners = {"out": "the sweep itself"}
    for name, levels in zip(names, axes, strict=True):
        for key in {key for level in levels for key in level.values}:
            if owners.setdefault(key, name) != name:
                raise UserError(f"{source}: {key} is set by {owners[key]} and by {name}. Keep one.")


def _level_name(value: Any) -> str:
    return ",".join(map(_level_name, value)) if isinstance(value, list) else str(value)


def _folder_name(text: str) -> str:
    safe = re.sub(r"[^\w.,=+-]|^\.", "_", text, flags=re.ASCII)[:80]
    return text if safe == text else f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
