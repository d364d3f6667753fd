"""How a result is drawn with what it is made from: as a product, as a sum, or on its own."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from xlsxformer.graph.blocks import Block, viewed
from xlsxformer.graph.expr import ADD, SUBTRACT, Elementwise, Expr, MatMul
from xlsxformer.graph.lookups import Lookup
from xlsxformer.xlsx.layout import figures, rules, styles
from xlsxformer.xlsx.layout.figures import HEADER, Figure
from xlsxformer.xlsx.layout.page import Page
from xlsxformer.xlsx.layout.state import inputs
from xlsxformer.xlsx.sheet import Span

SMALL = 32  # the most rows or columns that are worth repeating in a copy
_MOST_COPIED = 48  # rows, of all heads together
_WIDEST_LEFT = 20  # columns
_HINT = 20  # cells that the hint on reading a product needs
_WIDEST_TERM = 5  # columns; a sum of wider matrices is written downwards
_SIGNS = {ADD: "+", SUBTRACT: "−"}


def diagram(
    page: Page, block: Block, weights: Collection[Block], above: Sequence[Block] = ()
) -> Figure:
    """The figure of a block, of the weights that have their home with it, and of its inputs."""
    overflowed = page.layout.overflowed
    links = [figures.overflow_link(page, x) for x in (*weights, block) if x in overflowed]
    near = [weight for weight in weights if weight not in overflowed]
    if block in overflowed:
        return figures.down([*(figures.home(page, weight) for weight in near), *links])
    figure = _product(page, block, near) or _sum(page, block, near)
    return figures.down([*links, figure or _plain(page, block, near, above)])


def is_small(expr: Expr) -> bool:
    """Whether the expression only shows a block, and a copy of it would be easy to take in."""
    return viewed(expr) is not None and max(expr.shape) <= SMALL


def fits_left(expr: Expr) -> bool:
    """Whether a result to the right of it would still be on the screen."""
    return is_small(expr) and expr.cols.size <= _WIDEST_LEFT


def are_few(heads: int, block: Block) -> bool:
    """Whether a copy for each head would leave the results in sight."""
    return heads * block.rows.size <= _MOST_COPIED


def is_variant(block: Block) -> bool:
    """Whether the block is one of several ways to do the same. Nothing may come between them."""
    return isinstance(block.caption.head, str)


def is_plain(block: Block) -> bool:
    """Whether the block is drawn neither as a product nor as a sum."""
    return not (factors_of(block) or _terms(block))


def reduced(block: Block) -> Block | None:
    """The one matrix of which the block gives a number for each row, such as the row's sum."""
    matrices = [x for x in inputs(block) if x.cols.size > 1 and block.cols.size == 1]
    if any(x.caption.style in ("text", "integer") for x in matrices):
        return None
    return matrices[0] if len(matrices) == 1 and matrices[0].rows == block.rows else None


def from_elsewhere(page: Page, block: Block, heads: int) -> list[Block]:
    """The small matrices that a block reads, and that its sheet lacks."""
    if not (page.copies_inputs and is_plain(block) and are_few(heads, block)):
        return []
    matrices = [x for x in inputs(block) if x.bands and x.cols.size > 1 and is_small(x)]
    return [x for x in matrices if x.stage != block.stage and x not in page.copied]


def factors_of(block: Block) -> tuple[Expr, Expr, Expr | None] | None:
    """The left and right operands and the bias, of a product that is small enough to draw."""
    if len(block.bands) != 1 or is_variant(block):
        return None
    expr = block.expr
    bias = None
    if isinstance(expr, Elementwise) and expr.function is ADD and expr.operands[1].rows.size == 1:
        expr, bias = expr.operands
    if not isinstance(expr, MatMul) or (bias and not viewed(bias)):
        return None
    left, right = expr.operands
    fits = fits_left(left) and viewed(right) is not None and right.cols.size <= 2 * SMALL
    return (left, right, bias) if fits else None


def _product(page: Page, block: Block, weights: list[Block]) -> Figure | None:
    """One operand to the left and one above, so that each result lies where its two cross."""
    factors = factors_of(block)
    if not factors:
        return None
    left, right, bias = factors
    beside, above = (_operand(page, operand, weights) for operand in (left, right))
    if bias:
        above = figures.down([above, _operand(page, bias, weights, "+ ")])
    parts = [(0, beside.width, above), (above.height, 0, beside)]
    parts.append((above.height, beside.width, figures.home(page, block)))
    # Once a sheet is enough, and the marks would not show among a gradient's colours.
    is_wanted = not page.hinted and block.caption.style != "gradient"
    if is_wanted and beside.width * above.height >= _HINT:
        page.hinted = True
        parts.append((0, 0, _worked_cell(page, above.height, beside.width, left.cols.size, bias)))
    rest = [figures.home(page, weight) for weight in weights if weight not in factors]
    return figures.down([*rest, figures.compose(parts)])


def _worked_cell(page: Page, height: int, width: int, inner: int, bias: Expr | None) -> Figure:
    """Say in a product's empty corner how to read it, and mark the numbers of its first cell."""
    look = replace(styles.BASE, size=10, color=styles.ALERT, wrap=True, horizontal="center")
    text = page.layout.say("sheet.product_bias" if bias else "sheet.product")

    def draw(row: int, col: int) -> None:
        page.box(Span(row, col, height, width), text, look)
        result = Span(row + height + HEADER, col + width + 1)
        left = Span(result.row, col + 1, 1, inner)
        above = Span(row + HEADER, result.col, inner)
        page.later(rules.emphasise, result, left, above)
        if bias:
            page.later(rules.emphasise, Span(row + height - 1, result.col))

    return Figure(height, width, draw)


def _terms(block: Block) -> tuple[Expr, str, Expr] | None:
    """The two matrices of a small sum, even where a switch or a rate η multiplies one."""
    expr = block.expr if len(block.bands) == 1 and block.caption.head is None else None
    if not isinstance(expr, Elementwise) or expr.function not in _SIGNS:
        return None
    first, second = map(_without_factor, expr.operands)
    alike = first.shape == second.shape == block.shape and block.cols.size > 1
    small = is_small(first) and is_small(second)
    symbol = _SIGNS[expr.function] + ("η·" if "η" in block.caption.equation else "")
    return (first, symbol, second) if alike and small else None


def _without_factor(term: Expr) -> Expr:
    match term:
        case Elementwise(operands=(Block(role="input", shape=(1, 1)), rest)):
            return rest
    return term


def _sum(page: Page, block: Block, weights: list[Block]) -> Figure | None:
    terms = _terms(block)
    if not terms:
        return None
    first, symbol, second = terms
    panels = [_operand(page, term, weights) for term in (first, second)]
    panels.append(figures.home(page, block))
    signs = [figures.sign(page, text, block.rows.size) for text in ("", symbol, "=")]
    lines = [figures.across(pair) for pair in zip(signs, panels, strict=True)]
    rest = [figures.home(page, weight) for weight in weights if weight not in terms]
    if block.cols.size <= _WIDEST_TERM:
        lines = [figures.across([panels[0], *lines[1:]])]
    return figures.down([*rest, *lines])


def _plain(page: Page, block: Block, weights: list[Block], above: Sequence[Block]) -> Figure:
    """A table that the block looks up goes to its left; inputs and other weights go above it."""
    is_lookup = bool(weights) and isinstance(block.expr, Lookup)
    looked_up = [w for w in weights if is_lookup and w.cols.size <= SMALL // 2]
    column = [figures.copy(page, matrix) for matrix in above]
    column += [figures.home(page, weight) for weight in weights if weight not in looked_up]
    line = [figures.home(page, weight) for weight in looked_up]
    if line:
        line.append(figures.sign(page, "→", block.rows.size))
    return figures.across([*line, figures.down([*column, figures.home(page, block)])])


def _operand(page: Page, view: Expr, weights: list[Block], prefix: str = "") -> Figure:
    if isinstance(view, Block) and view in weights:
        return figures.home(page, view, prefix)
    return figures.copy(page, view, prefix)
