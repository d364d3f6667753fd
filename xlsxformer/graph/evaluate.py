"""The values of a graph, by NumPy: a workbook's cached values, or one step of training."""

from collections.abc import Iterable, Mapping

import numpy as np

from xlsxformer.graph.blocks import Block, Graph, blocks_in
from xlsxformer.graph.expr import Array, Elementwise, Expr
from xlsxformer.graph.functions import ARRAY_IF

Bands = list[tuple[Block, Expr]]


def evaluate(graph: Graph) -> dict[str, Array]:
    """The value of every result, by name."""
    return run(graph.order, {})


def needed(graph: Graph, wanted: Iterable[str]) -> Bands:
    """The bands that the blocks of these names depend on, in an order that computes them."""
    names = set(wanted)
    bands = []
    for block, band in reversed(graph.order):
        if block.name in names:
            names.update(used.name for used in blocks_in(band))
            bands.append((block, band))
    return bands[::-1]


def value_of(expr: Expr, known: Mapping[str, Array]) -> Array:
    """The expression's value, given the values of the results that it reads, by name."""
    if isinstance(expr, Block) and expr.name in known:
        return known[expr.name]
    if isinstance(expr, Elementwise) and expr.function is ARRAY_IF:
        return _chosen(expr, known)
    return expr.value(*[value_of(operand, known) for operand in expr.operands])


def _chosen(choice: Expr, known: Mapping[str, Array]) -> Array:
    """As in a sheet, a test of one cell spares the work of the branch that it does not pick."""
    condition, yes, no = choice.operands
    test = value_of(condition, known)
    if test.shape == (1, 1) and yes.shape == no.shape:
        return value_of(yes if test.item() else no, known)
    return choice.value(test, value_of(yes, known), value_of(no, known))


def run(bands: Bands, given: Mapping[str, Array]) -> dict[str, Array]:
    """Compute the bands in turn. Given values replace a block's own and may be batches."""
    values = dict(given)
    with np.errstate(all="ignore"):  # the branch of an IF that a sheet would skip may fail
        for block, band in bands:
            rows = value_of(band, values)
            rows = rows if rows.dtype == object else rows.astype(float, copy=False)
            above = values.get(block.name)
            values[block.name] = rows if above is None else np.concatenate([above, rows], axis=-2)
    return values
