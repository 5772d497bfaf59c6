"""A run's settings without anything that belongs to the machine that it ran on."""

import re
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from crohnlab.config.data_settings import KEYS_BELOW_ROOT
from crohnlab.config.schema import PATH_KEYS, Config
from crohnlab.config.settings import flatten, with_values
from crohnlab.runs.run import Run

OUT = "runs/repeat"
PLACEHOLDER = "YOUR_PATH"
# These say where a run goes and what it logs, so a colleague gets their defaults.
LOCAL_KEYS = (
    "data.root",
    "data.cache_dir",
    "data.workers",
    "saliency.images",
    "trainer.accelerator",
)
LOCAL_SECTION = "wandb."
_LIKE_A_PATH = re.compile(r"(^|:)(/|~|\.\.?/)|\\|\.(pt|pth|ckpt|bin|safetensors|npy|npz|csv|json)$")


@dataclass(frozen=True)
class PortableConfig:
    """Settings that repeat a run, and which of them a colleague must give beside `data.root`."""

    config: Config
    to_give: list[str]


def portable_config(run: Run) -> PortableConfig:
    """Paths below `data.root` become relative to it. Any other path becomes a placeholder."""
    saved, defaults = flatten(run.config), flatten(Config())
    finished = [fold.number for fold in run.finished_folds()]
    # The saved `data.folds` is only what the last call of `fit` asked for.
    values = {"out": OUT, "data.folds": None if finished == run.record.folds else finished}
    to_give = []
    for key, value in saved.items():
        if key in values or value is None:
            continue
        if key in LOCAL_KEYS or key.startswith(LOCAL_SECTION):
            values[key] = defaults[key]
        elif key in KEYS_BELOW_ROOT and (relative := _below_root(value, run.config)):
            values[key] = relative
        elif (cleared := PLACEHOLDER if key in PATH_KEYS else _without_paths(value)) != value:
            values[key] = cleared
            to_give.append(key)
    return PortableConfig(with_values(run.config, values), to_give)


def _below_root(path: str, config: Config) -> str | None:
    """The run may have been trained on another system, so the paths are only read as text."""
    file = PurePosixPath(path.replace("\\", "/"))
    if config.data.root is None:  # the frames were then sought beside the manifest
        root = PurePosixPath(str(config.data.manifest).replace("\\", "/")).parent
    else:
        root = PurePosixPath(config.data.root.replace("\\", "/"))
    is_below = file.is_relative_to(root) and ".." not in file.relative_to(root).parts
    return str(file.relative_to(root)) if is_below else None


def _without_paths(value: Any) -> Any:
    """A user's own classes may take paths anywhere among their arguments."""
    if isinstance(value, str):
        return PLACEHOLDER if _LIKE_A_PATH.search(value) else value
    if isinstance(value, list):
        return [_without_paths(item) for item in value]
    if isinstance(value, dict):
        return {key: _without_paths(item) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        cleared = {part.name: _without_paths(getattr(value, part.name)) for part in fields(value)}
        return replace(value, **cleared)
    return value
