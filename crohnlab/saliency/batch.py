"""What a saliency method is given: some images, and the score to explain for each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from crohnlab.models.classifier import normalise, per_channel
from crohnlab.saliency.anatomy import Anatomy, as_logits, is_familiar
from crohnlab.saliency.methods import METHODS
from crohnlab.saliency.targets import LESION_CODE, PREDICTED_CODE


@dataclass(frozen=True)
class Normalisation:
    """How pixels from 0 to 255 become a network's input. Both tensors are (1, 3, 1, 1)."""

    mean: Tensor
    std: Tensor

    @staticmethod
    def of_shares(mean: Sequence[float], std: Sequence[float]) -> "Normalisation":
        """From each channel's mean and deviation on a scale of 0 to 1."""
        return Normalisation(per_channel(mean), per_channel(std))

    def __call__(self, frames: Tensor) -> Tensor:
        """Frames (N, H, W, 3) as normalised floats (N, 3, H, W)."""
        mean, std = self.mean.to(frames.device), self.std.to(frames.device)
        return normalise(frames, mean, std, channels_last=True)

    def grey(self, level: int, like: Tensor) -> Tensor:
        """The input (1, 3, H, W) for a frame of one grey level, with the size of `like`."""
        return self(torch.full((1, *like.shape[2:], 3), level, device=like.device))


class TargetScore(nn.Module):
    """A class's logit, or for any lesion its log odds against normal. Remembers its last call."""

    def __init__(self, network: nn.Module, negative: int | None) -> None:
        super().__init__()
        self.network, self.negative = network, negative
        self.keeps_strides = is_familiar(network)

    def forward(self, inputs: Tensor, codes: Tensor) -> Tensor:
        if not self.keeps_strides:  # a user's network may call `view`, or write into its input
            inputs = inputs.clone(memory_format=torch.contiguous_format)
        logits = as_logits(self.network(inputs), len(inputs))
        self.logits = logits.detach()
        self.codes = torch.where(codes == PREDICTED_CODE, logits.argmax(dim=1), codes)
        if self.negative is not None and (codes == LESION_CODE).any():
            lesions = torch.arange(logits.shape[1], device=logits.device) != self.negative
            return logits[:, lesions].logsumexp(dim=1) - logits[:, self.negative]
        return logits.gather(1, self.codes[:, None])[:, 0]

    def probability(self, inputs: Tensor, codes: Tensor) -> Tensor:
        """The target's probability for each image, with no gradient."""
        with torch.no_grad():
            scores = self(inputs, codes.expand(len(inputs)))
        chosen = self.logits.softmax(dim=1).gather(1, self.codes.clamp(min=0)[:, None])[:, 0]
        is_log_odds = (self.codes == LESION_CODE) | (self.logits.shape[1] == 1)
        return torch.where(is_log_odds, scores.sigmoid(), chosen)


@dataclass
class Batch:
    """A few images to explain. A method turns it into maps (N, H, W) that are never negative.

    Attributes:
        inputs: Normalised floats (N, C, H, W), on the network's device.
        codes: Each image's target (N,), as `score` takes it.
        score: Called with inputs and codes, it gives the numbers (N,) to explain.
        anatomy: The network's parts.
        normalisation: How pixels became the inputs, if that is known.
        capacity: How many images one pass may hold.
    """

    inputs: Tensor
    codes: Tensor
    score: TargetScore
    anatomy: Anatomy
    normalisation: Normalisation | None
    capacity: int
    made: dict[str, Tensor] = field(default_factory=dict)

    def maps_by(self, method: str) -> Tensor:
        """A method's maps. They are made once, so that one method can build on another."""
        if method not in self.made:
            self.made[method] = METHODS[method].load()(self)
        return self.made[method]

    def enlarge(self, maps: Tensor) -> Tensor:
        """Coarse maps (N, h, w) at the images' size."""
        return F.interpolate(maps[:, None], self.inputs.shape[2:], mode="bilinear")[:, 0]

    @cached_property
    def windows(self) -> Tensor:
        """A glimpse agent's windows (N, copies, steps, 3)."""
        assert self.anatomy.agent is not None
        return self.anatomy.agent.explore(self.inputs).windows
