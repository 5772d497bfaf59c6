"""A network and a loss that know nothing of crohnlab. own_parts.yaml names them."""

import torch.nn.functional as F
from torch import Tensor, nn


class SmallNet(nn.Module):
    """Normalised images (N, 3, H, W) to logits (N, num_classes)."""

    def __init__(self, num_classes: int, width: int = 16) -> None:
        super().__init__()

        def block(inputs: int, outputs: int) -> nn.Sequential:
            convolution = nn.Conv2d(inputs, outputs, 3, stride=2, padding=1)
            return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())

        self.features = nn.Sequential(
            block(3, width), block(width, 2 * width), block(2 * width, 4 * width)
        )
        self.dropout = nn.Dropout(0.1)
        self.head = nn.Linear(4 * width, num_classes)

    def forward(self, images: Tensor) -> Tensor:
        peaks = F.adaptive_max_pool2d(self.features(images), 1)
        return self.head(self.dropout(peaks.view(len(images), -1)))


class FocalLoss(nn.Module):
    """Cross-entropy that gives less weight to frames that are already right (Lin et al. 2017)."""

    def __init__(self, gamma: float = 2.0) -> None:
        super().__init__()
        self.gamma = gamma

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        losses = F.cross_entropy(logits, targets, reduction="none")
        return ((1 - (-losses).exp()) ** self.gamma * losses).mean()
