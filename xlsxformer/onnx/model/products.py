"""MatMul and Gemm as MMULT: one for a layer of weights, and one for each head of an attention."""

from dataclasses import replace
from math import prod

import numpy as np

from xlsxformer.graph.expr import Axis, Expr
from xlsxformer.onnx.model.builder import Builder
from xlsxformer.onnx.model.cells import Layout, row_major
from xlsxformer.onnx.spec import Node, Shape


def matmul(builder: Builder) -> None:
    node = builder.node
    left, right = map(builder.shape, node.inputs)
    left = left if len(left) > 1 else (1, *left)
    right = right if len(right) > 1 else (*right, 1)
    is_learned = [_is_learned(builder, place) for place in range(2)]
    if prod(right[:-2]) == 1 and any(is_learned):
        _layer(builder, left, right[-2:], is_learned[1])
    else:
        _products(builder, left, right)


def _is_learned(builder: Builder, place: int) -> bool:
    """Whether an operand does not follow from the input."""
    block = builder.cells.block_at(int(builder.operand(place).flat[0]))
    return not block or block.role == "weight" or block.address.aspect == "new_w"


def _layer(builder: Builder, left: Shape, right: Shape, has_weights: bool) -> None:
    """Every row is multiplied by one matrix. A bias that is added next joins the same block."""
    layout = builder.cells.layout(builder.operand(0).reshape(left), across=(len(left) - 1,))
    xs = builder.matrices(0, layout, left)
    (w,) = builder.matrices(1, row_major(2), right)
    products = [x @ w for x in xs]
    equation = "Y = X·W"
    if found := _bias_after(builder, right[1]):
        builder.node, name = found  # the blocks hold the result of the Add
        bias = builder.cells.matrix(builder.read(name).reshape(1, -1))
        products = [product + bias for product in products]
        equation += " + b"
    part = "linear" if has_weights else "product"
    builder.result(part, equation, products, layout, (*left[:-1], right[1]))


def _bias_after(builder: Builder, columns: int) -> tuple[Node, str] | None:
    result = builder.node.outputs[0]
    reader = builder.sole_reader(result)
    if not reader or reader.op != "Add" or reader.module != builder.node.module:
        return None
    (other,) = set(reader.inputs) - {result}
    is_row = builder.shape(other) == (columns,) == builder.shape(result)[-1:]
    return (reader, other) if is_row and builder.is_weight(other) else None


def _products(builder: Builder, left: Shape, right: Shape) -> None:
    """A product for each entry of the leading axes."""
    first = builder.cells.block_at(int(builder.operand(0).flat[0]))
    part = "product"
    equation = "Y = A·B"
    shown = ("", "")
    if first and first.caption.kind in ("pattern", "guarded"):
        part = "z"
        equation = "Z = α·V"
        shown = ("", "v")
    elif is_attention(builder, builder.node):
        part = "scores"
        equation = "S = Q·Kᵀ"
        shown = ("q", "kt")

    batch = np.broadcast_shapes(left[:-2], right[:-2])
    builder.check_room("blocks", prod(batch))
    factors: list[list[Expr]] = []
    for place, shape in enumerate((left, right)):
        matrices = builder.matrices(place, _by_matrix(len(shape)), shape, shown[place])
        numbers = np.broadcast_to(np.arange(len(matrices)).reshape(shape[:-2]), batch)
        factors.append([matrices[number] for number in numbers.flat])
    products = [a @ b for a, b in zip(*factors, strict=True)]
    shape = (*batch, left[-2], right[-1])
    rows = products[0].rows
    cols = products[0].cols
    if part == "scores":
        rows = _over_tokens(rows, "query")
        cols = _over_tokens(cols, "key")
    builder.result(part, equation, products, _by_matrix(len(shape)), shape, rows=rows, cols=cols)


def is_attention(builder: Builder, node: Node) -> bool:
    """Whether a product's result goes through a softmax into another product."""
    softmax = builder.leads_to(node.outputs[0], "Softmax")
    return bool(softmax and builder.leads_to(softmax.outputs[0], "MatMul"))


def _over_tokens(axis: Axis, name: str) -> Axis:
    return replace(axis, name=name) if axis.labels else Axis(name, axis.size, first=axis.first)


def _by_matrix(rank: int) -> Layout:
    return Layout(tuple(range(rank - 2)), (rank - 2,), (rank - 1,))


def gemm(builder: Builder) -> None:
    node = builder.node
    attributes = node.attributes
    layouts = row_major(2), Layout((), (1,), (0,))
    (x,) = builder.matrices(0, layouts[bool(attributes["transA"])])
    (w,) = builder.matrices(1, layouts[bool(attributes["transB"])])
    product, equation = _times(attributes["alpha"], x @ w, "X·W")
    shape = builder.shape(node.outputs[0])
    if node.operand(2):
        bias = builder.cells.least_matrix(np.broadcast_to(builder.operand(2), shape))
        bias, symbol = _times(attributes["beta"], bias, "b")
        product += bias
        equation += f" + {symbol}"
    builder.add("linear", f"Y = {equation}", [product], "result 0", row_major(2).cuts(shape))


def _times(factor: float, x: Expr, symbol: str) -> tuple[Expr, str]:
    return (x, symbol) if factor == 1 else (factor * x, f"{factor:g}·{symbol}")


def running_sum(builder: Builder) -> None:
    """CumSum, as a product with a triangle of ones."""
    node = builder.node
    ids = builder.operand(0)
    axis = int(builder.network.constant(node.inputs[1]).item()) % ids.ndim
    size = ids.shape[axis]
    builder.check_room("computed cells", size * size)
    ones = np.triu(np.ones((size, size)), node.attributes["exclusive"])
    triangle: Expr = builder.table(ones)
    layout = builder.cells.layout(ids, across=(axis,))
    triangle = triangle.T if node.attributes["reverse"] else triangle
    sums = [x @ triangle for x in builder.matrices(0, layout)]
    builder.result("cumsum", "Y = X·C", sums, layout, ids.shape)
