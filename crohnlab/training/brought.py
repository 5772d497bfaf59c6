"""What the user brings beside the data: weights to start from, and classes of their own.

The config only names these. `brought.json` holds their fingerprints, so that a run's folds cannot
come from two versions of them.
"""

import ast
import inspect
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from crohnlab.config.schema import Config
from crohnlab.config.user_classes import import_user_class
from crohnlab.data.splits import fold_rows
from crohnlab.errors import UserError, listed
from crohnlab.files.digests import digest, file_digest
from crohnlab.files.formats import read_stored, write_versioned
from crohnlab.runs.fold_folder import FINAL, FoldFolder
from crohnlab.runs.run import Run

SHARED_COLUMNS = {"checksum": "frames", "patient": "patients", "video": "videos"}


@dataclass(frozen=True)
class Brought:
    """Fingerprints, by the weights' setting and by each class's path."""

    fingerprints: dict[str, str] = field(default_factory=dict)


def weights_file(config: Config) -> Path | None:
    """The file that `model.weights` stands for, which may name a fold's folder."""
    if config.model.weights is None:
        return None
    path = Path(config.model.weights)
    if Run(path).exists():
        raise UserError(f"model.weights: {path} is a whole run. Give one fold, as in {path}/fold1.")
    path = path / "model.safetensors" if path.is_dir() else path
    if not path.is_file():
        raise UserError(f"model.weights: {path} does not exist. Check the path.")
    return path


def pin_brought(run: Run, config: Config) -> None:
    """Record the weights and classes on a run's first training, and refuse others afterwards."""
    now = {
        str(named.class_path): _code_digest(key, named.class_path)
        for key, named in config.user_classes
    }
    if source := weights_file(config):
        now["model.weights"] = file_digest(source)
    path = run.path / "brought.json"
    has_trained = any(run.path.glob("*/history.csv"))
    before = read_stored(path, Brought).fingerprints if path.exists() and has_trained else now
    if changed := [name for name in now if now[name] != before.get(name)]:
        raise UserError(
            f"{run.path} holds a different experiment: {listed(changed)} changed after it began. "
            "Choose another folder with out=FOLDER, or undo the change to resume."
        )
    if now:
        write_versioned(path, Brought(now))


def _code_digest(key: str, class_path: str | None) -> str:
    """Of the class's own source, whatever its comments and layout."""
    try:
        source = inspect.getsource(import_user_class(key, str(class_path)))
    except (OSError, TypeError):  # defined in a notebook, or compiled
        return "no source"
    return digest([ast.unparse(ast.parse(textwrap.dedent(source)))])


def refuse_leaking_start(config: Config, splits: pd.DataFrame, folds: list[int]) -> None:
    """Refuse weights from a run that has learned from what these folds are tested on."""
    source, seen_runs = weights_file(config), set()
    while source and (origin := _origin(source)) and origin[0].path not in seen_runs:
        run, folder = origin
        seen_runs.add(run.path)
        rows = fold_rows(run.splits, folder.number)
        learned = run.splits.iloc[[*rows.train, *rows.validation]]
        clashes = {fold: _overlap(learned, splits, fold) for fold in folds}
        if leaking := [fold for fold, overlap in clashes.items() if overlap]:
            clean = [fold for fold in folds if fold not in leaking]
            remedy = f"Set data.folds={','.join(map(str, clean))}, or start" if clean else "Start"
            raise UserError(
                f"model.weights: {folder.path} learned from {clashes[leaking[0]]} that fold "
                f"{leaking[0]} of this run is tested on, so its figures would be too good. "
                f"{remedy} from weights that were trained on other patients."
            )
        earlier = run.config.model.weights  # what that run learned through its own start counts too
        source = weights_file(run.config) if earlier and Path(earlier).exists() else None


def _origin(source: Path) -> tuple[Run, FoldFolder] | None:
    """The run and fold whose folder holds this file, if any does."""
    folder = source.resolve().parent
    if (run := Run(folder.parent)).exists():
        for number in (FINAL, *run.record.folds):
            if run.fold(number).path == folder:
                return run, run.fold(number)
    return None


def _overlap(learned: pd.DataFrame, splits: pd.DataFrame, fold: int) -> str:
    rows = fold_rows(splits, fold)
    tested, parts = splits.iloc[[*rows.test, *rows.holdout]], []
    for column, noun in SHARED_COLUMNS.items():
        # Each patient may have a video named 1.
        is_redundant = column == "video" and "patient" in learned and "patient" in tested
        if column in learned and column in tested and not is_redundant:
            shared = set(learned[column].str.casefold()) & set(tested[column].str.casefold()) - {""}
            if shared:
                parts.append(f"{len(shared):,} {noun}")
    return " and ".join(parts)
