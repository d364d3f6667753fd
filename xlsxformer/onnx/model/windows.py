"""Convolution and pooling. Each window of the image is copied to a row, where it can be seen."""

from math import prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from xlsxformer.graph.expr import Axis, Expr, beside
from xlsxformer.graph.functions import row_mean
from xlsxformer.graph.reductions import row_sum
from xlsxformer.onnx.inputs import shape_text
from xlsxformer.onnx.model.builder import Builder
from xlsxformer.onnx.model.cells import ZERO, Layout
from xlsxformer.onnx.model.rows import row_largest
from xlsxformer.onnx.spec import INFINITY, Array, Shape

_MOST_LABELS = 1024
_MOST_CHANNELS = 16  # that are shown as pictures,
_PICTURE_SIDES = range(3, 33)  # if they are of this size


def _windows(builder: Builder, image: Array, padding: int, beyond: int) -> Array:
    """[batch, channel, *place, *kernel]. A last window may reach `beyond` the `padding`."""
    node = builder.node
    kernel = node.attributes["kernel_shape"]
    rank = len(kernel)
    places = builder.shape(node.outputs[0])[2:]
    builder.check_room("computed cells", prod((*image.shape[:2], *places, *kernel)))
    pads = node.attributes["pads"]
    strides = node.attributes["strides"]
    dilations = node.attributes.get("dilations", [1] * rank)
    spans = [(size - 1) * step + 1 for size, step in zip(kernel, dilations, strict=True)]
    untouched = [(0, 0), (0, 0)]
    widths = zip(pads[:rank], pads[rank:], strict=True)
    image = np.pad(image, [*untouched, *widths], constant_values=padding)
    image = np.pad(image, [*untouched, *((0, span) for span in spans)], constant_values=beyond)
    windows: Array = sliding_window_view(image, spans, tuple(range(2, 2 + rank)))
    starts = [slice(0, count * step, step) for count, step in zip(places, strides, strict=True)]
    entries = [slice(None, None, step) for step in dilations]
    return windows[(slice(None), slice(None), *starts, *entries)]


def _places(shape: Shape) -> Axis:
    """The rows of a result [batch, channel, *place], labelled as in "2, 3" if they are few."""
    sizes = shape[2:] if shape[0] == 1 else (shape[0], *shape[2:])
    if len(sizes) == 1 or prod(sizes) > _MOST_LABELS:
        return Axis("place", prod(sizes))
    labels = (", ".join(str(at + 1) for at in place) for place in np.ndindex(sizes))
    return Axis("place", prod(sizes), tuple(labels))


def convolution(builder: Builder) -> None:
    node = builder.node
    groups = node.attributes["group"]
    shape = builder.shape(node.outputs[0])
    filters, depth, *kernel = builder.shape(node.inputs[1])
    places = prod(shape[2:])
    if depth * groups != builder.shape(node.inputs[0])[1] or filters % groups:
        raise node.refusal("has a kernel for other channels than its input's. Check the inputs.")

    windows = _windows(builder, builder.operand(0), ZERO, ZERO)
    windows = windows.reshape(shape[0], groups, depth, places, prod(kernel))
    layout = Layout((1,), (0, 3), (4, 2))  # the channels of one pixel stay together
    patches = builder.copy(
        "patches",
        "Pᵢ = X[patchᵢ]",
        windows,
        layout,
        "patches",
        rows=_places(shape),
        cols=Axis("patch", depth * prod(kernel)),
        each="group",
        size=shape_text(kernel),
    )

    grouped = groups, filters // groups, depth, prod(kernel)
    kernels = builder.matrices(1, Layout((0,), (3, 2), (1,)), grouped)
    results = [x @ w for x, w in zip(patches, kernels, strict=True)]
    equation = "Y = P·W"
    if node.operand(2):
        biases = map(builder.cells.matrix, builder.operand(2).reshape(groups, 1, -1))
        results = [y + bias for y, bias in zip(results, biases, strict=True)]
        equation += " + b"
    layout = Layout((1,), (0, 3), (2,))
    by_group = shape[0], groups, filters // groups, places
    cols = Axis("channel", filters // groups)
    builder.result("conv", equation, results, layout, by_group, cols=cols, each="group")
    show_channels(builder)


def pool(builder: Builder) -> None:
    node = builder.node
    shape = builder.shape(node.outputs[0])
    kernel = node.attributes["kernel_shape"]
    size = prod(kernel)
    image = builder.operand(0)
    is_max = node.op == "MaxPool"
    padding = builder.cells.fixed(np.array(-INFINITY)).item() if is_max else ZERO
    windows = _windows(builder, image, padding, padding).reshape(*shape[:2], -1, size)
    (block,) = builder.copy(
        "windows",
        "Pᵢ = X[windowᵢ]",
        windows,
        Layout((), (0, 2), (1, 3)),
        "windows",
        rows=_places(shape),
        cols=Axis("window", shape[1] * size),
        style="masked" if is_max and (windows == padding).any() else "number",
        size=shape_text(kernel),
    )

    by_channel = [block[:, start : start + size] for start in range(0, block.cols.size, size)]
    if is_max:
        result = beside([row_largest(window) for window in by_channel])
    else:
        result = _average(builder, by_channel, image.shape)
    part, equation = ("maxpool", "Y = max(P)") if is_max else ("avgpool", "Y = mean(P)")
    cols = Axis("channel", shape[1])
    builder.result(part, equation, [result], Layout((), (0, 2), (1,)), windows.shape[:3], cols=cols)
    show_channels(builder)


def _average(builder: Builder, by_channel: list[Expr], shape: Shape) -> Expr:
    """Padding counts only if the node says so."""
    counted = builder.node.attributes["count_include_pad"]
    real = _windows(builder, np.ones((shape[0], 1, *shape[2:]), int), counted, 0)
    counts = real.reshape(by_channel[0].shape).sum(axis=1, keepdims=True)
    if real.all():
        return beside([row_mean(window) for window in by_channel])
    divisors = builder.cells.least_matrix(builder.cells.fixed(counts))
    return beside([row_sum(window) for window in by_channel]) / divisors


def show_channels(builder: Builder) -> None:
    """The result of the builder's node once more, with each channel as the picture that it is."""
    name = builder.node.outputs[0]
    shape = builder.shape(name)
    if len(shape) != 4 or shape[0] > 1 or shape[1] > _MOST_CHANNELS or builder.scope.address.run:
        return
    if shape[2] in _PICTURE_SIDES and shape[3] in _PICTURE_SIDES:
        layout = Layout((0, 1), (2,), (3,))
        rows = Axis("row", shape[2])
        cols = Axis("column", shape[3])
        ids = builder.read(name)
        builder.copy("map", "Y[:, c]", ids, layout, "view 0", each="channel", rows=rows, cols=cols)
