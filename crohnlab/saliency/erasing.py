"""Deletion and insertion: whether a map's top pixels decide the score (Petsiuk et al. 2018)."""

import numpy as np
import torch
from torch import Tensor

from crohnlab.saliency.explainer import Explainer
from crohnlab.saliency.map_maker import isolated
from crohnlab.stats.maps import resize

SHARES = np.array([0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1])  # dense where lesions are decided
BLUR = 0.08  # of the frame's side


class Eraser:
    """Mixes uint8 frames (N, H, W, 3) with blurred copies, and scores the targets in `codes`."""

    def __init__(self, explainer: Explainer, frames: np.ndarray, codes: Tensor) -> None:
        self.explainer, self.codes = explainer, codes
        self.sharp, self.blurred = (
            explainer.normalisation(torch.tensor(pixels, device=explainer.device))
            for pixels in (frames, _blurred(frames))
        )

    def curves(self, maps: np.ndarray, tie_breaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The target's probability (N, SHARES) as the top pixels are blurred out, and put back.

        Ties, such as Grad-CAM's zeros, are broken by the maps in `tie_breaks` and not by position.
        """
        keys = [stack.reshape(len(maps), -1) for stack in (tie_breaks, -maps)]
        ranks = np.lexsort(keys).argsort().reshape(maps.shape)
        depth = torch.tensor((ranks / maps[0].size).astype(np.float32))[:, None].to(self.sharp)
        deletion = self._curve(depth, top=self.blurred, rest=self.sharp)
        return deletion, self._curve(depth, top=self.sharp, rest=self.blurred)

    def _curve(self, depth: Tensor, top: Tensor, rest: Tensor) -> np.ndarray:
        points = []
        with isolated(self.explainer.device):
            for share in SHARES.tolist():
                mix = torch.where(depth < share, top, rest)
                mix = mix.contiguous(memory_format=torch.channels_last)
                points.append(self.explainer.score.probability(mix, self.codes))
        return torch.stack(points, dim=1).cpu().numpy()


def _blurred(frames: np.ndarray) -> np.ndarray:
    """Divided by a blurred plane of ones, so that the edges do not darken."""
    shape = frames.shape[1], frames.shape[2]
    planes = resize(frames.transpose(0, 3, 1, 2), shape, BLUR) / resize(np.ones(shape), shape, BLUR)
    return np.ascontiguousarray(planes.transpose(0, 2, 3, 1), np.float32)
