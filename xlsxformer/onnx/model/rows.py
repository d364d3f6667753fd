"""Operators that take a whole row at a time: reductions, softmax and the norms.

The axes that such an operator runs over are laid across, whichever they are in the tensor.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from xlsxformer.graph.blocks import Block, Style, softmax_rule
from xlsxformer.graph.expr import Expr, Transpose
from xlsxformer.graph.functions import (
    EXP,
    LN,
    SQRT,
    row_argmax,
    row_max,
    row_mean,
    row_sum_of_squares,
    row_variance,
)
from xlsxformer.graph.lookups import Index
from xlsxformer.graph.notation import Named
from xlsxformer.graph.reductions import Reduction, row_sum
from xlsxformer.onnx.model.builder import Builder
from xlsxformer.onnx.model.cells import Layout
from xlsxformer.onnx.spec import Shape


def _first_of(extreme: Callable[[Expr], Expr]) -> Callable[[Expr, Expr], Expr]:
    """The gradient goes to the first entry of each row that is the extreme."""
    return lambda g, x: Index(x.cols).T.equals(extreme(x)) * g


row_argmin = Reduction("MATCH(MIN({0}),{0},0)-1", np.argmin, binds=row_argmax.binds)
row_largest = Reduction("MAX({0})", np.max, _first_of(row_argmax))
row_smallest = Reduction("MIN({0})", np.min, _first_of(row_argmin))
_MEAN = row_mean, "mean", "yᵢ = meanⱼ Xᵢⱼ"
_LARGEST = row_largest, "largest", "yᵢ = maxⱼ Xᵢⱼ"
# The function, the name of the block, and its equation.
_REDUCTIONS = {
    "ArgMax": (row_argmax, "argmax", "yᵢ = argmaxⱼ Xᵢⱼ"),
    "ArgMin": (row_argmin, "argmin", "yᵢ = argminⱼ Xᵢⱼ"),
    "GlobalAveragePool": _MEAN,
    "GlobalMaxPool": _LARGEST,
    "ReduceMax": _LARGEST,
    "ReduceMean": _MEAN,
    "ReduceMin": (row_smallest, "smallest", "yᵢ = minⱼ Xᵢⱼ"),
    "ReduceProd": (Reduction("PRODUCT({0})", np.prod), "prod", "yᵢ = Πⱼ Xᵢⱼ"),
    "ReduceSum": (row_sum, "total", "yᵢ = Σⱼ Xᵢⱼ"),
}


class Rows:
    """The first operand of the builder's node as matrices, with these axes across."""

    def __init__(self, builder: Builder, axes: tuple[int, ...]) -> None:
        self._builder = builder
        ids = builder.operand(0)
        axes = tuple(sorted(axis % ids.ndim for axis in axes))
        self.layout = builder.cells.layout(ids, across=axes)
        self.shape: Shape = ids.shape
        self.reduced = tuple(1 if axis in axes else size for axis, size in enumerate(ids.shape))
        self.x = builder.matrices(0, self.layout)

    def step(
        self,
        part: str,
        equation: str,
        make: Callable[..., Expr],
        *operands: list[Block] | list[Expr],
        tensor: str = "",
        style: Style = "number",
    ) -> list[Block]:
        """A block for each matrix, from its own operands. By default it is a step inside."""
        exprs = [make(*own) for own in zip(*operands, strict=True)]
        is_column = exprs[0].shape != self.x[0].shape
        cuts = self.layout.cuts(self.reduced if is_column else self.shape)
        return self._builder.add(part, equation, exprs, tensor or part, cuts, style=style)


def reduction(builder: Builder) -> None:
    node = builder.node
    result = node.outputs[0]
    axes = _reduced_axes(builder)
    if not axes:
        builder.tensors[result] = builder.operand(0).reshape(builder.shape(result))
        return
    rows = Rows(builder, axes)
    function, part, equation = _REDUCTIONS[node.op]
    if node.op == "ReduceMean" and builder.style(result) == "integer":
        raise node.refusal("takes the mean of whole numbers. Cast them to float first.")
    if node.op in ("ReduceMax", "ReduceMin") and node.inputs[0] in builder.masked:
        builder.masked.add(result)
    exprs = [function(x) for x in rows.x]
    layout = rows.layout
    if isinstance(rows.x[0], Transpose):  # it runs down a block's columns, and so gives a row
        exprs = [expr.T for expr in exprs]
        layout = Layout(layout.apart, layout.across, layout.down)
        equation = equation.replace("ⱼ Xᵢⱼ", "ᵢ Xᵢⱼ").replace("yᵢ", "yⱼ")
    builder.result(part, equation, exprs, layout, rows.reduced)


def _reduced_axes(builder: Builder) -> tuple[int, ...]:
    node = builder.node
    every = tuple(range(len(builder.shape(node.inputs[0]))))
    if node.op.startswith("Global"):
        return every[2:]
    if node.op.startswith("Arg"):
        return (node.attributes["axis"],)
    axes = node.attributes.get("axes", [])
    if node.operand(1):
        axes = builder.network.constant(node.inputs[1]).ravel().tolist()
    return tuple(axes) or (() if node.attributes.get("noop_with_empty_axes") else every)


def softmax(builder: Builder) -> None:
    node = builder.node
    rows = Rows(builder, (node.attributes["axis"],))
    x = rows.x
    style = builder.style(node.inputs[0])
    largest = rows.step("max", "mᵢ = maxⱼ Sᵢⱼ", row_max, x, style=style)
    exp = rows.step("exp", "eᵢⱼ = exp(Sᵢⱼ − mᵢ)", lambda x, m: EXP(x - m), x, largest)
    total = rows.step("sum", "sᵢ = Σⱼ eᵢⱼ", row_sum, exp)
    builder.row_maxima[node.outputs[0]] = largest
    result = partial(rows.step, tensor="result 0")
    if node.op == "LogSoftmax":
        equation = "Yᵢⱼ = Sᵢⱼ − mᵢ − ln sᵢ"
        result("logprobs", equation, lambda x, m, s: x - m - LN(s), x, largest, total, style=style)
        return
    if builder.leads_to(node.outputs[0], "MatMul"):
        shares = result("pattern", "αᵢⱼ = eᵢⱼ / sᵢ", Expr.__truediv__, exp, total, style="heat")
    else:
        equation = "Pᵢⱼ = eᵢⱼ / sᵢ"
        shares = result("probs", equation, Expr.__truediv__, exp, total, style="probability")
    for p, scores, *steps in zip(shares, x, largest, exp, total, strict=True):
        builder.scope.graph.rules[p] = softmax_rule(scores, steps, p)


def norm(builder: Builder) -> None:
    node = builder.node
    rank = len(builder.shape(node.inputs[0]))
    per_channel = node.op == "InstanceNormalization"
    rows = Rows(builder, tuple(range(2 if per_channel else node.attributes["axis"] % rank, rank)))
    x = rows.x
    eps = Named("ε", node.attributes["epsilon"])
    if node.op == "RMSNormalization":
        square = rows.step(
            "square", "r = mean(X²)", lambda x: row_sum_of_squares(x) / x.cols.size, x
        )
        equation = "X̂ = X / √(r + ε)"
        unit = rows.step("unit", equation, lambda x, r: x / SQRT(r + eps), x, square)
    else:
        mean = rows.step("mean", "μ = mean(X)", row_mean, x)
        variance = rows.step("variance", "σ² = mean((X − μ)²)", row_variance, x)
        equation = "X̂ = (X − μ) / √(σ² + ε)"
        unit = rows.step(
            "unit", equation, lambda x, m, v: (x - m) / SQRT(v + eps), x, mean, variance
        )
        if any(node.outputs[1:2]):  # a LayerNormalization may give these out too
            builder.bind(node.outputs[1], mean, rows.layout.cuts(rows.reduced))
        if any(node.outputs[2:]):
            equation = "y = 1 / √(σ² + ε)"
            rows.step("step", equation, lambda v: 1 / SQRT(v + eps), variance, tensor="result 2")

    def learned(place: int) -> list[Expr]:
        """The gain or the bias, for each matrix."""
        ids = builder.operand(place)
        ids = ids.reshape(-1, *[1] * (rank - 2)) if per_channel else ids
        pieces = rows.layout.pieces(np.broadcast_to(ids, rows.shape))
        return [builder.cells.least_matrix(piece) for piece in pieces]

    result = partial(rows.step, "norm", tensor="result 0")
    if node.operand(2):
        result("Y = X̂ ⊙ γ + β", lambda u, g, b: u * g + b, unit, learned(1), learned(2))
    else:
        result("Y = X̂ ⊙ γ", Expr.__mul__, unit, learned(1))
