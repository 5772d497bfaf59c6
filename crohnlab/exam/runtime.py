"""ONNX Runtime on the CPU or on a GPU. Left alone, it would fall back to the CPU in silence."""

import logging
import re
from typing import Any

import onnxruntime

from crohnlab.errors import UserError

log = logging.getLogger(__name__)

CPU, CUDA, CORE_ML = "CPUExecutionProvider", "CUDAExecutionProvider", "CoreMLExecutionProvider"
REMEDIES = {
    CUDA: "Install onnxruntime-gpu in place of onnxruntime, and check the driver with nvidia-smi",
    CORE_ML: "It needs ONNX Runtime's build for macOS",
}


def check_device(device: str) -> None:
    """Refuse a device that is misspelled, or that this build of the runtime cannot use."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
        raise UserError(f"--device cannot be '{device}'. Give auto, cpu, cuda, cuda:N or mps.")
    if device != "auto" and _provider(device)[0] not in onnxruntime.get_available_providers():
        raise _unusable(device, "this ONNX Runtime was built without it")


def open_session(model: bytes, device: str) -> tuple[onnxruntime.InferenceSession, str]:
    """A session, and the device that it runs on. `auto` takes an NVIDIA GPU where one works."""
    check_device(device)
    if device == "auto" and CUDA in onnxruntime.get_available_providers():
        try:
            return _on_accelerator(model, "cuda"), "cuda"
        except UserError as error:
            log.warning("Using the CPU. %s", error)
    if device in ("auto", "cpu"):
        return _session(model, [CPU]), "cpu"
    return _on_accelerator(model, device), device


def _provider(device: str) -> tuple[str, dict[str, str]]:
    kind, _, number = device.partition(":")
    if kind == "cuda":  # TF32 would move the scores from those that the export was checked on
        return CUDA, {"device_id": number or "0", "use_tf32": "0"}
    if kind == "mps":  # Core ML's older format computes in half precision
        return CORE_ML, {"ModelFormat": "MLProgram", "MLComputeUnits": "CPUAndGPU"}
    return CPU, {}


def _on_accelerator(model: bytes, device: str) -> onnxruntime.InferenceSession:
    provider, options = _provider(device)
    _session(model, [CPU])  # so that a damaged file is not blamed on the GPU
    try:
        if provider == CUDA:
            onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed
        session = _session(model, [(provider, options), CPU])
    except Exception as error:  # the runtime's errors have no common type
        raise _unusable(device, str(error).strip().partition("\n")[0][:200]) from error
    if provider not in session.get_providers():
        raise _unusable(device, "its libraries or its driver could not be loaded")
    return session


def _session(model: bytes, providers: list[Any]) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)


def _unusable(device: str, cause: str) -> UserError:
    remedy = REMEDIES[_provider(device)[0]]
    return UserError(f"The device {device} cannot be used: {cause}. {remedy}, or use --device cpu.")
