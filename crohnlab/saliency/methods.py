"""The saliency methods by name. `--help` reads this module, so it imports no torch or numpy.

To add a method, write a function from a `Batch` to maps (N, H, W), and list it in `METHODS`.
"""

import pkgutil
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING

from crohnlab.errors import UserError, listed, suggestion

if TYPE_CHECKING:
    from torch import Tensor

    from crohnlab.saliency.batch import Batch

PREDICTED, ANY_LESION = "predicted", "lesion"


class Need(Enum):
    """What a method needs of a network. The value is what to say of a network that lacks it."""

    GRADIENT = "no gradient passes from its logits to its input"
    FEATURE_GRID = "it has no grid of features"
    ONLY_RELU = "its activations are not all ReLU"
    TRANSFORMER = "it is not a plain vision transformer from timm"
    GLIMPSES = "it is not a glimpse agent"


@dataclass(frozen=True)
class Method:
    """One way to make a saliency map.

    Attributes:
        title: Its name in tables and figures.
        function: Where its function is in this package, as `module:name`.
        needs: What a network must have for its maps to mean something.
        per_pixel: Whether its raw map is speckled, and is blurred before it is compared with gaze.
        by_default: Whether it is quick enough to run when the user names no method.
    """

    title: str
    function: str
    needs: tuple[Need, ...] = ()
    per_pixel: bool = False
    by_default: bool = False

    def load(self) -> "Callable[[Batch], Tensor]":
        """Import the method's function."""
        return pkgutil.resolve_name(f"{__package__}.{self.function}")


METHODS = {
    "glimpses": Method("Glimpses", "attention_maps:glimpses", (Need.GLIMPSES,), by_default=True),
    "gradients": Method(
        "Gradients", "gradient_maps:gradients", (Need.GRADIENT,), per_pixel=True, by_default=True
    ),
    "guided-backprop": Method(
        "Guided Backprop",
        "gradient_maps:guided_backprop",
        (Need.GRADIENT, Need.ONLY_RELU),
        per_pixel=True,
        by_default=True,
    ),
    "grad-cam": Method(
        "Grad-CAM", "gradient_maps:grad_cam", (Need.GRADIENT, Need.FEATURE_GRID), by_default=True
    ),
    "guided-grad-cam": Method(
        "Guided Grad-CAM",
        "gradient_maps:guided_grad_cam",
        (Need.GRADIENT, Need.ONLY_RELU, Need.FEATURE_GRID),
        per_pixel=True,
        by_default=True,
    ),
    "integrated-gradients": Method(
        "Integrated Gradients",
        "gradient_maps:integrated_gradients",
        (Need.GRADIENT,),
        per_pixel=True,
    ),
    "smoothgrad": Method(
        "SmoothGrad", "gradient_maps:smoothgrad", (Need.GRADIENT,), per_pixel=True
    ),
    "rollout": Method(
        "Attention Rollout", "attention_maps:rollout", (Need.TRANSFORMER,), by_default=True
    ),
    "rise": Method("RISE", "rise:rise_maps"),
}


def check_methods(methods: Iterable[str]) -> None:
    """Refuse a name that is not in `METHODS`."""
    for method in methods:
        if method not in METHODS:
            raise UserError(f"'{method}' is not a saliency method. {suggestion(method, METHODS)}")


def parse_methods(methods: str | Sequence[str] | None) -> list[str] | None:
    """The names in a list, or in a text with commas. None stands for the default methods."""
    words = [methods] if isinstance(methods, str) else methods or ()
    names = [name.strip() for word in words for name in word.split(",")]
    check_methods(names)
    return list(dict.fromkeys(names)) or None


def choose_methods(wanted: Sequence[str] | None, met: Collection[Need], network: str) -> list[str]:
    """The wanted methods, or else the default ones that suit a network which meets these needs."""
    suitable = [name for name, method in METHODS.items() if set(method.needs) <= set(met)]
    chosen = parse_methods(wanted) or [name for name in suitable if METHODS[name].by_default]
    for name in chosen or ["gradients"]:  # if no default suits, the simplest one says why
        if lacking := [need for need in METHODS[name].needs if need not in met]:
            raise UserError(
                f"{METHODS[name].title} means nothing for {network}: {lacking[0].value}. "
                f"Choose from: {listed(suitable, len(METHODS))}."
            )
    return chosen
