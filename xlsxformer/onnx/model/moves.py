"""Operators that move numbers about. Only one whose indices are live needs formulas."""

from math import prod

import numpy as np

from xlsxformer.graph.blocks import blocks_in
from xlsxformer.graph.expr import Axis, Expr, beside
from xlsxformer.graph.lookups import Lookup, Pick
from xlsxformer.onnx import operators
from xlsxformer.onnx.evaluator import run_node
from xlsxformer.onnx.model.builder import Builder
from xlsxformer.onnx.model.cells import Layout, row_major
from xlsxformer.onnx.spec import Array


def move(builder: Builder) -> None:
    """The operator itself, run on the ids of cells in place of their numbers."""
    node = builder.node
    settings = operators.SETTINGS.get(node.op, ())
    if node.op in operators.LOOKUPS:
        if not builder.is_fixed(node.inputs[1]):
            return _look_up(builder) if node.op == "Gather" else _pick(builder)
        settings = (1,)

    def operand(place: int, name: str) -> Array:
        if place in settings:
            return builder.network.constant(name)
        ids = builder.read(name)
        return ids.astype(float) if node.op == "Resize" else ids

    operands = [operand(place, x) if x else None for place, x in enumerate(node.inputs)]
    try:
        results = run_node(node, operands)
    except (IndexError, ValueError, TypeError, RuntimeError):
        raise node.refusal("reaches outside its operand. Use smaller inputs.") from None
    for name, ids in zip(node.outputs, results, strict=True):
        builder.tensors[name] = ids.astype(np.int32, copy=False).reshape(builder.shape(name))
    if builder.masked.intersection(node.inputs):
        builder.masked.update(node.outputs)
    if node.op == "Gather" and builder.is_weight(node.inputs[0]):
        # A reader looks for the fixed rows of a table, such as those of the positions.
        rows = builder.tensors[node.outputs[0]]
        builder.copy("rows", "E = W[id]", rows, row_major(rows.ndim), "result 0")
    if node.op == "Concat" and node.attributes["axis"] not in (-1, len(results[0].shape) - 1):
        _show_joined(builder)
    return None


def _show_joined(builder: Builder) -> None:
    """Rows that are put together, such as a class token and the patches."""
    ids = builder.tensors[builder.node.outputs[0]]
    if np.count_nonzero([prod(builder.shape(x)) for x in builder.node.inputs]) > 1:
        layout = builder.cells.layout(ids)
        joined = [builder.cells.matrix(piece) for piece in layout.pieces(ids)]
        source = ", ".join(block.any_head for block in blocks_in(joined[0]))
        builder.result("joined", "Y = [X ; Z]", joined, layout, ids.shape, source=source)


def _from_zero(builder: Builder, ids: Expr, size: int) -> Expr:
    """ONNX counts a negative index from the end."""
    return ids if builder.never_negative.issuperset(blocks_in(ids)) else ids + size * (ids < 0)


def _look_up(builder: Builder) -> None:
    """Gather: a row of the table for each id."""
    node = builder.node
    shape = builder.shape(node.inputs[0])
    axis = node.attributes["axis"] % len(shape)
    count = prod(builder.shape(node.inputs[1]))
    before = prod(shape[:axis])
    after = prod(shape[axis + 1 :])
    builder.check_room("formulas", before * count * after)
    layout = Layout((), (1,), (0, 2))
    (table,) = builder.matrices(0, layout, (before, shape[axis], after))
    ids = builder.cells.matrix(builder.operand(1).reshape(count, 1))
    rows = ids.rows if ids.rows.labels else Axis("position", count)
    found = Lookup(table, _from_zero(builder, ids, shape[axis]))
    builder.result("lookup", "E = W[id]", [found], layout, (before, count, after), rows=rows)


def _pick(builder: Builder) -> None:
    """GatherElements: from each row, the entries that the same row of the indices names."""
    node = builder.node
    shape = builder.shape(node.inputs[0])
    wanted = builder.shape(node.inputs[1])
    axis = node.attributes["axis"] % len(shape)
    others = tuple(x for x in range(len(shape)) if x != axis)
    if any(shape[x] != wanted[x] for x in others):
        raise node.refusal("picks from only a part of its operand. Slice that part out first.")
    builder.check_room("formulas", prod(wanted))
    layout = Layout((), others, (axis,))
    (x,) = builder.matrices(0, layout)
    (ids,) = builder.matrices(1, layout)
    columns = [_from_zero(builder, ids[:, col], shape[axis]) for col in range(wanted[axis])]
    picked = beside([Pick(x, column) for column in columns])
    builder.result("picked", "Yᵢⱼ = X[i, idᵢⱼ]", [picked], layout, wanted)
