"""The feed-forward network, which works on each token alone."""

import math
from collections.abc import Callable

from xlsxformer.graph.axes import Axis
from xlsxformer.graph.expr import Expr
from xlsxformer.graph.functions import NORMSDIST, SQRT, TANH
from xlsxformer.model.site import Site, plus_bias

# Each activation's equation, of the matrix called {0}, and its expression.
ACTIVATIONS: dict[str, tuple[str, Callable[[Expr], Expr]]] = {
    "relu": ("max(0, {0})", lambda x: x * (x > 0)),
    "gelu": ("{0} ⊙ Φ({0})", lambda x: x * NORMSDIST(x)),
    "gelu_tanh": (
        "½{0} ⊙ (1 + tanh(√(2/π) · ({0} + 0.044715·{0}³)))",
        lambda x: 0.5 * x * (1 + TANH(SQRT(2 / math.pi) * (x + 0.044715 * x * x * x))),
    ),
    # The sigmoid by way of TANH, because EXP(-x) overflows for a very negative x.
    "silu": ("{0} ⊙ σ({0}) = {0} ⊙ (1 + tanh({0}/2)) / 2", lambda x: x * (1 + TANH(x / 2)) / 2),
    "none": ("{0}", lambda x: x),
}


def feed_forward(s: Site, x: Expr, expert: int | None = None) -> Expr:
    s, bias = s.on_stage("experts" if expert else "ffn"), s.spec.ffn_bias
    equation, activate = ACTIVATIONS[s.spec.activation]

    def block(part: str, equation: str, expr: Expr, kind: str) -> Expr:
        if expert:
            return s.block(part, equation, expr, kind=f"expert_{part}", expert=expert)
        return s.block(part, equation, expr, kind=kind)

    def linear(part: str, weight: str, symbols: str, x: Expr, cols: Axis) -> Expr:
        product = s.linear(weight, x, cols, f"w_{weight or 'ffn'}", bias)
        return block(part, plus_bias(symbols, bias), product, f"ffn_{weight or 'single'}")

    if s.spec.ffn == "single":
        if s.spec.activation == "none":
            return linear("out", "", "F = X·W", x, s.features)
        up = linear("up", "", "U = X·W", x, s.features)
        return block("out", f"F = {equation.format('U')}", activate(up), "hidden")

    neurons = Axis("neuron", s.spec.d_ff)
    up = linear("up", "up", "U = X·W_up", x, neurons)
    if s.spec.ffn == "gated":
        gate = linear("gate", "gate", "G = X·W_gate", x, neurons)
        opened = block("open", f"G′ = {equation.format('G')}", activate(gate), "hidden")
        hidden = block("hidden", "H = G′ ⊙ U", opened * up, "gated")
    else:
        hidden = block("hidden", f"H = {equation.format('U')}", activate(up), "hidden")
    return linear("out", "down", "F = H·W_down", hidden, s.features)
