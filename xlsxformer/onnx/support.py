"""Which forms of an operator the formulas follow. Any other is refused here, by name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from xlsxformer.onnx import operators
from xlsxformer.onnx.spec import Array, Node, Shape

# The one value that each of these attributes may have.
_ONLY: dict[str, dict[str, object]] = {
    "ArgMax": {"select_last_index": 0},
    "ArgMin": {"select_last_index": 0},
    "BatchNormalization": {"training_mode": 0},
    "LSTM": {"input_forget": 0},
    "Resize": {"mode": "nearest", "antialias": 0},
    "ScatterElements": {"reduction": "none"},
    "ScatterND": {"reduction": "none"},
}
_MOST_COMPARED = 4  # each operand of a Max doubles the length of its formula
_ACTIVATIONS = {"GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"], "RNN": ["Tanh"]}


def checked(node: Node, shapes: Mapping[str, Shape], constants: Mapping[str, Array]) -> Node:
    """The node in the one form that formulas and reference know, if it has that form."""
    if feature := _unsupported(node, shapes, constants):
        raise node.refusal(f"has {feature}, which has no formulas. Export the model without it.")
    if node.op in operators.WINDOWS:
        return node.changed(attributes=_window_attributes(node, shapes))
    if node.op == "BatchNormalization":  # onnx.reference runs older ones as if in training
        return node.changed(opset=max(node.opset, 15))
    return node


def _unsupported(node: Node, shapes: Mapping[str, Shape], constants: Mapping[str, Array]) -> str:
    attributes = node.attributes
    rank = len(shapes[node.inputs[0]])
    for key, value in _ONLY.get(node.op, {}).items():
        if attributes.get(key, value) != value:
            return f"{key} = {attributes[key]}"
    has_empty = any(0 in shapes[name] for name in shapes.keys() - node.settings)
    if has_empty and node.op not in ("Concat", "Split"):
        return "an empty tensor"
    if node.op in ("MaxPool", "BatchNormalization") and any(node.outputs[1:]):
        return "a second result"
    if node.op in ("Max", "Min") and len(node.inputs) > _MOST_COMPARED:
        return f"over {_MOST_COMPARED} operands"
    if node.op == "Gemm" and rank != 2:
        return f"an operand of rank {rank}"
    if attributes.get("coordinate_transformation_mode") == "tf_crop_and_resize":
        return "a region to crop"
    is_flattening = node.op in operators.SOFTMAXES and node.opset < 13
    if is_flattening and attributes["axis"] % rank != rank - 1:
        return "several axes"
    if node.op in operators.RECURRENT:
        return _unsupported_recurrence(node, shapes, constants)
    return ""


def _unsupported_recurrence(
    node: Node, shapes: Mapping[str, Shape], constants: Mapping[str, Array]
) -> str:
    usual = _ACTIVATIONS[node.op]
    steps = shapes[node.inputs[0]][node.attributes.get("layout", 0)]
    if node.attributes.get("activations", usual) not in (usual, 2 * usual):
        return f"the activations {', '.join(node.attributes['activations'])}"
    if "clip" in node.attributes:
        return "a clip"
    if node.operand(4) and (constants[node.inputs[4]] != steps).any():
        return "sequences of different lengths"
    return "peepholes" if node.operand(7) else ""


def _window_attributes(node: Node, shapes: Mapping[str, Shape]) -> dict[str, Any]:
    """With the kernel's shape, the strides, the dilations and the padding all spelled out."""
    sizes = shapes[node.inputs[0]][2:]
    results = shapes[node.outputs[0]][2:]
    attributes = {"strides": [1] * len(sizes), "pads": [0, 0] * len(sizes)} | node.attributes
    if node.op == "Conv":
        attributes["kernel_shape"] = list(shapes[node.inputs[1]][2:])
    dilations = attributes.get("dilations", [1] * len(sizes))
    spans = (np.array(attributes["kernel_shape"]) - 1) * dilations + 1
    # How far the first and the last window together reach beyond the image, along each axis.
    beyond = ((np.array(results) - 1) * attributes["strides"] + spans - sizes).clip(0)
    mode = str(attributes.pop("auto_pad"))
    if mode.startswith("SAME"):
        less = (beyond // 2).tolist()
        more = (beyond - beyond // 2).tolist()
        attributes["pads"] = less + more if mode == "SAME_UPPER" else more + less
    padding = np.reshape(attributes["pads"], (2, -1)).sum(axis=0)
    if attributes.get("count_include_pad") and (beyond > padding).any():
        raise node.refusal(
            "counts padding in a window that reaches beyond it, where the standard and PyTorch "
            "disagree. Use ceil_mode=False or count_include_pad=False."
        )
    return attributes
