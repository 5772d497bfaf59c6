"""Every setting of an experiment, with its default. docs/training.md explains them."""

from dataclasses import dataclass, field
from typing import Any, Literal

from crohnlab.config.data_settings import DATA_PATH_KEYS, DataConfig
from crohnlab.config.kind_settings import (
    FamilyConfig,
    GlimpseConfig,
    GuidanceConfig,
    KindSettings,
    MaskUse,
    ReactiveConfig,
)
from crohnlab.config.kinds import KINDS, ModelKind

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
    transform: UserClass = field(default_factory=UserClass)


@dataclass
class ModelConfig:
    kind: str = "classifier"
    name: str = "resnet34.tv_in1k"
    class_path: str | None = None
    init_args: Arguments = field(default_factory=dict)
    pretrained: bool = True
    weights: str | None = None
    mean: list[float] | None = None
    std: list[float] | None = None
    freeze: Any = None  # "backbone", or a number of stages
    dropout: float = 0.0
    final: bool = False
    keep_initial: bool = False
    compile: bool | None = None


@dataclass
class OptimConfig:
    name: Literal["adamw", "adam", "sgd", "rmsprop"] = "adamw"
    lr: float = 1e-4
    weight_decay: float = 0.01
    schedule: Literal["constant", "one-cycle"] = "constant"
    layer_decay: float | None = None
    loss: UserClass = field(default_factory=UserClass)
    label_smoothing: float = 0.0
    balance: float = 0.0
    average: float = 0.0
    monitor: Literal["loss", "accuracy", "balanced_accuracy", "auroc"] = "loss"
    patience: int | None = None
    stop_loss: float | None = None


@dataclass
class TrainerConfig:
    """Arguments of Lightning's Trainer, and `parallel_folds`. `Any` allows several types."""

    max_epochs: int = 30
    max_steps: int = -1
    max_time: str | None = None
    accelerator: str = "auto"
    devices: Any = 1
    num_nodes: int = 1
    parallel_folds: int | None = None
    precision: str = "auto"
    accumulate_grad_batches: int = 1
    gradient_clip_val: float | None = None
    gradient_clip_algorithm: Literal["norm", "value"] | None = None
    sync_batchnorm: bool = False
    fast_dev_run: Any = False
    detect_anomaly: bool = False
    limit_train_batches: Any = None
    limit_val_batches: Any = None
    num_sanity_val_steps: int = 0
    deterministic: bool = True
    log_every_n_steps: int = 10
    enable_progress_bar: bool = True
    enable_model_summary: bool = False
    profiler: Literal["simple", "advanced", "pytorch"] | None = None
    callbacks: list[UserClass] = field(default_factory=list)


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
    layer: str | None = None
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
    """Every setting of one run, in the sections that docs/training.md explains."""

    out: str = "runs/experiment"
    seed: int = 0
    data: DataConfig = field(default_factory=DataConfig)
    augment: AugmentConfig = field(default_factory=AugmentConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    glimpse: GlimpseConfig = field(default_factory=GlimpseConfig)
    reactive: ReactiveConfig = field(default_factory=ReactiveConfig)
    guidance: GuidanceConfig = field(default_factory=GuidanceConfig)
    family: FamilyConfig = field(default_factory=FamilyConfig)
    optim: OptimConfig = field(default_factory=OptimConfig)
    trainer: TrainerConfig = field(default_factory=TrainerConfig)
    evaluation: EvaluationConfig = field(default_factory=EvaluationConfig)
    saliency: SaliencyConfig = field(default_factory=SaliencyConfig)
    wandb: WandbConfig = field(default_factory=WandbConfig)

    @property
    def kind(self) -> ModelKind:
        """What the registry says of `model.kind`."""
        return KINDS[self.model.kind]

    @property
    def kind_settings(self) -> KindSettings:
        """The section of settings that belongs to `model.kind`."""
        return getattr(self, self.kind.section) if self.kind.section else KindSettings()

    @property
    def stages(self) -> int:
        """How many times a fold trains for `trainer.max_epochs`."""
        return self.kind.stages

    @property
    def mask_use(self) -> MaskUse:
        """Whether the recipe trains with masks."""
        return self.kind_settings.mask_use

    @property
    def user_classes(self) -> list[tuple[str, UserClass]]:
        """Each class of the user's that the config names, after the setting that names it."""
        named = [
            ("model", UserClass(self.model.class_path, self.model.init_args)),
            ("optim.loss", self.optim.loss),
            ("augment.transform", self.augment.transform),
            *(("trainer.callbacks", callback) for callback in self.trainer.callbacks),
        ]
        return [(key, user_class) for key, user_class in named if user_class.class_path]


PATH_KEYS = (
    "out",
    *DATA_PATH_KEYS,
    "model.weights",
    "saliency.images",
)

# These say where and how fast a run goes, or how its predictions are scored afterwards, so they
# may change between resumptions. The data's fingerprint stands in for its paths.
RESUMABLE_KEYS = (
    *PATH_KEYS,
    "data.ids",
    "data.folds",
    "data.workers",
    "data.cache_gb",
    "model.compile",
    "model.final",
    "trainer.fast_dev_run",
    "trainer.detect_anomaly",
    "trainer.accelerator",
    "trainer.parallel_folds",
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
