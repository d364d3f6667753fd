"""The perceptron's blocks."""

from typing import cast

from xlsxformer.graph.blocks import GradientRule, Graph
from xlsxformer.graph.expr import ONE, Axis, Expr
from xlsxformer.graph.functions import EXP, indicator
from xlsxformer.graph.reductions import Total
from xlsxformer.labs.mlp.spec import Spec
from xlsxformer.model.passes import single_pass
from xlsxformer.model.scope import ModelScope
from xlsxformer.source import BaseSource

CASES = Axis("case", 4)
BITS = Axis("bit", 2)


def build_graph(source: BaseSource) -> Graph:
    return single_pass(source, forward)


def forward(scope: ModelScope) -> Expr:
    neurons = Axis("neuron", cast(Spec, scope.spec).neurons)

    hidden = scope.step("hidden", "hidden")
    x = hidden.matrix_input("x", "X", [[0, 0], [0, 1], [1, 0], [1, 1]], CASES, BITS)
    w = hidden.weight("", BITS, neurons, "w_hidden")
    b = hidden.weight("bias", ONE, neurons, "w_bias")
    z = hidden.block("z", "Z = X·W_1 + b", x @ w + b)
    h = hidden.block("h", "H = max(0, Z)", z * (z > 0))

    out = scope.step("out", "output")
    w = out.weight("", neurons, ONE, "w_out")
    b = out.weight("bias", ONE, ONE, "w_bias")
    logits = out.block("logits", "S = H·W_2 + b", h @ w + b)
    out.block("y", "ŷ = [S > 0]", indicator(logits > 0), style="integer", view=True)

    out = scope.step("out", "loss")
    probs = out.block("probs", "P = 1 / (1 + exp(−S))", 1 / (1 + EXP(-logits)))
    # Optional: the textbook's derivative, in place of the chain rule through each operator.
    scope.graph.rules[probs] = GradientRule("slope", logits, (), lambda g: g * probs * (1 - probs))
    target = out.matrix_input("y", "Y", [0, 1, 1, 0], CASES, ONE)
    errors = out.block("errors", "E = P − Y", probs - target)
    return out.block("loss", "L = Σ E² / 4", Total(errors * errors) / CASES.size)
