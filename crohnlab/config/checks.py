"""What the types alone cannot check, before any work starts."""

from collections.abc import Collection
from operator import attrgetter

from crohnlab.config.data_settings import check_data_settings
from crohnlab.config.kinds import KINDS
from crohnlab.config.schema import Config
from crohnlab.errors import UserError, check_range, suggestion

RANGES = {
    "seed": (0, 2**32 - 1),
    "augment.colour": (0, 1),
    "model.dropout": (0, 0.99),
    "glimpse.steps": (1, 64),
    "glimpse.size": (4, 512),
    "glimpse.copies": (1, 256),
    "glimpse.stage": (0, 8),
    "glimpse.width": (1, 8192),
    "glimpse.min_zoom": (0.01, 1),
    "glimpse.spread": (0.001, 10),
    "glimpse.policy_weight": (0, 1000),
    "glimpse.backbone_lr": (1e-9, 100),
    "glimpse.mask_reward": (0, 100),
    "reactive.mask_share": (0, 1),
    "reactive.table_lr": (1e-9, 1e6),
    "guidance.weight": (0, 1000),
    "family.depth": (1, 16),
    "family.width": (1, 4096),
    "family.segmentation": (0, 0.99),
    "optim.stop_loss": (1e-9, 100),
    "optim.lr": (1e-12, 1e38),
    "optim.weight_decay": (0, 1e3),
    "optim.layer_decay": (0.01, 1),
    "optim.label_smoothing": (0, 0.99),
    "optim.balance": (0, 1),
    "optim.average": (0, 0.99999),
    "optim.patience": (1, 1e6),
    "trainer.num_nodes": (1, 1024),
    "trainer.parallel_folds": (1, 256),
    "trainer.max_epochs": (1, 1e6),
    "trainer.max_steps": (-1, 1e12),
    "trainer.fast_dev_run": (0, 1e6),
    "trainer.limit_train_batches": (1e-9, 1e9),
    "trainer.limit_val_batches": (1e-9, 1e9),
    "trainer.accumulate_grad_batches": (1, 1e6),
    "trainer.gradient_clip_val": (0, 1e9),
    "trainer.log_every_n_steps": (1, 1e9),
    "saliency.frames": (0, 10_000),
    "saliency.size": (4, 1024),
    "evaluation.threshold": (0, 1),
    "evaluation.sensitivity": (0.01, 1),
}
PLAIN_CLASSIFIER_KEYS = (
    "model.class_path",
    "model.freeze",
    "optim.layer_decay",
    "optim.average",
    "data.start_size",
)
CHOICES: dict[str, Collection[str]] = {
    "model.kind": KINDS,
    "trainer.precision": ("auto", "32", "32-true", "bf16", "bf16-mixed", "16", "16-mixed"),
    "trainer.accelerator": ("auto", "cpu", "gpu", "cuda", "mps"),
}


def check_config(config: Config) -> None:
    """Refuse a value that is out of range, or settings that contradict each other."""
    for key, (low, high) in RANGES.items():
        check_range(key, attrgetter(key)(config), low, high)
    for key, choices in CHOICES.items():
        if (value := attrgetter(key)(config)) not in choices:
            raise UserError(f"{key} cannot be '{value}'. {suggestion(value, choices)}")
    _check_kind(config)
    _check_network(config)
    check_data_settings(config.data)
    _check_stopping(config)
    _check_loss(config)


def _check_stopping(config: Config) -> None:
    data = config.data
    if config.optim.patience and not data.validation:
        raise UserError(
            "optim.patience stops on validation results, but data.validation is 0. "
            "Set data.validation=0.1, or optim.patience=null."
        )
    if config.optim.patience and config.optim.schedule == "one-cycle":
        raise UserError(
            "optim.patience would cut the one-cycle schedule short. "
            "Set optim.schedule=constant, or optim.patience=null."
        )
    if config.optim.stop_loss and config.optim.average:
        raise UserError("optim.stop_loss tests the weights that reach it. Set optim.average=0.")
    if config.optim.stop_loss and (data.validation or config.optim.schedule != "constant"):
        raise UserError(
            "optim.stop_loss tests the weights that reach it, at whatever epoch. "
            "Set data.validation=0 and optim.schedule=constant."
        )


def _check_kind(config: Config) -> None:
    model, kind = config.model, config.kind
    for name, other in KINDS.items():
        if other.section and other.section != kind.section:
            settings = getattr(config, other.section)
            if settings != type(settings)():
                raise UserError(
                    f"The {other.section} settings would have no effect. Set model.kind={name}."
                )
    for key in PLAIN_CLASSIFIER_KEYS:
        if attrgetter(key)(config) and not kind.is_plain:
            raise UserError(f"{key} needs model.kind=classifier. Remove one of the two.")
    if model.pretrained and not (kind.uses_timm or model.weights):
        raise UserError(
            f"There are no pretrained weights for {model.kind}. Set model.pretrained=false."
        )
    if config.family.segmentation and model.kind != "vgg-unet":
        raise UserError("Only model.kind=vgg-unet has a segmentation branch.")


def _check_network(config: Config) -> None:
    model = config.model
    if (config.data.start_size or 0) > config.data.size:
        raise UserError("data.start_size is above data.size, which the frames grow to. Lower it.")
    if model.class_path and model.dropout:
        raise UserError("model.dropout cannot reach your own class. Pass it in model.init_args.")
    if model.freeze not in (None, "backbone") and (
        type(model.freeze) is not int or model.freeze < 0
    ):
        raise UserError(
            f"model.freeze cannot be '{model.freeze}'. Give `backbone`, or a number of stages."
        )
    if model.mean or model.std:
        is_complete = model.mean and model.std and len(model.mean) == len(model.std) == 3
        if not is_complete:
            raise UserError("Give model.mean and model.std together, with three numbers in each.")
        for value in model.mean or ():
            check_range("model.mean", value, 0, 1)
        for value in model.std or ():
            check_range("model.std", value, 0.001, 1)


def _check_loss(config: Config) -> None:
    optim = config.optim
    if optim.loss.class_path and (optim.label_smoothing or optim.balance):
        raise UserError(
            "optim.label_smoothing and optim.balance change the built-in loss, which optim.loss "
            "replaces. Set them to 0."
        )
    for key, named in (("optim.loss", optim.loss), ("augment.transform", config.augment.transform)):
        if named.init_args and not named.class_path:
            raise UserError(f"{key}.init_args would have no effect. Set {key}.class_path.")
