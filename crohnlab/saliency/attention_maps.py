"""The methods that read a network's own attention. They are the same for every target."""

from contextlib import ExitStack

import torch
from torch import Tensor

from crohnlab.errors import UserError
from crohnlab.models.reactive_bias import attention_layers, unfused
from crohnlab.models.sensor import window_coverage
from crohnlab.saliency.batch import Batch
from crohnlab.saliency.feature_tap import find_tokens


def rollout(batch: Batch) -> Tensor:
    """How much of each patch reaches the class token (Abnar and Zuidema 2020)."""
    transformer = batch.anatomy.transformer
    attentions: list[Tensor] = []

    def keep(_: object, weights: tuple[Tensor]) -> None:
        attentions.append(weights[0].mean(dim=1))

    with ExitStack() as restore, torch.no_grad():
        for layer in attention_layers(transformer):
            restore.enter_context(unfused(layer))
            restore.enter_context(layer.attn_drop.register_forward_pre_hook(keep))
        batch.score(batch.inputs, batch.codes)
    prefix = transformer.num_prefix_tokens
    reach = torch.zeros_like(attentions[0][:, :1])
    reach[..., slice(0, 1) if transformer.global_pool == "token" else slice(prefix, None)] = 1
    for attention in reversed(attentions):
        reach = (reach @ attention + reach) / 2
    if not (tokens := find_tokens(reach.shape[-1], batch.inputs, [prefix])):
        raise UserError(
            "The transformer's patches do not lie on these images as a grid. Give images of the "
            "shape that it reads."
        )
    return batch.enlarge(reach[:, 0, prefix:].unflatten(1, tokens.grid))


def glimpses(batch: Batch) -> Tensor:
    """A glimpse agent's windows, summed over its steps and copies."""
    return batch.enlarge(window_coverage(batch.windows.flatten(1, 2), max(batch.inputs.shape[2:])))
