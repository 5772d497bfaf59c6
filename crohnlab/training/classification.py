"""The classification objective."""

from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from typing import Any

import lightning as L
import torch
import torch.nn.functional as F
from timm.utils import ModelEmaV3
from torch import Tensor, nn
from torchmetrics import MetricCollection
from torchmetrics.classification import MulticlassAccuracy

from crohnlab.config.schema import Config
from crohnlab.errors import UserError
from crohnlab.models.classifier import Classifier
from crohnlab.models.reactive_bias import unfused
from crohnlab.training.datamodule import Batch
from crohnlab.training.seeding import Stream, derive_seed

WARM_UP_SHARE = 0.2


class _CyclePerStage(torch.optim.lr_scheduler.OneCycleLR):
    def step(self, epoch: int | None = None) -> None:
        if self.last_epoch + 1 == self.total_steps:
            self.last_epoch = -1
        super().step()


class Classification(L.LightningModule):
    def __init__(
        self, network: Classifier, config: Config, fold: int, compiled: bool = False
    ) -> None:
        super().__init__()
        self.network, self.config, self.optim = network, config, config.optim
        self.fold, self.compiled = fold, compiled
        self.average = None
        if self.optim.average:
            self.average = ModelEmaV3(network, self.optim.average, use_warmup=True)
            self.average.requires_grad_(False)
        self.register_buffer("class_weights", None, persistent=False)
        accuracy = MulticlassAccuracy(
            len(network.spec.classes), average="micro", validate_args=False
        )
        metrics = MetricCollection({"accuracy": accuracy})
        self.metrics = nn.ModuleDict(
            {f"{stage}_": metrics.clone(prefix=f"{stage}_") for stage in ("train", "val", "test")}
        )

    @property
    def tested(self) -> Classifier:
        """The network that is validated, explained and saved."""
        return self.network if self.average is None else self.average.module.eval()

    def balance_classes(self, targets: Tensor) -> None:
        """From the training frames' targets. The mean weight of a frame stays 1."""
        shares = targets.mean(dim=0)
        weights = torch.where(shares > 0, shares**-self.optim.balance, 0)
        self.class_weights = weights / (weights @ shares)

    def setup(self, stage: str) -> None:
        self._training_pass = (
            torch.compile(self.network.forward) if self.compiled else self.network.forward
        )

    def on_train_start(self) -> None:
        # On a CPU, timm's plain attention has a much faster backward pass than the fused one.
        self._while_training = ExitStack()
        for layer in self.network.modules() if self.device.type == "cpu" else ():
            if hasattr(layer, "fused_attn"):
                self._while_training.enter_context(unfused(layer))

    def on_train_end(self) -> None:
        self._while_training.close()

    def training_step(self, batch: Batch, index: int) -> Tensor:
        # Checkpoints hold no random state, so dropout must not depend on what ran before.
        position = (self.config.seed, self.fold, self.current_epoch, index, self.global_rank)
        torch.manual_seed(derive_seed(Stream.STEP, *position))
        return self.training_loss(batch)

    def training_loss(self, batch: Batch) -> Tensor:
        return self._score("train", self._training_pass(batch.frames), batch.targets)

    def class_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """The training loss. Validation uses plain cross-entropy, which compares across recipes."""
        return F.cross_entropy(
            logits.float(), targets, self.class_weights, label_smoothing=self.optim.label_smoothing
        )

    def optimizer_step(self, *arguments: Any, **options: Any) -> None:
        super().optimizer_step(*arguments, **options)
        if self.average is not None:
            self.average.update(self.network, self.global_step)

    def group_settings(self, name: str, parameter: Tensor) -> tuple[float, float]:
        """A parameter's learning rate and weight decay."""
        return self.optim.lr, self.optim.weight_decay if parameter.ndim > 1 else 0.0

    def validation_step(self, batch: Batch) -> None:
        self._score("val", self.tested(batch.frames), batch.targets)

    def test_step(self, batch: Batch) -> None:
        self._score("test", self.tested(batch.frames), batch.targets)

    def _score(self, stage: str, logits: Tensor, targets: Tensor) -> Tensor:
        loss = (self.class_loss if stage == "train" else F.cross_entropy)(logits.float(), targets)
        # A GPU would have to wait for this answer, so there it is asked only after each epoch.
        if loss.is_cpu and not loss.isfinite():
            raise diverged(self.fold, self.current_epoch + 1)
        metrics: Any = self.metrics[f"{stage}_"]
        metrics.update(logits.argmax(dim=1), targets.argmax(dim=1))
        options: dict[str, Any] = {"on_step": False, "on_epoch": True, "batch_size": len(targets)}
        self.log(f"{stage}_loss", loss, sync_dist=True, **options)
        self.log_dict(metrics, **options)
        return loss

    def configure_optimizers(self) -> Any:
        alike = defaultdict(list)
        for name, parameter in self.network.named_parameters():
            alike[self.group_settings(name, parameter)].append(parameter)
        groups = [
            {"params": some, "lr": lr, "weight_decay": decay} for (lr, decay), some in alike.items()
        ]
        # Lightning cannot clip the gradients that a fused optimiser unscales by itself.
        fused = not (self.trainer.gradient_clip_val and self.trainer.precision != "32-true")
        optimizers: dict[str, Any] = {
            "adamw": partial(torch.optim.AdamW, fused=fused),
            "adam": partial(torch.optim.Adam, fused=fused),
            "sgd": partial(torch.optim.SGD, momentum=0.9, fused=fused),
            "rmsprop": torch.optim.RMSprop,
        }
        optimizer = optimizers[self.optim.name](groups)
        if self.optim.schedule == "constant":
            return optimizer
        # Below ten steps the warm-up would be under two, and OneCycleLR would divide by zero.
        steps = max(10, int(self.trainer.estimated_stepping_batches) // self.config.stages)
        schedule = _CyclePerStage(
            optimizer, [lr for lr, _ in alike], total_steps=steps, pct_start=WARM_UP_SHARE
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


def diverged(fold: int, epoch: int) -> UserError:
    return UserError(
        f"Fold {fold}, epoch {epoch}: the loss is NaN or infinite, so training stopped. Finished "
        "folds and the last good checkpoint are kept. Resume with trainer.precision=32, or start "
        "a new run with a lower optim.lr."
    )
