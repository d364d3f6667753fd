"""An operator's results in float64: by `onnx.reference`, except where that cannot give them.

That library does not show the steps inside an operator, so `STEPS` has them from the definitions.
Each of its functions hands its steps to `step(name, tensor)`, goes on with what that returns, and
gives the operator's first result. To check gradients they are also run on complex numbers.
"""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np
from scipy.special import erf

from xlsxformer.onnx import operators
from xlsxformer.onnx.evaluator import run_node
from xlsxformer.onnx.spec import INFINITY, Array, Node, Shape

Step = Callable[[str, Array], Array]

# No gradient comes through these, so they see only the real parts of complex numbers.
_FLAT = operators.COMPARISONS | {"ArgMax", "ArgMin", "Cast", "Ceil", "Floor", "Round", "Sign"}


def results_of(node: Node, operands: Sequence[Array | None]) -> list[Array]:
    if node.op in _FLAT:
        operands = [x if x is None else x.real for x in operands]
    x = operands[0]
    assert x is not None
    if node.op in ("Erf", "Gelu", "LayerNormalization", "RMSNormalization"):
        return _in_double_precision(node, x, *operands[1:])
    if node.op == "MaxPool" and set(node.attributes["strides"]) == {1}:
        return _padded_first(node, x)
    if not any(np.iscomplexobj(x) for x in operands if x is not None):
        return run_node(node, operands)
    if node.op == "Abs":
        return [x * np.sign(x.real)]
    if node.op == "Relu":
        return [np.where(x.real > 0, x, 0)]
    settings = operators.SETTINGS.get(node.op, ())
    alike = [
        x.astype(complex) if x is not None and x.dtype == float and place not in settings else x
        for place, x in enumerate(operands)
    ]
    return run_node(node, alike)


def _padded_first(node: Node, x: Array) -> list[Array]:
    """Without strides, the library takes the four sides of a MaxPool's padding in another order."""
    pads = np.reshape(node.attributes["pads"], (2, -1)).T.tolist()
    padded = np.pad(x, [(0, 0), (0, 0), *pads], constant_values=-INFINITY)
    attributes = node.attributes | {"pads": [0, 0] * len(pads)}
    return run_node(node.changed(attributes=attributes), [padded])


def _in_double_precision(node: Node, x: Array, *rest: Array | None) -> list[Array]:
    """The library rounds these to float32 on the way, whatever it is given."""
    if node.op == "Erf":
        return [np.asarray(erf(x))]
    if node.op == "Gelu" and node.attributes["approximate"] == "tanh":
        return [x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2]
    if node.op == "Gelu":
        return [x * (1 + erf(x / np.sqrt(2))) / 2]
    axes = _normalised_axes(node, x.ndim)
    y = STEPS[node.op](lambda name, values: values, node, x.shape, x, *rest)
    mean = x.mean(axes, keepdims=True)
    variance = np.mean((x - mean) ** 2, axes, keepdims=True)
    return [y, mean, 1 / np.sqrt(variance + node.attributes["epsilon"])]


def _softmax(step: Step, node: Node, shape: Shape, x: Array) -> Array:
    axis = node.attributes["axis"]
    shifted = x - step("max", x.real.max(axis, keepdims=True))
    exp = step("exp", np.exp(shifted))
    total = step("sum", exp.sum(axis, keepdims=True))
    return np.asarray(exp / total if node.op == "Softmax" else shifted - np.log(total))


def _norm(
    step: Step, node: Node, shape: Shape, x: Array, gain: Array, bias: Array | None = None
) -> Array:
    axes = _normalised_axes(node, x.ndim)
    epsilon = node.attributes["epsilon"]
    if node.op == "RMSNormalization":
        unit = x / np.sqrt(step("square", np.mean(x**2, axes, keepdims=True)) + epsilon)
    else:
        mean = x.mean(axes, keepdims=True)
        centred = x - step("mean", mean)
        variance = step("variance", np.mean((x - mean) ** 2, axes, keepdims=True))
        unit = centred / np.sqrt(variance + epsilon)
    unit = step("unit", unit)
    if node.op == "InstanceNormalization":
        assert bias is not None
        return np.asarray(np.moveaxis(np.moveaxis(unit, 1, -1) * gain + bias, -1, 1))
    return np.asarray(unit * gain if bias is None else unit * gain + bias)


def _normalised_axes(node: Node, rank: int) -> tuple[int, ...]:
    first = 2 if node.op == "InstanceNormalization" else node.attributes["axis"] % rank
    return tuple(range(first, rank))


def _under_kernel(node: Node, shape: Shape, x: Array, outside: float) -> tuple[Array, Array, Array]:
    """[batch, channel, place, entry of the kernel]; and for the last two, where that lies inside
    the image, and where inside its padding."""
    kernel = node.attributes["kernel_shape"]
    rank = len(kernel)
    pads = np.reshape(node.attributes["pads"], (2, rank))
    places = np.array(list(np.ndindex(shape[2:]))) * node.attributes["strides"] - pads[0]
    entries = np.array(list(np.ndindex(*kernel)))
    pixels = places[:, None] + entries * node.attributes.get("dilations", 1)
    sizes = np.array(x.shape[2:])
    inside = ((pixels >= 0) & (pixels < sizes)).all(-1)
    padded = (pixels < sizes + pads[1]).all(-1)
    found = x[(..., *np.moveaxis(pixels.clip(0, sizes - 1), -1, 0))]
    return np.where(inside, found, outside), inside, padded


def _convolution(
    step: Step, node: Node, shape: Shape, x: Array, kernel: Array, bias: Array | None = None
) -> Array:
    groups = node.attributes["group"]
    patches = step("patches", _under_kernel(node, shape, x, 0)[0])
    patches = patches.reshape(len(x), groups, kernel.shape[1], *patches.shape[2:])
    filters = kernel.reshape(groups, len(kernel) // groups, kernel.shape[1], -1)
    y = np.einsum("ngcpk,gmck->ngmp", patches, filters, optimize=True)
    y = y.reshape(*shape[:2], prod(shape[2:]))
    return np.asarray(y if bias is None else y + bias[:, None]).reshape(shape)


def _pool(step: Step, node: Node, shape: Shape, x: Array) -> Array:
    is_max = node.op == "MaxPool"
    windows, inside, padded = _under_kernel(node, shape, x, -INFINITY if is_max else 0)
    windows = step("windows", windows)
    if is_max:
        return np.take_along_axis(windows, windows.real.argmax(-1)[..., None], -1).reshape(shape)
    counted = padded if node.attributes["count_include_pad"] else inside
    return np.asarray(windows.sum(-1) / counted.sum(-1)).reshape(shape)


def _logistic(x: Array) -> Array:
    return np.asarray((1 + np.tanh(x / 2)) / 2)


def _recurrence(step: Step, node: Node, shape: Shape, x: Array, *operands: Array | None) -> Array:
    """Every step is [time, direction, batch, width]."""
    w, r, b, _, first_h, first_c = [*operands, None, None, None, None][:6]
    assert w is not None and r is not None
    directions, width, size = r.shape
    by_batch = node.attributes.get("layout", 0)
    x = x.swapaxes(0, by_batch)
    b = np.zeros((directions, 2 * width)) if b is None else b
    zeros = np.zeros((directions, x.shape[1], size))
    first_h, first_c = (zeros if s is None else s.swapaxes(0, by_batch) for s in (first_h, first_c))

    inputs = step("inputs", np.einsum("tbi,dwi->tdbw", x, w) + b[:, None, :width])
    found: dict[str, Array] = {}
    for d in range(directions):
        is_back = d == 1 or node.attributes["direction"] == "reverse"
        now = {"state": first_h[d], "cell": first_c[d]}
        for t in range(len(x))[:: -1 if is_back else 1]:
            now = _next_state(node, inputs[t, d], r[d], b[d, width:], now)
            for name, values in now.items():
                found.setdefault(name, np.zeros((len(x), *zeros.shape)))[t, d] = values
    for name, values in found.items():
        found[name] = step(name, values)
    return found["state"].transpose(2, 0, 1, 3) if by_batch else found["state"]


def _next_state(
    node: Node, inputs: Array, r: Array, bias: Array, before: dict[str, Array]
) -> dict[str, Array]:
    h = before["state"]
    recalled = h @ r.T + bias
    if node.op == "RNN":
        return {"state": np.tanh(inputs + recalled)}
    if node.op == "LSTM":
        i, o, f, g = np.split(inputs + recalled, 4, axis=1)
        gates = {"admit": _logistic(i), "emit": _logistic(o), "forget": _logistic(f)}
        cell = gates["forget"] * before["cell"] + gates["admit"] * np.tanh(g)
        state = gates["emit"] * np.tanh(cell)
        return {**gates, "candidate": np.tanh(g), "cell": cell, "state": state}
    size = h.shape[1]
    update, reset = np.split(_logistic(inputs + recalled)[:, : 2 * size], 2, axis=1)
    if node.attributes["linear_before_reset"]:
        kept = reset * recalled[:, 2 * size :]
    else:
        kept = (reset * h) @ r[2 * size :].T + bias[2 * size :]
    candidate = np.tanh(inputs[:, 2 * size :] + kept)
    state = candidate + update * (h - candidate)
    return {"update": update, "reset": reset, "candidate": candidate, "state": state}


STEPS: dict[str, Callable[..., Array]] = {
    "AveragePool": _pool,
    "Conv": _convolution,
    "GRU": _recurrence,
    "InstanceNormalization": _norm,
    "LayerNormalization": _norm,
    "LogSoftmax": _softmax,
    "LSTM": _recurrence,
    "MaxPool": _pool,
    "RMSNormalization": _norm,
    "RNN": _recurrence,
    "Softmax": _softmax,
}
