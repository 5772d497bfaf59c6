"""A training step of DeiT-T at 224 px, plain and in each stage of Reactive Bias.

The baseline is the faster of the plain steps with and without the fused attention kernel.
"""

import torch
import torch.nn.functional as F
from measure import best_time, report

from crohnlab.allocator import keep_freed_memory
from crohnlab.models.classifier import Classifier, ModelSpec
from crohnlab.models.hardware import choose_device, has_native_bf16
from crohnlab.models.reactive_bias import key_masks, start_reacting

FRAMES = 16
DEVICE = choose_device()


def step_time(stage: int, fused: bool = True) -> float:
    network = Classifier(
        ModelSpec(
            "deit_tiny_patch16_224",
            ["a", "b"],
            224,
            kind="reactive-bias" if stage else "classifier",
        )
    ).to(DEVICE)
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    frames, labels = (
        torch.randint(256, (FRAMES, 224, 224, 3)).to(DEVICE),
        torch.randint(2, (FRAMES,)).to(DEVICE),
    )
    for block in network.backbone.blocks:
        block.attn.fused_attn = fused
    if stage == 2:
        start_reacting(network.backbone)

    def step() -> None:
        masks = key_masks(network.backbone, frames[..., 0]) if stage == 2 else None
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=has_native_bf16(DEVICE)):
            loss = F.cross_entropy(network.backbone(network.normalise(frames), masks), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return best_time(step, 3)


if __name__ == "__main__":
    keep_freed_memory()
    plains = [step_time(0, fused) for fused in (True, False)]
    report("Plain, with and without the fused kernel", "{:.2f} s and {:.2f} s".format(*plains))
    plain = min(plains)
    for stage in (1, 2):
        cost = step_time(stage) / plain
        report(f"Stage {stage}", f"{cost:.2f}x the faster plain step", "1.4x", cost <= 1.4)
