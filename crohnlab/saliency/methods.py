"""The saliency methods by name. Torch-free code needs these facts too."""

from collections.abc import Iterable
from dataclasses import dataclass

from crohnlab.errors import UserError, suggestion


@dataclass(frozen=True)
class Method:
    title: str
    per_pixel: bool  # its raw map is speckled, and is blurred before it is compared with gaze


METHODS = {
    "gradients": Method("Gradients", per_pixel=True),
    "guided-backprop": Method("Guided Backprop", per_pixel=True),
    "grad-cam": Method("Grad-CAM", per_pixel=False),
    "guided-grad-cam": Method("Guided Grad-CAM", per_pixel=True),
    "integrated-gradients": Method("Integrated Gradients", per_pixel=True),
    "smoothgrad": Method("SmoothGrad", per_pixel=True),
    "rollout": Method("Attention Rollout", per_pixel=False),
    "glimpses": Method("Glimpses", per_pixel=False),
    "rise": Method("RISE", per_pixel=False),
}
PREDICTED, ANY_LESION = "predicted", "lesion"


def check_methods(methods: Iterable[str]) -> None:
    for method in methods:
        if method not in METHODS:
            raise UserError(f"'{method}' is not a saliency method. {suggestion(method, METHODS)}")
