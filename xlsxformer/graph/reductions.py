"""Primitives that read whole ranges, such as the sum of each row or of a matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from xlsxformer.graph.expr import ONE, Array, Expr, Operand, as_expr, broadcast
from xlsxformer.graph.formula import ATOM, Fragment, GraphError, Split, Window

GradientOfOne = Callable[[Expr, Expr], Expr | None]


def as_range(x: Expr, window: Window) -> tuple[Fragment, bool]:
    """The formula for cells that a function takes either way round, and whether it is flipped."""
    try:
        upright = x.formula(window._replace(flipped=False))
        if "TRANSPOSE(" not in upright.text:
            return upright, False
        flipped = x.formula(window._replace(flipped=True))
    except Split:
        raise GraphError("an argument takes several formulas: make it a block") from None
    return (flipped, True) if len(flipped.text) < len(upright.text) else (upright, False)


@dataclass(frozen=True)
class RangeFunction:
    """A sheet function that reads ranges, and gives one result for each of a matrix of keys."""

    template: str
    # What it takes of each operand: "all" of it, the "row" of the result, or one "key".
    takes: tuple[Literal["all", "row", "key"], ...]
    value: Callable[..., Array]
    binds: int = ATOM
    per_cell: bool = True  # false where every engine takes an array of keys
    array: bool = False  # true where it computes with a whole range
    # For a function of one operand: (grad, x) -> the gradient of x, before broadcasting.
    gradient: GradientOfOne | None = None

    def __call__(self, *operands: Operand) -> Expr:
        return RangeCall(self, *map(as_expr, operands))


class RangeCall(Expr):
    """A `RangeFunction` applied to its operands."""

    def __init__(self, function: RangeFunction, *operands: Expr) -> None:
        first: dict[str, Expr] = {}  # the first operand that is taken in each way
        for takes, operand in zip(function.takes, operands, strict=True):
            first.setdefault(takes, operand)
        keys = first.get("key")
        along = first.get("row") or keys
        super().__init__(along.rows if along else ONE, keys.cols if keys else ONE, *operands)
        self.function = function

    def value(self, *operands: Array) -> Array:
        return np.asarray(self.function.value(*operands))

    def formula(self, window: Window) -> Fragment:
        def part(takes: str, x: Expr) -> Fragment:
            if takes == "key":
                return x.formula(window.broadcast_from(x.shape))
            if takes == "all":
                return as_range(x, window.whole(x.shape))[0]
            return as_range(x, window.over(cols=range(x.cols.size)))[0]

        function = self.function
        if function.per_cell:
            window.need_one_cell()
        parts = list(map(part, function.takes, self.operands))
        array = function.array or any(x.array for x in parts)
        return Fragment(function.template.format(*(x.text for x in parts)), function.binds, array)

    def gradient(self, grad: Expr, operand: int) -> Expr | None:
        if self.function.gradient is None:
            raise GraphError(f"{self.function.template} has no gradient rule")
        x = self.operands[0]
        flows = self.function.gradient(grad, x)
        return None if flows is None else broadcast(flows, x.rows, x.cols)


def Reduction(
    template: str,
    value: Callable[..., Array],
    gradient: GradientOfOne | None = None,
    binds: int = ATOM,
) -> RangeFunction:
    """A sheet function that makes one number of each row. `value` is called like `np.sum`."""
    of_rows = partial(value, axis=-1, keepdims=True)
    return RangeFunction(template, ("row",), of_rows, binds, gradient=gradient)


row_sum = Reduction("SUM({0})", np.sum, lambda g, x: g)
# The sum and the largest of all elements.
Total = RangeFunction(
    "SUM({0})", ("all",), partial(np.sum, axis=(-2, -1), keepdims=True), gradient=lambda g, x: g
)
Maximum = RangeFunction("MAX({0})", ("all",), partial(np.max, axis=(-2, -1), keepdims=True))


def Count(x: Expr, function: str = "COUNT") -> Expr:
    """How many cells of a block of numbers hold a number or, with "COUNTA", anything."""

    def count(cells: Array) -> Array:
        return np.full((1, 1), np.isfinite(cells).sum(), float)  # NaN stands for a blank

    return RangeFunction(function + "({0})", ("all",), count)(x)
