"""Primitives for cells that a student may have broken, or has yet to fill.

Here NaN stands for a blank or an error value.
"""

from dataclasses import replace

import numpy as np

from xlsxformer.graph.expr import Expr, Function
from xlsxformer.graph.functions import IF
from xlsxformer.graph.reductions import Search

IFERROR = Function("IFERROR({0},{1})", lambda x, otherwise: IF.value(np.isnan(x), otherwise, x))
ISNUMBER = Function("ISNUMBER({0})", np.isfinite)
# Unlike IF, this keeps a matrix in one formula. Its test is one cell, or has its shape.
ONCE = replace(IF, per_cell=False)


def Count(x: Expr, function: str = "COUNT") -> Expr:
    """How many cells of a block of numbers hold a number or, with "COUNTA", anything."""
    return Search(
        function + "({0})", ("all",), lambda x: np.full((1, 1), np.isfinite(x).sum(), float)
    )(x)
