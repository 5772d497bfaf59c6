"""What a network is made of, which decides the methods that mean something for it."""

import copy
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from crohnlab.errors import UserError
from crohnlab.models.glimpse import GlimpseAgent
from crohnlab.models.reactive_bias import attention_layers
from crohnlab.saliency.feature_tap import FeatureTap, declared_tap, named_tap, traced_tap
from crohnlab.saliency.methods import Need
from crohnlab.saliency.tracing import Trace, trace_call

# torch's other non-linear functions. Sigmoids are not listed, since they serve as gates.
OTHER_ACTIVATIONS = {
    *("celu", "elu", "gelu", "glu", "hardswish", "hardtanh", "leaky_relu", "mish", "prelu"),
    *("relu6", "rrelu", "selu", "silu", "softplus", "softsign", "tanh"),
    *("gru", "gru_cell", "lstm", "lstm_cell"),
}


@dataclass(frozen=True)
class Anatomy:
    """What one traced forward pass shows of a network."""

    outputs: int  # how many logits it gives
    met: frozenset[Need]
    tap: FeatureTap | None  # Grad-CAM's layer
    transformer: Any  # the plain vision transformer that it is or holds, if any
    agent: GlimpseAgent | None


def is_familiar(network: nn.Module) -> bool:
    """Whether it is a classifier of timm's or our own, whose conventions can be relied on."""
    is_known = type(network).__module__.startswith(("timm.", "crohnlab.models."))
    return is_known and hasattr(network, "get_classifier")


def working_copy(network: nn.Module) -> nn.Module:
    """A frozen float32 copy in eval mode. Whatever is done with it leaves the original alone."""
    # deepcopy refuses a tensor that is part of a graph, such as features kept from the last batch.
    detached = {
        id(kept): kept.detach().clone()
        for layer in network.modules()
        for kept in vars(layer).values()
        if isinstance(kept, Tensor) and not kept.is_leaf
    }
    try:
        with torch.no_grad():
            twin = copy.deepcopy(network, detached)
    except (RuntimeError, TypeError) as error:
        raise UserError(
            f"Maps are made on a copy of the network, and {type(network).__name__} cannot be "
            f"copied: {error} Keep locks, open files and tensors with a graph outside it."
        ) from error
    for weights in twin.parameters():  # one by one, as TorchScript demands
        weights.requires_grad_(False)
    return twin.float().eval()


def as_logits(output: Any, images: int) -> Tensor:
    """A network's output as (N, classes), whether it squeezed an axis away or left some over."""
    if not isinstance(output, Tensor) or any(side > 1 for side in output.shape[2:]):
        gives = tuple(output.shape) if isinstance(output, Tensor) else f"a {type(output).__name__}"
        raise UserError(
            f"The network gives {gives}, and a map needs logits of shape (N, classes). Wrap it in "
            "a module that returns them alone."
        )
    return output.reshape(images, -1)


def examine(network: nn.Module, probe: Tensor, layer: str | None = None) -> Anatomy:
    """Trace a network on one image (1, C, H, W). `layer` names Grad-CAM's layer."""
    trace = trace_call(network, network, probe.detach().requires_grad_().clone())
    logits = as_logits(trace.output, len(probe))
    used = list(dict.fromkeys(call.layer for call in trace.calls))
    agent = next((part for part in used if isinstance(part, GlimpseAgent)), None)
    transformer = _only_transformer(used, network)
    if layer is not None:
        tap = named_tap(layer, trace, logits, probe)
    elif agent is not None:  # its features lie on glimpses, and not on the frame
        tap = None
    elif is_familiar(network) and hasattr(network, "forward_features"):
        with torch.no_grad():
            tap = declared_tap(network, probe)
    else:
        tap = traced_tap(trace, logits, probe)
    # TorchScript hides its functions from the trace.
    is_scripted = any(isinstance(part, torch.jit.ScriptModule) for part in network.modules())
    has = {
        Need.GRADIENT: logits.requires_grad,
        Need.FEATURE_GRID: tap is not None,
        Need.ONLY_RELU: agent is None and not is_scripted and _is_rectified(trace),
        Need.TRANSFORMER: agent is None and transformer is not None,
        Need.GLIMPSES: agent is not None,
    }
    met = frozenset(need for need in Need if has[need])
    return Anatomy(logits.shape[1], met, tap, transformer, agent)


def _only_transformer(used: list[nn.Module], network: nn.Module) -> nn.Module | None:
    """Inside another network, a ViT counts only if it pools its tokens itself."""
    transformers = [
        part for part in used if attention_layers(part) and (part is network or part.global_pool)
    ]
    return transformers[0] if len(transformers) == 1 else None


def _is_rectified(trace: Trace) -> bool:
    """Guiding changes only ReLUs, and would pass the plain gradient through anything else."""

    def is_other_activation(kind: type) -> bool:
        is_gate = "sigmoid" in kind.__name__.lower()
        is_activation = "activation" in kind.__module__ and not is_gate
        return is_activation and kind not in (nn.ReLU, nn.LogSoftmax)

    return (
        "relu" in trace.functions
        and not trace.functions & OTHER_ACTIVATIONS
        and not any(is_other_activation(type(call.layer)) for call in trace.calls)
    )
