"""Class probabilities from trained networks."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from crohnlab.files.images import batched
from crohnlab.models.classifier import Classifier
from crohnlab.models.folding import fold_batch_norm
from crohnlab.models.hardware import exact_float32

PIXELS_PER_BATCH = 16 * 224 * 224


def probabilities(
    networks: Sequence[Classifier],
    frames: Iterable[np.ndarray],
    dihedral: bool,
    device: torch.device,
) -> np.ndarray:
    """(frames, classes), averaged over the networks and, if asked, the eight turns of a frame.

    Always in float32, so that a frame's score does not depend on the machine's bfloat16.
    """
    spec = networks[0].spec
    probe = torch.full((1, spec.size, spec.size, 3), 100, device=device)
    networks = [fold_batch_norm(network.to(device), probe) for network in networks]
    results = [np.empty((0, len(spec.classes)))]
    with torch.inference_mode(), exact_float32():
        for batch in batched(frames, max(1, PIXELS_PER_BATCH // spec.size**2)):
            scores = [
                network(view).cpu().double().softmax(dim=1)
                for view in _views(torch.from_numpy(batch).to(device), dihedral)
                for network in networks
            ]
            results.append(torch.stack(scores).mean(dim=0).numpy())
    return np.concatenate(results)


def _views(frames: Tensor, dihedral: bool) -> Iterator[Tensor]:
    for side in (frames, frames.flip(2)) if dihedral else (frames,):
        for turns in range(4 if dihedral else 1):
            yield side.rot90(turns, dims=(1, 2)).contiguous()
