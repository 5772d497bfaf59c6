"""Training and testing one fold."""

import logging
import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import lightning as L
import numpy as np
import pandas as pd
import torch
from filelock import Timeout

from crohnlab.data.cache import FrameCache
from crohnlab.errors import UserError
from crohnlab.files.atomic import remove_abandoned
from crohnlab.files.formats import write_versioned
from crohnlab.files.privacy import lock_file
from crohnlab.files.sheets import write_csv
from crohnlab.models.classifier import save_classifier
from crohnlab.models.hardware import choose_device, choose_precision
from crohnlab.models.inference import probabilities
from crohnlab.runs.decision import DecisionRule
from crohnlab.runs.fold_folder import FINAL, FoldFolder, FoldOutcome
from crohnlab.runs.predictions import prediction_table, read_predictions
from crohnlab.runs.run import Run
from crohnlab.runs.summary import summarise
from crohnlab.tracking.mirror import Mirror
from crohnlab.training.assembly import build_data, build_network, build_task, should_compile
from crohnlab.training.classification import Diverged
from crohnlab.training.convergence import TrainingSetLoss
from crohnlab.training.experiment import Experiment
from crohnlab.training.keep_progress import KeepProgress, Progress, read_progress
from crohnlab.training.nodes import meeting_place
from crohnlab.training.progress_bar import FoldProgressBar
from crohnlab.training.sharing import Sharing
from crohnlab.training.trainer import build_trainer, honest_exits

log = logging.getLogger(__name__)

PRECISIONS = {"32-true": "float32", "bf16-mixed": "bfloat16", "16-mixed": "float16"}


class FoldTraining:
    """One fold's network, data and task, and the steps from there to its files.

    `helping` marks a further node, which trains with the first one's weights and writes nothing.
    A `reporter` takes the place of the fold's own progress bar.
    """

    def __init__(
        self,
        experiment: Experiment,
        cache: FrameCache,
        folder: FoldFolder,
        helping: bool = False,
        reporter: L.Callback | None = None,
    ) -> None:
        self.started = time.perf_counter()
        self.experiment, self.folder, self.reporter = experiment, folder, reporter
        self.config = config = experiment.config
        self.title = "Final model" if folder.number == FINAL else f"Fold {folder.number}"
        self.device = choose_device(config.trainer.accelerator)
        self.resuming = folder.checkpoint.exists()
        classes = experiment.dataset.classes
        self.network = build_network(config, classes, folder.number, not (self.resuming or helping))
        self.data = build_data(experiment, cache, self.network, folder.number)
        balance = config.optim.balance
        self.task = build_task(
            config,
            self.network,
            classes,
            folder.number,
            class_weights=self.data.class_weights(balance) if balance else None,
            compile=should_compile(config, len(self.data.rows.train), self.device),
        )

    def run(self) -> None:
        """Train what is left, test the chosen epoch, and mark the fold as finished."""
        config, folder = self.config, self.folder
        if not self.resuming and (config.model.keep_initial or not config.kind.uses_timm):
            save_classifier(folder.initial, self.network)
        try:
            with Mirror(config, folder) as mirror:
                self.train(mirror.logger, [self.maps] if self.maps else [], self._last_epoch())
                progress = read_progress(folder)
                self._test(progress, mirror)
        except Diverged as error:
            raise UserError(
                f"{self.title}, {error}, so training stopped. Finished folds and the last good "
                "checkpoint are kept. Resume with trainer.precision=32, or start a new run with a "
                "lower optim.lr."
            ) from error
        self._finish(progress)

    def train(
        self,
        logger: Any = None,
        callbacks: Sequence[L.Callback] = (),
        last_epoch: int | None = None,
    ) -> None:
        """Go on from the checkpoint, unless it says that training is over."""
        config, folder = self.config, self.folder
        keeper = KeepProgress(folder, config, last_epoch)
        trainer = self._trainer([*callbacks, keeper], logger, folder.path)
        if self.device.type == "cuda":
            self.device = trainer.strategy.root_device  # which `trainer.devices` may have chosen
        if not read_progress(folder).finished:
            with honest_exits(), meeting_place(config, folder.number):
                checkpoint = folder.checkpoint if self.resuming else None
                trainer.fit(
                    self.task, datamodule=self.data, ckpt_path=checkpoint, weights_only=True
                )

    def try_out(self) -> None:
        """Lightning's `fast_dev_run`: a few batches of training, validation and testing."""
        with honest_exits():
            trainer = self._trainer([], None, self.folder.path)
            trainer.fit(self.task, self.data)
            trainer.test(self.task, self.data, verbose=False)

    @cached_property
    def maps(self) -> Any:
        """The callback that keeps saliency maps, if the config asks for any."""
        settings, given = self.config.saliency, self.experiment.given_images
        if not settings.enabled or (given is None and self.data.unseen_frames().empty):
            return None
        from crohnlab.training.saliency_callback import SaliencyCallback  # Captum is slow to import

        return SaliencyCallback(
            self.folder.maps,
            frames=settings.frames if given is None else given,
            methods=settings.methods,
            target=settings.target,
            layer=settings.layer,
            schedule=settings.schedule,
            size=settings.size,
            log_overlays=self.config.wandb.images,
        )

    def _trainer(self, callbacks: list[L.Callback], logger: Any, folder: Path) -> L.Trainer:
        if self.config.optim.stop_loss:
            callbacks = [TrainingSetLoss(), *callbacks]
        options: dict[str, Any] = {} if len(self.data.rows.validation) else {"limit_val_batches": 0}
        if self.reporter:
            callbacks, options["enable_progress_bar"] = [*callbacks, self.reporter], False
        elif self.config.trainer.enable_progress_bar:
            callbacks = [*callbacks, FoldProgressBar(self.title)]
        return build_trainer(self.config, callbacks, logger, default_root_dir=folder, **options)

    def _last_epoch(self) -> int | None:
        """The final model has no validation, so it stops at the folds' median chosen epoch."""
        if self.folder.number != FINAL or not self.config.data.validation:
            return None
        folds = Run(self.folder.path.parent).finished_folds()
        return statistics.median_high(fold.outcome().tested_epoch for fold in folds)

    def _test(self, progress: Progress, mirror: Mirror) -> None:
        folder, rows = self.folder, self.data.rows
        self.network.backbone.load_state_dict(progress.best_weights)
        self.task.tested.load_state_dict(progress.best_weights)
        save_classifier(folder.model, self.network)
        write_csv(folder.history, pd.DataFrame(progress.history))
        self._predict(folder.validation, rows.validation)
        self._predict(folder.holdout, rows.holdout)
        if folder.number != FINAL:
            self._predict(folder.predictions, rows.test)
        if self.maps:
            self.maps.record_tested(self.task.to(self.device), self.data, mirror.logger)
        if mirror.logger and folder.number != FINAL:
            tested = read_predictions(folder.predictions, self.data.classes.negative)
            mirror.summarise(summarise(replace(tested, rule=DecisionRule.of(self.config))))

    def _predict(self, path: Path, rows: np.ndarray) -> None:
        if not len(rows):
            return
        frames = (self.data.cache[row] for row in rows)
        scores = probabilities([self.network], frames, self.config.evaluation.dihedral, self.device)
        if not np.isfinite(scores).all():
            raise Diverged("in testing: the loss is NaN or infinite")
        table = self.experiment.splits.iloc[rows].assign(fold=self.folder.number)
        write_csv(path, prediction_table(table, scores, self.data.classes.names))

    def _finish(self, progress: Progress) -> None:
        if progress.converged is False:
            log.warning("%s reached trainer.max_epochs before its stop rule.", self.title)
        outcome = FoldOutcome(
            epochs=len(progress.history),
            tested_epoch=progress.best_epoch,
            frames={part: len(positions) for part, positions in vars(self.data.rows).items()},
            device=self.device.type,
            precision=choose_precision(self.config.trainer.precision, self.device),
            resumed=self.resuming,
            seconds=round(time.perf_counter() - self.started, 1),
            converged=progress.converged,
        )
        write_versioned(self.folder.done, outcome)
        self.folder.checkpoint.unlink()


def train_unless_busy(
    experiment: Experiment,
    cache: FrameCache,
    folder: FoldFolder,
    reporter: L.Callback | None = None,
) -> None:
    """Finish the fold, unless another process is training it."""
    try:
        lock = lock_file(folder.path / ".lock").acquire(blocking=False)
    except Timeout:
        return
    with lock:
        remove_abandoned(folder.path)
        if not folder.done.exists():
            FoldTraining(experiment, cache, folder, reporter=reporter).run()


def describe_device(experiment: Experiment, sharing: Sharing | None = None) -> str:
    """A sentence on where and in what precision the folds will train."""
    trainer = experiment.config.trainer
    device = choose_device(trainer.accelerator)
    threads = sharing.threads if sharing else torch.get_num_threads()
    names = {"cpu": f"{threads} of the CPU's threads", "mps": "Apple's GPU"}
    name = names.get(device.type) or torch.cuda.get_device_name(device)
    together = f" up to {sharing.folds} folds at once, each" if sharing else ""
    precision = PRECISIONS[choose_precision(trainer.precision, device)]
    return f"Training{together} on {name}, in {precision}."
