"""Reactive Bias (Suzuki et al. 2024) for timm's vision transformers.

Attention becomes softmax((Q K' + B) / sqrt(d)). In stage 1, B is a learned table b. In stage 2 it
is b * r(x) * M, where r is a second query-key product and M is a human mask over the keys.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from timm.layers import Attention
from timm.models import VisionTransformer
from torch import Tensor, nn

from crohnlab.errors import UserError
from crohnlab.models.mask_grid import mask_on_grid
from crohnlab.models.spec import ModelSpec
from crohnlab.models.timm_networks import timm_classifier

REACTIVE_WEIGHT_SPREAD = 0.002


@contextmanager
def unfused(layer: Any) -> Iterator[None]:
    """Make an attention layer form its weights explicitly."""
    fused, layer.fused_attn = layer.fused_attn, False
    try:
        yield
    finally:
        layer.fused_attn = fused


class BiasedAttention(Attention):
    """timm hands its `attn_mask` to every block, so the key mask (N, tokens) travels in it."""

    def add_bias(self, tokens: int) -> None:
        self.table = nn.Parameter(torch.zeros(self.num_heads, tokens, tokens))
        self.reactive = nn.Linear(self.qkv.in_features, 2 * self.num_heads * self.head_dim)
        # So r starts near 1, and stage 2 begins where stage 1 ended.
        nn.init.normal_(self.reactive.weight, std=REACTIVE_WEIGHT_SPREAD)
        nn.init.constant_(self.reactive.bias, self.head_dim**-0.5)
        self.reacts = False

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.reacts)

    def set_extra_state(self, state: Tensor) -> None:
        self.reacts = bool(state)

    def forward(
        self, x: Tensor, attn_mask: Tensor | None = None, is_causal: bool = False
    ) -> Tensor:
        device = x.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else x.dtype
        bias = (self.scale * self.table).to(dtype)[None]
        if self.reacts:
            queries, keys = (
                self.reactive(x).unflatten(-1, (2, self.num_heads, -1)).permute(2, 0, 3, 1, 4)
            )
            if attn_mask is not None:
                keys = keys * attn_mask[:, None, :, None].to(dtype)
            bias = bias * (queries @ keys.mT)
        # The CPU's fused kernel has no gradient for a bias, and its fallback is slower than timm's.
        with unfused(self) if x.is_cpu and bias.requires_grad else nullcontext():
            return super().forward(x, bias)


def attention_layers(backbone: nn.Module) -> list[Any]:
    """A plain vision transformer's attention layers. For any other network the list is empty."""
    if not isinstance(backbone, VisionTransformer):
        return []
    layers = [getattr(block, "attn", None) for block in backbone.blocks]
    return layers if all(isinstance(layer, Attention) for layer in layers) else []


def require_transformer(backbone: nn.Module, name: str) -> None:
    """Refuse a network that Reactive Bias cannot change."""
    if not attention_layers(backbone):
        raise UserError(
            f"Reactive Bias changes the attention of a plain vision transformer, and {name} is not "
            "one. Set model.name to a DeiT or ViT, such as deit_tiny_patch16_224.fb_in1k."
        )


def add_reactive_bias(backbone: Any) -> None:
    """Give each attention layer its bias, in place, unless it has one."""
    for layer in attention_layers(backbone):
        if not isinstance(layer, BiasedAttention):
            layer.__class__ = BiasedAttention
            layer.add_bias(backbone.num_prefix_tokens + backbone.patch_embed.num_patches)
    backbone.added_tensors = (".attn.table", ".attn.reactive.")  # which ordinary weights lack


def build_transformer(spec: ModelSpec, pretrained: bool) -> nn.Module:
    """The timm transformer `spec.name` with a bias, unless it is the control with none."""
    backbone = timm_classifier(spec, pretrained)
    require_transformer(backbone, spec.name)
    if spec.settings.get("bias") != "none":
        add_reactive_bias(backbone)
    return backbone


def start_reacting(backbone: Any) -> None:
    """Stage 2: only self-attention, the reactive layers and the classifier go on learning."""
    backbone.requires_grad_(False)
    for name, head in backbone.named_children():
        head.requires_grad_(name in ("head", "head_dist"))
    for layer in attention_layers(backbone):
        layer.requires_grad_(True).table.requires_grad_(False)
        layer.reacts = True


def key_masks(backbone: Any, masks: Tensor) -> Tensor:
    """Masks (N, H, W) to (N, tokens): patch means with a peak of 1, and 1 for the class token."""
    patches = mask_on_grid(masks, backbone.patch_embed.grid_size).flatten(1)
    return F.pad(patches, (backbone.num_prefix_tokens, 0), value=1)
