"""The glimpse agent's training step beside one that loops over crops and copies; and how its cost
grows with the frame. Both sides use the same network, on random frames."""

import sys
from dataclasses import asdict
from functools import partial

import torch
import torch.nn.functional as F
from measure import best_time, python, report, report_ratio

from crohnlab.allocator import keep_freed_memory
from crohnlab.config.kind_settings import GlimpseConfig
from crohnlab.models import glimpse
from crohnlab.models.classifier import Classifier, ModelSpec
from crohnlab.models.hardware import choose_device, has_native_bf16
from crohnlab.models.sensor import cut_glimpses
from crohnlab.training.glimpsing import reinforce

FRAMES, COPIES = 16, 4
DEVICE = choose_device()


def network(copies: int) -> Classifier:
    settings = asdict(GlimpseConfig(copies=copies))
    return (
        Classifier(ModelSpec("resnet18", list("abcdefg"), 320, kind="glimpse", settings=settings))
        .to(DEVICE)
        .train()
    )


def cut_one_by_one(images: torch.Tensor, windows: torch.Tensor, size: int) -> torch.Tensor:
    crops, half = [], images.shape[-1] / 2
    for image, ((x, y, zoom),) in zip(images, windows.tolist(), strict=True):
        rows, columns = (
            slice(round(half * (1 + c - zoom)), round(half * (1 + c + zoom))) for c in (y, x)
        )
        crops.append(
            F.interpolate(image[None, :, rows, columns], size, mode="bilinear", antialias=True)
        )
    return torch.cat(crops)


def step_time(side: str) -> float:
    looped, low_precision = (
        side == "looped",
        side == "ours" and has_native_bf16(DEVICE),
    )
    model = network(1 if looped else COPIES)
    if looped:
        glimpse.cut_glimpses = cut_one_by_one
        model.to(memory_format=torch.contiguous_format)
    else:
        keep_freed_memory()
    optimizer = torch.optim.AdamW(model.parameters(), fused=not looped)
    frames, labels = (
        torch.randint(256, (FRAMES, 320, 320, 3)).to(DEVICE),
        torch.randint(7, (FRAMES,)).to(DEVICE),
    )

    def step() -> None:
        loss, images = 0, model.normalise(frames)
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=low_precision):
            for _ in range(COPIES if looped else 1):
                episode = model.backbone.explore(images)
                rewards = (episode.logits.argmax(dim=-1) == labels[:, None, None]).float()
                loss += sum(reinforce(episode, rewards)) + F.nll_loss(
                    episode.mean_log_probabilities(), labels
                )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return best_time(step, 4)


def growth() -> None:
    keep_freed_memory()
    model, windows = network(COPIES).eval(), torch.full((4, COPIES, 3), 0.4, device=DEVICE)

    def crop(frames: torch.Tensor) -> None:
        images = model.normalise(frames)
        for _ in range(GlimpseConfig.steps):
            cut_glimpses(images, windows, GlimpseConfig.size)

    for size in (320, 1280):
        frames = torch.randint(256, (4, size, size, 3), dtype=torch.uint8, device=DEVICE)
        with torch.inference_mode():
            whole, cropping = (best_time(partial(work, frames), 5) * 250 for work in (model, crop))
        report(
            f"A frame of {size} px",
            f"{cropping:.1f} ms of cropping, {whole - cropping:.1f} ms of the rest",
        )


if __name__ == "__main__":
    if sys.argv[1:]:
        print(step_time(sys.argv[1]))
        raise SystemExit
    looped, ours, full = (
        float(python(__file__, side).output) for side in ("looped", "ours", "float32")
    )
    report_ratio(f"A step of {FRAMES} frames and {COPIES} copies", looped, ours, 2)
    report_ratio("The same, both in float32", looped, full, 2)
    growth()
