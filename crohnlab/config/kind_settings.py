"""The sections of settings that belong to one kind of model."""

from dataclasses import dataclass
from typing import Any, Literal

MaskUse = Literal["none", "if present", "required"]


@dataclass
class KindSettings:
    """What the rest of crohnlab asks of a kind's settings. A kind with none answers like this."""

    @property
    def mask_use(self) -> MaskUse:
        """Whether training needs masks."""
        return "none"

    def task_arguments(self) -> dict[str, Any]:
        """What the kind's task takes beyond the arguments of `ClassificationTask`."""
        return {}

    def sentence(self, masks: int) -> str:
        """What the methods paragraph adds for this kind, which trained with so many masks."""
        return ""


@dataclass
class GlimpseConfig(KindSettings):
    """The glimpse agent. docs/attention-models.md explains each setting."""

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

    @property
    def mask_use(self) -> MaskUse:
        return "required" if self.mask_reward else "none"

    def task_arguments(self) -> dict[str, Any]:
        names = ("policy_weight", "backbone_lr", "mask_reward")
        return {name: getattr(self, name) for name in names}

    def sentence(self, masks: int) -> str:
        return (
            f"Cut after stage {self.stage}, it served a recurrent agent that took {self.steps} "
            f"glimpses of {self.size} px under a {self.policy} policy, in {self.copies} copies."
        )


@dataclass
class ReactiveConfig(KindSettings):
    """Reactive Bias. docs/attention-models.md explains each setting."""

    bias: Literal["reactive", "static", "none"] = "reactive"
    masks: Literal["auto", "real", "shuffled", "ones"] = "auto"
    mask_share: float = 0.5
    table_lr: float = 100.0

    @property
    def mask_use(self) -> MaskUse:
        if self.bias != "reactive" or self.masks == "ones":
            return "none"
        return "if present" if self.masks == "auto" else "required"

    def task_arguments(self) -> dict[str, Any]:
        return {
            "bias": self.bias,
            "mask_share": self.mask_share,
            "shuffle_masks": self.masks == "shuffled",
            "table_lr": self.table_lr,
        }

    def sentence(self, masks: int) -> str:
        if self.bias != "reactive":
            return f"Its attention had {'no' if self.bias == 'none' else 'a static'} bias."
        if not masks:
            return "Its attention had a Reactive Bias, with no human masks."
        which = "shuffled masks" if self.masks == "shuffled" else "masks"
        return f"Its attention had a Reactive Bias, with {masks:,} {which}, in training only."


@dataclass
class GuidanceConfig(KindSettings):
    """The loss that guides a classifier's map. docs/attention-models.md explains each setting."""

    weight: float = 1.0
    masks: Literal["real", "shuffled"] = "real"
    layer: str | None = None

    @property
    def mask_use(self) -> MaskUse:
        return "required"

    def task_arguments(self) -> dict[str, Any]:
        is_shuffled = self.masks == "shuffled"
        return {"guidance": self.weight, "layer": self.layer, "shuffle_masks": is_shuffled}

    def sentence(self, masks: int) -> str:
        which = "shuffled masks" if self.masks == "shuffled" else "masks"
        return (
            f"A second loss, of weight {self.weight:g}, pulled its activation map toward "
            f"{masks:,} {which}, in training only."
        )


@dataclass
class FamilyConfig(KindSettings):
    """The networks of the generalization study. docs/generalization.md explains each setting."""

    depth: int = 2
    width: int = 32
    batch_norm: bool = True
    segmentation: float = 0.0

    @property
    def mask_use(self) -> MaskUse:
        return "required" if self.segmentation else "none"

    def task_arguments(self) -> dict[str, Any]:
        return {"segmentation": self.segmentation} if self.segmentation else {}

    def sentence(self, masks: int) -> str:
        branch = " and a segmentation branch" if self.segmentation else ""
        return f"It had {self.depth} blocks of width {self.width}{branch}."
