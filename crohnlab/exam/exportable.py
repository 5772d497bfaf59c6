"""One or more folds' networks as a single graph with every output that screening needs."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crohnlab.models.classifier import Classifier


class Exportable(nn.Module):
    """uint8 frames (N, H, W, 3) to named outputs. docs/formats.md gives their shapes."""

    def __init__(self, networks: Sequence[Classifier]) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks).to(memory_format=torch.contiguous_format)

    def forward(self, frames: Tensor) -> dict[str, Tensor]:
        parts = zip(*(_outputs(network, frames) for network in self.networks), strict=True)
        logits, embeddings, activations = parts
        by_fold = torch.stack(logits, dim=1).softmax(dim=2)
        outputs = {
            "probabilities": by_fold.mean(dim=1),
            "fold_probabilities": by_fold,
            "embedding": torch.cat([F.normalize(one, dim=1) for one in embeddings], dim=1),
        }
        if activations[0] is not None:
            outputs["activation"] = torch.stack(activations).mean(dim=0)
        return outputs


def _outputs(network: nn.Module, frames: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
    assert isinstance(network, Classifier)
    backbone, images = network.backbone, network.normalise(frames).contiguous()
    if not hasattr(backbone, "forward_head"):  # not timm's: the scores stand in for an embedding
        logits = backbone(images)
        return logits, logits - logits.mean(dim=1, keepdim=True), None
    features = backbone.forward_features(images)
    logits = backbone.forward_head(features)
    embedding = backbone.forward_head(features, pre_logits=True)
    if not isinstance(features, Tensor) or features.ndim != 4:
        return logits, embedding, None
    # The head on each cell alone. Where it pools and is linear, this is Zhou et al.'s (2016) map.
    channels_last = getattr(backbone, "output_fmt", "") == "NHWC"
    grid = features if channels_last else features.permute(0, 2, 3, 1)
    cells = grid.flatten(0, 2)
    cells = cells[:, None, None] if channels_last else cells[..., None, None]
    activation = backbone.forward_head(cells).reshape(-1, *grid.shape[1:3], logits.shape[1])
    return logits, embedding, activation.permute(0, 3, 1, 2)
