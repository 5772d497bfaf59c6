"""One or more folds' networks as a single graph with every output that screening needs."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crohnlab.exam.tracing import Trace, scores_of_cells
from crohnlab.models.classifier import Classifier

POOLS_OF_PATCHES = ("avg", "max", "avgmax")  # a head on the class token never saw a patch


class Exportable(nn.Module):
    """Takes uint8 frames (N, H, W, 3) to named outputs. docs/formats.md gives their shapes."""

    def __init__(self, networks: Sequence[Classifier], example: Tensor) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks).to(memory_format=torch.contiguous_format).eval()
        backbone, images = networks[0].backbone, networks[0].normalise(example).contiguous()
        is_timms = type(backbone).__module__.startswith("timm.") and hasattr(
            backbone, "forward_head"
        )
        self.trace = None if is_timms else Trace.of(backbone, images)

    def forward(self, frames: Tensor) -> dict[str, Tensor]:
        parts = zip(*(self._outputs(network, frames) for network in self.networks), strict=True)
        logits, embeddings, activations = parts
        by_fold = torch.stack(logits, dim=1).softmax(dim=2)
        outputs = {
            "probabilities": by_fold.mean(dim=1),
            "fold_probabilities": by_fold,
            "embedding": torch.cat([F.normalize(vector, dim=1) for vector in embeddings], dim=1),
        }
        if activations[0] is not None:
            outputs["activation"] = torch.stack(activations).mean(dim=0)
        return outputs

    def _outputs(self, network: nn.Module, frames: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        assert isinstance(network, Classifier)
        outputs = self.trace.outputs if self.trace else _timm_outputs
        return outputs(network.backbone, network.normalise(frames).contiguous())


def _timm_outputs(network: Any, images: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
    """timm's networks say themselves where their features end and their head begins."""
    features = network.forward_features(images)
    logits = network.forward_head(features)
    embedding = network.forward_head(features, pre_logits=True)
    if not isinstance(features, Tensor) or features.ndim not in (3, 4):
        return logits, embedding, None
    if features.ndim == 3:
        return logits, embedding, _scores_of_patches(network, features, logits.shape[1])
    channels_last = getattr(network, "output_fmt", "") == "NHWC"

    def head(cells: Tensor) -> Tensor:
        return network.forward_head(cells.permute(0, 2, 3, 1) if channels_last else cells)

    grid = features.permute(0, 3, 1, 2) if channels_last else features
    return logits, embedding, scores_of_cells(grid, head, logits.shape[1])


def _scores_of_patches(network: Any, tokens: Tensor, classes: int) -> Tensor | None:
    """A transformer's map, if its head pools a square of patches."""
    prefix = getattr(network, "num_prefix_tokens", None)
    if prefix is None or getattr(network, "global_pool", None) not in POOLS_OF_PATCHES:
        return None
    side = math.isqrt(patches := tokens.shape[1] - prefix)
    if side**2 != patches:
        return None

    def head(cells: Tensor) -> Tensor:
        return network.forward_head(cells.flatten(2).mT.expand(-1, prefix + 1, -1))

    return scores_of_cells(tokens[:, prefix:].mT.unflatten(2, (side, side)), head, classes)
