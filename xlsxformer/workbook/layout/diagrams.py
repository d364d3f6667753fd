"""How a result is drawn with what it is made from: as a product, as a sum, or on its own."""

from collections.abc import Collection
from dataclasses import replace

from xlsxformer.graph.blocks import Block, blocks_in
from xlsxformer.graph.expr import ADD, SUBTRACT, Elementwise, Expr, MatMul
from xlsxformer.workbook.layout import figures, styles
from xlsxformer.workbook.layout.figures import HEADER, Figure
from xlsxformer.workbook.layout.lesson import viewed
from xlsxformer.workbook.layout.page import Page
from xlsxformer.workbook.sheet import Span

SMALL = 32  # the most rows or columns that are worth repeating in a copy
_WIDEST_SUM = 16  # columns of each of three matrices in a line
_SIGNS = {ADD: "+", SUBTRACT: "−"}


def diagram(page: Page, block: Block, weights: Collection[Block]) -> Figure:
    """The figure of a block and of the weights that have their home with it."""
    lesson = page.lesson
    posts = [figures.signpost(page, weight) for weight in weights if weight in lesson.annexed]
    near = [weight for weight in weights if weight not in lesson.annexed]
    if block in lesson.annexed:
        parts = [figures.home(page, weight) for weight in near]
        return figures.down([*parts, *posts, figures.signpost(page, block)], gap=bool(near))
    figure = _product(page, block, near) or _sum(page, block, near) or _plain(page, block, near)
    return figures.down([*posts, figure])


def is_small(expr: Expr) -> bool:
    """Whether the expression only shows a block, and a copy of it would be easy to take in."""
    block = viewed(expr)
    return block is not None and max(expr.shape) <= SMALL


def is_plain(block: Block) -> bool:
    """Whether the block is drawn without copies."""
    return not (_factors(block) or _terms(block))


def _factors(block: Block) -> tuple[Expr, Expr, Expr | None] | None:
    """The left and right operands and the bias, of a product that is small enough to draw."""
    if len(block.bands) != 1:
        return None
    expr, bias = block.expr, None
    if isinstance(expr, Elementwise) and expr.function is ADD and expr.operands[1].rows.size == 1:
        expr, bias = expr.operands
    if not isinstance(expr, MatMul) or (bias and not viewed(bias)):
        return None
    left, right = expr.operands
    fits = is_small(left) and viewed(right) and right.cols.size <= 2 * SMALL
    return (left, right, bias) if fits else None


def _product(page: Page, block: Block, weights: list[Block]) -> Figure | None:
    """One operand to the left and one above, so that each result lies where its two cross."""
    factors = _factors(block)
    if not factors:
        return None
    left, right, bias = factors
    beside, above = (_operand(page, operand, weights) for operand in (left, right))
    if bias:
        above = figures.down([above, _operand(page, bias, weights, "+ ")])
    parts = [(0, beside.width, above), (above.height, 0, beside)]
    parts.append((above.height, beside.width, figures.home(page, block)))
    if beside.width >= 5 and above.height >= HEADER + 4:
        parts.append((HEADER, 1, _hint(page, above.height - HEADER, beside.width - 1, bool(bias))))
    rest = [figures.home(page, weight) for weight in weights if weight not in factors]
    return figures.down([*rest, figures.compose(parts)])


def _hint(page: Page, height: int, width: int, bias: bool) -> Figure:
    """How to read a product, in its empty corner. Once a sheet is enough."""
    look = replace(styles.SMALL, italic=True, wrap=True, horizontal="center")

    def draw(row: int, col: int) -> None:
        if not page.hinted:
            text = page.lesson.say("sheet.product_bias" if bias else "sheet.product")
            page.box(Span(row, col, height, width), text, look)
            page.hinted = True

    return Figure(height, width, draw)


def _terms(block: Block) -> tuple[Expr, str, Expr] | None:
    """The two matrices of a small sum, even where a switch or a number multiplies them."""
    expr = block.expr if len(block.bands) == 1 else None
    if not isinstance(expr, Elementwise) or expr.function not in _SIGNS:
        return None
    first, second = map(_bare, expr.operands)
    alike = first.shape == second.shape == block.shape and 1 < block.cols.size <= _WIDEST_SUM
    small = is_small(first) and is_small(second)
    return (first, _SIGNS[expr.function], second) if alike and small else None


def _bare(term: Expr) -> Expr:
    """The term without the switch that turns it off."""
    if isinstance(term, Elementwise) and len(term.operands) == 2:
        others = [x for x in term.operands if not (isinstance(x, Block) and _is_switch(x))]
        return others[0] if len(others) == 1 else term
    return term


def _is_switch(block: Block) -> bool:
    return block.stage.kind == "switches"


def _sum(page: Page, block: Block, weights: list[Block]) -> Figure | None:
    terms = _terms(block)
    if not terms:
        return None
    first, symbol, second = terms
    rows = block.rows.size
    line = [_operand(page, first, weights), figures.sign(page, symbol, rows)]
    line += [_operand(page, second, weights), figures.sign(page, "=", rows)]
    rest = [figures.home(page, weight) for weight in weights if weight not in terms]
    return figures.down([*rest, figures.across([*line, figures.home(page, block)])], gap=1)


def _plain(page: Page, block: Block, weights: list[Block]) -> Figure:
    """A table that the block looks up goes to its left; other weights go above it."""
    looked_up = [w for w in weights if w.rows.size > 1 and w.cols.size <= SMALL]
    above = [figures.home(page, weight) for weight in weights if weight not in looked_up]
    line = [figures.home(page, weight) for weight in looked_up]
    if line:
        line.append(figures.sign(page, "→", block.rows.size))
    return figures.across([*line, figures.down([*above, figures.home(page, block)])])


def _operand(page: Page, view: Expr, weights: list[Block], prefix: str = "") -> Figure:
    if isinstance(view, Block) and view in weights:
        return figures.home(page, view, prefix)
    return figures.copy(page, view, prefix=prefix)


def reduced(block: Block) -> Block | None:
    """The one matrix of which the block gives a number for each row, such as the row's sum."""
    if block.cols.size > 1 or not block.bands:
        return None
    matrices = [x for x in blocks_in(block.expr) if x.cols.size > 1]
    return matrices[0] if len(matrices) == 1 and matrices[0].rows == block.rows else None
