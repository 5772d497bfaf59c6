"""A run's results in the form that may be published, from which every file of a paper is made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from crohnlab.config.schema import Config
from crohnlab.config.settings import with_values
from crohnlab.errors import UserError
from crohnlab.runs.metrics import RunMetrics, run_metrics
from crohnlab.runs.paper.anonymity import LEAST_SHARING, may_identify, without_rare_names
from crohnlab.runs.paper.characteristics import Characteristics, characteristics
from crohnlab.runs.paper.portable_config import PortableConfig, portable_config
from crohnlab.runs.predictions import Predictions, pool_folds
from crohnlab.runs.record import RunRecord
from crohnlab.runs.run import Run
from crohnlab.runs.subsets import Breakdown, breakdown


@dataclass(frozen=True)
class Findings:
    """Everything but `run` and `tested` is free of ids and paths. Take only numbers from those."""

    run: Run
    tested: Predictions
    portable: PortableConfig
    metrics: RunMetrics
    subgroups: Breakdown | None
    characteristics: Characteristics
    fold_names: dict[int, str]  # of all the folds
    tested_folds: list[int]

    @property
    def config(self) -> Config:
        """The settings as the texts describe them, with words in place of a weights file's name."""
        config = self.portable.config
        in_words = {"model.weights": "a file that we supplied"} if config.model.weights else {}
        return with_values(config, in_words)

    @property
    def record(self) -> RunRecord:
        """What the run knew of its data."""
        return self.run.record


def read_findings(run: Run, by: Sequence[str], describe: Sequence[str]) -> Findings:
    """`by` names the columns of the subgroups, and `describe` those of the characteristics."""
    fold_names = _public_fold_names(run)
    tested = pool_folds(run)
    tested_folds = [fold.number for fold in run.finished_folds()]
    metrics = run_metrics(run, tested)
    public = {tested.fold_name(number): name for number, name in fold_names.items()}
    metrics = replace(metrics, folds={public[name]: part for name, part in metrics.folds.items()})
    if holdout := metrics.holdout:
        by_fold = {public[name]: part for name, part in holdout.folds.items()}
        metrics = replace(metrics, holdout=replace(holdout, folds=by_fold))
    return Findings(
        run,
        tested,
        portable_config(run),
        metrics,
        _public_subgroups(tested, by) if by else None,
        characteristics(run, describe),
        fold_names,
        tested_folds,
    )


def _public_fold_names(run: Run) -> dict[int, str]:
    """Folds by centre keep their names. Folds by patient or video are only numbered."""
    record = run.record
    sizes = run.splits.groupby("fold")["group"].nunique()[record.folds]
    are_shared = record.checks.known_ids and (sizes >= LEAST_SHARING).all()
    names = record.fold_names if are_shared else {}
    return {number: names.get(number, str(number)) for number in record.folds}


def _public_subgroups(tested: Predictions, by: Sequence[str]) -> Breakdown:
    subgroups = breakdown(tested, by)
    for column in subgroups.subsets:
        if may_identify(tested.column(column)):
            raise UserError(
                f"--by {column} may put ids, names, dates or files into the paper. Leave it out, "
                "or make the report without --paper."
            )
    subsets = {column: without_rare_names(parts) for column, parts in subgroups.subsets.items()}
    return replace(subgroups, subsets=subsets, notes=dict.fromkeys(subsets, ""))
