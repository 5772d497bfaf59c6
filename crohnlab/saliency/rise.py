"""RISE (Petsiuk et al. 2018): the mean score of the random masks that show each pixel."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from crohnlab.saliency.batch import Batch

CELLS = 7
KEPT_SHARE = 0.5
MASKS = 4000


def rise_maps(batch: Batch) -> Tensor:
    """RISE for each image of a batch."""
    return torch.stack(
        [
            rise(partial(batch.score.probability, codes=code), image, batch.capacity)
            for image, code in zip(batch.inputs, batch.codes, strict=True)
        ]
    )


def rise(
    probability: Callable[[Tensor], Tensor], image: Tensor, batch: int, masks: int = MASKS
) -> Tensor:
    """`image` is (3, H, W), and the map (H, W). Every image gets the same masks.

    Dividing by how often a pixel was really shown, not by its expectation as in the paper,
    removes the pattern that one finite set of masks would print on every map.
    """
    height, width = image.shape[-2:]
    cell = -(-max(height, width) // CELLS)
    generator = torch.Generator().manual_seed(0)
    grids = (torch.rand(masks, 1, CELLS, CELLS, generator=generator) < KEPT_SHARE).to(image)
    offsets = torch.randint(cell, (masks, 2), generator=generator).tolist()
    total, shown = image.new_zeros(2, height, width)
    for start in range(0, masks, batch):
        smooth = F.interpolate(grids[start : start + batch], (CELLS + 1) * cell, mode="bilinear")
        shifted = zip(smooth, offsets[start : start + batch], strict=True)
        chunk = torch.stack([mask[:, y : y + height, x : x + width] for mask, (y, x) in shifted])
        masked = (image * chunk).contiguous(memory_format=torch.channels_last)
        total += torch.tensordot(probability(masked), chunk[:, 0], dims=1)
        shown += chunk[:, 0].sum(dim=0)
    return total / shown.clamp(min=1e-6)
