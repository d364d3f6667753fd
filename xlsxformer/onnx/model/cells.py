"""Tensors as arrays of cell ids, so that a Reshape or a Transpose costs no formula.

Every cell of every block has an id from 1, and every fixed number one from 0 down. Moving a
tensor's elements is moving their ids. Where formulas need a matrix of them, that is turned back
into a slice of a block if it is one.
"""

from bisect import bisect_right
from collections.abc import Callable
from math import prod
from typing import NamedTuple

import numpy as np

from xlsxformer.graph.blocks import Block
from xlsxformer.graph.expr import Axis, Expr, broadcast
from xlsxformer.graph.rearranging import Rearranged
from xlsxformer.onnx.contents import Cut
from xlsxformer.onnx.spec import Array, Shape

ZERO = 0  # the id of the number 0, so that padding a tensor of ids pads the tensor


class Layout(NamedTuple):
    """How a tensor is cut into blocks: each of its axes is in one of these."""

    apart: tuple[int, ...]  # there is a block for each entry of these, such as the heads
    down: tuple[int, ...]
    across: tuple[int, ...]

    def pieces(self, tensor: Array) -> Array:
        """[blocks, rows, columns]"""
        sizes = [prod(tensor.shape[axis] for axis in axes) for axes in self]
        return tensor.transpose(self.apart + self.down + self.across).reshape(sizes)

    def cuts(self, shape: Shape) -> list[Cut]:
        places = np.arange(prod(shape)).reshape(shape)
        places = places.transpose(self.apart + self.down + self.across)
        entries = np.ndindex(places.shape[: len(self.apart)])
        return [Cut.of(places[(*entry, ...)], len(self.down)) for entry in entries]


def row_major(rank: int) -> Layout:
    """One block, with the last axis across."""
    axes = tuple(range(rank))
    return Layout((), axes[:-1], axes[-1:])


def unrepeated(ids: Array) -> Array:
    """A matrix with one row if all are the same, and likewise with one column."""
    if (ids[-1] == ids[0]).all() and (ids == ids[:1]).all():
        ids = ids[:1]
    if (ids[:, -1] == ids[:, 0]).all() and (ids == ids[:, :1]).all():
        ids = ids[:, :1]
    return ids


class Cells:
    """`table` gives a block that holds a matrix of fixed numbers, for a purpose or for ""."""

    def __init__(self, table: Callable[[Array, str], Block]) -> None:
        self._table = table
        self._blocks: list[Block] = []
        self._starts = [1]  # the first id of each block, and of the next one
        self._numbers = {0.0: ZERO}

    def ids_of(self, block: Block) -> Array:
        if block not in self._blocks:
            self._blocks.append(block)
            self._starts.append(self._starts[-1] + prod(block.shape))
        at = self._blocks.index(block)
        return np.arange(*self._starts[at : at + 2], dtype=np.int32).reshape(block.shape)

    def fixed(self, numbers: Array) -> Array:
        """The ids of these numbers."""
        distinct, places = np.unique(numbers.astype(float), return_inverse=True)
        ids = [self._numbers.setdefault(x, -len(self._numbers)) for x in distinct.tolist()]
        return np.asarray(np.array(ids, np.int32)[places]).reshape(numbers.shape)

    def numbers(self, ids: Array) -> Array:
        """The fixed numbers that have these ids."""
        return np.asarray(np.array(list(self._numbers))[-ids])

    def block_at(self, cell: int) -> Block | None:
        return self._blocks[bisect_right(self._starts, cell) - 1] if cell > ZERO else None

    def matrix(self, ids: Array) -> Expr:
        """An expression for a matrix of ids."""
        least = self.least_matrix(ids)
        rows = least.rows if least.rows.size == len(ids) else Axis("row", len(ids))
        cols = least.cols if least.cols.size == ids.shape[1] else Axis("column", ids.shape[1])
        return broadcast(least, rows, cols)

    def least_matrix(self, ids: Array) -> Expr:
        """Like `matrix`, but a row or column that is repeated is there once."""
        ids = unrepeated(ids)
        return self.rectangle(ids) or self._rearranged(ids)

    def rectangle(self, ids: Array) -> Expr | None:
        """The part of one block that the ids are, upright or transposed, if they are one.

        Fixed numbers always are: they get a table.
        """
        if ids.max() <= ZERO:
            return self._table(self.numbers(ids), "")
        block = self.block_at(int(ids[0, 0]))
        if not block:
            return None
        _, top, left = self._locate(ids[:1, 0]).ravel().tolist()
        for is_turned, part in ((False, ids), (True, ids.T)):
            rows, cols = part.shape
            if top + rows > block.rows.size or left + cols > block.cols.size:
                continue
            firsts = ids[0, 0] + block.cols.size * np.arange(rows, dtype=np.int32)
            if (part == firsts[:, None] + np.arange(cols, dtype=np.int32)).all():
                found = block[top : top + rows, left : left + cols]
                return found.T if is_turned else found
        return None

    def layout(self, ids: Array, across: tuple[int, ...] | None = None) -> Layout:
        """The way to cut a tensor that follows the blocks in which its cells lie.

        With `across`, those axes are the columns in any case.
        """
        steps = self._steps(ids)
        free = [axis for axis in steps if axis not in (across or ())]
        last_two = [axis for axis in free if axis >= ids.ndim - 2]
        along_rows = [axis for axis in free if steps[axis] == (0, 1)][-1:]
        is_turned = across is not None and not any(steps.get(x) == (0, 1) for x in across)
        down: list[int] = []
        while True:  # each axis steps over all the rows of those that were found before it
            size = prod(ids.shape[axis] for axis in down)
            outer = [axis for axis in free if steps[axis] == (size, 0) and axis not in down]
            if not outer:
                break
            down.insert(0, outer[0])
        if is_turned and not down:
            down = along_rows
        if across is None:
            across = tuple(along_rows or [axis for axis in last_two if axis not in down][-1:])
        down = down or [axis for axis in last_two if axis not in across][-1:]
        apart = [axis for axis in range(ids.ndim) if axis not in (*down, *across)]
        return Layout(tuple(apart), tuple(down), across)

    def _steps(self, ids: Array) -> dict[int, tuple[int, int] | None]:
        """For each axis, the rows and columns from a cell to the next; None out of its block.

        They are taken in the middle, because the edges may be padding.
        """
        middle = [size // 2 for size in ids.shape]
        steps = {}
        for axis in (axis for axis, size in enumerate(ids.shape) if size > 1):
            line = ids[(*middle[:axis], slice(None), *middle[axis + 1 :])]
            pair = line[middle[axis] - 1 : middle[axis] + 1]
            block, down, right = np.diff(self._locate(pair)).ravel().tolist()
            steps[axis] = (down, right) if pair.min() > ZERO and not block else None
        return steps

    def _locate(self, ids: Array) -> Array:
        """[3, ...]: the block of each id, and its row and column there."""
        starts = np.array(self._starts, np.int32)
        blocks = (np.searchsorted(starts, ids, "right") - 1).clip(0).astype(np.int32)
        widths = np.array([block.cols.size for block in self._blocks] or [1], np.int32)
        return np.stack([blocks, *np.divmod(ids - starts[blocks], widths[blocks])])

    def _rearranged(self, ids: Array) -> Expr:
        if (is_fixed := ids <= ZERO).any():  # a formula reads even these from cells
            distinct, places = np.unique(ids[is_fixed], return_inverse=True)
            ids = ids.copy()
            filling = self._table(self.numbers(distinct)[None], "filling")
            ids[is_fixed] = self.ids_of(filling)[0, places]
        origins = self._locate(ids)
        used, numbers = np.unique(origins[0], return_inverse=True)
        origins[0] = numbers.reshape(ids.shape)
        sources = [self._blocks[at] for at in used]
        rows = Axis("row", len(ids))
        first = self.rectangle(ids[:, :1]) if ids[:, 0].min() > ZERO else None
        if first and first.rows.size > 1:
            rows = first.rows
        return Rearranged(rows, Axis("column", ids.shape[1]), sources, origins)
