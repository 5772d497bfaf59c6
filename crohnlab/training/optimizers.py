"""Optimisers and their schedule."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from crohnlab.errors import UserError, suggestion

WARM_UP_SHARE = 0.2
FEWEST_STEPS = 10  # with fewer, the warm-up is under two steps and OneCycleLR divides by zero
OPTIMIZERS: dict[str, tuple[Any, dict[str, float]]] = {
    "adamw": (torch.optim.AdamW, {}),
    "adam": (torch.optim.Adam, {}),
    "sgd": (torch.optim.SGD, {"momentum": 0.9}),
    "rmsprop": (torch.optim.RMSprop, {}),
}
SCHEDULES = ("constant", "one-cycle")


def check_choices(optimizer: str, schedule: str) -> None:
    """Refuse an optimiser or a schedule that does not exist."""
    for given, choices in ((optimizer, OPTIMIZERS), (schedule, SCHEDULES)):
        if given not in choices:
            raise UserError(
                f"There is no optimizer or schedule '{given}'. {suggestion(given, choices)}"
            )


def build_optimizer(
    name: str, parameters: Mapping[tuple[float, float], list[Tensor]], can_fuse: bool
) -> torch.optim.Optimizer:
    """`parameters` are grouped by their learning rate and weight decay."""
    groups = [
        {"params": tensors, "lr": lr, "weight_decay": decay}
        for (lr, decay), tensors in parameters.items()
    ]
    kind, options = OPTIMIZERS[name]
    # `fused=False` would turn the next fastest form off too, so it is never passed.
    fusing = {"fused": True} if can_fuse and name != "rmsprop" else {}
    return kind(groups, **options, **fusing)


class CyclePerStage(torch.optim.lr_scheduler.OneCycleLR):
    """One cycle up to each group's own rate, which starts again when it ends."""

    def __init__(self, optimizer: torch.optim.Optimizer, steps: int) -> None:
        peaks = [group["lr"] for group in optimizer.param_groups]
        super().__init__(optimizer, peaks, max(FEWEST_STEPS, steps), pct_start=WARM_UP_SHARE)

    def step(self, epoch: int | None = None) -> None:
        if self.last_epoch + 1 == self.total_steps:
            self.last_epoch = -1
        super().step()
