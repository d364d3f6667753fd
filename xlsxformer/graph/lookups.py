"""Primitives that fetch cells by a computed index. Indices count from 0.

Each cell gets a formula of its own, because INDEX over an array of indices is not portable.
"""

import numpy as np

from xlsxformer.graph.axes import ONE, Axis
from xlsxformer.graph.expr import Array, Expr
from xlsxformer.graph.formula import SUM, Fragment, GraphError, Window, literal
from xlsxformer.graph.functions import indicator
from xlsxformer.graph.joins import below
from xlsxformer.graph.reductions import Search, Total, as_range


class Index(Expr):
    """The column 0, 1, 2, ... along an axis. Each row's formula has its number written in."""

    def __init__(self, axis: Axis, first: int = 0) -> None:
        super().__init__(axis, ONE)
        self.first = first

    def value(self, *operands: Array) -> Array:
        return np.arange(self.first, self.first + self.rows.size, dtype=float)[:, None]

    def formula(self, window: Window) -> Fragment:
        window.need_one_row()
        return literal(self.first + window.rows.start)


def _cell(index: Expr, window: Window) -> Fragment:
    return index.formula(window.broadcast_from(index.shape))


def _fetch(table: Expr, window: Window, index: Fragment, col: int) -> Fragment:
    """The cell of the table in a computed row and a fixed column."""
    cells, flipped = as_range(table, window.whole(table.shape))
    if table.shape == (1, 1):  # INDEX of a single cell is #REF! in Gnumeric
        return cells
    row = f"{index.inside(SUM)}+1".removesuffix("-1+1")
    position = (col + 1, row) if flipped else (row, col + 1)
    return Fragment(
        f"INDEX({cells.text},{position[0]},{position[1]})", array=cells.array or index.array
    )


def _inside(indices: Array, size: int) -> Array:
    """NumPy computes both branches of an IF, so an index that the IF guards may be astray."""
    return np.asarray(np.clip(indices.astype(int), 0, size - 1))


class Lookup(Expr):
    """A row of the table for each of a column of ids; or, of a one-column table, an entry
    for each of a matrix of ids."""

    def __init__(self, table: Expr, ids: Expr) -> None:
        if table.cols.size > 1 and ids.cols.size > 1:
            raise GraphError(f"cannot look up {ids.shape} ids in a {table.shape} table")
        super().__init__(ids.rows, table.cols if ids.cols.size == 1 else ids.cols, table, ids)

    def value(self, *operands: Array) -> Array:
        table, ids = operands
        found = table[_inside(ids, len(table))]
        return np.asarray(found.reshape(*ids.shape[:-1], -1))

    def formula(self, window: Window) -> Fragment:
        window.need_one_cell()
        table, ids = self.operands
        col = window.broadcast_from(table.shape).cols.start
        return _fetch(table, window, _cell(ids, window), col)

    def gradient(self, grad: Expr, operand: int) -> Expr:
        """Each row of the table collects the gradient of the places that fetched it."""
        table, ids = self.operands
        if ids.cols.size == 1:
            return indicator(Index(table.rows).equals(ids.T)) @ grad
        return below([Total(ids.equals(row) * grad) for row in range(table.rows.size)])


class Pick(Expr):
    """From each row of `x`, the entries in the columns that the same row of `ids` names."""

    def __init__(self, x: Expr, ids: Expr) -> None:
        super().__init__(x.rows, ids.cols, x, ids)

    def value(self, *operands: Array) -> Array:
        x, ids = operands
        ids = np.broadcast_to(ids, x.shape[:-1] + ids.shape[-1:])
        return np.take_along_axis(x, _inside(ids, x.shape[-1]), axis=-1)

    def formula(self, window: Window) -> Fragment:
        window.need_one_cell()
        x, ids = self.operands
        return _fetch(x.T, window, _cell(ids, window), window.rows.start)

    def gradient(self, grad: Expr, operand: int) -> Expr:
        x, ids = self.operands
        return ids.equals(Index(x.cols).T) * grad


def _largest(x: Array, ranks: Array) -> Array:
    ranks = np.broadcast_to(ranks, x.shape[:-1] + ranks.shape[-1:])
    return np.take_along_axis(np.sort(x), -ranks.astype(int), axis=-1)


def _located(x: Array, wanted: Array) -> Array:
    return np.asarray((x[..., None, :] == wanted[..., None]).argmax(axis=-1))


# From each row of `x`, the k-th largest number, for each k of `ranks` (1 is the maximum).
Largest = Search("LARGE({0},{1})", ("row", "key"), _largest)
# For each number in a row of `wanted`, the first column that holds it in that row of `x`.
Locate = Search("MATCH({1},{0},0)-1", ("row", "key"), _located, SUM)
