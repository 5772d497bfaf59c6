"""One forward pass of a network, with a record of the layers and functions that it called."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

ATTENTION_FUNCTIONS = ("scaled_dot_product_attention", "multi_head_attention_forward")


@dataclass(frozen=True)
class Call:
    """One call of a layer. A layer that is used in several places has several."""

    layer: nn.Module
    name: str
    turn: int  # how many calls of this layer came before
    output: Any


@dataclass
class Trace:
    """What a forward pass did. A layer's call is listed when it ends, so after its parts'."""

    output: Any = None
    calls: list[Call] = field(default_factory=list)
    functions: set[str] = field(default_factory=set)  # torch's, by name
    last_attention: int | None = None  # how many calls had ended before it

    def makers(self, output: Tensor) -> list[int]:
        """The positions of the calls that returned this very tensor, the innermost first."""
        return [position for position, call in enumerate(self.calls) if call.output is output]


class AfterEachFunction(TorchFunctionMode):
    """Reports the name and output of each torch function, whether or not a layer wraps it.

    The name of an in-place function loses its last underscore.
    """

    def __init__(self, report: Callable[[str, Any], None]) -> None:
        super().__init__()
        self.report = report

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        output = func(*args, **(kwargs or {}))
        self.report(getattr(func, "__name__", "").removesuffix("_"), output)
        return output


def trace_call(network: nn.Module, forward: Callable[[Tensor], Any], probe: Tensor) -> Trace:
    """Run `forward`, which is the network or one of its methods, and record what it calls."""
    trace = Trace()
    names = {layer: name for name, layer in network.named_modules()}
    turns: Counter[nn.Module] = Counter()

    def after_layer(layer: nn.Module, _: Any, output: Any) -> None:
        trace.calls.append(Call(layer, names[layer], turns[layer], output))
        turns[layer] += 1

    def after_function(name: str, output: Any) -> None:
        trace.functions.add(name)
        if name in ATTENTION_FUNCTIONS or (name == "softmax" and output.ndim > 2):
            trace.last_attention = len(trace.calls)

    with ExitStack() as hooks:
        for layer in names:
            if not isinstance(layer, torch.jit.ScriptModule):  # TorchScript takes no hooks
                hooks.enter_context(layer.register_forward_hook(after_layer))
        with AfterEachFunction(after_function):
            trace.output = forward(probe)
    return trace
