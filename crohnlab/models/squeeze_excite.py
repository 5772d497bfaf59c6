"""Squeeze-and-excitation whose backward pass stays channels-last."""

from typing import Any

import torch
from timm.models._efficientnet_blocks import SqueezeExcite
from torch import Tensor, nn


class _SpatialMean(torch.autograd.Function):
    """`Tensor.mean` writes its gradient out channels-first, which makes the next sum slow."""

    @staticmethod
    def forward(ctx: Any, features: Tensor) -> Tensor:
        ctx.shape = features.shape
        return features.mean((2, 3), keepdim=True)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return (gradient / (ctx.shape[2] * ctx.shape[3])).expand(ctx.shape)


class ChannelsLastSqueezeExcite(SqueezeExcite):
    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and x.is_cpu):
            return super().forward(x)
        return x * self.gate(self.conv_expand(self.act1(self.conv_reduce(_SpatialMean.apply(x)))))


def speed_up_squeeze_excite(network: nn.Module) -> None:
    for layer in network.modules():
        if type(layer) is SqueezeExcite:
            layer.__class__ = ChannelsLastSqueezeExcite
