"""Attention Rollout (Abnar and Zuidema 2020)."""

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from crohnlab.models.reactive_bias import attention_layers, unfused


def attention_rollout(backbone: Any, inputs: Tensor) -> Tensor:
    """(N, grid height, grid width): how much of each patch reaches the class token."""
    attentions: list[Tensor] = []

    def keep(_: object, weights: tuple[Tensor]) -> None:
        attentions.append(weights[0].mean(dim=1))

    with ExitStack() as restore, torch.no_grad():
        for layer in attention_layers(backbone):
            restore.enter_context(unfused(layer))
            restore.enter_context(layer.attn_drop.register_forward_pre_hook(keep))
        backbone(inputs)
    prefix = backbone.num_prefix_tokens
    reach = torch.zeros_like(attentions[0][:, :1])
    reach[..., slice(0, 1) if backbone.global_pool == "token" else slice(prefix, None)] = 1
    for attention in reversed(attentions):
        reach = (reach @ attention + reach) / 2
    return reach[:, 0, prefix:].unflatten(1, backbone.patch_embed.grid_size)
