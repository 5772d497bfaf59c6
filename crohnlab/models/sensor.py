"""The glimpse sensor: cuts and resizes every window of every frame in two matrix products."""

import torch
from torch import Tensor


def _axis_weights(centres: Tensor, zooms: Tensor, source: int, size: int) -> Tensor:
    """(..., size, source): a triangle filter, widened as it shrinks so that nothing aliases."""
    steps = (torch.arange(size, device=centres.device) + 0.5) / size - 0.5
    samples = source * ((centres[..., None] + 1) / 2 + zooms[..., None] * steps)
    reach = (zooms * source / size).clamp(min=1)[..., None, None]
    pixels = torch.arange(source, device=centres.device) + 0.5
    weights = (samples[..., None] - pixels).abs_().div_(-reach).add_(1).clamp_(min=0)
    inside = (samples >= 0) & (samples <= source)
    return weights.mul_((inside / weights.sum(dim=-1).clamp(min=1e-6))[..., None])


def cut_glimpses(images: Tensor, windows: Tensor, size: int) -> Tensor:
    """Images (N, C, H, W) and windows (N, M, 3) to glimpses (N * M, C, size, size).

    A window is (x, y, zoom): its centre from -1 to 1, and its side as a share of the frame's.
    What lies outside the frame is zero. The result equals Pillow's bilinear resize of the box.
    """
    x, y, zoom = windows.float().unbind(dim=-1)
    _, channels, height, width = images.shape
    down, across = _axis_weights(y, zoom, height, size), _axis_weights(x, zoom, width, size)
    strips = down.flatten(1, 2) @ images.permute(0, 2, 3, 1).flatten(2)
    strips = strips.view(-1, size, width, channels).transpose(1, 2).flatten(2)
    glimpses = (across.flatten(0, 1) @ strips).view(-1, size, size, channels)
    return glimpses.permute(0, 3, 2, 1).contiguous(memory_format=torch.channels_last)


def window_coverage(windows: Tensor, size: int) -> Tensor:
    """Windows (N, K, 3) to maps (N, size, size). Each window spreads the same weight, since a
    wide one sees each of its pixels less closely."""
    axis = (torch.arange(size, device=windows.device) + 0.5) * 2 / size - 1
    x, y, zoom = (part[..., None] for part in windows.float().unbind(dim=-1))
    across, down = (((axis - centre).abs() <= zoom) / zoom for centre in (x, y))
    return down.transpose(1, 2) @ across
