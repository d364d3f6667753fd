"""A stage's sheet as sections, read downwards: which blocks each has, and how it is drawn.

A result is drawn with what it is made from: as a product, as a sum, or on its own.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from xlsxformer.graph.blocks import Block, viewed
from xlsxformer.graph.expr import ADD, SUBTRACT, Elementwise, Expr, MatMul
from xlsxformer.graph.lookups import Lookup
from xlsxformer.xlsx.layout import figures, forms, grids, rules, styles
from xlsxformer.xlsx.layout.figures import HEADER, Figure
from xlsxformer.xlsx.layout.page import NARROW, ROOMY, Page, text_width
from xlsxformer.xlsx.layout.state import Layout, inputs
from xlsxformer.xlsx.sheet import Span

# matrix:  a block, and to its right any columns that sum up its rows
# columns: such columns, beside a copy of their matrix
# table:   columns over the same rows, and if they are long, perhaps a matrix to their right
# form:    single cells and short rows of inputs, a line each
SectionKind = Literal["matrix", "columns", "table", "form"]
Heads = list[Block]  # side by side under one title: heads, variants or listings; mostly just one

SMALL = 32  # the most rows or columns that are worth repeating in a copy
_MOST_COPIED = 48  # rows, of all heads together
_WIDEST_LEFT = 20  # columns
_HINT = 20  # cells that the hint on reading a product needs
_WIDEST_TERM = 5  # columns; a sum of wider matrices is written downwards
_SIGNS = {ADD: "+", SUBTRACT: "−"}
_LONGEST_FIELD = 12  # cells
_LINE_WIDTH = 250  # digits; heads that would reach further start a new line
_WORDS = 10.0  # digits: the columns of a matrix of texts


@dataclass
class Section:
    """Blocks that are shown together, as one figure below their titles and sentences."""

    kind: SectionKind
    steps: list[Heads]
    weights: dict[Block, list[Block]] = field(default_factory=dict)  # by the block that uses them

    @property
    def is_table(self) -> bool:
        """Whether it is drawn as a table, which takes more than one column."""
        return self.kind == "table" and len(self.steps) > 1

    @property
    def blocks(self) -> list[Block]:
        return [block for heads in self.steps for block in heads]


def sections_of(layout: Layout, blocks: list[Block]) -> list[Section]:
    """Group a stage's blocks. A weight goes with the first block that reads it."""
    weights = _weights_by_first_use(blocks)
    housed = {weight for used in weights.values() for weight in used}
    steps: dict[str, Heads] = {}
    for block in blocks:
        if block not in housed:
            is_alike = _is_variant(block) or grids.is_listing(block)
            steps.setdefault(block.caption.kind if is_alike else block.any_head, []).append(block)
    sections: list[Section] = []
    for heads in steps.values():
        heads.sort(key=_head_number)
        used = {block: weights[block] for block in heads if block in weights}
        if used or any(block in layout.overflowed for block in heads):
            sections.append(Section("matrix", [heads], used))
        elif section := _section_to_join(layout, sections, heads):
            section.steps.append(heads)
        else:
            sections.append(Section(_kind(heads), [heads]))
    return sections


def _head_number(block: Block) -> int:
    return block.caption.head if isinstance(block.caption.head, int) else 0


def _weights_by_first_use(blocks: list[Block]) -> dict[Block, list[Block]]:
    waiting = {block for block in blocks if block.role == "weight"}
    uses = {}
    for block in blocks:
        if waiting and (used := [x for x in inputs(block) if x in waiting]):
            uses[block] = used
            waiting.difference_update(used)
    return uses


def _kind(heads: Heads) -> SectionKind:
    block = heads[0]
    copies = _are_few(len(heads), block) and not _is_variant(block)
    matrix = _reduced(block) if copies else None
    if matrix and block.rows.size > 1 and _fits_left(matrix):
        return "columns"
    if len(heads) > 1:
        return "matrix"
    if block.rows.size == 1 and block.cols.size <= (_LONGEST_FIELD if block.accepts else 1):
        return "form"
    return "table" if block.cols.size == 1 else "matrix"


def _section_to_join(layout: Layout, sections: list[Section], heads: Heads) -> Section | None:
    if not sections:
        return None
    if _continues(layout, sections[-1], heads):
        return sections[-1]
    # A single cell, such as a total, need not cut a table in two.
    if len(sections) > 1 and (sections[-2].kind, sections[-1].kind) == ("table", "form"):
        table = sections[-2]
        if set(inputs(heads[0])) & set(table.blocks) and _continues(layout, table, heads):
            return table
    return None


def _continues(layout: Layout, section: Section, heads: Heads) -> bool:
    """Whether these blocks can stand to the right of the section's, or in a form below them."""
    block = heads[0]
    first = section.steps[0][0]
    if section.kind == "form":
        return _kind(heads) == "form"
    if len(heads) != len(section.steps[0]) or first in layout.overflowed:
        return False
    if (block.rows.size, block.rows.name) != (first.rows.size, first.rows.name):
        return False
    if section.kind == "table" and block.caption.style == "gradient":
        return False  # its title, terms and links need the width of the page
    if section.kind == "table" and section.blocks[-1].cols.size > 1:
        return False
    if block.cols.size > 1:  # below a long table, a matrix would be out of sight
        return section.kind == "table" and block.rows.size >= SMALL
    if section.kind == "table":
        return block.rows.labels in (first.rows.labels, None, *(x.name for x in section.blocks))
    if section.kind == "columns":
        matrix = _reduced(block)
        return matrix is _reduced(first) if matrix else first in inputs(block)
    roomy = _is_plain(first) and _fits_left(first)
    roomy = roomy and not section.weights and not _is_variant(first)
    return roomy and _reduced(block) is first


def explain(page: Page, section: Section) -> None:
    """Write what stands above the section's figure: titles, equations, sentences and notes."""
    layout = page.layout
    if section.is_table:
        page.section("")
        forms.draw_key(page, section.blocks)
    else:
        for index, heads in enumerate(section.steps):
            block = heads[0]
            start = page.heading if index else page.section
            start(layout.section_title(block), _equation(heads))
            page.paragraph(layout.about(block))
    weights = [weight for used in section.weights.values() for weight in used]
    for block in [*section.blocks, *weights]:
        page.paragraph(layout.notes.get(block.name, ""), styles.NOTE)


def _equation(heads: list[Block]) -> str:
    """The equation that the blocks share. If they differ, each stands with its own block."""
    equations = {block.caption.equation for block in heads}
    return equations.pop() if len(equations) == 1 else ""


def figure(page: Page, section: Section) -> Figure:
    """The section's numbers: a table, or a diagram for each head."""
    if section.is_table:
        table = figures.table(page, [block for block in section.blocks if block.cols.size == 1])
        wide = [figures.home(page, block) for block in section.blocks if block.cols.size > 1]
        return figures.across([table, *wide], on_floor=True)
    foreign = {x: _from_elsewhere(page, x, len(section.steps[0])) for x in section.steps[0]}
    # What several heads read is shown once, above them all.
    counts = Counter(matrix for matrices in foreign.values() for matrix in matrices)
    shared = [figures.copy(page, matrix) for matrix, count in counts.items() if count > 1]
    heads = []
    for first, *columns in zip(*section.steps, strict=True):
        if section.kind == "columns" and (matrix := _reduced(first)):
            lead = figures.copy(page, matrix)
            columns = [first, *columns]
        else:
            own = [matrix for matrix in foreign[first] if counts[matrix] == 1]
            lead = _diagram(page, first, section.weights.get(first, []), own)
        if first.caption.equation and not _equation(section.steps[0]):
            lead = figures.down([figures.equation(page, first), lead])
        beside = [figures.home(page, block) for block in columns]
        heads.append(figures.across([lead, *beside], on_floor=True))
    return figures.down([*shared, figures.flow(heads, int(_LINE_WIDTH / page.unit))])


def column_width(layout: Layout, sections: list[Section], blocks: list[Block]) -> float:
    """Narrow for matrices, and wider where there is room and the sheet has tables or texts."""
    wanted = ROOMY if any(section.is_table for section in sections) else NARROW
    for block in blocks:
        if block.caption.style == "text" and block.shape != (1, 1) and not grids.is_listing(block):
            longest = max(layout.texts(block), key=len)
            wanted = max(wanted, min(text_width(longest, styles.CELLS["table"]) + 1, 2 * ROOMY))
    widest = max((block.cols.size for block in blocks), default=1)
    has_words = any(block.caption.style == "text" and 1 not in block.shape for block in blocks)
    least = _WORDS if has_words else NARROW
    return max(least, min(round(wanted), _LINE_WIDTH / 2 // (widest + 1)))


def _diagram(
    page: Page, block: Block, weights: Collection[Block], above: Sequence[Block] = ()
) -> Figure:
    """The figure of a block, of the weights that have their home with it, and of its inputs."""
    overflowed = page.layout.overflowed
    links = [figures.overflow_link(page, x) for x in (*weights, block) if x in overflowed]
    near = [weight for weight in weights if weight not in overflowed]
    if block in overflowed:
        return figures.down([*(figures.home(page, weight) for weight in near), *links])
    figure = _product(page, block, near) or _sum(page, block, near)
    return figures.down([*links, figure or _on_its_own(page, block, near, above)])


def _is_small(expr: Expr) -> bool:
    """Whether the expression only shows a block, and a copy of it would be easy to take in."""
    return viewed(expr) is not None and max(expr.shape) <= SMALL


def _fits_left(expr: Expr) -> bool:
    """Whether a result to the right of it would still be on the screen."""
    return _is_small(expr) and expr.cols.size <= _WIDEST_LEFT


def _are_few(heads: int, block: Block) -> bool:
    """Whether a copy for each head would leave the results in sight."""
    return heads * block.rows.size <= _MOST_COPIED


def _is_variant(block: Block) -> bool:
    """Whether the block is one of several ways to do the same. Nothing may come between them."""
    return isinstance(block.caption.head, str)


def _is_plain(block: Block) -> bool:
    """Whether the block is drawn neither as a product nor as a sum."""
    return not (factors_of(block) or _terms(block))


def _reduced(block: Block) -> Block | None:
    """The one matrix of which the block gives a number for each row, such as the row's sum."""
    matrices = [x for x in inputs(block) if x.cols.size > 1 and block.cols.size == 1]
    if any(x.caption.style in ("text", "integer") for x in matrices):
        return None
    return matrices[0] if len(matrices) == 1 and matrices[0].rows == block.rows else None


def _from_elsewhere(page: Page, block: Block, heads: int) -> list[Block]:
    """The small matrices that a block reads, and that its sheet lacks."""
    if not (page.copies_inputs and _is_plain(block) and _are_few(heads, block)):
        return []
    matrices = [x for x in inputs(block) if x.bands and x.cols.size > 1 and _is_small(x)]
    return [x for x in matrices if x.stage != block.stage and x not in page.copied]


def factors_of(block: Block) -> tuple[Expr, Expr, Expr | None] | None:
    """The left and right operands and the bias, of a product that is small enough to draw."""
    if len(block.bands) != 1 or _is_variant(block):
        return None
    expr = block.expr
    bias = None
    if isinstance(expr, Elementwise) and expr.function is ADD and expr.operands[1].rows.size == 1:
        expr, bias = expr.operands
    if not isinstance(expr, MatMul) or (bias and not viewed(bias)):
        return None
    left, right = expr.operands
    fits = _fits_left(left) and viewed(right) is not None and right.cols.size <= 2 * SMALL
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
    small = _is_small(first) and _is_small(second)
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


def _on_its_own(page: Page, block: Block, weights: list[Block], above: Sequence[Block]) -> Figure:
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
