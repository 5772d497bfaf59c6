"""The methods that follow the gradient, through Captum."""

from collections.abc import Collection
from typing import Any

import torch
from captum.attr import IntegratedGradients, LayerGradCam, Saliency
from torch import Tensor

from crohnlab.saliency.batch import Batch
from crohnlab.saliency.tracing import AfterEachFunction

INTEGRATION_STEPS = 32
NOISE_SAMPLES = 24
NOISE_SHARE = 0.15  # of the range from black to white


def first_pass(batch: Batch, wanted: Collection[str]) -> dict[str, Tensor]:
    """One forward pass, which gives the prediction and, if wanted, Gradients and Grad-CAM."""
    maps, tap = {}, batch.anatomy.tap

    def score_with_grad_cam(inputs: Tensor) -> Tensor:
        assert tap is not None
        scores = []
        with (
            tap.inserted(),
            batch.score.register_forward_hook(lambda *call: scores.append(call[2])),
        ):
            coarse = LayerGradCam(batch.score, tap).attribute(
                inputs,
                additional_forward_args=(batch.codes,),
                relu_attributions=True,
                grad_kwargs={"retain_graph": True},
            )
        maps["grad-cam"] = batch.enlarge(coarse[:, 0].detach())
        return scores[0]

    def score(inputs: Tensor) -> Tensor:
        if "grad-cam" in wanted:
            return score_with_grad_cam(inputs)
        return batch.score(inputs, batch.codes)

    inputs = batch.inputs.detach().requires_grad_(bool(wanted))
    if "gradients" in wanted:
        maps["gradients"] = _magnitude(Saliency(score).attribute(inputs, abs=False))
    else:
        score(inputs)
    return maps


def gradients(batch: Batch) -> Tensor:
    """The score's gradient at each pixel (Simonyan et al. 2014)."""
    return first_pass(batch, ["gradients"])["gradients"]


def grad_cam(batch: Batch) -> Tensor:
    """A layer's features, each weighted by its mean gradient (Selvaraju et al. 2017)."""
    return first_pass(batch, ["grad-cam"])["grad-cam"]


def guided_backprop(batch: Batch) -> Tensor:
    """The gradient, with only its positive part let back through a ReLU (Springenberg et al. 2015).

    Captum's own class guides `nn.ReLU` layers alone, and would miss calls of `F.relu`.
    """

    def guide(function: str, output: Any) -> None:
        if function == "relu" and output.requires_grad:
            output.register_hook(torch.relu)

    def guided_score(inputs: Tensor) -> Tensor:
        with AfterEachFunction(guide):
            return batch.score(inputs, batch.codes)

    inputs = batch.inputs.detach().requires_grad_()
    return _magnitude(Saliency(guided_score).attribute(inputs, abs=False))


def guided_grad_cam(batch: Batch) -> Tensor:
    """The product of Guided Backprop and Grad-CAM."""
    return batch.maps_by("guided-backprop") * batch.maps_by("grad-cam")


def integrated_gradients(batch: Batch) -> Tensor:
    """The gradient, summed along the way from a black frame (Sundararajan et al. 2017).

    If the normalisation is unknown, so is black, and the way starts from an input of zeros.
    """
    start = batch.normalisation.grey(0, batch.inputs) if batch.normalisation else None
    attributions = IntegratedGradients(batch.score).attribute(
        batch.inputs,
        start,
        additional_forward_args=(batch.codes,),
        n_steps=INTEGRATION_STEPS,
        internal_batch_size=max(len(batch.inputs), batch.capacity),
    )
    return _magnitude(attributions)


def smoothgrad(batch: Batch) -> Tensor:
    """The mean gradient over noisy copies of the image (Smilkov et al. 2017).

    Each image gets the same noise, drawn on the CPU, so its map depends neither on its neighbours
    nor on the device.
    """
    generator = torch.Generator().manual_seed(0)
    noise = torch.randn(NOISE_SAMPLES, *batch.inputs.shape[1:], generator=generator)
    maps = []
    for image, code in zip(batch.inputs.split(1), batch.codes.split(1), strict=True):
        spread, total = NOISE_SHARE * _input_range(batch, image), torch.zeros_like(image)
        for draws in noise.split(batch.capacity):
            noisy = (image + spread * draws.to(image.device)).requires_grad_()
            total += (
                Saliency(batch.score)
                .attribute(noisy, abs=False, additional_forward_args=(code.expand(len(noisy)),))
                .sum(dim=0)
            )
        maps.append(_magnitude(total / NOISE_SAMPLES))
    return torch.cat(maps)


def _input_range(batch: Batch, image: Tensor) -> float:
    """From black to white if the normalisation is known, and else the image's own range."""
    if batch.normalisation is None:
        return float(image.max() - image.min())
    return float((batch.normalisation.grey(255, image) - batch.normalisation.grey(0, image)).mean())


def _magnitude(attributions: Tensor) -> Tensor:
    """The thesis's convention: the sum of the channels' absolute values."""
    return attributions.detach().abs().sum(dim=1).float()
