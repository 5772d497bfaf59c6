"""Networks from timm, with its failures put in the user's terms."""

from typing import Any

import timm
from torch import nn

from crohnlab.errors import UserError, suggestion
from crohnlab.models.spec import ModelSpec

HEAD_SPREAD = 0.01


def pretrained_config(name: str) -> Any:
    """timm's facts about the weights `name`, such as their input size and normalisation."""
    architecture = name.split(".")[0]
    if not timm.is_model(architecture):
        hint = suggestion(architecture, timm.list_models())
        raise UserError(f"model.name: timm has no model '{architecture}'. {hint}")
    try:
        return timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    except RuntimeError as error:
        tags = timm.list_pretrained(f"{architecture}.*")
        raise UserError(f"model.name: no weights '{name}'. {suggestion(name, tags)}") from error


def create_timm(
    name: str,
    pretrained: bool,
    size: int,
    check: str = "data.size and model.init_args",
    **options: Any,
) -> Any:
    """`timm.create_model` for inputs of `size` pixels. `check` names the settings to blame."""
    if pretrained_config(name).fixed_input_size:
        options = {"img_size": size} | options
    try:
        return timm.create_model(name, pretrained, **options)
    except Exception as error:  # the hub's failures have no common type
        cause = str(error).splitlines()[0] if str(error) else type(error).__name__
        if not pretrained:
            given = ", ".join(f"{option}={value}" for option, value in options.items())
            raise UserError(
                f"timm cannot build {name} with {given}: {cause}. Check {check}."
            ) from error
        create_timm(
            name, False, size, check, **options
        )  # raises if the weights are not what failed
        raise UserError(
            f"Cannot load the pretrained weights of {name}: {cause} Connect to huggingface.co "
            "once, copy its cache (HF_HOME) from a machine that can, or give a file as "
            "model.weights. To train from scratch instead, set model.pretrained=false."
        ) from error


def start_head(network: Any) -> Any:
    """Give the last layer small weights, and return the network.

    timm scales some heads by the number of classes. With two or seven, the first logits are huge,
    and their gradients damage the pretrained features.
    """
    if isinstance(head := network.get_classifier(), nn.Linear | nn.Conv2d):
        nn.init.normal_(head.weight, std=HEAD_SPREAD)
    return network


def timm_classifier(spec: ModelSpec, pretrained: bool) -> nn.Module:
    """The timm network `spec.name` with a new head. `spec.init_args` go to timm."""
    options: dict[str, Any] = {"num_classes": len(spec.classes), "drop_rate": spec.dropout}
    return start_head(create_timm(spec.name, pretrained, spec.size, **options | spec.init_args))
