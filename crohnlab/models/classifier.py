"""Any timm classifier, together with the preprocessing that its weights expect."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import timm
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from crohnlab.config.schema import FamilyConfig, GlimpseConfig
from crohnlab.errors import UserError, suggestion
from crohnlab.files.atomic import write_bytes
from crohnlab.files.formats import FORMAT_VERSION, check_format
from crohnlab.models.depthwise import speed_up_depthwise
from crohnlab.models.families import FAMILIES
from crohnlab.models.glimpse import GlimpseAgent
from crohnlab.models.reactive_bias import add_reactive_bias
from crohnlab.models.squeeze_excite import speed_up_squeeze_excite


@dataclass
class ModelSpec:
    """All that rebuilding a saved network needs."""

    name: str
    classes: list[str]
    size: int
    dropout: float = 0.0
    glimpse: dict[str, Any] | None = None  # the agent's settings, if it is one
    reactive_bias: bool = False
    family: dict[str, Any] | None = None  # its settings, if `name` is one of `FAMILIES`


class Classifier(nn.Module):
    """uint8 frames (N, H, W, 3) to logits (N, classes)."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: ModelSpec, pretrained: bool = False, new_head: bool = True) -> None:
        super().__init__()
        self.spec = spec
        self.backbone = _create_backbone(spec, pretrained)
        if new_head and isinstance(head := self.backbone.get_classifier(), nn.Linear | nn.Conv2d):
            # timm scales some heads by the number of classes. With two or seven, the first
            # logits are huge, and their gradients damage the pretrained features.
            nn.init.normal_(head.weight, std=0.01)
        for name in ("mean", "std"):  # buffers, so that they are saved with the weights
            values = torch.tensor(self.backbone.pretrained_cfg[name])
            self.register_buffer(name, 255 * values.view(1, -1, 1, 1))
        if spec.reactive_bias:
            add_reactive_bias(self.backbone)
        speed_up_depthwise(self.backbone)
        speed_up_squeeze_excite(self.backbone)
        self.to(memory_format=torch.channels_last)

    def normalise(self, frames: Tensor) -> Tensor:
        """The backbone's input (N, 3, H, W). Permuting makes it channels-last at no cost."""
        return (frames.permute(0, 3, 1, 2).float() - self.mean) / self.std

    def forward(self, frames: Tensor) -> Tensor:
        return self.backbone(self.normalise(frames))


def _pretrained_config(name: str) -> Any:
    architecture = name.split(".")[0]
    if not timm.is_model(architecture):
        hint = suggestion(architecture, timm.list_models())
        raise UserError(f"model.name: timm has no model '{architecture}'. {hint}")
    try:
        return timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    except RuntimeError as error:
        tags = timm.list_pretrained(f"{architecture}.*")
        raise UserError(f"model.name: no weights '{name}'. {suggestion(name, tags)}") from error


def _create_backbone(spec: ModelSpec, pretrained: bool) -> Any:
    if spec.family:
        return FAMILIES[spec.name](len(spec.classes), FamilyConfig(**spec.family), spec.dropout)
    fixed_size = _pretrained_config(spec.name).fixed_input_size
    options: dict[str, Any] = {"img_size": spec.size} if fixed_size else {}
    try:
        if spec.glimpse:
            settings = GlimpseConfig(**spec.glimpse)
            options = dict.fromkeys(options, settings.size)
            features = timm.create_model(
                spec.name, pretrained, features_only=True, out_indices=[settings.stage], **options
            )
            return GlimpseAgent(features, len(spec.classes), settings)
        return timm.create_model(
            spec.name, pretrained, num_classes=len(spec.classes), drop_rate=spec.dropout, **options
        )
    except Exception as error:  # the hub's failures have no common type
        cause = str(error).splitlines()[0] if str(error) else type(error).__name__
        if not pretrained:
            sizes = (
                "its glimpse.stage and glimpse.size" if spec.glimpse else f"data.size={spec.size}"
            )
            raise UserError(f"Cannot build {spec.name} with {sizes}: {cause}") from error
        _create_backbone(spec, pretrained=False)  # raises if the weights are not what failed
        raise UserError(
            f"Cannot load the pretrained weights of {spec.name}: {cause} Connect to huggingface.co "
            "once, or copy its cache (HF_HOME) from a machine that can. To train from scratch "
            "instead, set model.pretrained=false."
        ) from error


def imagenet_classifier(name: str) -> Classifier:
    """A network as timm ships it, with its own head. Its classes go by number."""
    weights = _pretrained_config(name)
    classes = [str(number) for number in range(weights.num_classes)]
    return Classifier(ModelSpec(name, classes, weights.input_size[-1]), True, new_head=False).eval()


def save_classifier(path: Path, spec: ModelSpec, weights: dict[str, Tensor]) -> None:
    tensors = {name: tensor.cpu().contiguous().clone() for name, tensor in weights.items()}
    metadata = {"crohnlab": json.dumps({"format": FORMAT_VERSION, "spec": asdict(spec)})}
    write_bytes(path, safetensors.torch.save(tensors, metadata))


def load_classifier(path: Path, trust_code: bool = False) -> Classifier:
    """A saved network, in eval mode. The format holds no code, so loading runs none."""
    try:
        with safe_open(path, "pt") as file:
            saved = json.loads(file.metadata()["crohnlab"])
        weights = safetensors.torch.load_file(path)
    except (SafetensorError, OSError, KeyError, TypeError) as error:
        raise UserError(
            f"{path} is missing or damaged. Restore it, or delete its fold's folder and run `fit` "
            "again."
        ) from error
    check_format(path, saved["format"])
    with torch.random.fork_rng(devices=[]):
        network = Classifier(ModelSpec(**saved["spec"]))
    network.load_state_dict(weights)
    return network.eval()
