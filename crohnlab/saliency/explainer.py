"""Saliency maps of one network, through Captum, with the passes shared between methods."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from captum.attr import GuidedBackprop, IntegratedGradients, LayerGradCam, NoiseTunnel, Saliency
from torch import Tensor, nn

from crohnlab.data.classes import Classes
from crohnlab.files.images import batched, load_image
from crohnlab.files.parallel import in_parallel
from crohnlab.models.classifier import Classifier
from crohnlab.models.folding import fold_batch_norm
from crohnlab.models.sensor import window_coverage
from crohnlab.saliency import anatomy
from crohnlab.saliency.methods import ANY_LESION, PREDICTED
from crohnlab.saliency.rise import rise
from crohnlab.saliency.rollout import attention_rollout
from crohnlab.saliency.targets import LESION_CODE, PREDICTED_CODE, target_code

PIXELS_PER_BATCH = 4 * 320 * 320
INTEGRATION_STEPS = 32
NOISE_SAMPLES = 24
NOISE_SHARE = 0.15  # of the range from black to white


@dataclass
class Explanations:
    maps: dict[str, np.ndarray]  # by method: float32 (N, size, size), never negative or NaN
    probabilities: np.ndarray  # (N, classes)
    targets: list[str]  # the class that each frame's maps explain, or "lesion"
    codes: Tensor  # the same, as `TargetScore` takes them
    windows: np.ndarray  # (N, steps, 3): the first copy's glimpses; no steps for other networks


class TargetScore(nn.Module):
    """A class's logit, or for any lesion its log odds against normal. Remembers its last call."""

    def __init__(self, backbone: nn.Module, negative: int | None) -> None:
        super().__init__()
        self.backbone, self.negative = backbone, negative

    def forward(self, inputs: Tensor, codes: Tensor) -> Tensor:
        logits = self.backbone(inputs)
        self.logits = logits.detach()
        self.codes = torch.where(codes == PREDICTED_CODE, logits.argmax(dim=1), codes)
        self.scores = logits.gather(1, self.codes.clamp(min=0)[:, None])[:, 0]
        if self.negative is not None and (codes == LESION_CODE).any():
            lesions = torch.arange(logits.shape[1], device=logits.device) != self.negative
            self.scores = logits[:, lesions].logsumexp(dim=1) - logits[:, self.negative]
        return self.scores

    def probability(self, inputs: Tensor, codes: Tensor) -> Tensor:
        with torch.no_grad():
            scores = self(inputs, codes.expand(len(inputs)))
        chosen = self.logits.softmax(dim=1).gather(1, self.codes.clamp(min=0)[:, None])[:, 0]
        return torch.where(self.codes == LESION_CODE, scores.sigmoid(), chosen)


@contextmanager
def isolated(device: torch.device) -> Iterator[None]:
    """Gradients on, full precision and a private random state, whatever Lightning has set."""
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast(device.type, enabled=False),
        torch.random.fork_rng([device] if device.type == "cuda" else []),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Setting backward hooks")
        yield


class Explainer:
    """Works on its own frozen copy of the network."""

    def __init__(
        self,
        network: Classifier,
        negative: str | None,
        methods: Sequence[str] | None = None,
        target: str = PREDICTED,
    ) -> None:
        self.classes = Classes(tuple(network.spec.classes), negative)
        self.size, self.device = network.spec.size, network.mean.device
        self.batch_size = max(1, PIXELS_PER_BATCH // self.size**2)
        self.target, self.code = target, target_code(target, self.classes)
        with isolated(self.device):
            probe = 255 * torch.rand(1, self.size, self.size, 3, device=self.device)
            self.network = fold_batch_norm(network, probe)
            self.tap = anatomy.find_tap(self.network.backbone, self.network.normalise(probe))
        unsuitable = anatomy.unsuitable_methods(self.network.backbone, self.tap)
        self.methods = anatomy.choose_methods(methods, unsuitable, network.spec.name)
        self.score = TargetScore(self.network.backbone, self.classes.negative_index)

    def __call__(self, frames: np.ndarray) -> Explanations:
        """`frames` is uint8 (N, size, size, 3), with N about `batch_size`."""
        with isolated(self.device):
            inputs = self.network.normalise(torch.tensor(frames, device=self.device))
            codes = torch.full((len(inputs),), self.code, device=self.device)
            maps = self._first_pass(inputs.requires_grad_(), codes)
            codes, probabilities = self.score.codes, self.score.logits.double().softmax(dim=1)
            if {"guided-backprop", "guided-grad-cam"} & set(self.methods):
                maps["guided-backprop"] = _magnitude(
                    GuidedBackprop(self.score).attribute(inputs, None, (codes,))
                )
            if "guided-grad-cam" in self.methods:
                maps["guided-grad-cam"] = maps["guided-backprop"] * maps["grad-cam"]
            windows = torch.empty(len(inputs), 1, 0, 3)
            if "glimpses" in self.methods:
                windows = self.network.backbone.explore(inputs.detach()).windows
                maps["glimpses"] = window_coverage(windows.flatten(1, 2), self.size)
            for method in set(self.methods) - set(maps):
                maps[method] = SEPARATE_METHODS[method](self, inputs.detach(), codes)
            arrays = {method: maps[method].detach().cpu().numpy() for method in self.methods}
        # A map that overflowed says nothing, and is stored as blank.
        for array in arrays.values():
            array[~np.isfinite(array).all(axis=(1, 2))] = 0
        names = (*self.classes.names, ANY_LESION)  # LESION_CODE picks the last
        return Explanations(
            arrays,
            probabilities.cpu().numpy(),
            [names[code] for code in codes.tolist()],
            codes,
            windows[:, 0].cpu().numpy(),
        )

    def read(self, paths: Sequence[Path]) -> Iterator[np.ndarray]:
        """The images in batches of the right size."""
        return batched(in_parallel(partial(load_image, size=self.size), paths), self.batch_size)

    def describe(self) -> dict[str, Any]:
        return {
            "methods": self.methods,
            "target": self.target,
            "layer": self.tap.name if self.tap else None,
            "classes": self.classes.names,
            "negative": self.classes.negative,
        }

    def _first_pass(self, inputs: Tensor, codes: Tensor) -> dict[str, Tensor]:
        """One forward pass gives the prediction, Grad-CAM and Gradients."""
        maps = {}

        def forward(inputs: Tensor) -> Tensor:
            if self.tap is None or not {"grad-cam", "guided-grad-cam"} & set(self.methods):
                return self.score(inputs, codes)
            with self.tap.inserted():
                coarse = LayerGradCam(self.score, self.tap).attribute(
                    inputs,
                    None,
                    (codes,),
                    relu_attributions=True,
                    grad_kwargs={"retain_graph": True},
                )
            maps["grad-cam"] = self.enlarge(coarse[:, 0].detach())
            return self.score.scores

        if "gradients" in self.methods:
            maps["gradients"] = _magnitude(Saliency(forward).attribute(inputs, abs=False))
        else:
            forward(inputs)
        del self.score.scores  # and with it the retained graph
        return maps

    def enlarge(self, maps: Tensor) -> Tensor:
        return F.interpolate(maps[:, None], self.size, mode="bilinear")[:, 0]

    def level(self, value: int) -> Tensor:
        """The input for a frame of one grey level."""
        return self.network.normalise(
            torch.full((1, self.size, self.size, 3), value, device=self.device)
        )


def _magnitude(attributions: Tensor) -> Tensor:
    """The thesis's convention: the sum of the channels' absolute values."""
    return attributions.detach().abs().sum(dim=1).float()


def _integrated_gradients(explainer: Explainer, inputs: Tensor, codes: Tensor) -> Tensor:
    attributions = IntegratedGradients(explainer.score).attribute(
        inputs,
        explainer.level(0),
        additional_forward_args=(codes,),
        n_steps=INTEGRATION_STEPS,
        internal_batch_size=max(len(inputs), explainer.batch_size),
    )
    return _magnitude(attributions)


def _smoothgrad(explainer: Explainer, inputs: Tensor, codes: Tensor) -> Tensor:
    maps = []
    for image, code in zip(inputs.split(1), codes.split(1), strict=True):
        torch.manual_seed(0)  # per frame, so that its map does not depend on its neighbours
        mean = NoiseTunnel(Saliency(explainer.score)).attribute(
            image.detach().requires_grad_(),
            nt_samples=NOISE_SAMPLES,
            nt_samples_batch_size=min(NOISE_SAMPLES, explainer.batch_size),
            stdevs=NOISE_SHARE * float((explainer.level(255) - explainer.level(0)).mean()),
            additional_forward_args=(code,),
            abs=False,
        )
        maps.append(_magnitude(mean))
    return torch.cat(maps)


def _rollout(explainer: Explainer, inputs: Tensor, _: Tensor) -> Tensor:
    return explainer.enlarge(attention_rollout(explainer.network.backbone, inputs))


def _rise(explainer: Explainer, inputs: Tensor, codes: Tensor) -> Tensor:
    return torch.stack(
        [
            rise(partial(explainer.score.probability, codes=code), image, explainer.batch_size)
            for image, code in zip(inputs, codes, strict=True)
        ]
    )


SEPARATE_METHODS: dict[str, Callable[[Explainer, Tensor, Tensor], Tensor]] = {
    "integrated-gradients": _integrated_gradients,
    "smoothgrad": _smoothgrad,
    "rollout": _rollout,
    "rise": _rise,
}
