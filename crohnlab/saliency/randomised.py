"""Spoiled copies of a network, whose maps should differ from its own (Adebayo et al. 2018)."""

from typing import Any

import torch
from torch import nn

from crohnlab.errors import UserError
from crohnlab.models.classifier import Classifier
from crohnlab.models.folding import frozen_copy
from crohnlab.saliency.tracing import trace_call

WEIGHT_LAYERS = (nn.Conv2d, nn.Linear)


def randomised(network: Classifier, whole: bool) -> Classifier:
    """A copy with new random weights in the last layer, or in all. Each device gets the same."""
    copy = frozen_copy(network).cpu()
    with torch.random.fork_rng([]), torch.no_grad():
        layers = (copy.backbone if whole else _last_layer(copy)).modules()
        torch.default_generator.manual_seed(0)
        for layer in layers:
            _reset(layer)
    return copy.to(network.mean.device)


def _reset(layer: Any) -> None:
    if isinstance(layer, WEIGHT_LAYERS):  # this scale keeps a deep signal alive
        nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)
    elif isinstance(layer, nn.MultiheadAttention):
        layer._reset_parameters()
    elif hasattr(layer, "reset_parameters"):
        layer.reset_parameters()


def _last_layer(network: Classifier) -> nn.Module:
    """The head that the network names, or else the last layer with weights that it calls."""
    backbone: Any = network.backbone
    if hasattr(backbone, "get_classifier"):
        head = backbone.get_classifier()
        return head if isinstance(head, nn.Module) else nn.ModuleList(head)  # a DeiT may have two
    frame = torch.zeros(1, network.spec.size, network.spec.size, 3)
    for call in reversed(trace_call(backbone, network, frame).calls):
        if isinstance(call.layer, WEIGHT_LAYERS):
            return call.layer
    raise UserError(
        f"{network.spec.name} has no Linear or Conv2d layer to randomise. Give it a method "
        "`get_classifier` that returns its last layer."
    )
