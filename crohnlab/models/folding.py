"""A frozen copy of a network with batch norm merged into the convolutions before it."""

import copy
import weakref
from contextlib import ExitStack
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

Network = TypeVar("Network", bound=nn.Module)


def frozen_copy(network: Network) -> Network:
    """In eval mode, and sharing nothing: whatever is done with it leaves training untouched."""
    return copy.deepcopy(network).eval().requires_grad_(False)


def fold_batch_norm(network: Network, probe: Tensor) -> Network:
    """`probe` is any valid input. If folding would change its output, nothing is folded: that
    happens where a convolution also feeds something else."""
    folded = frozen_copy(network)
    expected, pairs = _convolutions_before_norms(folded, probe)
    for name, convolution in pairs.items():
        norm: Any = folded.get_submodule(name)
        statistics = (norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias)
        convolution.weight, convolution.bias = fuse_conv_bn_weights(
            convolution.weight, convolution.bias, *statistics
        )
        folded.set_submodule(name, nn.Sequential(*norm.children()))  # timm keeps activations here
    folded.requires_grad_(False).to(memory_format=torch.channels_last)
    tolerance = 1e-3 * float(expected.abs().max()) + 1e-6
    return (
        folded if torch.allclose(folded(probe), expected, atol=tolerance) else frozen_copy(network)
    )


def _convolutions_before_norms(
    network: nn.Module, probe: Tensor
) -> tuple[Tensor, dict[str, nn.Conv2d]]:
    names = {layer: name for name, layer in network.named_modules()}
    latest: list[Any] = [None, lambda: None]
    pairs = {}

    def watch(layer: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(layer, nn.Conv2d):
            latest[:] = layer, weakref.ref(output)
        elif inputs[0] is latest[1]() and layer.running_mean is not None:
            pairs[names[layer]] = latest[0]

    with ExitStack() as hooks:
        for layer in names:
            if isinstance(layer, nn.Conv2d | nn.BatchNorm2d):
                hooks.enter_context(layer.register_forward_hook(watch))
        return network(probe), pairs
