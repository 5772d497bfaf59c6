"""Settings that depend on the machine."""

import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from crohnlab.errors import UserError

log = logging.getLogger(__name__)

SLURM_GPU_VARIABLES = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE")
NVIDIA_DRIVER = Path("/dev/nvidiactl")


def choose_device(name: str = "auto") -> torch.device:
    """The device that `auto`, `cpu`, `gpu`, `cuda`, `cuda:N` or `mps` stands for here.

    `auto` takes a GPU if there is one. In a Slurm job that holds a GPU, it insists on one.
    """
    if not re.fullmatch(r"auto|cpu|gpu|mps|cuda(:\d+)?", name):
        raise UserError(f"'{name}' is not a device. Choose from: auto, cpu, cuda, cuda:N, mps.")
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    holds_gpu = any(os.environ.get(variable) for variable in SLURM_GPU_VARIABLES)
    if name in ("auto", "gpu"):
        insists = name == "gpu" or (holds_gpu and os.environ.get("SLURM_GPUS_ON_NODE") != "0")
        name = next((kind for kind in available if available[kind]), "cuda" if insists else "cpu")
        if name == "cpu" and NVIDIA_DRIVER.exists():
            log.warning("This machine's GPU is not used. %s", _why_no_cuda())
    device = torch.device(name)
    if not available.get(device.type, True):
        cause = _why_no_cuda() if device.type == "cuda" else "This is not an Apple Silicon Mac."
        raise UserError(
            f"A GPU was asked for, and PyTorch finds none. {cause} To use the CPU instead, set "
            "trainer.accelerator=cpu, or --device cpu."
        )
    if device.type == "cuda":
        _require_kernels(device)
    return device


def _why_no_cuda() -> str:
    if torch.version.cuda is None:
        return "This build of PyTorch has no CUDA: install one that has."
    return (
        f"This PyTorch needs a driver for CUDA {torch.version.cuda} (580 or later for CUDA 13), "
        "with its libraries on LD_LIBRARY_PATH: check `nvidia-smi`."
    )


def _require_kernels(device: torch.device) -> None:
    """PyTorch reports a GPU as available even if it was built with no code for it."""
    if (device.index or 0) >= (count := torch.cuda.device_count()):
        raise UserError(f"There is no {device}: the GPUs go from cuda:0 to cuda:{count - 1}.")
    built = [int(arch) for arch in re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))]
    major, minor = torch.cuda.get_device_capability(device)
    if built and 10 * major + minor < min(built):
        raise UserError(
            f"This PyTorch has no code for the {torch.cuda.get_device_name(device)}. Install its "
            "CUDA 12.6 build, which covers V100 and P100: see docs/clusters.md."
        )


@contextmanager
def exact_float32() -> Iterator[None]:
    """Turn TF32 off. On A100 and later GPUs, it rounds a convolution's inputs to ten bits."""
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    before = cudnn.allow_tf32, matmul.allow_tf32
    cudnn.allow_tf32 = matmul.allow_tf32 = False
    try:
        yield
    finally:
        cudnn.allow_tf32, matmul.allow_tf32 = before


def has_c_compiler() -> bool:
    """Whether `torch.compile` can build its kernels here."""
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang", "cl"]
    return any(map(shutil.which, compilers))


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
    """Lightning's name for `trainer.precision`, where `auto` takes the fastest that is native."""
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
