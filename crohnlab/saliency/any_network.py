"""Saliency maps in one call, for anyone's script."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from crohnlab.data.classes import Classes
from crohnlab.errors import UserError
from crohnlab.saliency.batch import Normalisation
from crohnlab.saliency.map_maker import MapMaker
from crohnlab.saliency.methods import PREDICTED, check_methods
from crohnlab.saliency.targets import target_code

Target = str | int | Sequence[int] | np.ndarray | Tensor | None


def saliency_maps(
    network: nn.Module,
    images: Tensor | np.ndarray,
    method: str = "grad-cam",
    target: Target = PREDICTED,
    layer: str | nn.Module | None = None,
    *,
    classes: Classes | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
) -> np.ndarray:
    """Show where in each image a network finds the evidence for a class.

    The maps are made on a copy, in eval mode and float32, on the device that the network is on.
    The network, its mode, its gradients and torch's random state are left as they were.

    Args:
        network: Any module that takes normalised floats (N, 3, H, W) and gives logits.
        images: Floats (N, 3, H, W), normalised as the network expects them.
        method: A name in `METHODS`. One that would mean nothing for this network is refused.
        target: What to explain: each image's `predicted` class, a class's index, or an index for
            each image. With `classes` it may also be a class's name, or `lesion`.
        layer: Grad-CAM's layer, or its name. The default is the last grid of features that the
            logits depend on.
        classes: The names of the network's outputs and the normal one, such as `data.classes`.
        mean: The mean of each channel that normalised the images, on a scale of 0 to 1.
        std: Their deviations. With both, Integrated Gradients starts from black, and SmoothGrad
            scales its noise to the range from black to white. Without them, the first starts
            from zeros and the second uses each image's own range.

    Returns:
        A float32 array (N, H, W) of raw maps, which are never negative.

    Example:
        >>> network = torchvision.models.resnet18(num_classes=2)
        >>> saliency_maps(network, torch.randn(4, 3, 160, 160), method="grad-cam", target=1).shape
        (4, 160, 160)
    """
    check_methods([method])
    inputs = check_inputs(torch.as_tensor(images))
    if (mean is None) != (std is None):
        raise UserError("Give both mean and std, or neither.")
    normalisation = None if mean is None or std is None else Normalisation.of_shares(mean, std)
    maker = MapMaker(
        network, inputs.shape[1:], classes, [method], layer=layer, normalisation=normalisation
    )
    codes = _target_codes(target, maker.classes, len(inputs))
    batches = zip(inputs.split(maker.batch_size), codes.split(maker.batch_size), strict=True)
    return np.concatenate([maker.explain(*batch).maps[method] for batch in batches])


def check_inputs(images: Tensor) -> Tensor:
    """Refuse what is not a batch of normalised images, and give back what is."""
    is_batch = images.ndim == 4 and len(images) > 0 and images.shape[1] <= min(images.shape[2:])
    if not (is_batch and images.is_floating_point()):
        raise UserError(
            f"The images are {images.dtype} of shape {tuple(images.shape)}. Give floats of shape "
            "(N, 3, H, W), normalised as the network expects them."
        )
    if not images.isfinite().all():
        raise UserError("The images hold NaN or infinite values. Check their normalisation.")
    return images


def _target_codes(target: Target, classes: Classes, images: int) -> Tensor:
    if target is None or isinstance(target, str):
        return torch.full((images,), target_code(target or PREDICTED, classes))
    indices, outputs = torch.as_tensor(target).flatten(), len(classes.names)
    are_classes = not indices.is_floating_point() and ((indices >= 0) & (indices < outputs)).all()
    if not are_classes or len(indices) not in (1, images):
        raise UserError(
            f"The target must be a whole number from 0 to {outputs - 1}, or {images:,} of them, "
            "one for each image."
        )
    return indices.long().expand(images)
