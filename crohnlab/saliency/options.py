"""The choices that every verb which makes maps shares."""

from collections.abc import Sequence
from dataclasses import dataclass

from crohnlab.saliency.methods import PREDICTED


@dataclass(frozen=True)
class MapOptions:
    """Which maps to make of a run's networks, and where to run them.

    Attributes:
        methods: Names in `METHODS`. The default is the quick ones that suit the network.
        target: `predicted`, `lesion` or a class's name.
        layer: The name of Grad-CAM's layer. The default is the last grid of features.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        trust_code: Whether the classes that the run's config names may be imported.
    """

    methods: Sequence[str] | None = None
    target: str = PREDICTED
    layer: str | None = None
    device: str = "auto"
    trust_code: bool = False
