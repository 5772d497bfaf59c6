"""The glimpse agent's training step beside the usual ways to crop; and its growth with the frame.

Both sides have the same network and precision, batched copies, channels-last and a fused optimiser,
on random frames. The baseline is the faster of two antialiased crops: torchvision's `roi_align`,
and a resize of each window.
"""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial

import torch
import torch.nn.functional as F
from measure import best_time, report, report_ratio
from torchvision.ops import roi_align

from crohnlab.allocator import keep_freed_memory
from crohnlab.config.kind_settings import GlimpseConfig
from crohnlab.models import glimpse
from crohnlab.models.classifier import Classifier, ModelSpec
from crohnlab.models.hardware import choose_device, has_native_bf16
from crohnlab.models.sensor import cut_glimpses
from crohnlab.training.glimpsing import reinforce

FRAMES, COPIES = 16, 4
DEVICE = choose_device()


def network() -> Classifier:
    settings = asdict(GlimpseConfig(copies=COPIES))
    return (
        Classifier(ModelSpec("resnet18", list("abcdefg"), 320, kind="glimpse", settings=settings))
        .to(DEVICE)
        .train()
    )


def boxes(images: torch.Tensor, windows: torch.Tensor) -> torch.Tensor:
    """(frames, copies, 4): each window's left, top, right and bottom, in pixels."""
    centres, zooms = windows.float().split([2, 1], dim=-1)
    return (1 + torch.cat([centres - zooms, centres + zooms], dim=-1)) * images.shape[-1] / 2


def cut_by_roi_align(images: torch.Tensor, windows: torch.Tensor, size: int) -> torch.Tensor:
    crops = roi_align(images, list(boxes(images, windows)), size, aligned=True)
    return crops.contiguous(memory_format=torch.channels_last)


def cut_one_by_one(images: torch.Tensor, windows: torch.Tensor, size: int) -> torch.Tensor:
    corners = boxes(images, windows).round().int().tolist()
    crops = [
        F.interpolate(image[..., top:bottom, left:right], size, mode="bilinear", antialias=True)
        for image, own in zip(images.split(1), corners, strict=True)
        for left, top, right, bottom in own
    ]
    return torch.cat(crops).contiguous(memory_format=torch.channels_last)


def step_time(cut: Callable[..., torch.Tensor]) -> float:
    model, glimpse.cut_glimpses = network(), cut
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    frames = torch.randint(256, (FRAMES, 320, 320, 3), dtype=torch.uint8, device=DEVICE)
    labels = torch.randint(7, (FRAMES,), device=DEVICE)

    def step() -> None:
        images = model.normalise(frames)
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=has_native_bf16(DEVICE)):
            episode = model.backbone.explore(images)
            rewards = (episode.logits.argmax(dim=-1) == labels[:, None, None]).float()
            loss = F.nll_loss(episode.mean_log_probabilities(), labels)
            loss = loss + sum(reinforce(episode, rewards))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return best_time(step, 3)


def growth() -> None:
    model, windows = network().eval(), torch.full((4, COPIES, 3), 0.4, device=DEVICE)

    def crop(frames: torch.Tensor) -> None:
        images = model.normalise(frames)
        for _ in range(GlimpseConfig.steps):
            cut_glimpses(images, windows, GlimpseConfig.size)

    for size in (320, 1280):
        frames = torch.randint(256, (4, size, size, 3), dtype=torch.uint8, device=DEVICE)
        with torch.inference_mode():
            whole, cropping = (best_time(partial(work, frames), 2) * 250 for work in (model, crop))
        report(
            f"A frame of {size} px",
            f"{cropping:.1f} ms of cropping, {whole - cropping:.1f} ms of the rest",
        )


if __name__ == "__main__":
    baseline = min(map(step_time, (cut_by_roi_align, cut_one_by_one)))
    keep_freed_memory()
    name = f"The agent's step, {FRAMES} frames and {COPIES} copies"
    report_ratio(name, baseline, step_time(cut_glimpses), 2)
    growth()
