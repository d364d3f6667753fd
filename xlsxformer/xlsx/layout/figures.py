"""Figures: rectangles of a known size that can be put together, and then drawn anywhere."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

from xlsxformer.graph.blocks import Block
from xlsxformer.graph.expr import Expr, Transpose
from xlsxformer.xlsx.layout import grids, styles
from xlsxformer.xlsx.layout.page import LEFT, Page
from xlsxformer.xlsx.layout.state import Layout, block_of
from xlsxformer.xlsx.sheet import Look, Rich, Span, TextRun

_HEADLINE = replace(styles.COLUMN_TITLE, wrap=False, horizontal="left")
_LISTING = replace(styles.CELLS["table"], horizontal="left", shrink=False)  # runs on to the right
_RUNNING = replace(_LISTING, left=None, right=None)  # in a table, over blank cells
_GLIMPSE = 16  # rows and columns
HEADER = 2  # rows above a panel's numbers: its name, and its column labels

Draw = Callable[[int, int], object]  # is given the first row and column


@dataclass(frozen=True)
class Figure:
    height: int
    width: int
    draw: Draw


def compose(parts: Iterable[tuple[int, int, Figure]]) -> Figure:
    """Figures, each so many rows down and columns to the right."""
    placed = list(parts)

    def draw(row: int, col: int) -> None:
        for down, right, figure in placed:
            figure.draw(row + down, col + right)

    height = max(down + figure.height for down, _, figure in placed)
    return Figure(height, max(right + figure.width for _, right, figure in placed), draw)


def place(page: Page, figure: Figure) -> None:
    """Draw the figure below what the page has so far."""
    figure.draw(page.row, LEFT)
    page.row += figure.height
    page.right = max(page.right, LEFT + figure.width)


def across(figures: Sequence[Figure], gap: int = 0, on_floor: bool = False) -> Figure:
    """Side by side, with their tops level, or else their last rows."""
    height = max(figure.height for figure in figures)
    starts = accumulate((figure.width + gap for figure in figures), initial=0)
    return compose(
        (height - figure.height if on_floor else 0, start, figure)
        for start, figure in zip(starts, figures, strict=False)
    )


def down(figures: Sequence[Figure], gap: int = 0) -> Figure:
    starts = accumulate((figure.height + gap for figure in figures), initial=0)
    return compose((start, 0, figure) for start, figure in zip(starts, figures, strict=False))


def flow(figures: Sequence[Figure], width: int) -> Figure:
    """Side by side, in as many lines as it takes to stay within the width."""
    pitch = max(figure.width for figure in figures)
    figures = [replace(figure, width=pitch) for figure in figures]
    a_line = max(1, (width + 1) // (pitch + 1))
    lines = [figures[start : start + a_line] for start in range(0, len(figures), a_line)]
    return down([across(line, gap=1) for line in lines], gap=1)


def sign(page: Page, symbol: str, rows: int) -> Figure:
    """An operator, halfway down the panel that follows it."""
    height = min(rows, 10)
    return Figure(
        HEADER + height, 1, lambda r, c: page.box(Span(r + HEADER, c, height), symbol, styles.SIGN)
    )


def equation(page: Page, block: Block) -> Figure:
    text = styles.equation_text(block.caption.equation, styles.EQUATION)

    def draw(row: int, col: int) -> None:
        page.put(row, col + 1, text, styles.EQUATION)
        page.grow(row, 23)

    return Figure(1, 1 + page.columns_for(text, styles.EQUATION), draw)


def home(page: Page, block: Block, prefix: str = "") -> Figure:
    """A block with its name, its shape and its labels."""
    name = block.name + ("ᵀ" if grids.is_flipped(block) else "")
    look = _LISTING if grids.is_listing(block) else None
    numbers = partial(grids.draw_block, page, block, look=look)
    return _panel(page, grids.oriented(block), prefix, name, numbers)


def copy(page: Page, view: Expr, prefix: str = "", look: Look | None = None) -> Figure:
    """A muted repeat of a block, or of a part of it. "…enc_1_attn_kᵀ" is a transposed part."""
    block = block_of(view)
    page.copied.add(block)
    part = "" if sorted(view.shape) == sorted(block.shape) else "…"
    shown = part + block.name + ("ᵀ" if isinstance(view, Transpose) else "")
    name = page.layout.say("sheet.copy", name=shown)
    return _panel(page, view, prefix, name, partial(grids.draw_copy, page, view, look=look))


def _panel(page: Page, view: Expr, prefix: str, name: str, numbers: Draw) -> Figure:
    """A caption and labels, around the cells that `numbers` draws."""
    block = block_of(view)
    caption = _caption(page, view, block, prefix, name)
    # LibreOffice is slow to read a cell in two fonts, so a large workbook gives each its own.
    parts = [Rich(run) for run in caption.runs] if page.layout.is_large else [caption]
    *starts, needs = accumulate((page.columns_for(x, styles.NAME) for x in parts), initial=0)
    indent = 1 if needs <= view.cols.size else 0  # a long caption starts above the row labels
    is_head = isinstance(block.caption.head, int)

    def draw(row: int, col: int) -> None:
        for start, part in zip(starts, parts, strict=True):
            page.put(row, col + indent + start, part, styles.NAME)
        page.grow(row, 19)
        if view.cols.size == 1 and not view.cols.labels:
            page.put(row + 1, col + 1, page.layout.title(block), _HEADLINE)
        elif is_head:
            look = styles.head_label(page.hue)
            page.put(row + 1, col, page.layout.head_label(block), look)
        grids.draw_labels(page, view.cols, row + 1, col + 1, down=False)
        grids.draw_labels(page, view.rows, row + HEADER, col, down=True)
        numbers(row + HEADER, col + 1)

    return Figure(HEADER + view.rows.size, max(1 + view.cols.size, needs), draw)


def _caption(page: Page, view: Expr, block: Block, prefix: str, name: str) -> Rich:
    """The name and the shape, and as much of the title and the axes as there is room for."""
    layout = page.layout
    if isinstance(block.caption.head, str):  # one of several ways to do the same
        prefix += layout.say(block.caption.head) + "   "
    has_title = view.cols.size > 1 and not block.caption.named_after  # or it only repeats the name
    title = prefix + layout.title(block) + "   " if has_title else prefix
    short, long = (shape_text(layout, view, axes) for axes in (False, True))
    for lead, shape in ((title, long), (title, short), (prefix, long), (prefix, short)):
        caption = Rich(TextRun(lead, styles.STRONG_NAME), TextRun(f"{name}   {shape}", styles.NAME))
        spare = 1 if lead is title and shape is short else 0  # a title may take the labels' column
        if page.columns_for(caption, styles.NAME) <= view.cols.size + spare:
            break
    return caption


def table(page: Page, blocks: Sequence[Block], last: Look | None = None) -> Figure:
    """Blocks of one column side by side, under their titles, with one column of row labels.

    `last` is the look of the last block, if not its usual one.
    """
    axis = grids.oriented(blocks[0]).rows
    running = [x for x in blocks if grids.is_listing(x) and not grids.is_bulk(x)]
    texts = [max(page.layout.texts(x), key=len) if x in running else "" for x in blocks]
    widths = [min(page.columns_for(text, _LISTING), page.width // 2) for text in texts]

    def draw(row: int, col: int) -> None:
        grids.draw_labels(page, axis, row + 1, col, down=True)
        for block, width, at in zip(blocks, widths, accumulate([col + 1, *widths]), strict=False):
            page.box(Span(row, at, 1, width), page.layout.title(block), styles.COLUMN_TITLE)
            look = last if block is blocks[-1] else None
            grids.draw_block(page, block, row + 1, at, _RUNNING if width > 1 else look)
            page.paint(Span(row + 1, at + 1, axis.size, width - 1), _RUNNING)

    return Figure(1 + axis.size, 1 + sum(widths), draw)


def overflow_link(page: Page, block: Block) -> Figure:
    """A link to a block that has a sheet of its own, and a glimpse of it unless it is a weight."""
    layout = page.layout
    tab = layout.tabs[layout.overflowed[block]]
    shape = shape_text(layout, block, axes=True)
    text = layout.say("sheet.overflowed", name=block.name, shape=shape, tab=tab.title)
    width = page.columns_for(text, styles.LINK)
    has_company = block.stage.in_brief or (layout.saves_sheets and block.role == "weight")
    target = block.name if has_company else tab.top
    link = Figure(1, 1 + width, lambda r, c: page.link(Span(r, c + 1, 1, width), text, target))
    corner = block[:_GLIMPSE, :_GLIMPSE]
    if block.role == "weight" or "" in layout.texts(corner):
        return link  # a weight is slow to load, and the copy of a blank would show 0
    return down([link, copy(page, corner)])


def shape_text(layout: Layout, expr: Expr, axes: bool = False) -> str:
    """As in "8 × 4", or with the axes "8 × 4 (token × feature)"."""
    shape = f"{expr.rows.size:,} × {expr.cols.size:,}"
    if not axes or 1 in expr.shape:
        return shape
    rows, cols = (layout.say(f"axis.{axis.name}") for axis in (expr.rows, expr.cols))
    return f"{shape}  ({rows} × {cols})"
