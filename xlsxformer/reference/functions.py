"""Softmax, norms and activations, as PyTorch defines them.

Gradients are checked by a step into the complex numbers (see `gradients`). So all that leads to
the loss compares real parts only, and squares by multiplying, never through `abs`.
"""

from collections.abc import Callable

import numpy as np

from xlsxformer.reference.probe import Probe
from xlsxformer.reference.record import Array


def row_max(x: Array) -> Array:
    return np.take_along_axis(x, x.real.argmax(axis=1, keepdims=True), axis=1)


def exponentials(at: Probe, x: Array, shown: bool = True) -> tuple[Array, Array]:
    """The numerators [n, m] and denominators [n, 1] of each row's softmax."""
    exp = np.exp(x - at.note("max", row_max(x)))
    exp = at.note("exp", exp) if shown else exp
    return exp, at.note("sum", exp.sum(axis=1, keepdims=True))


def norm(at: Probe, x: Array) -> Array:  # [n, d] -> [n, d]
    at, eps = at / "norm", at.spec.norm_eps
    if at.spec.norm_kind == "rms":
        square = at.note("square", _mean(x * x))
        unit = at.note("unit", x / np.sqrt(square + eps))
        return at.note("", unit * at.weight("gain"))
    mean = at.note("mean", _mean(x))
    variance = at.note("variance", _mean(np.square(x - _mean(x))))
    unit = at.note("unit", (x - mean) / np.sqrt(variance + eps))
    return at.note("", unit * at.weight("gain") + at.weight("bias"))


def _mean(x: Array) -> Array:
    return np.asarray(x.mean(axis=1, keepdims=True))


def _gelu(x: Array) -> Array:
    from scipy.special import erf  # slow to import

    return np.asarray(x * (1 + erf(x / np.sqrt(2))) / 2)


def _sigmoid(x: Array) -> Array:
    negative = x.real < 0
    small = np.exp(np.where(negative, x, -x))  # never overflows
    return np.asarray(np.where(negative, small, 1) / (1 + small))


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": lambda x: np.where(x.real > 0, x, 0),
    "gelu": _gelu,
    "gelu_tanh": lambda x: x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x * _sigmoid(x),
    "none": lambda x: x,
}
