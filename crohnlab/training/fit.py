"""Cross-validation: a loop over the folds that still have to be trained.

Importing torch takes seconds, so it waits until the data has been checked and there is work to do.
"""

import logging
import tempfile
from pathlib import Path

from crohnlab.config.schema import Config
from crohnlab.data.cache import FrameCache
from crohnlab.errors import Busy, listed
from crohnlab.runs.fold_folder import FoldFolder
from crohnlab.runs.metrics import RunMetrics
from crohnlab.runs.report import write_run_outputs
from crohnlab.runs.run import Run
from crohnlab.saliency.gallery import stored_map_blocks
from crohnlab.training.brought import pin_brought, refuse_leaking_start
from crohnlab.training.experiment import Experiment, plan_experiment, save_experiment
from crohnlab.training.nodes import node_rank

log = logging.getLogger(__name__)


def fit(config: Config) -> RunMetrics | None:
    """Train what is missing, then pool the finished folds into metrics and a report.

    There are no metrics after `trainer.fast_dev_run`, nor on any node but the first.
    """
    experiment, run = plan_experiment(config), Run(config.out)
    if config.trainer.fast_dev_run:
        _try_out(experiment)
        return None
    if finished := [fold for fold in experiment.folds if run.fold(fold).done.exists()]:
        log.info("Already finished: fold %s.", listed(finished))
    missing = [run.fold(fold) for fold in experiment.folds if fold not in finished]
    if node_rank(config):
        _help(experiment, [*missing, *_final_if_due(experiment, run, missing)])
        return None
    if missing:
        _train(experiment, run, missing)
    if final := _final_if_due(experiment, run, []):
        _train(experiment, run, final)
    elif config.model.final and not run.final.done.exists():
        log.info("The final model is trained once every fold is finished.")
    save_experiment(experiment)
    return write_run_outputs(run, stored_map_blocks(run))


def _final_if_due(experiment: Experiment, run: Run, coming: list[FoldFolder]) -> list[FoldFolder]:
    """The final model's folder, if it is wanted and all the folds are finished or `coming`."""
    others = set(experiment.record.folds) - {folder.number for folder in coming}
    is_wanted = experiment.config.model.final and not run.final.done.exists()
    return [run.final] if is_wanted and all(run.fold(fold).done.exists() for fold in others) else []


def _frames(experiment: Experiment) -> FrameCache:
    data = experiment.config.data
    return FrameCache(experiment.dataset.frames, data.size, data)


def _train(experiment: Experiment, run: Run, folders: list[FoldFolder]) -> None:
    config = experiment.config
    refuse_leaking_start(config, experiment.splits, [folder.number for folder in folders])
    cache = _frames(experiment)

    from crohnlab.training.fold import describe_device, train_unless_busy
    from crohnlab.training.preflight import check_can_start
    from crohnlab.training.sharing import plan_sharing
    from crohnlab.training.side_by_side import SideBySide

    # A run that cannot start must not claim the folder.
    if not run.exists() or config.user_classes:
        check_can_start([config], classes=experiment.dataset.classes)
    sharing = None if folders == [run.final] else plan_sharing(experiment)
    log.info(describe_device(experiment, sharing))
    save_experiment(experiment)
    pin_brought(run, config)
    if sharing:
        SideBySide(experiment, cache, sharing).train(folders)
    else:
        for folder in folders:
            train_unless_busy(experiment, cache, folder)
    if busy := [folder for folder in folders if not folder.done.exists()]:
        raise Busy(
            f"Another process is training {listed(folder.path for folder in busy)}. It will write "
            "the report when it ends."
        )


def _help(experiment: Experiment, folders: list[FoldFolder]) -> None:
    from crohnlab.training.fold import FoldTraining

    cache = _frames(experiment)
    for folder in folders:
        if not folder.done.exists():
            FoldTraining(experiment, cache, folder, helping=True).train()


def _try_out(experiment: Experiment) -> None:
    from crohnlab.training.fold import FoldTraining, describe_device
    from crohnlab.training.preflight import check_can_start

    refuse_leaking_start(experiment.config, experiment.splits, experiment.folds)
    check_can_start([experiment.config], classes=experiment.dataset.classes)
    log.info(describe_device(experiment))
    with tempfile.TemporaryDirectory() as scratch:
        folder = FoldFolder(Path(scratch), experiment.folds[0])
        FoldTraining(experiment, _frames(experiment), folder).try_out()
