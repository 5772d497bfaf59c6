"""A faster backward pass for depthwise convolutions on the CPU.

oneDNN has direct kernels for every depthwise forward pass, but falls back to a generic one,
10 to 50 times slower, for the input gradient of a strided bfloat16 convolution and for the
weight gradient of a kernel wider than 3. Both gradients are rewritten here in terms of the
cases that are fast. The forward pass, the parameters and the checkpoints do not change.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.grad import conv2d_weight

WIDEST_DIRECT_KERNEL = 3


def _input_gradient(output_gradient: Tensor, inputs: Tensor, weight: Tensor, stride: int) -> Tensor:
    """Convolve the gradient, spread out by the stride, with the mirrored kernel."""
    if stride > 1:
        spread = torch.zeros_like(inputs)
        spread[..., ::stride, ::stride] = output_gradient
        output_gradient = spread
    return F.conv2d(
        output_gradient, weight.flip(2, 3), padding=weight.shape[-1] // 2, groups=len(weight)
    )


def _weight_gradient(
    output_gradient: Tensor, inputs: Tensor, weight: Tensor, stride: int
) -> Tensor:
    channels, _, size, _ = weight.shape
    if size <= WIDEST_DIRECT_KERNEL:
        return conv2d_weight(
            inputs, weight.shape, output_gradient, stride, size // 2, groups=channels
        )

    # Each (frame, channel) plane is correlated with its own gradient: a depthwise forward pass.
    def planes(batch: Tensor) -> Tensor:
        return batch.permute(2, 3, 0, 1).flatten(2).permute(2, 0, 1)

    per_frame = F.conv2d(
        planes(inputs)[None],
        output_gradient.flatten(0, 1)[:, None],
        padding=size // 2,
        dilation=stride,
        groups=len(inputs) * channels,
    )
    return per_frame[0, :, :size, :size].unflatten(0, (-1, channels, 1)).sum(0)


class _DepthwiseConvolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        ctx.stride = stride
        return F.conv2d(inputs, weight, None, stride, weight.shape[-1] // 2, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        inputs, weight = ctx.saved_tensors
        arguments = (gradient, inputs, weight, ctx.stride)
        return (
            _input_gradient(*arguments) if ctx.needs_input_grad[0] else None,
            _weight_gradient(*arguments) if ctx.needs_input_grad[1] else None,
            None,
        )


class DepthwiseConv2d(nn.Conv2d):
    """`nn.Conv2d` with one square, centred filter per channel."""

    def forward(self, inputs: Tensor) -> Tensor:
        if not (self.training and inputs.is_cpu):
            return super().forward(inputs)
        dtype = (
            torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else inputs.dtype
        )
        outputs: Tensor = _DepthwiseConvolution.apply(
            inputs.to(dtype), self.weight.to(dtype), self.stride[0]
        )
        return outputs if self.bias is None else outputs + self.bias.to(dtype)[:, None, None]


def speed_up_depthwise(network: nn.Module) -> None:
    """Give every eligible convolution of `network` the faster backward pass, in place."""
    for layer in network.modules():
        if type(layer) is nn.Conv2d and _is_centred_depthwise(layer):
            layer.__class__ = DepthwiseConv2d


def _is_centred_depthwise(layer: nn.Conv2d) -> bool:
    size = layer.kernel_size[0]
    return (
        layer.groups == layer.in_channels == layer.out_channels > 1
        and size % 2 == 1
        and layer.kernel_size == (size, size)
        and layer.padding == (size // 2, size // 2)
        and layer.padding_mode == "zeros"
        and layer.dilation == (1, 1)
        and layer.stride[0] == layer.stride[1]
    )
