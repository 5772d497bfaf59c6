"""A mask at the coarse grid on which a network sees a frame."""

import torch
import torch.nn.functional as F
from torch import Tensor


def mask_on_grid(masks: Tensor, grid: tuple[int, int]) -> Tensor:
    """Masks (N, H, W) as their means over each cell, scaled to a peak of 1.

    An empty mask gives ones, since a rotation can turn a mask out of view.
    """
    cells = F.adaptive_avg_pool2d(masks.float(), grid)
    peaks = cells.amax(dim=(1, 2), keepdim=True)
    return torch.where(peaks > 0, cells / peaks, 1)
