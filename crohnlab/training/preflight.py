"""Trying a recipe's parts once, so that a fault in one is reported before any training."""

import copy
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from crohnlab.config.schema import Config
from crohnlab.config.settings import with_values
from crohnlab.data.classes import Classes
from crohnlab.errors import UserError, listed
from crohnlab.models.classifier import Classifier
from crohnlab.training.assembly import build_network, build_task, should_compile
from crohnlab.training.augmentation import Augmentation, configured_transforms
from crohnlab.training.classification import ClassificationTask
from crohnlab.training.trainer import build_trainer

log = logging.getLogger(__name__)

STAND_IN_CLASSES = Classes(("first", "second", "third"))
TRIAL_FRAMES = 4


def check_can_start(
    configs: Sequence[Config], on_this_machine: bool = True, classes: Classes | None = None
) -> None:
    """Build each distinct trainer, network, loss and transform, which also fetches the weights.

    A cluster's login node is not `on_this_machine`: it has no GPU to check. A loss may depend on
    the number of classes, so it is tried only when the `classes` are given.
    """
    for config in {repr(config.trainer): config for config in configs}.values():
        anywhere = config if on_this_machine else _on_one_cpu(config)
        build_trainer(anywhere, [])
    for config in {_parts_of(config): config for config in configs}.values():
        if on_this_machine:
            should_compile(config, 0, torch.device("cpu"))
        _check_parts(config, classes)


def _on_one_cpu(config: Config) -> Config:
    changes = {"accelerator": "cpu", "devices": 1, "num_nodes": 1, "precision": "32"}
    return with_values(config, {f"trainer.{name}": value for name, value in changes.items()})


def _parts_of(config: Config) -> str:
    sizes = (config.data.size, config.data.start_size)
    user_classes = (config.optim.loss, config.augment.transform, config.optim.layer_decay)
    return repr((config.model, config.kind_settings, sizes, user_classes, config.saliency))


def _check_parts(config: Config, classes: Classes | None) -> None:
    network = build_network(config, classes or STAND_IN_CLASSES, fold=0)
    if config.model.class_path:
        _check_network(network)
    task = build_task(config, network, classes or STAND_IN_CLASSES, fold=0)
    size = config.data.size
    task.check_network(network.normalise(torch.zeros(TRIAL_FRAMES, size, size, 3)))
    if config.optim.loss.class_path and classes:
        _check_loss(task, config)
    if config.augment.transform.class_path:
        _check_transform(config)
    if config.saliency.methods or config.saliency.layer:
        from crohnlab.saliency.explainer import Explainer  # Captum is slow to import

        Explainer(network, None, config.saliency.methods, layer=config.saliency.layer)


def _check_network(network: Classifier) -> None:
    name, size, count = network.spec.name, network.spec.size, len(network.spec.classes)
    wanted = f"logits of shape ({TRIAL_FRAMES}, {count}) for {TRIAL_FRAMES} images"
    frames = torch.randint(256, (TRIAL_FRAMES, size, size, 3))
    try:
        trial = copy.deepcopy(network)  # as testing and explaining will
        outputs = {"training": trial.train()(frames), "eval": trial.eval()(frames)}
    except Exception as error:
        raise UserError(
            f"{name} failed when it was copied and given {TRIAL_FRAMES} images: "
            f"{type(error).__name__}: {error}. It must give {wanted}."
        ) from error
    for mode, logits in outputs.items():
        if problem := _problem_with(logits, (TRIAL_FRAMES, count)):
            raise UserError(f"In {mode} mode, {name} gives {problem}. It must give {wanted}.")
    outputs["training"].square().sum().backward()
    idle = [
        parameter_name
        for parameter_name, parameter in trial.backbone.named_parameters()
        if parameter.requires_grad and parameter.grad is None
    ]
    if idle:
        log.warning(
            "These weights of %s get no gradient, and will not learn: %s.", name, listed(idle)
        )


def _problem_with(logits: Any, shape: tuple[int, int]) -> str | None:
    if not isinstance(logits, Tensor):
        return f"a {type(logits).__name__}, and not one tensor"
    if logits.shape != shape:
        return f"the shape {tuple(logits.shape)}"
    if not logits.isfinite().all():
        return "values that are NaN or infinite"
    if not logits.requires_grad:
        return "a tensor with no gradient, so it cannot learn"
    if (logits >= 0).all() and torch.allclose(logits.sum(dim=1), torch.ones(len(logits))):
        return "probabilities, to which a softmax would be applied twice"
    return None


def _check_loss(task: ClassificationTask, config: Config) -> None:
    count, name = len(task.classes.names), config.optim.loss.class_path
    logits = torch.randn(TRIAL_FRAMES, count, requires_grad=True)
    targets = torch.arange(TRIAL_FRAMES) % count
    is_soft = config.data.labels.strip().lower() == "soft"
    form = "vote shares (N, classes)" if is_soft else "class indices (N,)"
    wanted = f"It must take logits (N, {count}) and {form}, and give one number with a gradient."
    try:
        loss = task.class_loss(logits, task.shares(targets) if is_soft else targets)
    except Exception as error:
        raise UserError(f"optim.loss: {name} failed: {error}. {wanted}") from error
    if not (isinstance(loss, Tensor) and loss.ndim == 0 and loss.requires_grad):
        raise UserError(f"optim.loss: {name} gives something else. {wanted}")


def _check_transform(config: Config) -> None:
    augmentation, size = Augmentation(configured_transforms(config.augment)), config.data.size
    frame = np.random.default_rng(0).integers(0, 256, (size, size, 3), np.uint8)
    sample = {"image": frame} | (
        {} if config.mask_use == "none" else {"mask": frame[..., 0].copy()}
    )
    try:
        shapes = {augmentation(sample, seed)["image"].shape for seed in range(8)}
    except UserError:
        raise
    except Exception as error:
        raise UserError(
            f"augment.transform: {config.augment.transform.class_path} failed on a frame of {size} "
            f"px: {type(error).__name__}: {error}. Check its init_args."
        ) from error
    if len(shapes) > 1:
        raise UserError("augment.transform gives frames of several sizes. End it with a resize.")
