"""From a config to the same parts that a script would build by hand."""

import pkgutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import nn

from crohnlab.config.schema import Config
from crohnlab.config.user_classes import instantiate
from crohnlab.data.cache import FrameCache
from crohnlab.data.classes import Classes
from crohnlab.errors import UserError
from crohnlab.models.classifier import Classifier, per_channel, read_spec
from crohnlab.models.hardware import has_c_compiler
from crohnlab.models.spec import ModelSpec
from crohnlab.models.weights import load_weights
from crohnlab.training.augmentation import configured_transforms
from crohnlab.training.brought import weights_file
from crohnlab.training.classification import ClassificationTask
from crohnlab.training.datamodule import FrameDataModule
from crohnlab.training.experiment import Experiment
from crohnlab.training.seeding import Stream, derive_seed

COMPILE_FROM_FRAMES = 200_000  # compiling takes about a minute, which a short run never wins back


def build_network(config: Config, classes: Classes, fold: int, fresh: bool = True) -> Classifier:
    """The fold's network. Unless it starts `fresh`, a checkpoint will give it its weights."""
    model, source = config.model, weights_file(config)
    torch.manual_seed(derive_seed(Stream.WEIGHTS, config.seed, fold))
    spec = ModelSpec.of(config, list(classes.names))
    network = Classifier(spec, pretrained=model.pretrained and fresh and not source)
    for key in ("size", "start_size"):  # which also gives lazy layers their shapes
        if side := getattr(config.data, key):
            _try_size(network, key, side)
    if source:
        _start_from(network, source, fresh)
    if model.mean and model.std:
        network.mean, network.std = per_channel(model.mean), per_channel(model.std)
    return network.train()


def _try_size(network: Classifier, key: str, side: int) -> None:
    try:
        with torch.no_grad():
            network.eval()(torch.zeros(1, side, side, 3))
    except Exception as error:  # the network may be the user's
        raise UserError(
            f"{network.spec.name} cannot take data.{key}={side}, as one tensor of images "
            f"(N, 3, {side}, {side}): {type(error).__name__}: {error}"
        ) from error


def _start_from(network: Classifier, source: Path, fresh: bool) -> None:
    """A run's model also brings its normalisation, and its head if the classes are the same."""
    ours, theirs = network.spec, read_spec(source)
    if theirs:
        with safe_open(source, "pt") as file:
            network.mean, network.std = file.get_tensor("mean"), file.get_tensor("std")
    if not fresh:
        return
    if theirs and theirs.kind == ours.kind:
        load_weights(network.backbone, source, with_head=theirs.classes == ours.classes)
    else:
        load_weights(getattr(network.backbone, "pretrained_part", network.backbone), source)


def build_data(
    experiment: Experiment, cache: FrameCache, network: Classifier, fold: int
) -> FrameDataModule:
    """The fold's data module, handed the frames, folds and masks that have already been checked."""
    config = experiment.config
    data = FrameDataModule(
        fold=fold,
        transform=configured_transforms(config.augment),
        mean=(network.mean.flatten().double() / 255).tolist(),
        std=(network.std.flatten().double() / 255).tolist(),
        seed=config.seed,
        channels_last=network.is_tuned,
        **asdict(config.data),
    )
    data.frame_set, data.splits, data.masks = (
        experiment.dataset,
        experiment.splits,
        experiment.masks,
    )
    data.cache = cache
    return data


def build_task(
    config: Config, network: Classifier, classes: Classes, fold: int, **options: Any
) -> ClassificationTask:
    """The task of the config's kind. `options` are the arguments that depend on the data."""
    optim, loss = config.optim, None
    if optim.loss.class_path:
        loss = instantiate("optim.loss", optim.loss, (nn.Module,))
    return pkgutil.resolve_name(config.kind.task)(
        network.backbone,
        classes,
        loss,
        optim.lr,
        optimizer=optim.name,
        weight_decay=optim.weight_decay,
        schedule=optim.schedule,
        layer_decay=optim.layer_decay,
        freeze=config.model.freeze,
        label_smoothing=optim.label_smoothing,
        average=optim.average,
        rule=config.evaluation.rule,
        threshold=config.evaluation.threshold,
        seed=[config.seed, fold],
        score_validation=optim.monitor not in ("loss", "accuracy"),
        tune_attention=network.is_tuned,
        **config.kind_settings.task_arguments(),
        **options,
    )


def should_compile(config: Config, training_frames: int, device: torch.device) -> bool:
    """`model.compile`, which by default is on for long GPU runs of crohnlab's own networks."""
    if config.model.compile and not has_c_compiler():
        raise UserError("model.compile needs a C compiler, and there is none. Set it to false.")
    if config.model.compile is not None:
        return config.model.compile
    is_long = training_frames * config.trainer.max_epochs >= COMPILE_FROM_FRAMES
    return is_long and device.type == "cuda" and not config.model.class_path and has_c_compiler()
