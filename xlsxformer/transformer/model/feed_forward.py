"""The feed-forward network, which works on each token alone, and a mixture of several."""

import math
from collections.abc import Callable
from typing import Any

from xlsxformer.graph.blocks import GradientRule, softmax_rule
from xlsxformer.graph.expr import Axis, Expr, add_all, beside
from xlsxformer.graph.functions import EXP, NORMSDIST, SQRT, TANH, indicator, row_max
from xlsxformer.graph.notation import Named
from xlsxformer.graph.reductions import row_sum
from xlsxformer.transformer.model.scope import LayerScope, plus_bias

# Each activation's equation, of the matrix called {0}, and its expression.
ACTIVATIONS: dict[str, tuple[str, Callable[[Expr], Expr]]] = {
    "relu": ("max(0, {0})", lambda x: x * (x > 0)),
    "gelu": ("{0} ⊙ Φ({0})", lambda x: x * NORMSDIST(x)),
    "gelu_tanh": (
        "½{0} ⊙ (1 + tanh(√(2/π) · ({0} + 0.044715·{0}³)))",
        lambda x: 0.5 * x * (1 + TANH(SQRT(2 / math.pi) * (x + 0.044715 * x * x * x))),
    ),
    # The sigmoid by way of TANH, because EXP(-x) overflows for a very negative x.
    "silu": (
        "{0} ⊙ sigmoid({0}) = {0} ⊙ (1 + tanh({0}/2)) / 2",
        lambda x: x * (1 + TANH(x / 2)) / 2,
    ),
    "none": ("{0}", lambda x: x),
}


def _gelu_slope(x: Expr) -> Expr:
    return NORMSDIST(x) + x * EXP(-(x * x) / 2) / Named("√(2π)", math.sqrt(2 * math.pi))


def _gelu_tanh_slope(x: Expr) -> Expr:
    root = Named("√(2/π)", SQRT(2 / math.pi))
    tanh = Named("tanh(…)", TANH(root * (x + 0.044715 * x * x * x)))
    return (1 + tanh + root * x * (1 - tanh * tanh) * (1 + 3 * 0.044715 * (x * x))) / 2


def _silu_slope(x: Expr) -> Expr:
    sigmoid = Named("sigmoid({0})", (1 + TANH(x / 2)) / 2, x)
    return sigmoid * (1 + x * (1 - sigmoid))


# These name their input several times, and the chain rule alone would give a term for each.
_SLOPES = {"gelu": _gelu_slope, "gelu_tanh": _gelu_tanh_slope, "silu": _silu_slope}


def feed_forward(scope: LayerScope, x: Expr, expert: int | None = None) -> Expr:
    bias = scope.spec.ffn_bias
    scope = scope.on_stage("experts" if expert else "ffn")
    equation, activate = ACTIVATIONS[scope.spec.activation]

    def block(part: str, equation: str, expr: Expr, kind: str) -> Expr:
        if expert:
            return scope.block(part, equation, expr, kind=f"expert_{part}", expert=expert)
        return scope.block(part, equation, expr, kind=kind)

    def linear(part: str, weight: str, symbols: str, x: Expr, cols: Axis) -> Expr:
        product = scope.linear(weight, x, cols, f"w_{weight or 'ffn'}", bias)
        return block(part, plus_bias(symbols, bias), product, f"ffn_{weight or 'single'}")

    def activated(part: str, symbol: str, of: str, x: Expr) -> Expr:
        result = block(part, f"{symbol} = {equation.format(of)}", activate(x), "hidden")
        if slope := _SLOPES.get(scope.spec.activation):
            scope.graph.rules[result] = GradientRule("slope", x, (), lambda g: g * slope(x))
        return result

    if scope.spec.ffn == "single":
        if scope.spec.activation == "none":
            return linear("out", "", "F = X·W", x, scope.features)
        up = linear("up", "", "U = X·W", x, scope.features)
        return activated("out", "F", "U", up)

    neurons = Axis("neuron", scope.spec.d_ff)
    up = linear("up", "up", "U = X·W_up", x, neurons)
    if scope.spec.ffn == "gated":
        gate = linear("gate", "gate", "G = X·W_gate", x, neurons)
        opened = activated("open", "G′", "G", gate)
        hidden = block("hidden", "H = G′ ⊙ U", opened * up, "gated")
    else:
        hidden = activated("hidden", "H", "U", up)
    return linear("out", "down", "F = H·W_down", hidden, scope.features)


def mixture(scope: LayerScope, x: Expr) -> Expr:
    """A sheet cannot skip work, so every expert computes every row, and most get the weight 0."""
    experts = Axis("expert", scope.spec.experts)
    shares = _route(scope.on_stage("router") / "router", x, experts)
    on = scope.switches("experts", experts)
    outputs = [feed_forward(scope / f"e{e + 1}", x, e + 1) for e in range(experts.size)]
    blend = add_all([on[:, e] * shares[:, e] * out for e, out in enumerate(outputs)])
    return scope.on_stage("blend").block("out", "F = Σₑ Γₑ · Fₑ", blend, kind="blend")


def _route(scope: LayerScope, x: Expr, experts: Axis) -> Expr:
    """Each expert's weight for each token."""

    def block(part: str, equation: str, expr: Expr, **how: Any) -> Expr:
        return scope.block(part, equation, expr, kind=f"router_{part}", **how)

    scores = block("scores", "Ψ = X·W_router", scope.linear("", x, experts, "w_router", bias=False))
    largest = block("max", "mᵢ = maxⱼ Ψᵢⱼ", row_max(scores))
    exp = block("exp", "eᵢⱼ = exp(Ψᵢⱼ − mᵢ)", EXP(scores - largest))
    probs = block("probs", "ρᵢⱼ = eᵢⱼ / Σⱼ eᵢⱼ", exp / row_sum(exp), style="probability")
    scope.graph.rules[probs] = softmax_rule(scores, (largest, exp), probs)
    rank = block("rank", "rank", ranks_in_row(scores), style="integer", cols=experts)
    k = scope.spec.experts_per_token
    top = block("top", f"τ = ρ · [rank ≤ {k}]", probs * (rank <= k), style="probability")
    return block("weights", "Γᵢⱼ = τᵢⱼ / Σⱼ τᵢⱼ", top / row_sum(top), style="heat")


def ranks_in_row(scores: Expr) -> Expr:
    """1 for the highest score of a row. Of equal scores, the one further left comes first."""
    columns = [scores[:, e] for e in range(scores.cols.size)]

    def rank(e: int, own: Expr) -> Expr:
        ahead = [x >= own for x in columns[:e]] + [x > own for x in columns[e + 1 :]]
        return 1 + add_all([indicator(test) for test in ahead])

    return beside([rank(e, own) for e, own in enumerate(columns)])
