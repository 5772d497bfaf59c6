"""Training and testing one fold."""

import logging
import signal
import time
import warnings
from dataclasses import asdict, replace
from typing import Any

import lightning as L
import numpy as np
import pandas as pd
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

from crohnlab.config.schema import FAMILY_KINDS, Config
from crohnlab.data.cache import FrameCache
from crohnlab.data.splits import fold_rows
from crohnlab.errors import UserError
from crohnlab.files.atomic import write_json
from crohnlab.files.formats import FORMAT_VERSION
from crohnlab.files.sheets import write_csv
from crohnlab.models.classifier import Classifier, ModelSpec, save_classifier
from crohnlab.models.hardware import choose_device, choose_precision
from crohnlab.models.inference import probabilities
from crohnlab.models.reactive_bias import require_transformer
from crohnlab.runs.decision import DecisionRule
from crohnlab.runs.fold_folder import FoldFolder
from crohnlab.runs.predictions import prediction_table, read_predictions
from crohnlab.runs.summary import summarise
from crohnlab.saliency.map_store import TESTED, MapStore
from crohnlab.tracking.mirror import Mirror
from crohnlab.training.biased_attention import BiasedAttentionTraining
from crohnlab.training.checkpoints import AtomicCheckpointIO, KeepProgress, read_progress
from crohnlab.training.classification import Classification, diverged
from crohnlab.training.convergence import TrainingSetLoss
from crohnlab.training.datamodule import FoldDataModule
from crohnlab.training.experiment import Experiment
from crohnlab.training.glimpsing import Glimpsing
from crohnlab.training.nodes import meeting_place
from crohnlab.training.progress_bar import FoldProgressBar
from crohnlab.training.seeding import Stream, derive_seed
from crohnlab.training.segmenting import Segmenting

log = logging.getLogger(__name__)

# Lightning's advice that does not apply here: each of these is a deliberate choice.
UNHELPFUL_WARNINGS = (
    ".*does not have many workers.*",
    ".*smaller than the logging interval.*",
    ".*in eval mode at the start of training.*",
    ".*There is a wandb run already in progress.*",
    ".*isinstance\\(treespec, LeafSpec\\).*",
)
OBJECTIVES = {
    "classifier": Classification,
    "glimpse": Glimpsing,
    "reactive-bias": BiasedAttentionTraining,
    "nin": Classification,
    "vgg-unet": Segmenting,
}
COMPILE_FROM_FRAMES = 200_000  # compiling takes about a minute, which a short run never wins back


def build_network(
    config: Config, classes: tuple[str, ...], fold: int, pretrained: bool
) -> Classifier:
    torch.manual_seed(derive_seed(Stream.WEIGHTS, config.seed, fold))
    size = config.data.size
    spec = ModelSpec(config.model.name, list(classes), size, config.model.dropout)
    if config.model.kind == "glimpse":
        spec.glimpse = asdict(config.glimpse)
    if config.model.kind in FAMILY_KINDS:
        spec.name, spec.family = config.model.kind, asdict(config.family)
    spec.reactive_bias = config.model.kind == "reactive-bias" and config.reactive.bias != "none"
    network = Classifier(spec, pretrained)
    if config.model.kind == "reactive-bias":
        require_transformer(network.backbone, spec.name)
    for key in ("size", "start_size"):
        try:
            if side := getattr(config.data, key):
                with torch.no_grad():
                    network.eval()(torch.zeros(1, side, side, 3))
        except (RuntimeError, AssertionError) as error:
            raise UserError(f"{spec.name} cannot take data.{key}={side}: {error}") from error
    return network.train()


def build_trainer(
    config: Config, callbacks: list[L.Callback], logger: Any = None, **options: Any
) -> L.Trainer:
    logging.getLogger("lightning.pytorch.utilities.rank_zero").setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", "The `srun` command is available")
    device = choose_device(config.trainer.accelerator)
    arguments = asdict(config.trainer) | options
    arguments["max_epochs"] *= config.stages
    arguments["accelerator"] = device.type
    arguments["precision"] = choose_precision(config.trainer.precision, device)
    # Some GPU operations have no deterministic form, which is no reason to stop.
    arguments["deterministic"] = config.trainer.deterministic and device.type != "cpu" and "warn"
    arguments["benchmark"] = not config.trainer.deterministic
    try:
        return L.Trainer(
            **arguments,
            # Spawned, so that only training is spread out and one process writes the results.
            strategy=_strategy(config),
            callbacks=callbacks,
            logger=logger or False,
            # Lightning would take a Slurm job's tasks for its own, and requeue by its own rules.
            plugins=[AtomicCheckpointIO(), LightningEnvironment()],
            enable_checkpointing=False,
            enable_autolog_hparams=False,
            use_distributed_sampler=False,
        )
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise UserError(f"Lightning refuses the trainer settings: {error}") from error


def _strategy(config: Config) -> str:
    if config.trainer.devices == 1 and config.trainer.num_nodes == 1:
        return "auto"
    # Only a plain classifier uses every parameter at every step.
    return "ddp_spawn" + "_find_unused_parameters_true" * (config.model.kind != "classifier")


def run_fold(experiment: Experiment, cache: FrameCache, folder: FoldFolder) -> None:
    config, started = experiment.config, time.perf_counter()
    device = choose_device(config.trainer.accelerator)
    rows = fold_rows(experiment.splits, folder.number, config.data)
    classes = experiment.dataset.classes
    resuming, progress = folder.checkpoint.exists(), read_progress(folder)
    pretrained = config.model.pretrained and not resuming
    network = build_network(config, classes.names, folder.number, pretrained)
    if not resuming and (config.model.keep_initial or network.spec.family):
        save_classifier(folder.initial, network.spec, network.state_dict())
    maps = _saliency_callback(experiment, folder)
    with Mirror(config, folder) as mirror:
        if not progress.finished:
            _train(experiment, cache, network, folder, len(progress.history), mirror.logger, maps)
        progress = read_progress(folder)
        network.load_state_dict(progress.best_weights)
        save_classifier(folder.model, network.spec, progress.best_weights)
        write_csv(folder.history, pd.DataFrame(progress.history))
        for path, part in (
            (folder.validation, rows.validation),
            (folder.holdout, rows.holdout),
            (folder.predictions, rows.test),
        ):
            if len(part):
                frames = (cache[row] for row in part)
                scores = probabilities([network], frames, config.evaluation.dihedral, device)
                if not np.isfinite(scores).all():
                    raise diverged(folder.number, progress.best_epoch)
                table = experiment.splits.iloc[part].assign(fold=folder.number)
                write_csv(path, prediction_table(table, scores, classes.names))
        if maps:
            maps.record(network.to(device), TESTED, mirror.logger)
        if mirror.logger:
            tested = read_predictions(folder.predictions, classes.negative, respell=False)
            mirror.summarise(
                *fold_summary(summarise(replace(tested, rule=DecisionRule.of(config))))
            )
    done = {
        "format": FORMAT_VERSION,
        "epochs": len(progress.history),
        "converged": progress.converged,
        "tested_epoch": progress.best_epoch,
        "frames": {part: len(positions) for part, positions in vars(rows).items()},
        "device": device.type,
        "precision": choose_precision(config.trainer.precision, device),
        "resumed": resuming,
        "seconds": round(time.perf_counter() - started, 1),
    }
    if progress.converged is False:
        log.warning("Fold %d reached trainer.max_epochs before its stop rule.", folder.number)
    write_json(folder.done, done)
    folder.checkpoint.unlink()


def help_with_fold(experiment: Experiment, cache: FrameCache, folder: FoldFolder) -> None:
    """A further node's part: it trains, with the first one's weights, and writes nothing."""
    progress, names = read_progress(folder), experiment.dataset.classes.names
    if not (progress.finished or folder.done.exists()):
        network = build_network(experiment.config, names, folder.number, pretrained=False)
        _train(experiment, cache, network, folder, len(progress.history))


def _saliency_callback(experiment: Experiment, folder: FoldFolder) -> Any:
    config = experiment.config
    if not config.saliency.enabled:
        return None
    from crohnlab.training.saliency_callback import SaliencyMaps  # Captum is slow to import

    frames, negative = experiment.watched_frames(folder.number), experiment.dataset.classes.negative
    return SaliencyMaps(
        MapStore(folder.maps), frames, config.saliency, negative, config.wandb.images
    )


def _train(
    experiment: Experiment,
    cache: FrameCache,
    network: Classifier,
    folder: FoldFolder,
    first_epoch: int,
    logger: Any = None,
    maps: L.Callback | None = None,
) -> None:
    config, targets = experiment.config, experiment.dataset.targets()
    rows = fold_rows(experiment.splits, folder.number, config.data)
    data = FoldDataModule(
        cache, targets, rows, folder.number, config, experiment.masks, first_epoch
    )
    # Maps come before the checkpoint, so that a crash between the two repeats the epoch.
    callbacks: list[L.Callback] = [*([maps] if maps else []), KeepProgress(folder, config)]
    if config.optim.stop_loss:
        callbacks.insert(0, TrainingSetLoss(data))
    if config.trainer.enable_progress_bar:
        callbacks.append(FoldProgressBar(f"Fold {folder.number}"))
    options = {} if len(data.rows.validation) else {"limit_val_batches": 0}
    trainer = build_trainer(config, callbacks, logger, default_root_dir=folder.path, **options)
    long_run = len(data.rows.train) * config.trainer.max_epochs >= COMPILE_FROM_FRAMES
    compiled = config.model.compile
    if compiled is None:
        compiled = long_run and trainer.strategy.root_device.type == "cuda"
    module = OBJECTIVES[config.model.kind](network, config, folder.number, compiled)
    if config.optim.balance:
        module.balance_classes(torch.from_numpy(data.frames.targets[data.rows.train]))
    checkpoint = folder.checkpoint if folder.checkpoint.exists() else None
    with warnings.catch_warnings(), meeting_place(config, folder.number):
        for message in UNHELPFUL_WARNINGS:
            warnings.filterwarnings("ignore", message)
        try:
            trainer.fit(module, datamodule=data, ckpt_path=checkpoint, weights_only=True)
        except SIGTERMException:  # Lightning would exit with 0, as if the run had finished
            raise SystemExit(128 + signal.SIGTERM) from None


def fold_summary(metrics: dict[str, Any]) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """Totals only: nothing that names a frame or a patient."""
    rows = [
        {"metric": f"test/{task}/{name}", **estimate}
        for task in ("binary", "multiclass")
        for name, estimate in (metrics[task] or {}).items()
    ]
    confusion = pd.DataFrame(metrics["confusion"], metrics["classes"], metrics["classes"])
    tables = {
        "test/metrics": pd.DataFrame(rows),
        "test/confusion": confusion.reset_index(names="true class"),
    }
    return {row["metric"]: row["value"] for row in rows}, tables
