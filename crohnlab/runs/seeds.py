"""Which runs and tables may be averaged as the seeds of one recipe."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.config.schema import Config
from crohnlab.config.settings import differences, with_values
from crohnlab.errors import UserError, listed
from crohnlab.files.sheets import TableSource
from crohnlab.runs.predictions import Predictions
from crohnlab.runs.run import Run
from crohnlab.runs.sweep_record import is_sweep, sweep_members

OTHER_RECIPES = (
    "Only the seeds of one recipe can be averaged. Give one recipe's runs, compare two recipes "
    "with --against, or see a whole sweep with `crohnlab table`."
)


def expand_seeds(sources: Sequence[TableSource]) -> list[TableSource]:
    """The sources, with each folder of runs replaced by the runs in it."""
    expanded: list[TableSource] = []
    for source in sources:
        is_parent = isinstance(source, Path) and source.is_dir() and not Run(source).exists()
        expanded += _runs_in(Path(source)) if is_parent else [source]
    return expanded


def _runs_in(folder: Path) -> list[Path]:
    """A folder that holds no run is given back, for its reader to refuse."""
    if is_sweep(folder):
        runs = [member.run for member in sweep_members(folder)]
    else:
        runs = [Run(child) for child in sorted(folder.iterdir())]
    return [run.path for run in runs if run.exists()] or [folder]


def require_seeds(seeds: Sequence[Predictions]) -> None:
    """Refuse predictions that come from different recipes, or that repeat each other."""
    for first, second in combinations(seeds, 2):
        runs = _origin(first), _origin(second)
        if runs[0] and runs[1]:
            _require_one_recipe(runs[0], runs[1])
        elif _are_copies(first, second):
            raise UserError(
                f"{first.source} and {second.source} hold the same predictions, so they are not "
                "two seeds. Give each once."
            )
        if first.rule != second.rule:
            raise UserError(
                f"{first.source} and {second.source} have different decision rules. Give them one "
                "with --threshold or --top-class."
            )


def _origin(predictions: Predictions) -> Run | None:
    """The run that made these predictions, also if they were given as its pooled table."""
    beside = Run(predictions.source.parent)
    is_its_table = predictions.source == beside.predictions and beside.exists()
    return predictions.run or (beside if is_its_table else None)


def _require_one_recipe(first: Run, second: Run) -> None:
    both = f"{first.path} and {second.path}"
    if changed := differences(first.config, with_values(second.config, _seeds_of(first.config))):
        raise UserError(f"{both} are different recipes: {listed(changed, 4)}. {OTHER_RECIPES}")
    if first.record.fingerprint != second.record.fingerprint:
        raise UserError(f"{both} were given different frames, labels or ids. {OTHER_RECIPES}")
    if _seeds_of(first.config) == _seeds_of(second.config):
        raise UserError(
            f"{both} have the same settings and both have seed {first.config.seed}, so they are "
            "the same run given twice, not two seeds. Give one of them."
        )


def _seeds_of(config: Config) -> dict[str, int]:
    return {"seed": config.seed, "data.split_seed": config.data.split_seed}


def _are_copies(first: Predictions, second: Predictions) -> bool:
    if set(first.classes.names) != set(second.classes.names):
        return False
    rows = pd.Index(second.table["image"]).get_indexer(first.table["image"])
    columns = pd.Index(second.classes.names).get_indexer(first.classes.names)
    shared = rows >= 0
    theirs = second.probabilities[rows[shared]][:, columns]
    return bool(shared.any()) and np.allclose(first.probabilities[shared], theirs, 0, 1e-9)
