"""Figures: rectangles of a known size that can be put together, and then drawn anywhere."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from xlsxformer.graph.blocks import Block
from xlsxformer.graph.expr import Expr
from xlsxformer.workbook.layout import cells, styles, words
from xlsxformer.workbook.layout.lesson import viewed
from xlsxformer.workbook.layout.page import Page
from xlsxformer.workbook.sheet import Span

HEADER = 2  # rows above a panel's numbers: its name, and its column labels


@dataclass(frozen=True)
class Figure:
    height: int
    width: int
    draw: Callable[[int, int], object]  # called with its first row and column


def compose(parts: Iterable[tuple[int, int, Figure]]) -> Figure:
    """Figures, each so many rows down and columns to the right."""
    placed = list(parts)

    def draw(row: int, col: int) -> None:
        for down, right, figure in placed:
            figure.draw(row + down, col + right)

    height = max(down + figure.height for down, _, figure in placed)
    return Figure(height, max(right + figure.width for _, right, figure in placed), draw)


def across(figures: Sequence[Figure], gap: int = 0) -> Figure:
    starts = accumulate((figure.width + gap for figure in figures), initial=0)
    return compose((0, start, figure) for start, figure in zip(starts, figures, strict=False))


def down(figures: Sequence[Figure], gap: int = 0) -> Figure:
    starts = accumulate((figure.height + gap for figure in figures), initial=0)
    return compose((start, 0, figure) for start, figure in zip(starts, figures, strict=False))


def flow(figures: Sequence[Figure], width: int) -> Figure:
    """Side by side, in as many lines as it takes to stay within the width."""
    a_line = max(1, (width + 1) // (max(figure.width for figure in figures) + 1))
    lines = [figures[start : start + a_line] for start in range(0, len(figures), a_line)]
    return down([across(line, gap=1) for line in lines], gap=1)


def sign(page: Page, symbol: str, rows: int) -> Figure:
    """An operator, halfway down the panels on either side of it."""
    middle = HEADER + (min(rows, 9) - 1) // 2

    def draw(row: int, col: int) -> None:
        page.put(row + middle, col, symbol, replace(styles.SIGN, size=12, bold=True))

    return Figure(middle + 1, 1, draw)


def home(page: Page, block: Block, prefix: str = "") -> Figure:
    """A block with its name, its shape and its labels."""
    name = block.name + ("ᵀ" if cells.is_flipped(block) else "")
    prefix += head_prefix(page, block)
    return _panel(
        page, cells.lying(block), prefix + name, lambda r, c: cells.draw_block(page, block, r, c)
    )


def head_prefix(page: Page, block: Block) -> str:
    is_head = words.any_head(block.name) != block.name
    return page.lesson.say("sheet.head", head=block.caption.head) + " · " if is_head else ""


def copy(page: Page, view: Expr, prefix: str = "") -> Figure:
    """A muted repeat of a block or a part of it. Its name leads to the original."""
    block = viewed(view)
    assert block is not None

    def draw(row: int, col: int) -> None:
        cells.draw_copy(page, view, row, col)
        cells.link_home(page, Span(row - HEADER, col), block)

    name = page.lesson.say("sheet.copy", name=words.view_name(view))
    return _panel(page, view, prefix + name, draw)


def _panel(page: Page, view: Expr, name: str, numbers: Callable[[int, int], object]) -> Figure:
    caption = f"{name}   {words.shape_text(page.lesson, view, axes=True)}"
    if page.columns_for(caption, styles.NAME) > view.cols.size:
        caption = f"{name}   {words.shape_text(page.lesson, view)}"

    def draw(row: int, col: int) -> None:
        page.put(row, col + 1, caption, styles.NAME)
        cells.draw_labels(page, view.cols, row + 1, col + 1, down=False)
        cells.draw_labels(page, view.rows, row + HEADER, col, down=True)
        numbers(row + HEADER, col + 1)

    width = max(view.cols.size, page.columns_for(caption, styles.NAME))
    return Figure(HEADER + view.rows.size, 1 + width, draw)


def table(page: Page, blocks: Sequence[Block]) -> Figure:
    """Blocks of one column side by side, under their titles, with one column of row labels."""
    axis = cells.lying(blocks[0]).rows

    def draw(row: int, col: int) -> None:
        cells.draw_labels(page, axis, row + 1, col, down=True)
        for at, block in enumerate(blocks, col + 1):
            page.box(
                Span(row, at), words.block_text(page.lesson, block, "title"), styles.COLUMN_TITLE
            )
            cells.draw_block(page, block, row + 1, at)

    return Figure(1 + axis.size, 1 + len(blocks), draw)


def signpost(page: Page, block: Block) -> Figure:
    """A link to a block that has a sheet of its own."""
    lesson = page.lesson
    tab = lesson.tabs[lesson.annexed[block]]
    shape = words.shape_text(lesson, block, axes=True)
    text = lesson.say("sheet.annexed", name=block.name, shape=shape, tab=tab.title)
    width = page.columns_for(text, styles.LINK)
    return Figure(1, 1 + width, lambda r, c: page.link(Span(r, c + 1, 1, width), text, tab.top))
