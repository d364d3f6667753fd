"""Repeat a part of a graph on other operands, in as few blocks and formulas as can be.

`fold` makes a compact recipe of that part, and `replay` adds it to the graph, once for each use.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

from xlsxformer.graph.blocks import Block, Graph, blocks_in, viewed
from xlsxformer.graph.evaluate import needed
from xlsxformer.graph.expr import Concat, Elementwise, Expr, Literal, Slice
from xlsxformer.graph.formula import ANYWHERE, Split, Window
from xlsxformer.graph.functions import indicator, row_mean, row_sum_of_squares
from xlsxformer.graph.lookups import Index, Lookup, Pick
from xlsxformer.graph.notation import Named
from xlsxformer.graph.reductions import RangeCall, row_sum

Recipe = dict[Block, Expr]  # in an order that computes them; each reads only those before it


@dataclass(frozen=True)
class Products:
    """Rewrites an expression's look-ups and row sums as matrix products.

    A look-up takes a formula for each cell and a sum one for each row, but a product only one.
    """

    counting: Expr  # a column of 0, 1, 2, ..., as long as the longest axis
    ones: Expr  # and one of 1s

    def __call__(self, expr: Expr) -> Expr:
        if isinstance(expr, Block):
            return expr
        expr = expr.with_operands([self(x) for x in expr.operands])
        match expr:
            case Index(first=0):
                return self.counting[: expr.rows.size]
            case Lookup(operands=(table, ids)) if ids.cols.size == 1:
                return self._one_hot(ids, table.rows.size) @ table
            case Pick(operands=(x, ids)) if ids.cols.size == 1:
                return self._sums(self._one_hot(ids, x.cols.size) * x)
            case RangeCall(operands=(x,)) if expr.function is row_sum:
                return self._sums(x)
            case RangeCall(operands=(x,)) if expr.function is row_mean:
                return self._sums(x) / x.cols.size
            case RangeCall(operands=(x,)) if expr.function is row_sum_of_squares:
                return self._sums(x * x)
        return expr

    def _one_hot(self, ids: Expr, size: int) -> Expr:
        return indicator(ids.equals(self.counting[:size].T))

    def _sums(self, x: Expr) -> Expr:
        return x @ self.ones[: x.cols.size]


def fold(
    graph: Graph, operands: Collection[Block], results: Collection[Block], products: Products
) -> Recipe:
    """The steps from the operands to the results.

    Where it costs little, a step is inlined in the formulas that read it, and gets no block.
    """
    steps: Recipe = {}
    for block, _ in needed(graph, [x.name for x in results]):
        if any(x in steps or x in operands for x in blocks_in(block.expr)):
            steps[block] = products(block.expr)

    steps = _inlined(steps, lambda block: block not in results and viewed(steps[block]) is not None)
    reads = Counter(x for expr in steps.values() for x in _leaves(expr))
    # What takes a formula for each row would compute its operands again in each.
    needs_cells = {
        x for expr in steps.values() if not _is_few_formulas(expr) for x in _leaves(expr)
    }

    def can_inline(block: Block) -> bool:
        expr = steps[block]
        is_cheap = reads[block] == 1 or (reads[block] == 2 and _is_light(expr, reads))
        return (
            is_cheap and _is_one_formula(expr) and block not in needs_cells and block not in results
        )

    return _inlined(steps, can_inline)


def replay(
    graph: Graph, recipe: Recipe, operands: Mapping[Block, Expr], twin: Callable[[Block], Block]
) -> dict[Block, Expr]:
    """Add a `twin` of each block of the recipe. Returns them by the blocks that they repeat."""
    made = dict(operands)
    for block, expr in recipe.items():
        made[block] = graph.add(twin(block), _substituted(expr, made))
    return made


def _inlined(steps: Recipe, can_inline: Callable[[Block], bool]) -> Recipe:
    kept: Recipe = {}
    inlined: Recipe = {}
    for block, expr in steps.items():
        (inlined if can_inline(block) else kept)[block] = _substituted(expr, inlined)
    return kept


def _substituted(expr: Expr, others: Mapping[Block, Expr]) -> Expr:
    if isinstance(expr, Block):
        return others.get(expr, expr)
    return expr.with_operands([_substituted(x, others) for x in expr.operands])


def _leaves(expr: Expr) -> Iterator[Block]:
    """Each block as often as the expression names it."""
    if isinstance(expr, Block):
        yield expr
    for operand in expr.operands:
        yield from _leaves(operand)


def _is_light(expr: Expr, reads: Mapping[Block, int]) -> bool:
    """Whether it only works on each number of blocks that are read elsewhere too, or are small."""
    if isinstance(expr, Block):
        return reads[expr] > 1 or expr.cols.size == 1
    is_plain = isinstance(expr, Elementwise | Slice | Literal | Named)
    return is_plain and all(_is_light(x, reads) for x in expr.operands)


def _is_few_formulas(expr: Expr) -> bool:
    """Whether one formula fills it, or one fills each of its joined parts."""
    parts = expr.operands if isinstance(expr, Concat) else [expr]
    return all(map(_is_one_formula, parts))


def _is_one_formula(expr: Expr) -> bool:
    """Whether one formula fills it."""
    try:
        expr.formula(Window(range(expr.rows.size), range(expr.cols.size), False, "", ANYWHERE))
    except Split:
        return False
    return True
