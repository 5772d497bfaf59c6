"""Every setting of an experiment, with its default. docs/training.md explains them."""

from dataclasses import dataclass, field
from typing import Any, Literal

from crohnlab.config.data_settings import DATA_PATH_KEYS, DataConfig

Arguments = dict[str, Any]


@dataclass
class UserClass:
    """A class of the user's, named as LightningCLI names one. With no path, none is given."""

    class_path: str | None = None
    init_args: Arguments = field(default_factory=dict)


@dataclass
class AugmentConfig:
    dihedral: bool = True
    mirror: bool = False
    rotate: bool = False
    colour: float = 0.0


@dataclass
class ModelConfig:
    kind: Literal["classifier", "glimpse", "reactive-bias", "nin", "vgg-unet"] = "classifier"
    name: str = "resnet34.tv_in1k"
    pretrained: bool = True
    dropout: float = 0.0
    keep_initial: bool = False
    compile: bool | None = None


@dataclass
class GlimpseConfig:
    policy: Literal["learned", "random", "whole"] = "learned"
    steps: int = 4
    size: int = 80
    copies: int = 4
    stage: int = 3
    width: int = 256
    min_zoom: float = 0.25
    spread: float = 0.3
    policy_weight: float = 1.0
    backbone_lr: float = 0.1
    batch_norm: Literal["frozen", "per-look"] = "frozen"
    periphery: bool = False
    mask_reward: float = 0.0


@dataclass
class ReactiveConfig:
    bias: Literal["reactive", "static", "none"] = "reactive"
    masks: Literal["auto", "real", "shuffled", "ones"] = "auto"
    mask_share: float = 0.5
    table_lr: float = 100.0


@dataclass
class FamilyConfig:
    depth: int = 2
    width: int = 32
    batch_norm: bool = True
    segmentation: float = 0.0


@dataclass
class OptimConfig:
    name: Literal["adamw", "adam", "sgd", "rmsprop"] = "adamw"
    lr: float = 1e-4
    weight_decay: float = 0.01
    schedule: Literal["constant", "one-cycle"] = "constant"
    label_smoothing: float = 0.0
    balance: float = 0.0
    average: float = 0.0
    monitor: Literal["loss", "accuracy"] = "loss"
    patience: int | None = None
    stop_loss: float | None = None


@dataclass
class TrainerConfig:
    """Arguments of Lightning's Trainer. `Any` marks those that take several types."""

    max_epochs: int = 30
    accelerator: str = "auto"
    devices: Any = 1
    num_nodes: int = 1
    precision: str = "auto"
    accumulate_grad_batches: int = 1
    gradient_clip_val: float | None = None
    limit_train_batches: Any = None
    limit_val_batches: Any = None
    num_sanity_val_steps: int = 0
    deterministic: bool = True
    log_every_n_steps: int = 10
    enable_progress_bar: bool = True
    enable_model_summary: bool = False
    profiler: Literal["simple", "advanced", "pytorch"] | None = None


@dataclass
class EvaluationConfig:
    dihedral: bool = False
    rule: Literal["threshold", "top-class"] = "threshold"
    threshold: float = 0.5
    sensitivity: float = 0.95


@dataclass
class SaliencyConfig:
    frames: int = 0
    images: str | None = None
    methods: list[str] | None = None
    target: str = "predicted"
    schedule: Literal["every", "thesis", "last"] = "every"
    size: int = 64

    @property
    def enabled(self) -> bool:
        return bool(self.frames or self.images)


@dataclass
class WandbConfig:
    mode: Literal["offline", "online", "disabled"] | None = None
    project: str = "crohnlab"
    entity: str | None = None
    group: str | None = None
    images: bool = False


@dataclass
class Config:
    out: str = "runs/experiment"
    seed: int = 0
    data: DataConfig = field(default_factory=DataConfig)
    augment: AugmentConfig = field(default_factory=AugmentConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    glimpse: GlimpseConfig = field(default_factory=GlimpseConfig)
    reactive: ReactiveConfig = field(default_factory=ReactiveConfig)
    family: FamilyConfig = field(default_factory=FamilyConfig)
    optim: OptimConfig = field(default_factory=OptimConfig)
    trainer: TrainerConfig = field(default_factory=TrainerConfig)
    evaluation: EvaluationConfig = field(default_factory=EvaluationConfig)
    saliency: SaliencyConfig = field(default_factory=SaliencyConfig)
    wandb: WandbConfig = field(default_factory=WandbConfig)

    @property
    def stages(self) -> int:
        """`trainer.max_epochs` counts per stage."""
        return 2 if self.model.kind == "reactive-bias" else 1

    @property
    def mask_use(self) -> Literal["none", "if present", "required"]:
        if self.model.kind == "reactive-bias" and self.reactive.bias == "reactive":
            masks = self.reactive.masks
            return "none" if masks == "ones" else "if present" if masks == "auto" else "required"
        return "required" if self.glimpse.mask_reward or self.family.segmentation else "none"


FAMILY_KINDS = ("nin", "vgg-unet")
PATH_KEYS = (
    "out",
    *DATA_PATH_KEYS,
    "saliency.images",
)

# These say where and how fast a run goes, or how its predictions are scored afterwards, so they
# may change between resumptions. The data's fingerprint stands in for its paths.
RESUMABLE_KEYS = (
    *PATH_KEYS,
    "data.folds",
    "data.workers",
    "data.cache_gb",
    "model.compile",
    "trainer.accelerator",
    "trainer.precision",
    "trainer.deterministic",
    "trainer.num_sanity_val_steps",
    "trainer.log_every_n_steps",
    "trainer.enable_progress_bar",
    "trainer.enable_model_summary",
    "trainer.profiler",
    "evaluation.rule",
    "evaluation.threshold",
    "evaluation.sensitivity",
    "wandb.mode",
    "wandb.project",
    "wandb.entity",
    "wandb.group",
    "wandb.images",
)
