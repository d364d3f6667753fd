"""Primitives for cells that a student may have broken, or has yet to fill.

Here NaN stands for a blank or an error value.
"""

from dataclasses import replace

import numpy as np

from xlsxformer.graph.axes import ONE
from xlsxformer.graph.expr import Array, Expr, Function
from xlsxformer.graph.formula import Fragment, Window
from xlsxformer.graph.functions import IF
from xlsxformer.graph.reductions import as_range

IFERROR = Function("IFERROR({0},{1})", lambda x, otherwise: IF.value(np.isnan(x), otherwise, x))
ISNUMBER = Function("ISNUMBER({0})", np.isfinite)
# Unlike IF, this keeps a matrix in one formula. Its test is a single cell.
ONCE = replace(IF, per_cell=False)


class Count(Expr):
    """How many cells of a block of numbers hold a number or, with "COUNTA", anything."""

    def __init__(self, x: Expr, function: str = "COUNT") -> None:
        super().__init__(ONE, ONE, x)
        self.function = function

    def value(self, *operands: Array) -> Array:
        return np.array([[np.isfinite(operands[0]).sum()]], float)

    def formula(self, window: Window) -> Fragment:
        cells, _ = as_range(self.operands[0], window.whole(self.operands[0].shape))
        return Fragment(f"{self.function}({cells.text})")
