"""The figures of a run's holdout: the groups that no network trained or validated on."""

from dataclasses import dataclass, replace

import numpy as np

from crohnlab.data.splits import HOLDOUT
from crohnlab.errors import UserError
from crohnlab.runs.figures import Subset
from crohnlab.runs.fold_folder import FoldFolder
from crohnlab.runs.predictions import RESTORE, Predictions, read_predictions
from crohnlab.runs.run import Run
from crohnlab.runs.summary import summarise_subset


@dataclass(frozen=True)
class HoldoutFigures(Subset):
    """The holdout as the mean of the finished folds' networks scores it, and as each does alone."""

    folds: dict[str, Subset]  # by the fold's name
    final: Subset | None  # the final model, if the run has one


def holdout_figures(run: Run, tested: Predictions) -> HoldoutFigures | None:
    """The figures under the normal class and the rule of `tested`, or None with no holdout."""
    images = run.splits["image"][run.splits["fold"] == HOLDOUT].tolist()
    if not images:
        return None

    def read(folder: FoldFolder) -> Predictions:
        held = read_predictions(folder.holdout, tested.classes.negative)
        if held.table["image"].tolist() != images:
            raise UserError(f"{folder.holdout} does not match the run's splits.csv. {RESTORE}")
        return replace(held, rule=tested.rule)

    by_fold = {tested.fold_name(fold.number): read(fold) for fold in run.finished_folds()}
    mean = np.mean([held.probabilities for held in by_fold.values()], axis=0)
    together = replace(next(iter(by_fold.values())), probabilities=mean)
    return HoldoutFigures(
        **vars(summarise_subset(together)),
        folds={name: summarise_subset(held) for name, held in by_fold.items()},
        final=summarise_subset(read(run.final)) if run.final.done.is_file() else None,
    )
