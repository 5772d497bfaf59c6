"""A Lightning Trainer from a config, and running it so that stops keep their meaning."""

import logging
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import lightning as L
import torch
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

from crohnlab.config.schema import Config
from crohnlab.config.user_classes import instantiate
from crohnlab.errors import UserError
from crohnlab.models.hardware import choose_device, choose_precision
from crohnlab.training.checkpoints import AtomicCheckpointIO

# Lightning's advice that does not apply here: each of these is a deliberate choice.
UNHELPFUL_WARNINGS = (
    ".*does not have many workers.*",
    ".*smaller than the logging interval.*",
    ".*in eval mode at the start of training.*",
    ".*There is a wandb run already in progress.*",
    ".*isinstance\\(treespec, LeafSpec\\).*",
)


def build_trainer(
    config: Config, callbacks: list[L.Callback], logger: Any = None, **options: Any
) -> L.Trainer:
    """The config's own callbacks come before `callbacks`. `options` beat the config's settings."""
    logging.getLogger("lightning.pytorch.utilities.rank_zero").setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", "The `srun` command is available")
    settings, device = config.trainer, choose_device(config.trainer.accelerator)
    own = [instantiate("trainer.callbacks", named, (L.Callback,)) for named in settings.callbacks]
    arguments: dict[str, Any] = asdict(settings) | {
        "max_epochs": settings.max_epochs * config.stages,
        "accelerator": device.type,
        "precision": choose_precision(settings.precision, device),
        # Some GPU operations have no deterministic form, which is no reason to stop.
        "deterministic": "warn" if settings.deterministic and device.type != "cpu" else False,
        "benchmark": not settings.deterministic,
        "strategy": _strategy(config, device),
        "callbacks": [*own, *callbacks],
        "logger": logger or False,
        # Lightning would take a Slurm job's tasks for its own, and requeue by its own rules.
        "plugins": [AtomicCheckpointIO(), LightningEnvironment()],
        "enable_checkpointing": any(
            isinstance(callback, Checkpoint) for callback in [*own, *callbacks]
        ),
        "enable_autolog_hparams": False,
        "use_distributed_sampler": False,
    }
    del arguments["parallel_folds"]
    try:
        return L.Trainer(**(arguments | options))
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise UserError(f"Lightning refuses the trainer settings: {error}") from error


def process_count(devices: Any, device: torch.device) -> int:
    """How many processes `trainer.devices` asks for on each node."""
    if isinstance(devices, str) and "," in devices:
        devices = [index for index in devices.split(",") if index.strip()]
    if isinstance(devices, list):
        return len(devices)
    if str(devices) in ("auto", "-1"):
        return torch.cuda.device_count() if device.type == "cuda" else 1
    return devices if isinstance(devices, int) else 1


def _strategy(config: Config, device: torch.device) -> str:
    """Processes are spawned, so that only training is spread out and one writes the results."""
    if process_count(config.trainer.devices, device) == 1 and config.trainer.num_nodes == 1:
        return "auto"
    uses_every_parameter = config.kind.is_plain and not config.model.class_path
    return "ddp_spawn" if uses_every_parameter else "ddp_spawn_find_unused_parameters_true"


@contextmanager
def honest_exits() -> Iterator[None]:
    """Around `trainer.fit`. Lightning exits with 0 on SIGTERM, and with a silent 1 on Ctrl+C."""
    on_interrupt = signal.getsignal(signal.SIGINT)
    with warnings.catch_warnings():
        for message in UNHELPFUL_WARNINGS:
            warnings.filterwarnings("ignore", message)
        try:
            yield
        except SIGTERMException:
            raise SystemExit(128 + signal.SIGTERM) from None
        except SystemExit as stop:
            if not isinstance(stop.__context__, KeyboardInterrupt):
                raise
            signal.signal(signal.SIGINT, on_interrupt)  # Lightning leaves it ignored
            raise KeyboardInterrupt from None
