"""The networks of Rosa's generalization study. They always start from scratch."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crohnlab.config.kind_settings import FamilyConfig
from crohnlab.models.spec import ModelSpec
from crohnlab.models.timm_networks import start_head

NORMALISATION = {"mean": (0.5, 0.5, 0.5), "std": (0.25, 0.25, 0.25)}
MOST_CHANNELS = 2048


def _convolution(
    inputs: int, outputs: int, kernel: int, norm: bool, stride: int = 1
) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2)
    if not norm:  # torch's default scale would fade the signal out within a few blocks
        nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
        return [convolution, nn.ReLU()]
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]


class NetworkInNetwork(nn.Module):
    """As in Dziugaite et al. (2020): each block is a strided 3 x 3 and two 1 x 1 convolutions."""

    pretrained_cfg = NORMALISATION

    def __init__(self, classes: int, settings: FamilyConfig, dropout: float) -> None:
        super().__init__()
        width, norm = settings.width, settings.batch_norm
        self.blocks = nn.Sequential(
            *(
                nn.Sequential(
                    *_convolution(width if index else 3, width, 3, norm, stride=2),
                    *_convolution(width, width, 1, norm),
                    *_convolution(width, width, 1, norm),
                    nn.Dropout(dropout),
                )
                for index in range(settings.depth)
            )
        )
        self.head = nn.Sequential(*_convolution(width, classes, 1, norm))

    def get_classifier(self) -> nn.Module:
        return self.head

    def forward_features(self, images: Tensor) -> Tensor:
        return self.blocks(images)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.blocks(images)).mean(dim=(2, 3))


class VggUnet(nn.Module):
    """As in Vakanski and Xian (2021): a VGG encoder and head, and optionally a U-Net decoder."""

    pretrained_cfg = NORMALISATION

    def __init__(self, classes: int, settings: FamilyConfig, dropout: float) -> None:
        super().__init__()

        def block(inputs: int, outputs: int) -> nn.Sequential:
            norm = settings.batch_norm
            return nn.Sequential(
                *_convolution(inputs, outputs, 3, norm), *_convolution(outputs, outputs, 3, norm)
            )

        widths = [min(settings.width * 2**level, MOST_CHANNELS) for level in range(settings.depth)]
        self.encoder = nn.ModuleList(block(*pair) for pair in pairwise([3, *widths]))
        self.head = nn.Sequential(
            *(
                layer
                for pair in pairwise([widths[-1], 256, 64])
                for layer in (nn.Linear(*pair), nn.ReLU(), nn.Dropout(dropout))
            ),
            nn.Linear(64, classes),
        )
        self.decoder: nn.ModuleList | None = None
        if settings.segmentation:
            self.decoder = nn.ModuleList()
            for wide, narrow in pairwise(widths[::-1]):
                self.decoder += [nn.ConvTranspose2d(wide, narrow, 2, 2), block(2 * narrow, narrow)]
            self.decoder.append(nn.Conv2d(widths[0], 1, 3, padding=1))

    def get_classifier(self) -> nn.Module:
        return self.head[-1]

    def _encode(self, images: Tensor) -> list[Tensor]:
        levels: list[Tensor] = []
        for block in self.encoder:
            levels.append(block(F.max_pool2d(levels[-1], 2) if levels else images))
        return levels

    def forward_features(self, images: Tensor) -> Tensor:
        return self._encode(images)[-1]

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.forward_features(images).mean(dim=(2, 3)))

    def classify_and_segment(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (N, classes), and the lesion's probability (N, H, W)."""
        assert self.decoder is not None
        *skips, deepest = self._encode(images)
        features, layers = deepest, iter(self.decoder)
        for skip in reversed(skips):
            enlarged = next(layers)(features, output_size=skip.shape[2:])
            features = next(layers)(torch.cat([enlarged, skip], dim=1))
        return self.head(deepest.mean(dim=(2, 3))), next(layers)(features)[:, 0].float().sigmoid()


def build_nin(spec: ModelSpec, pretrained: bool) -> nn.Module:
    """A Network in Network, which has no pretrained weights."""
    return NetworkInNetwork(len(spec.classes), FamilyConfig(**spec.settings), spec.dropout)


def build_vgg_unet(spec: ModelSpec, pretrained: bool) -> nn.Module:
    """A VGG encoder with or without its decoder, which has no pretrained weights."""
    return start_head(VggUnet(len(spec.classes), FamilyConfig(**spec.settings), spec.dropout))
