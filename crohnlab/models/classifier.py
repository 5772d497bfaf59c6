"""Any network together with the preprocessing that its weights expect, and its file."""

import json
import pkgutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from crohnlab.config.kinds import KINDS
from crohnlab.config.schema import UserClass
from crohnlab.config.user_classes import instantiate
from crohnlab.errors import UserError, suggestion
from crohnlab.files.atomic import write_bytes
from crohnlab.files.formats import FORMAT_VERSION, check_format
from crohnlab.models.depthwise import speed_up_depthwise
from crohnlab.models.spec import ModelSpec
from crohnlab.models.squeeze_excite import speed_up_squeeze_excite
from crohnlab.models.timm_networks import create_timm, pretrained_config

METADATA_KEY = "crohnlab"
TIMM_OPTIONS_THAT_LOAD = {"checkpoint_path", "pretrained_cfg", "pretrained_cfg_overlay"}
IMAGENET = {"mean": IMAGENET_DEFAULT_MEAN, "std": IMAGENET_DEFAULT_STD}


def per_channel(shares: Sequence[float]) -> Tensor:
    """Three values from 0 to 1 as grey levels (1, 3, 1, 1)."""
    return 255 * torch.tensor(shares, dtype=torch.float32).view(1, -1, 1, 1)


def normalise(frames: Tensor, mean: Tensor, std: Tensor, channels_last: bool) -> Tensor:
    """uint8 frames (N, H, W, 3) to a network's input (N, 3, H, W): the one place that does so."""
    images = (frames.permute(0, 3, 1, 2).float() - mean) / std
    return images if channels_last else images.contiguous()


class Classifier(nn.Module):
    """uint8 frames (N, H, W, 3) to logits (N, classes).

    Attributes:
        backbone: The network itself, which takes normalised floats (N, 3, H, W).
        spec: Its name, classes and input size.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self, spec: ModelSpec, pretrained: bool = False, backbone: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.spec = spec
        self.backbone: Any = _build(spec, pretrained) if backbone is None else backbone
        expected = getattr(self.backbone, "pretrained_cfg", IMAGENET)
        for name in IMAGENET:  # buffers, so that they are saved with the weights
            self.register_buffer(name, per_channel(expected[name]))
        # A user's code may count on its layers' types, or call `view`, which channels-last breaks.
        self.is_tuned = spec.class_path is None
        if self.is_tuned:
            speed_up_depthwise(self.backbone)
            speed_up_squeeze_excite(self.backbone)
            self.to(memory_format=torch.channels_last)

    def normalise(self, frames: Tensor) -> Tensor:
        """The backbone's input (N, 3, H, W), from uint8 frames (N, H, W, 3)."""
        return normalise(frames, self.mean, self.std, channels_last=self.is_tuned)

    def forward(self, frames: Tensor) -> Tensor:
        return self.backbone(self.normalise(frames))


def _build(spec: ModelSpec, pretrained: bool) -> nn.Module:
    if spec.class_path:
        named = UserClass(spec.class_path, spec.init_args)
        return instantiate("model.class_path", named, (nn.Module,), num_classes=len(spec.classes))
    return pkgutil.resolve_name(KINDS[spec.kind].network)(spec, pretrained)


def create_network(
    name: str,
    num_classes: int,
    size: int = 224,
    kind: str = "classifier",
    pretrained: bool = True,
    **settings: Any,
) -> nn.Module:
    """A network as `fit` would build it, from normalised floats (N, 3, H, W) to logits.

    Args:
        name: A timm network's name.
        num_classes: How many logits it gives.
        size: The frames' side in pixels.
        kind: A value of `model.kind`.
        pretrained: Whether to start from timm's weights.
        **settings: The kind's own settings. For the glimpse agent, `glimpse_size` stands for
            `glimpse.size`.

    Example:
        >>> agent = create_network("resnet18", 7, kind="glimpse", steps=2, glimpse_size=64)
        >>> task = GlimpseTask(agent, classes=data.classes)
    """
    if kind not in KINDS:
        raise UserError(f"'{kind}' is not a kind of model. {suggestion(kind, KINDS)}")
    settings = {key.removeprefix(f"{kind}_"): value for key, value in settings.items()}
    spec = ModelSpec(name, [str(number) for number in range(num_classes)], size, kind=kind)
    if KINDS[kind].section:
        spec.settings = settings
    else:
        spec.init_args = settings
    return Classifier(spec, pretrained).backbone


def imagenet_classifier(name: str) -> Classifier:
    """A network as timm ships it, with its own head. Its classes go by number."""
    weights = pretrained_config(name)
    classes, size = [str(number) for number in range(weights.num_classes)], weights.input_size[-1]
    return Classifier(ModelSpec(name, classes, size), backbone=create_timm(name, True, size)).eval()


def save_classifier(path: Path, network: Classifier) -> None:
    """Write the network's weights and spec as one safetensors file."""
    tensors = {
        name: tensor.cpu().contiguous().clone() for name, tensor in network.state_dict().items()
    }
    stored = {"format": FORMAT_VERSION, "spec": asdict(network.spec)}
    write_bytes(path, safetensors.torch.save(tensors, {METADATA_KEY: json.dumps(stored)}))


def read_spec(path: Path) -> ModelSpec | None:
    """The spec in a safetensors file, or None if crohnlab did not write it."""
    try:
        with safe_open(path, "pt") as file:
            stored = json.loads(file.metadata()[METADATA_KEY])
    except (SafetensorError, OSError, KeyError, TypeError):
        return None
    check_format(path, stored["format"])
    return ModelSpec.from_stored(stored["spec"])


def load_classifier(path: Path | str, trust_code: bool = False) -> Classifier:
    """A fold's `model.safetensors` as a network in eval mode, on the CPU.

    The file holds no code. If it names a class of the user's, that class is imported only with
    `trust_code`, since a run may come from someone else.

    Example:
        >>> network = load_classifier("runs/quick/fold1/model.safetensors")
        >>> network(torch.zeros(1, 160, 160, 3, dtype=torch.uint8)).shape
        torch.Size([1, 7])
    """
    if (spec := read_spec(Path(path))) is None:
        raise UserError(
            f"{path} is missing or damaged. Restore it, or delete its fold's folder and run `fit` "
            "again."
        )
    if spec.class_path and not trust_code:
        raise UserError(
            f"{path} needs the class {spec.class_path}, and importing it runs its code. If you "
            "trust this run, add --trust-code."
        )
    if spec.init_args.keys() & TIMM_OPTIONS_THAT_LOAD and not trust_code:
        raise UserError(
            f"{path} tells timm to load other files. If you trust it, add --trust-code."
        )
    with torch.random.fork_rng(devices=[]):
        network = Classifier(spec)
    try:
        network.load_state_dict(safetensors.torch.load_file(path))
    except RuntimeError as error:
        raise UserError(
            f"The weights in {path} no longer fit {spec.name}. Restore the version of that "
            f"network which was trained. {' '.join(str(error).split())[:300]}"
        ) from error
    return network.eval()
