"""Any network seen as a stem, a row of stages and a head, for freezing and for layer decay."""

from typing import Any, Literal

from timm.models import group_parameters
from torch import nn

from crohnlab.errors import UserError

Freeze = Literal["backbone"] | int | None
WEIGHT_LAYERS = (nn.Linear, nn.Conv2d)


def find_head(network: Any) -> nn.Module:
    """The layer that gives the logits: the one that timm names, or else the last with weights."""
    if hasattr(network, "get_classifier") and isinstance(network.get_classifier(), nn.Module):
        return network.get_classifier()
    layers = [layer for layer in network.modules() if isinstance(layer, WEIGHT_LAYERS)]
    if not layers:
        raise UserError(
            f"{type(network).__name__} has no Linear or Conv2d layer to take for its head. Give "
            "it a method `get_classifier` that returns its last layer."
        )
    return layers[-1]


def head_names(network: nn.Module) -> list[str]:
    """The modules that learn the classes, by name. In a user's network, that is the whole of a
    `classifier` or `head` block that ends in the last layer."""
    head = find_head(network)
    name = next(name for name, layer in network.named_modules() if layer is head)
    if hasattr(network, "get_classifier"):
        return [name, "head_dist"]  # a distilled DeiT has two
    block = name.rpartition(".")[0]
    layers = list(network.get_submodule(block).modules())
    is_dense_block = block and not any(isinstance(layer, nn.Conv2d) for layer in layers[:-1])
    return [
        block if is_dense_block and _size(network.get_submodule(block)) < _size(network) else name
    ]


def is_below(name: str, modules: list[str]) -> bool:
    """Whether the parameter or module `name` belongs to one of these modules."""
    return any(f"{name}.".startswith(f"{module}.") for module in modules)


def stage_numbers(network: Any, coarse: bool) -> dict[str, int]:
    """For each parameter's name: 0 in the stem, then 1, 2, ... The head has the highest number.

    timm's networks say what their stages are, or with `coarse` off their single blocks. In any
    other network, the stages are the top-level blocks in the order in which they were declared.
    """
    head = head_names(network)
    body = [name for name, _ in network.named_parameters() if not is_below(name, head)]
    if hasattr(network, "group_matcher"):
        numbers = group_parameters(network, network.group_matcher(coarse=coarse), reverse=True)
    else:
        stages = _declared_stages(network, head)
        numbers = {
            name: next((number for block, number in stages.items() if is_below(name, [block])), 0)
            for name in body
        }
    last = max((numbers[name] for name in body), default=0) + 1
    return {
        name: last if is_below(name, head) else numbers[name]
        for name, _ in network.named_parameters()
    }


def _size(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def _blocks(module: nn.Module, prefix: str, head: list[str]) -> dict[str, nn.Module]:
    """The children that have weights, looking inside lists and inside a lone wrapper."""
    children = {
        prefix + name: child
        for name, child in module.named_children()
        if _size(child) and not is_below(prefix + name, head)
    }
    blocks: dict[str, nn.Module] = {}
    for name, child in children.items():
        is_wrapper = len(children) == 1 or isinstance(child, nn.ModuleList)
        blocks |= (is_wrapper and _blocks(child, f"{name}.", head)) or {name: child}
    return blocks


def _declared_stages(network: nn.Module, head: list[str]) -> dict[str, int]:
    """Single layers join the block before them, or the stem. With no blocks, each is a stage."""
    blocks = _blocks(network, "", head)
    has_blocks = any(any(True for _ in block.children()) for block in blocks.values())
    stages, number = {}, 0
    for name, block in blocks.items():
        is_block = any(True for _ in block.children())
        number += is_block if has_blocks else isinstance(block, WEIGHT_LAYERS)
        stages[name] = number
    return stages


def freeze_stages(network: nn.Module, freeze: Freeze) -> list[nn.Module]:
    """Fix the weights of all but the head, or of the stem and the first `freeze` stages.

    Returns:
        The normalisation layers among them, which the caller must keep in eval mode so that their
        running statistics stay fixed too.
    """
    if not freeze:
        return []
    numbers = stage_numbers(network, coarse=True)
    stages = max(numbers.values()) - 1
    last = stages if freeze == "backbone" else freeze
    if not isinstance(last, int) or last > stages:
        raise UserError(
            f"Cannot freeze {freeze} stages: {type(network).__name__} has {stages}. Give a number "
            f"up to {stages}, or `backbone`."
        )
    frozen = [name for name, number in numbers.items() if number <= last]
    for name in frozen:
        network.get_parameter(name).requires_grad_(False)
    # A norm with no weights of its own follows the layer that was declared before it.
    norms, is_frozen = [], True
    for layer in network.modules():
        if own := list(layer.parameters(recurse=False)):
            is_frozen = not any(parameter.requires_grad for parameter in own)
        if is_frozen and getattr(layer, "track_running_stats", False):
            norms.append(layer)
    return norms
