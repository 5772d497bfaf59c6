"""The classification objective, on which the other tasks build."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Any, Self

import lightning as L
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torchmetrics import MetricCollection
from torchmetrics.classification import MulticlassAccuracy

from crohnlab.data.classes import Classes
from crohnlab.errors import UserError
from crohnlab.models.hardware import exact_float32
from crohnlab.models.reactive_bias import unfused
from crohnlab.models.stages import Freeze, freeze_stages, stage_numbers
from crohnlab.runs.decision import DecisionRule
from crohnlab.training.batches import Batch
from crohnlab.training.epoch_scores import whole_set_scores
from crohnlab.training.optimizers import CyclePerStage, build_optimizer, check_choices
from crohnlab.training.seeding import Stream, derive_seed


class Diverged(UserError):
    """The loss or the weights are no longer finite numbers."""


class ClassificationTask(L.LightningModule):
    """Trains any network that maps normalised images (N, 3, H, W) to logits (N, classes).

    A batch is `(images, targets)`, from `FrameDataModule` or from a loader of your own. It logs
    `loss` and `accuracy` under `train_`, `val_` and `test_`, and for the last two also
    `balanced_accuracy` and `auroc`. `predict` gives probabilities (N, classes).

    Args:
        network: The network, which is trained in place.
        classes: `data.classes`, or the class names in the order of the logits.
        loss: Takes float logits and the batch's targets, and gives one number. The default is
            cross-entropy, which validation always uses so that recipes can be compared.
        lr: The learning rate, or the peak of its schedule.
        negative: The normal class, if `classes` does not say.
        optimizer: "adamw", "adam", "rmsprop", or "sgd" with momentum 0.9.
        weight_decay: For weights of two dimensions or more.
        schedule: "constant" or "one-cycle".
        layer_decay: The rate's factor from each layer to the one before it.
        freeze: "backbone", or how many stages after the stem stay fixed, with their batch norm.
        label_smoothing: For the default loss.
        class_weights: For the default loss, as `data.class_weights()` gives them.
        average: The decay of a moving average of the weights, which is then what is tested.
        rule: When a frame counts as a lesion in saliency maps' records: "threshold" or "top-class".
        threshold: On 1 - p(normal), for that rule.
        seed: If given, dropout follows from it and the step, so a resumed run repeats exactly.
        score_validation: Whether validation also logs `balanced_accuracy` and `auroc`.
        compile: Pass the training step's network through `torch.compile`.
        tune_attention: On a CPU, train timm's attention unfused, which is faster there.

    Example:
        >>> task = ClassificationTask(network, classes=data.classes, lr=1e-3)
        >>> trainer.fit(task, data)
        >>> ClassificationTask.load_from_checkpoint(path, network=network)
    """

    stages = 1  # into which the Trainer's epochs divide, each with its own cycle
    class_weights: Tensor | None

    def __init__(
        self,
        network: nn.Module,
        classes: Classes | Iterable[str],
        loss: Callable[[Tensor, Tensor], Tensor] | None = None,
        lr: float = 1e-3,
        *,
        negative: str | None = None,
        optimizer: str = "adamw",
        weight_decay: float = 0.01,
        schedule: str = "constant",
        layer_decay: float | None = None,
        freeze: Freeze = None,
        label_smoothing: float = 0.0,
        class_weights: Sequence[float] | None = None,
        average: float = 0.0,
        rule: str = "threshold",
        threshold: float = 0.5,
        seed: int | Sequence[int] | None = None,
        score_validation: bool = True,
        compile: bool = False,
        tune_attention: bool = False,
    ) -> None:
        super().__init__()
        check_choices(optimizer, schedule)
        if not isinstance(classes, Classes) or negative:
            classes = Classes(tuple(map(str, classes))).with_negative(negative)
        self.save_hyperparameters(ignore=["network", "loss", "classes", "class_weights"])
        # Plain values alone, or the checkpoint could not be loaded safely.
        self.hparams.update(
            classes=list(classes.names),
            negative=classes.negative,
            class_weights=None if class_weights is None else [*map(float, class_weights)],
        )
        self.network: Any = network
        self.classes, self.loss, self.rule = classes, loss, DecisionRule(rule, threshold)
        self._frozen_norms = [norm.eval() for norm in freeze_stages(network, freeze)]
        self._layer_numbers = stage_numbers(network, coarse=False) if layer_decay else {}
        self.average = None
        if average:
            from timm.utils import ModelEmaV3  # which imports all of wandb

            self.average = ModelEmaV3(network, average, use_warmup=True).requires_grad_(False)
        weights = None if class_weights is None else torch.tensor(self.hparams["class_weights"])
        self.register_buffer("class_weights", weights, persistent=False)
        accuracy = MulticlassAccuracy(len(classes.names), average="micro", validate_args=False)
        metrics = MetricCollection({"accuracy": accuracy})
        self.metrics = nn.ModuleDict(
            {f"{stage}_": metrics.clone(prefix=f"{stage}_") for stage in ("train", "val", "test")}
        )
        self._scored: list[tuple[Tensor, Tensor]] = []
        self._while_training = ExitStack()

    @property
    def tested(self) -> nn.Module:
        """The network that is validated, explained and saved: the average, if one is kept."""
        return self.network if self.average is None else self.average.module.eval()

    def forward(self, images: Tensor) -> Tensor:
        """Normalised images (N, 3, H, W) to logits (N, classes)."""
        return self.tested(images)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for norm in self._frozen_norms:
            norm.eval()
        return self

    # What another objective overrides.

    def training_pass(self, images: Tensor) -> Any:
        """The network's work in a training step. `self.run_pass` calls it, compiled if asked."""
        return self.network(images)

    def training_loss(self, batch: Batch) -> Tensor:
        """The number that a training step lowers."""
        return self.score("train", self.run_pass(batch.images), batch.targets)

    def group_settings(self, name: str, parameter: Tensor) -> tuple[float, float]:
        """The learning rate and weight decay of one of the network's parameters."""
        lr = self.hparams["lr"]
        if self._layer_numbers:  # timm's own groups only set a factor that no scheduler reads
            depth = max(self._layer_numbers.values()) - self._layer_numbers[name]
            lr *= self.hparams["layer_decay"] ** depth
        return lr, self.hparams["weight_decay"] if parameter.ndim > 1 else 0.0

    def check_network(self, images: Tensor) -> None:
        """Raise `UserError` if this objective cannot train the network. `fit` asks beforehand."""

    # What the objectives share.

    def shares(self, targets: Tensor) -> Tensor:
        """Targets of either form as (N, classes), with each row summing to 1."""
        if targets.ndim > 1:
            return targets
        return F.one_hot(targets.long(), len(self.classes.names)).float()

    def class_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """The training loss of logits (N, classes)."""
        if self.loss is not None:
            return self.loss(logits.float(), targets)
        smoothing = self.hparams["label_smoothing"]
        return F.cross_entropy(
            logits.float(), self.shares(targets), self.class_weights, label_smoothing=smoothing
        )

    def score(self, stage: str, logits: Tensor, targets: Tensor) -> Tensor:
        """Log a batch's loss and accuracy, and give the loss."""
        if logits.shape != (len(targets), len(self.classes.names)):
            raise UserError(
                f"The network gives {tuple(logits.shape)} for {len(targets)} images in "
                f"{len(self.classes.names)} classes. Build it with one output for each class."
            )
        shares = self.shares(targets)
        if stage == "train":
            loss = self.class_loss(logits, targets)
        else:
            loss = F.cross_entropy(logits.float(), shares)
            self._scored.append((logits.detach().float().cpu(), shares.argmax(dim=1).cpu()))
        # A GPU would have to wait for this answer, so there it is asked only after each epoch.
        if loss.is_cpu and not loss.isfinite():
            raise Diverged(f"epoch {self.current_epoch + 1}: the loss is NaN or infinite")
        metrics: Any = self.metrics[f"{stage}_"]
        metrics.update(logits.argmax(dim=1), shares.argmax(dim=1))
        options: dict[str, Any] = {"on_step": False, "on_epoch": True, "batch_size": len(targets)}
        self.log(f"{stage}_loss", loss, sync_dist=True, **options)
        self.log_dict(metrics, **options)
        return loss

    # Lightning's hooks.

    def setup(self, stage: str) -> None:
        is_compiled = self.hparams["compile"] and stage == "fit"
        self._compiled_pass = torch.compile(self.training_pass) if is_compiled else None

    def run_pass(self, *inputs: Tensor) -> Any:
        """`training_pass`, compiled if that was asked for."""
        return (getattr(self, "_compiled_pass", None) or self.training_pass)(*inputs)

    def on_train_start(self) -> None:
        if self.device.type == "cpu" and self.hparams["tune_attention"]:
            for layer in self.network.modules():
                if hasattr(layer, "fused_attn"):
                    self._while_training.enter_context(unfused(layer))
        if self.device.type == "cuda" and torch.is_deterministic_algorithms_warn_only_enabled():
            # In this mode the fused attention kernels only warn, and stay non-deterministic.
            self._while_training.enter_context(sdpa_kernel(SDPBackend.MATH))

    def on_train_end(self) -> None:
        self._while_training.close()

    def training_step(self, batch: Sequence[Tensor], index: int) -> Tensor:
        if (seed := self.hparams["seed"]) is not None:
            # Checkpoints hold no random state, so dropout must not depend on what ran before.
            start = [seed] if isinstance(seed, int) else seed
            step = (self.current_epoch, index, self.global_rank)
            # `torch.manual_seed` spends milliseconds on accelerators, even where there are none.
            owner: Any = torch.default_generator if self.device.type == "cpu" else torch
            owner.manual_seed(derive_seed(Stream.STEP, *start, *step))
        masks = batch[2] if len(batch) > 2 else torch.empty(0)
        return self.training_loss(Batch(batch[0], batch[1], masks))

    def optimizer_step(self, *arguments: Any, **options: Any) -> None:
        super().optimizer_step(*arguments, **options)
        if self.average is not None:
            self.average.update(self.network, self.global_step)

    def validation_step(self, batch: Sequence[Tensor]) -> None:
        self.score("val", self(batch[0]), batch[1])

    def test_step(self, batch: Sequence[Tensor]) -> None:
        with exact_float32():
            self.score("test", self(batch[0]), batch[1])

    def predict_step(self, batch: Sequence[Tensor] | Tensor) -> Tensor:
        with exact_float32():
            return self(batch if isinstance(batch, Tensor) else batch[0]).float().softmax(dim=1)

    def on_validation_epoch_end(self) -> None:
        if self.hparams["score_validation"]:
            self._log_whole_set("val")
        self._scored.clear()

    def on_test_epoch_end(self) -> None:
        self._log_whole_set("test")
        self._scored.clear()

    def _log_whole_set(self, stage: str) -> None:
        logits, truth = (torch.cat(parts) for parts in zip(*self._scored, strict=True))
        scores = whole_set_scores(logits, truth, self.classes.negative_index)
        self.log_dict({f"{stage}_{name}": value for name, value in scores.items()}, sync_dist=True)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if self.loss is None:  # predicting needs no loss, even if the one that trained had tensors
            weights = checkpoint["state_dict"]
            for name in [name for name in weights if name.startswith("loss.")]:
                del weights[name]

    def configure_optimizers(self) -> Any:
        alike = defaultdict(list)
        for name, parameter in self.network.named_parameters():
            alike[self.group_settings(name, parameter)].append(parameter)
        if isinstance(self.loss, nn.Module) and (learned := list(self.loss.parameters())):
            alike[self.hparams["lr"], 0.0] += learned
        # Lightning cannot clip the gradients that a fused optimiser unscales by itself.
        can_fuse = not (self.trainer.gradient_clip_val and self.trainer.precision != "32-true")
        optimizer = build_optimizer(self.hparams["optimizer"], alike, can_fuse)
        if self.hparams["schedule"] == "constant":
            return optimizer
        steps = int(self.trainer.estimated_stepping_batches) // self.stages
        schedule = {"scheduler": CyclePerStage(optimizer, steps), "interval": "step"}
        return {"optimizer": optimizer, "lr_scheduler": schedule}
