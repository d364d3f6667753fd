"""Backpropagation as a pass from graph to graph: gradients are blocks like any others."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from xlsxformer.graph.blocks import Block, Caption, Graph, Stage, blocks_in
from xlsxformer.graph.evaluate import needed
from xlsxformer.graph.expr import Expr, Literal
from xlsxformer.graph.joins import add_all
from xlsxformer.graph.reductions import Total, row_sum

UPDATE = Stage("update", "after")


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


def add_update(graph: Graph, loss: Block, gradients: Mapping[Block, Block], rate: Expr) -> None:
    """Add one step of gradient descent (`new_w_...`) and the forward pass again (`after_...`)."""
    twins: dict[Block, Block] = {}
    for weight, grad in gradients.items():
        caption = Caption("new_weight", "W′ = W − η · ∂L/∂W", values={"of": weight.name})
        new = Block(f"new_{weight.name}", weight.rows, weight.cols, UPDATE, caption)
        twins[weight] = graph.add(new, weight - rate * grad)

    def renewed(expr: Expr) -> Expr:
        if isinstance(expr, Block):
            return twins.get(expr, expr)
        return expr.with_operands([renewed(operand) for operand in expr.operands])

    for block, band in needed(graph, [loss.name]):
        if any(used in twins for used in blocks_in(band)):
            name, caption = f"after_{block.name}", block.caption
            stage = Stage("after", "after", mirrors=_whole_layer(block.stage))
            if block is loss:
                name, stage = f"{loss.name}_after", UPDATE
                caption = replace(caption, kind="loss_after")
            twin = Block(name, block.rows, block.cols, stage, caption)
            twins[block] = graph.add(twin, renewed(band))


def _whole_layer(stage: Stage) -> Stage:
    """The second forward pass teaches nothing new, so it takes one sheet a layer."""
    return Stage("layer" if stage.layer else "ends", stage.stack, stage.layer)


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
    readers = list(dict.fromkeys(reader.name for reader, _ in reversed(inflow)))
    equation = "∂L/∂x = " + ("Σ " if readers[1:] else "") + "∂L/∂y · ∂y/∂x"
    values = {"of": block.name, "readers": ", ".join(readers[:3]) + (", …" if readers[3:] else "")}
    kind = "weight_gradient" if block.role == "weight" else "gradient"
    caption = Caption(kind, equation, "gradient", values, block.caption.head)
    stage = Stage("gradients", "grad", mirrors=block.stage)
    grad = Block(f"grad_{block.name}", block.rows, block.cols, stage, caption)
    return graph.add(grad, add_all([flow for _, flow in inflow]))
