"""Settings that depend on the machine."""

import os

import torch

from crohnlab.errors import UserError


def choose_device(accelerator: str = "auto") -> torch.device:
    """The device that `auto`, `cpu`, `gpu`, `cuda`, `cuda:N` or `mps` stands for here."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if accelerator in ("auto", "gpu"):
        accelerator = next((kind for kind in available if available[kind]), accelerator)
    if accelerator in ("auto", "cpu"):
        return torch.device("cpu")
    if not available.get(accelerator):
        raise UserError(f"trainer.accelerator is {accelerator}, but there is none. Set it to auto.")
    return torch.device(accelerator)


def has_native_bf16(device: torch.device) -> bool:
    """Emulated bfloat16 is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # oneDNN obeys this cap, so it also lets a machine with bfloat16 stand in for one without.
    capped = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper().startswith(("AVX2", "SSE"))
    return (
        device.type == "cpu"
        and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        and not capped
    )


def choose_precision(precision: str, device: torch.device) -> str:
    if precision != "auto":
        return {"32": "32-true", "16": "16-mixed", "bf16": "bf16-mixed"}.get(precision, precision)
    if has_native_bf16(device):
        return "bf16-mixed"
    return "16-mixed" if device.type == "cuda" else "32-true"


def choose_workers(workers: int | None, device: torch.device) -> int:
    """On a CPU the network keeps every core busy, and loader processes would only compete."""
    if workers is not None:
        return workers
    return 0 if device.type == "cpu" else min(8, torch.get_num_threads())
