"""Cross-validation: a loop over the folds that still have to be trained.

Importing torch takes seconds, so it waits until the data has been checked and there is work to do.
"""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from crohnlab.config.schema import Config
from crohnlab.data.cache import FrameCache
from crohnlab.errors import Busy, listed
from crohnlab.files.atomic import remove_abandoned
from crohnlab.runs.report import write_run_outputs
from crohnlab.runs.run import Run
from crohnlab.saliency.gallery import stored_map_blocks
from crohnlab.training.experiment import Experiment, plan_experiment, save_experiment
from crohnlab.training.nodes import node_rank

log = logging.getLogger(__name__)


def fit(config: Config) -> dict[str, Any]:
    """Train what is missing, then pool the finished folds into metrics and a report.

    Of several nodes, the first alone gets the metrics.
    """
    experiment = plan_experiment(config)
    run = Run(Path(config.out))
    missing = [fold for fold in experiment.folds if not run.fold(fold).done.exists()]
    if finished := [fold for fold in experiment.folds if fold not in missing]:
        log.info("Already finished: fold %s.", listed(finished))
    if node_rank(config):
        from crohnlab.training.fold import help_with_fold

        cache = FrameCache(experiment.dataset.frames, config.data.size, config.data)
        for fold in missing:
            help_with_fold(experiment, cache, run.fold(fold))
        return {}
    if missing:
        _train_folds(experiment, run, missing)
    else:
        save_experiment(experiment)
    return write_run_outputs(run, stored_map_blocks(run))


def check_can_start(configs: Sequence[Config], on_this_machine: bool = True) -> None:
    """Build each distinct trainer and network once, which also fetches the weights."""
    from crohnlab.training.fold import build_network, build_trainer

    for config in {repr(one.trainer): one for one in configs if on_this_machine}.values():
        build_trainer(config, [])
    networks = {
        repr(
            (
                one.model,
                one.glimpse,
                one.family,
                one.data.size,
                one.data.start_size,
                one.saliency.methods,
            )
        ): one
        for one in configs
    }
    for config in networks.values():
        network = build_network(config, ("first", "second"), 0, config.model.pretrained)
        if config.saliency.methods:
            from crohnlab.saliency.explainer import Explainer

            Explainer(network, None, config.saliency.methods)


def _train_folds(experiment: Experiment, run: Run, folds: list[int]) -> None:
    config = experiment.config
    cache = FrameCache(experiment.dataset.frames, config.data.size, config.data)
    from crohnlab.training.fold import run_fold

    if not run.exists():  # a run that cannot start must not claim the folder
        check_can_start([config])
    save_experiment(experiment)
    busy = []
    for folder in map(run.fold, folds):
        folder.path.mkdir(exist_ok=True)
        try:
            lock = FileLock(folder.path / ".lock").acquire(blocking=False)
        except Timeout:
            busy.append(folder)
            continue
        with lock:
            remove_abandoned(folder.path)
            if not folder.done.exists():
                run_fold(experiment, cache, folder)
    if busy := [folder for folder in busy if not folder.done.exists()]:
        raise Busy(
            f"Another process is training {listed(folder.path for folder in busy)}. It will write "
            "the report when it ends."
        )
