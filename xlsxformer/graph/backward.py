"""Backpropagation as a pass from graph to graph: gradients are blocks like any others."""

from collections import defaultdict
from collections.abc import Iterator

from xlsxformer.graph.blocks import Block, Caption, Graph, Stage, blocks_in
from xlsxformer.graph.derivations import Path, caption_of
from xlsxformer.graph.evaluate import needed
from xlsxformer.graph.expr import (
    ADD,
    SUBTRACT,
    Concat,
    Elementwise,
    Expr,
    Literal,
    MatMul,
    Pad,
    add_all,
)
from xlsxformer.graph.functions import SQRT
from xlsxformer.graph.lookups import Lookup, Pick
from xlsxformer.graph.rearranging import Collected
from xlsxformer.graph.reductions import RangeCall, Total, row_sum

SIZES = Stage("gradient_map", "grad")
# The kinds of step that a gradient takes inside a block. Each has a sentence in the texts, and
# a gradient that takes several gets the sentence of the one that comes first here.
_STEPS = ("right", "left", "lookup", "pick", "slope", "repeated", "reduced", "term", "copy")


def add_gradients(graph: Graph, loss: Block) -> dict[Block, Block]:
    """Add `grad_<name>` for each block between a weight and the loss, and its size.

    Returns the weights' gradients.
    """
    moving = _moved_by_weights(graph, loss)
    inflow: dict[Block, list[Path]] = defaultdict(list)
    gradients: dict[Block, Block] = {}
    graph.reserve(SIZES)
    for block in reversed(list(graph.blocks.values())):
        if block is loss:
            grad: Expr = Literal(1)
        elif block in inflow:
            grad = gradients[block] = _add_gradient(graph, block, inflow[block], loss)
        else:
            continue
        if not block.bands:  # a weight
            continue
        for operand, flow, steps in _flows(block.expr, grad, moving):
            inflow[operand].append(Path((block,), flow, min(steps, key=_STEPS.index)))
        rule = graph.rules.get(block)
        if rule and isinstance(rule.x, Block) and rule.x in moving:
            steps_of_rule = (block, *(x for x in rule.steps if isinstance(x, Block)))
            inflow[rule.x].append(Path(steps_of_rule, rule.flow(grad), rule.name, is_rule=True))
    for grad in gradients.values():
        _add_size(graph, grad)
    return {block: grad for block, grad in reversed(gradients.items()) if block.role == "weight"}


def _moved_by_weights(graph: Graph, loss: Block) -> set[Block]:
    """The weights, and the blocks before the loss that depend on one."""
    moving = {block for block in graph.blocks.values() if block.role == "weight"}
    for block, band in needed(graph, [loss.name]):
        if moving.intersection(blocks_in(band)):
            moving.add(block)
    return moving


def _flows(
    expr: Expr, grad: Expr, moving: set[Block], steps: tuple[str, ...] = ("copy",)
) -> Iterator[tuple[Block, Expr, tuple[str, ...]]]:
    """The chain rule inside one block: from its gradient down to the blocks that it reads."""
    if isinstance(expr, Block):
        yield expr, grad, steps
        return
    for index, operand in enumerate(expr.operands):
        if moving.intersection(blocks_in(operand)):
            flow = expr.gradient(grad, index)
            if flow is not None:
                step = _step(expr, index), "copy" if flow.shape == operand.shape else "repeated"
                yield from _flows(operand, _sum_to(flow, operand.shape), moving, steps + step)


def _step(expr: Expr, operand: int) -> str:
    match expr:
        case MatMul():
            return "right" if operand else "left"
        case Lookup():
            return "lookup"
        case Pick():
            return "pick"
        case RangeCall():
            return "reduced"
        case Elementwise():
            return "term" if expr.function in (ADD, SUBTRACT) else "slope"
    return "copy"


def _sum_to(grad: Expr, shape: tuple[int, int]) -> Expr:
    """Undo broadcasting: what was repeated collects the gradient of every copy."""
    if grad.shape == shape:
        return grad
    if shape == (1, 1):
        return Total(grad)
    return row_sum(grad) if shape[1] == 1 else row_sum(grad.T).T


def _add_gradient(graph: Graph, block: Block, paths: list[Path], loss: Block) -> Block:
    replaced = {step for path in paths if path.is_rule for step in path.through}
    paths = [path for path in paths if path.is_rule or path.through[0] not in replaced]
    stage = Stage("gradients", "grad", mirrors=block.stage)
    address = block.address._replace(run=loss.address.run).derived("grad")
    grad = Block(address, block.rows, block.cols, stage, caption_of(block, paths))
    total = add_all([path.flow for path in paths])
    if not _reads_everywhere(total):  # a constant is still a formula that reads its block
        total += 0 * block
    return graph.add(grad, total)


def _reads_everywhere(expr: Expr) -> bool:
    """Whether the formula of every cell reads a block."""
    if isinstance(expr, Block):
        return True
    if isinstance(expr, Pad | Collected):  # they have zeros where nothing was taken
        return isinstance(expr, Collected) and expr.is_full and _reads_everywhere(expr.operands[0])
    reads = map(_reads_everywhere, expr.operands)
    return all(reads) if isinstance(expr, Concat) else any(reads)


def _add_size(graph: Graph, grad: Block) -> None:
    """Add the gradient's Frobenius norm."""
    caption = Caption("gradient_size", values={"of": grad.name}, view=True, named_after=grad)
    size = SQRT(Total(grad * grad))
    graph.add(Block(grad.address.derived("size"), size.rows, size.cols, SIZES, caption), size)
