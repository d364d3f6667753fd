"""Backpropagation as a pass from graph to graph: gradients are blocks like any others."""

from collections import defaultdict
from collections.abc import Iterator

from xlsxformer.graph.blocks import Block, Caption, Graph, Stage, blocks_in
from xlsxformer.graph.evaluate import needed
from xlsxformer.graph.expr import Expr, Literal
from xlsxformer.graph.joins import add_all
from xlsxformer.graph.reductions import Total, row_sum


def add_gradients(graph: Graph, loss: Block) -> dict[Block, Block]:
    """Add `grad_<name>` for each block between a weight and the loss. Returns the weights'."""
    moving = _moved_by_weights(graph, loss)
    # For each block, what flows back to it from each block that reads it.
    inflow: dict[Block, list[tuple[Block, Expr]]] = defaultdict(list)
    gradients = {}
    for block in reversed(list(graph.blocks.values())):
        if block is loss:
            grad: Expr = Literal(1)
        elif block in inflow:
            grad = gradients[block] = _add_gradient(graph, block, inflow[block])
        else:
            continue
        if block.bands:
            for operand, flow in _flows(block.expr, grad, moving):
                inflow[operand].append((block, flow))
    return {block: grad for block, grad in reversed(gradients.items()) if block.role == "weight"}


def _moved_by_weights(graph: Graph, loss: Block) -> set[Block]:
    moving = {block for block in graph.blocks.values() if block.role == "weight"}
    for block, band in needed(graph, [loss.name]):
        if moving.intersection(blocks_in(band)):
            moving.add(block)
    return moving


def _flows(expr: Expr, grad: Expr, moving: set[Block]) -> Iterator[tuple[Block, Expr]]:
    """The chain rule inside one block: from its gradient down to the blocks that it reads."""
    if isinstance(expr, Block):
        yield expr, grad
        return
    for index, operand in enumerate(expr.operands):
        if moving.intersection(blocks_in(operand)):
            flow = expr.gradient(grad, index)
            if flow is not None:
                yield from _flows(operand, _sum_to(flow, operand.shape), moving)


def _sum_to(grad: Expr, shape: tuple[int, int]) -> Expr:
    """Undo broadcasting: what was repeated collects the gradient of every copy."""
    if grad.shape == shape:
        return grad
    if shape == (1, 1):
        return Total(grad)
    return row_sum(grad) if shape[1] == 1 else row_sum(grad.T).T


def _add_gradient(graph: Graph, block: Block, inflow: list[tuple[Block, Expr]]) -> Block:
    readers = list(dict.fromkeys(reader for reader, _ in reversed(inflow)))
    equation = "∂L/∂x = " + ("Σ " if readers[1:] else "") + "∂L/∂y · ∂y/∂x"
    # The heads of a sublayer are shown under one text.
    of, *names = (x.any_head if block.caption.head else x.name for x in (block, *readers))
    values = {"of": of, "readers": ", ".join(names[:3]) + (", …" if names[3:] else "")}
    kind = "weight_gradient" if block.role == "weight" else "gradient"
    caption = Caption(
        kind, equation, "gradient", values, block.caption.head, view=True, named_after=block
    )
    stage = Stage("gradients", "grad", mirrors=block.stage)
    grad = Block(block.address.derived("grad"), block.rows, block.cols, stage, caption)
    return graph.add(grad, add_all([flow for _, flow in inflow]))
