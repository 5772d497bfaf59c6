"""The registry of model kinds. Code is named as text, so that checking a config loads no torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelKind:
    """All that crohnlab needs to know of one value of `model.kind`.

    Attributes:
        network: A function from a `ModelSpec` and `pretrained` to a network, as `module:name`.
        task: A subclass of `ClassificationTask`, as `module:name`.
        section: The config's section for this kind. With none, it reads `model.init_args`.
        stages: How many times a fold trains for `trainer.max_epochs`.
        uses_timm: Whether it is built on the timm network `model.name`.
        is_plain: Whether it is an ordinary classifier, which the fine-tuning settings suit.
    """

    network: str
    task: str = "crohnlab.training.classification:ClassificationTask"
    section: str | None = None
    stages: int = 1
    uses_timm: bool = True
    is_plain: bool = False


KINDS = {
    "classifier": ModelKind("crohnlab.models.timm_networks:timm_classifier", is_plain=True),
    "glimpse": ModelKind(
        "crohnlab.models.glimpse:build_agent",
        "crohnlab.training.glimpsing:GlimpseTask",
        section="glimpse",
    ),
    "reactive-bias": ModelKind(
        "crohnlab.models.reactive_bias:build_transformer",
        "crohnlab.training.biased_attention:ReactiveBiasTask",
        section="reactive",
        stages=2,
    ),
    "guided": ModelKind(
        "crohnlab.models.timm_networks:timm_classifier",
        "crohnlab.training.guiding:GuidedTask",
        section="guidance",
        is_plain=True,
    ),
    "nin": ModelKind("crohnlab.models.families:build_nin", section="family", uses_timm=False),
    "vgg-unet": ModelKind(
        "crohnlab.models.families:build_vgg_unet",
        "crohnlab.training.segmenting:SegmentationTask",
        section="family",
        uses_timm=False,
    ),
}
