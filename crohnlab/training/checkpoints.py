"""Reading and writing a fold's one checkpoint."""

import io
import pickle
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins.io import TorchCheckpointIO

from crohnlab.errors import UserError
from crohnlab.files.atomic import write_bytes
from crohnlab.runs.fold_folder import CHECKPOINT_NAME

PROGRESS_KEY = "KeepProgress"  # under which Lightning stores that callback's state


class AtomicCheckpointIO(TorchCheckpointIO):
    """Replaces a checkpoint whole or not at all, and never runs code from one."""

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        # Through memory, since torch turns a full disk into an unrelated RuntimeError.
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        write_bytes(Path(path), buffer.getbuffer())

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        if Path(path).name == CHECKPOINT_NAME:
            return read_checkpoint(Path(path))
        return torch.load(path, map_location="cpu", weights_only=True)  # DDP's hand-over of weights


def read_checkpoint(path: Path) -> dict[str, Any]:
    """A checkpoint that `fit` wrote, in today's form."""
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        progress = checkpoint["callbacks"][PROGRESS_KEY]
    except (RuntimeError, OSError, EOFError, KeyError, TypeError, pickle.UnpicklingError) as error:
        raise UserError(
            f"{path} is damaged, or is not crohnlab's. Delete it to train this fold from the start."
        ) from error
    if "hyper_parameters" not in checkpoint:
        # crohnlab 0.2 trained the network inside its normalising wrapper.
        checkpoint["state_dict"] = _unwrapped(checkpoint["state_dict"])
        progress["best_weights"] = _unwrapped(progress["best_weights"])
        checkpoint["FrameDataModule"] = {"epochs_done": len(progress["history"])}
    return checkpoint


def _unwrapped(weights: dict[str, Any]) -> dict[str, Any]:
    return {
        name.replace("backbone.", "", 1): value
        for name, value in weights.items()
        if "backbone." in name
    }
