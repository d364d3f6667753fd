"""Which edits a new workbook will lack, because they are to neither an input nor a weight."""

import re
from collections.abc import Iterator
from functools import cache

import numpy as np

from xlsxformer.carry.contents import Contents, typed
from xlsxformer.graph.blocks import Block, Graph
from xlsxformer.graph.evaluate import evaluate
from xlsxformer.graph.expr import Array, Expr
from xlsxformer.workbook.format import PROSE_KEYS
from xlsxformer.workbook.read import Book, CellError

_OUR_TAB = re.compile(r"\d{2,} .+")
_TOLERANCE = 1e-7


def changed_blocks(contents: Contents, graph: Graph) -> Iterator[str]:
    """The tables that were changed, and the results that do not follow from what they read.

    Each result is worked out from the workbook's own values, so one edit names one block.
    """
    ours = evaluate(graph)

    @cache
    def theirs(block: Block) -> Array | None:
        """None where the workbook lacks the block, or has an error or a text out of place."""
        cells = contents.upright(block.name, block.shape) if block.name in contents else None
        if cells is None or any(isinstance(cell, CellError) for cell in _objects(cells)):
            return None
        if ours[block.name].dtype == object:
            return cells.astype(object)
        return None if any(isinstance(x, str) for x in _objects(cells)) else cells.astype(float)

    def value(expr: Expr) -> Array:
        if isinstance(expr, Block) and expr.bands:
            found = theirs(expr)
            return ours[expr.name] if found is None else found
        return expr.value(*map(value, expr.operands))

    # The first release, which stored no prose, had other words and other tables.
    same_words = bool(PROSE_KEYS & contents.book.spec.model_fields_set)
    spoilt = False  # an error spreads, so only the first is anyone's doing
    for block in graph.blocks.values():
        name = block.name
        if block.role == "table" and name in contents and same_words:
            cells = contents.upright(name, block.shape)
            if cells is None or not _agree(cells, block.value()):
                yield name
        elif block.bands and name in contents:
            cells = theirs(block)
            if not contents.book.live(name).any() or not contents.book.has_formula(name).all():
                if _reads_cells(block.expr):
                    yield name
            elif cells is None:
                yield from [] if spoilt else [name]
                spoilt = True
            elif not spoilt and (same_words or cells.dtype != object):
                try:
                    with np.errstate(all="ignore"):
                        expected = value(block.expr)
                except (ArithmeticError, LookupError, TypeError, ValueError):
                    continue  # it reads a block that was changed beyond its use
                if not _agree(cells, expected):
                    yield name


def answered_blocks(book: Book) -> Iterator[str]:
    """The blocks of an exercise that the student has begun."""
    for name in filter(book.areas.__contains__, book.spec.exercise):
        if book.has_formula(name).any() or (book.stored(name).astype(object) != "").any():
            yield name


def added_sheets(book: Book, graph: Graph) -> list[str]:
    ticks = bool(book.spec.exercise)  # an exercise has blocks that the model's graph lacks
    ours = {area.sheet for name, area in book.areas.items() if name in graph or ticks}
    return [title for title in book.sheets if title not in ours and not _OUR_TAB.fullmatch(title)]


def _reads_cells(expr: Expr) -> bool:
    return isinstance(expr, Block) or any(map(_reads_cells, expr.operands))


def _objects(cells: Array) -> list[object]:
    return cells.ravel().tolist() if cells.dtype == object else []


def _agree(cells: Array, expected: Array) -> bool:
    expected = np.broadcast_to(expected, cells.shape)
    if object not in (cells.dtype, expected.dtype):
        return np.allclose(cells, expected, rtol=_TOLERANCE, atol=_TOLERANCE)
    return all(map(_same, cells.ravel().tolist(), expected.ravel().tolist()))


def _same(cell: object, expected: object) -> bool:
    if isinstance(cell, float) and isinstance(expected, int | float):
        return abs(cell - expected) <= _TOLERANCE * (1 + abs(expected))
    return not isinstance(cell, CellError) and typed(cell) == typed(expected)
