"""A run's settings without anything that belongs to the machine that it ran on."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from crohnlab.config.data_settings import KEYS_BELOW_ROOT
from crohnlab.config.schema import PATH_KEYS, Config
from crohnlab.config.settings import flatten, with_values
from crohnlab.runs.private_settings import without_paths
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
        elif (cleared := _cleared(key, value)) != value:
            values[key] = cleared
            to_give.append(key)
    return PortableConfig(with_values(run.config, values), to_give)


def _cleared(key: str, value: Any) -> Any:
    if key in PATH_KEYS:
        return PLACEHOLDER
    # The data's other settings are patterns, labels and columns, in which a slash is no path.
    return value if key.startswith("data.") else without_paths(value, PLACEHOLDER)


def _below_root(path: str, config: Config) -> str | None:
    """The run may have been trained on another system, so the paths are only read as text."""
    file = PurePosixPath(path.replace("\\", "/"))
    if config.data.root is None:  # the frames were then sought beside the manifest
        root = PurePosixPath(str(config.data.manifest).replace("\\", "/")).parent
    else:
        root = PurePosixPath(config.data.root.replace("\\", "/"))
    is_below = file.is_relative_to(root) and ".." not in file.relative_to(root).parts
    return str(file.relative_to(root)) if is_below else None
