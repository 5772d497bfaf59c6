"""What a saved network says about itself."""

from dataclasses import asdict, dataclass, field
from typing import Any

from crohnlab.config.schema import Config


@dataclass
class ModelSpec:
    """All that rebuilding a saved network needs, apart from its weights."""

    name: str  # timm's name, the user's class, or else the kind
    classes: list[str]
    size: int
    dropout: float = 0.0
    kind: str = "classifier"
    settings: dict[str, Any] = field(default_factory=dict)  # the kind's section of the config
    class_path: str | None = None
    init_args: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def of(config: Config, classes: list[str]) -> "ModelSpec":
        """The network that a config describes."""
        model = config.model
        return ModelSpec(
            model.class_path or (model.name if config.kind.uses_timm else model.kind),
            classes,
            config.data.size,
            model.dropout,
            model.kind,
            asdict(config.kind_settings),
            model.class_path,
            model.init_args,
        )

    @staticmethod
    def from_stored(stored: dict[str, Any]) -> "ModelSpec":
        """From a model file. Those of crohnlab 0.2 have a field for each kind, and no `kind`."""
        if "kind" in stored:
            return ModelSpec(**stored)
        spec = ModelSpec(stored["name"], stored["classes"], stored["size"], stored["dropout"])
        if stored.get("glimpse"):
            spec.kind, spec.settings = "glimpse", stored["glimpse"]
        elif stored.get("family"):
            spec.kind, spec.settings = spec.name, stored["family"]
        elif stored.get("reactive_bias"):
            spec.kind = "reactive-bias"
        return spec
