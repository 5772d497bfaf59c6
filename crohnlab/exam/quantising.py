"""A float32 graph in int8, for those layers in which that saves time and costs little accuracy."""

import math
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.helper import make_node
from onnxruntime.quantization import QuantType, quantize_dynamic, quantize_static

# Weights have 7 bits, since 8 overflow on a CPU without VNNI, and the file may travel to one.
WEIGHTS = {"per_channel": True, "reduce_range": True}
# Everything after the last convolution stays in float, where rounding would move scores most.
CONVOLUTIONAL_OPERATORS = ["Conv", "Relu", "Clip", "Add", "MaxPool"]
LEAST_WEIGHTS = 9000  # in a smaller layer, converting the features takes longer than int8 saves
PRODUCTS_OUTWEIGH = 3  # a ResNet50's hold about as many weights as its other convolutions


def quantised(model: onnx.ModelProto, frames: Sequence[np.ndarray], path: Path) -> onnx.ModelProto:
    """The model in int8. `frames` are training frames, and `path` is a scratch file.

    An EfficientNet or a transformer does most of its work in matrix products, and loses its
    accuracy if its other layers are rounded. So only those products are quantised, on a scale that
    each call finds for itself. A network such as a ResNet is quantised from end to end, on scales
    that `frames` fix.
    """
    graph = model.graph
    shapes = {weights.name: tuple(weights.dims) for weights in graph.initializer} | {
        value.name: tuple(side.dim_value for side in value.type.tensor_type.shape.dim)
        for value in graph.value_info
    }
    stored = {weights.name for weights in graph.initializer}
    layers = [
        node
        for node in graph.node
        if node.op_type in ("Conv", "MatMul") and node.input[1] in stored
    ]
    products = [node for node in layers if _is_large_product(node, shapes)]
    spatial = [node for node in layers if math.prod(shapes[node.input[1]][2:]) > 1]
    in_products, in_spatial = (
        sum(math.prod(shapes[node.input[1]]) for node in nodes) for nodes in (products, spatial)
    )
    if in_products > PRODUCTS_OUTWEIGH * in_spatial:
        _quantise_products(model, {node.name for node in products}, path)
    else:
        _quantise_convolutions(model, frames, path)
    return onnx.load(path)


def _is_large_product(layer: onnx.NodeProto, shapes: dict[str, tuple[int, ...]]) -> bool:
    """A linear layer over tokens, or a plain 1 x 1 convolution over a grid."""
    inputs, weights, outputs = (shapes.get(name, ()) for name in (*layer.input[:2], *layer.output))
    if layer.op_type == "Conv":
        is_pointwise = len(inputs) == 4 and weights[1:] == (inputs[1], 1, 1)
        if not (is_pointwise and inputs[2:] == outputs[2:] != (1, 1)):
            return False
    return math.prod(weights) >= LEAST_WEIGHTS


def _quantise_products(model: onnx.ModelProto, names: set[str], path: Path) -> None:
    graph, nodes = model.graph, []
    stored = {weights.name: weights for weights in graph.initializer}
    for node in graph.node:
        if node.op_type == "Conv" and node.name in names:
            matrix = numpy_helper.to_array(stored[node.input[1]])[:, :, 0, 0].T
            graph.initializer.append(numpy_helper.from_array(matrix, f"{node.name}.matrix"))
            nodes += _as_product(node, f"{node.name}.matrix")
        else:
            nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)
    quantize_dynamic(model, path, ["MatMul"], nodes_to_quantize=sorted(names), **WEIGHTS)


def _as_product(convolution: onnx.NodeProto, matrix: str) -> list[onnx.NodeProto]:
    """ONNX Runtime has quick int8 code with float outputs for `MatMul`, and none for `Conv`."""
    name, (features, _, *bias) = convolution.name, convolution.input
    cells, product, shifted = (f"{name}.{step}" for step in ("cells", "product", "shifted"))
    return [
        make_node("Transpose", [features], [cells], perm=[0, 2, 3, 1]),
        make_node("MatMul", [cells, matrix], [product], name),
        make_node("Add" if bias else "Identity", [product, *bias], [shifted]),
        make_node("Transpose", [shifted], convolution.output, perm=[0, 3, 1, 2]),
    ]


def _quantise_convolutions(
    model: onnx.ModelProto, frames: Sequence[np.ndarray], path: Path
) -> None:
    feeds = iter({"frames": frame[None]} for frame in frames)
    onnx.save(model, path)
    quantize_static(
        path,
        path,
        SimpleNamespace(get_next=lambda: next(feeds, None)),
        op_types_to_quantize=CONVOLUTIONAL_OPERATORS,
        activation_type=QuantType.QUInt8,
        **WEIGHTS,
    )
