"""Filling a network from a user's file of weights, wholly or not at all."""

import logging
import re
import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import timm
from timm.layers import resample_abs_pos_embed
from torch import Tensor, nn

from crohnlab.errors import UserError, listed
from crohnlab.models.stages import head_names, is_below

log = logging.getLogger(__name__)

# Where a file has two copies of a network, these name the averaged one, which is the one to use.
PREFERRED_COPIES = ("teacher", "ema", "average")
LAST_NORMS = ["fc_norm", "norm"]  # a transformer has one or the other, depending on its pooling
CHUNK_NUMBER = r"(?<=\bblocks\.)\d+\.(?=\d+\.)"  # DINOv2 trains its blocks in chunks
BOOKKEEPING = ("num_batches_tracked", "_extra_state")


def load_weights(network: nn.Module, path: Path | str, with_head: bool = False) -> None:
    """Fill a network from a safetensors or torch file. No code in the file is run.

    The weights may be nested and prefixed, as under `teacher` and `module.backbone.`. Position
    embeddings are resized to the network's grid.

    Args:
        network: Any network. Everything but its head must be in the file.
        path: The file.
        with_head: Whether to take the file's head too, which must then have the same shape.

    Raises:
        UserError: If the file leaves some of the network unfilled, or is for a larger one.

    Example:
        >>> network = timm.create_model("vit_small_patch14_dinov2", num_classes=7, img_size=224)
        >>> load_weights(network, "teacher_checkpoint.pth")
    """
    path, own = Path(path), _without_bookkeeping(network.state_dict())
    tensors = _without_bookkeeping(_read_tensors(path))
    if any(name.endswith("blocks.0.norm1.weight") for name in own):
        tensors = {re.sub(CHUNK_NUMBER, "", name): value for name, value in tensors.items()}
    prefix, inside = _find_network(tensors, own)
    inner = network.get_submodule(inside.rstrip("."))
    below = {
        name.removeprefix(prefix): tensors[name] for name in tensors if name.startswith(prefix)
    }
    given = {inside + name: value for name, value in _in_own_terms(below, inner, path).items()}

    head = [] if with_head or _is_cut(network) else head_names(network)
    wanted = [name for name in own if not is_below(name, head)]
    filled = {name: given[name] for name in wanted if _fits(given.get(name), own[name])}
    _refuse_gaps(path, network, wanted, [name for name in wanted if name not in filled])
    unused = [name for name in given if name not in own and not is_below(name, head)]
    _refuse_surplus(path, inner, [name.removeprefix(inside) for name in unused])
    network.load_state_dict(filled, strict=False)

    source = f"'{prefix}*' in {path}" if prefix else path
    fresh = dict.fromkeys(name.rpartition(".")[0] for name in own if name not in filled)
    log.info(
        f"Loaded {len(filled):,} of {len(tensors):,} tensors from {source}. "
        f"Starting afresh: {listed(fresh, 4) or 'nothing'}."
    )


def _without_bookkeeping(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: value for name, value in tensors.items() if not name.endswith(BOOKKEEPING)}


def _is_cut(network: nn.Module) -> bool:
    """Whether this is one of timm's feature extractors, which has no head and no later stages."""
    return hasattr(network, "feature_info") and not hasattr(network, "get_classifier")


def _read_tensors(path: Path) -> dict[str, Tensor]:
    """Every tensor in the file, under its dotted path through the nested mappings."""
    if not path.is_file():
        raise UserError(f"{path}: no such file of weights. Check the path.")
    try:
        content = timm.models.load_state_dict(str(path), weights_only=True)
    except Exception as error:  # torch, safetensors and timm each have their own
        raise UserError(
            f"Cannot read {path} as weights alone: {str(error).splitlines()[0][:200]} If you trust "
            "it, load it yourself and save its state_dict with safetensors."
        ) from error

    def flat(mapping: Mapping[Any, Any], prefix: str) -> dict[str, Tensor]:
        tensors: dict[str, Tensor] = {}
        for name, value in mapping.items():
            if isinstance(value, Mapping):
                tensors |= flat(value, f"{prefix}{name}.")
            elif isinstance(value, Tensor):
                tensors[f"{prefix}{name}"] = value
        return tensors

    return flat(content, "")


def _find_network(tensors: Mapping[str, Tensor], own: Mapping[str, Tensor]) -> tuple[str, str]:
    """The prefixes, in the file and in the network, under which the two share the most names."""
    insides = ["", *dict.fromkeys(name.split(".")[0] + "." for name in own if "." in name)]
    shared: Counter[tuple[str, str]] = Counter()
    for name in tensors:
        parts = name.split(".")
        for depth in range(len(parts)):
            prefix, rest = "".join(f"{part}." for part in parts[:depth]), ".".join(parts[depth:])
            shared.update((prefix, inside) for inside in insides if inside + rest in own)

    def rank(pair: tuple[str, str]) -> tuple[int, bool, int]:
        is_preferred = any(word in pair[0] for word in PREFERRED_COPIES)
        return shared[pair], is_preferred, -len(pair[1])

    return max(shared, key=rank, default=("", ""))


def _in_own_terms(given: dict[str, Tensor], network: Any, path: Path) -> dict[str, Tensor]:
    """timm's own conversion for this architecture, which also resizes position embeddings."""
    own = network.state_dict()
    convert = getattr(sys.modules[type(network).__module__], "checkpoint_filter_fn", None)
    if convert and type(network).__module__.startswith("timm."):
        try:
            return convert(dict(given), network)
        except Exception as error:  # each architecture's conversion fails in its own way
            raise UserError(
                f"The weights in {path} do not suit {type(network).__name__}: {error}. Choose the "
                "architecture that they were trained in."
            ) from error
    for name in given.keys() & own.keys():
        if name.endswith(("pos_embed", "pos_embedding")) and given[name].ndim == 3:
            given[name] = _resized(given[name], own[name])
    return given


def _resized(embedding: Tensor, own: Tensor) -> Tensor:
    """Position embeddings (1, tokens, width) of a square grid, after any class tokens."""
    side = int(own.shape[1] ** 0.5)
    prefix = own.shape[1] - side**2
    if ((embedding.shape[1] - prefix) ** 0.5) % 1:
        return embedding
    return resample_abs_pos_embed(embedding, [side, side], num_prefix_tokens=prefix)


def _fits(given: Tensor | None, own: Tensor) -> bool:
    return given is not None and given.shape == own.shape


def _refuse_gaps(path: Path, network: nn.Module, wanted: list[str], unfilled: list[str]) -> None:
    added = getattr(network, "added_tensors", ())
    gaps = [
        name
        for name in unfilled
        if not is_below(name, LAST_NORMS) and not any(part in name for part in added)
    ]
    if gaps:
        raise UserError(
            f"{path} fills only {len(wanted) - len(unfilled):,} of the {len(wanted):,} tensors of "
            f"{type(network).__name__}, so nothing was loaded. These are missing or have another "
            f"shape: {listed(gaps, 4)}. Choose the architecture that the file was trained in."
        )


def _refuse_surplus(path: Path, network: nn.Module, unused: list[str]) -> None:
    """ResNet34's weights fill every tensor of a ResNet18, and make nonsense there. A decoder or a
    projection head, which lies outside the network's own blocks, may be left behind."""
    blocks = [
        name for name, child in network.named_children() if any(True for _ in child.parameters())
    ]
    if not _is_cut(network) and (surplus := [name for name in unused if is_below(name, blocks)]):
        raise UserError(
            f"{path} is for a larger or different network than this {type(network).__name__}, so "
            f"nothing was loaded. It also has: {listed(surplus, 4)}. Choose the architecture that "
            "the file was trained in."
        )
