"""A frozen copy of a network with batch norm merged into the convolutions before it."""

import copy
import logging
from collections import Counter, defaultdict
from contextlib import ExitStack
from typing import Any, TypeVar

import torch
from timm.layers import BatchNormAct2d, Conv2dSame
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from crohnlab.errors import UserError
from crohnlab.models.depthwise import DepthwiseConv2d
from crohnlab.models.hardware import exact_float32

log = logging.getLogger(__name__)

Network = TypeVar("Network", bound=nn.Module)
# By exact type: a subclass may standardise its weights, or do anything else.
CONVOLUTIONS = (nn.Conv2d, DepthwiseConv2d, Conv2dSame)
NORMS = (nn.BatchNorm2d, BatchNormAct2d)
TOLERANCE = 1e-3  # of the largest logit


def frozen_copy(network: Network) -> Network:
    """In eval mode, and sharing nothing: whatever is done with it leaves training untouched."""
    return copy.deepcopy(network).eval().requires_grad_(False)


def fold_batch_norm(network: Network, probe: Tensor, required: bool = False) -> Network:
    """A frozen copy that gives the same output with fewer layers. `probe` is any valid input.

    What can be merged is read from the graph of a forward pass, so it does not depend on how a
    device rounds. If the copy's output still differs, a warning says so and nothing is merged; or,
    where the merged weights are `required`, that is an error.
    """
    with exact_float32(), torch.inference_mode(False):
        folded, probe = frozen_copy(network), probe.clone()
        is_channels_last = any(
            weights.ndim == 4 and not weights.is_contiguous() for weights in folded.parameters()
        )
        expected, pairs = _convolutions_before_norms(folded, probe)
        for name, convolution in pairs.items():
            norm: Any = folded.get_submodule(name)
            statistics = (norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias)
            convolution.weight, convolution.bias = fuse_conv_bn_weights(
                convolution.weight, convolution.bias, *statistics
            )
            folded.set_submodule(name, nn.Sequential(*norm.children()))  # timm's activation stays
        folded.requires_grad_(False)
        if is_channels_last:
            folded.to(memory_format=torch.channels_last)
        tolerance = TOLERANCE * float(expected.abs().max()) + 1e-6
        if not pairs or torch.allclose(folded(probe), expected, atol=tolerance, equal_nan=True):
            return folded
        problem = "Merging batch norm into this network's convolutions changes its output"
        if required:
            raise UserError(f"{problem}, so it cannot be measured. Check its use of batch norm.")
        log.warning("%s, so it runs unmerged, which is slower.", problem)
        return frozen_copy(network)


def _convolutions_before_norms(
    network: nn.Module, probe: Tensor
) -> tuple[Tensor, dict[str, nn.Conv2d]]:
    """The network's output, and by each norm's name the convolution that feeds it alone."""
    names = {layer: name for name, layer in network.named_modules()}
    makers: dict[Any, nn.Conv2d] = {}  # by the graph's node for each convolution's output
    inputs: dict[nn.Module, list[Any]] = defaultdict(list)  # each norm's, as nodes

    def note_output(layer: Any, _: Any, output: Tensor) -> None:
        makers[output.grad_fn] = layer

    def note_input(layer: Any, given: tuple[Tensor, ...]) -> None:
        inputs[layer].append(given[0].grad_fn)

    with ExitStack() as hooks, torch.enable_grad():
        for layer in names:
            if type(layer) in CONVOLUTIONS:
                hooks.enter_context(layer.requires_grad_().register_forward_hook(note_output))
            elif type(layer) in NORMS and layer.running_mean is not None:
                hooks.enter_context(layer.register_forward_pre_hook(note_input))
        output = network(probe)
    network.requires_grad_(False)
    uses, calls = _count_uses(output.grad_fn), Counter(makers.values())
    pairs = {}
    for norm, nodes in inputs.items():
        convolution = makers.get(nodes[0])
        feeds_it_alone = all(makers.get(node) is convolution and uses[node] <= 1 for node in nodes)
        if convolution is not None and feeds_it_alone and calls[convolution] == len(nodes):
            pairs[names[norm]] = convolution
    return output.detach(), pairs


def _count_uses(last: Any) -> Counter[Any]:
    """How many operations read each node of an autograd graph."""
    uses: Counter[Any] = Counter()
    waiting = [last] if last else []
    while waiting:
        for node, _ in waiting.pop().next_functions:
            uses[node] += 1
            if node is not None and uses[node] == 1:
                waiting.append(node)
    return uses
