"""Lists with a line for each block: single cells with their meaning, and the key to a table."""

from collections.abc import Iterable
from dataclasses import replace

from xlsxformer.graph.blocks import Block
from xlsxformer.workbook.layout import cells, styles, words
from xlsxformer.workbook.layout.page import LEFT, Page
from xlsxformer.workbook.sheet import Look, Span

_TITLE_WIDTH, _VALUE_WIDTH = 28, 14  # digits
_ABOUT = replace(styles.PROSE, size=10, vertical="center", indent=1)
_EQUATION = replace(styles.EQUATION, size=10, wrap=True, vertical="top", indent=1)


def draw_form(page: Page, blocks: Iterable[Block], copies: bool = False) -> None:
    """For each block of one cell: its title, its value and its sentence."""
    for block in blocks:
        is_long = block.caption.style == "text" and not block.accepts
        start = LEFT + round(_TITLE_WIDTH / page.unit)
        width = LEFT + page.width - start if is_long else max(1, round(_VALUE_WIDTH / page.unit))
        look = cells.look_of(page.lesson, block, "copy" if copies else None)
        look = replace(look, size=11, horizontal="left" if is_long else "center")
        draw_field(page, block, Span(page.row, start, 1, width), look, copies)
        _line(page, block, start, start if is_long else start + width, below=is_long)


def draw_key(page: Page, blocks: Iterable[Block]) -> None:
    """What each column of a table holds."""
    start = LEFT + round(_TITLE_WIDTH / page.unit)
    for block in blocks:
        _line(page, block, start, start, below=False)


def draw_field(page: Page, block: Block, span: Span, look: Look, copy: bool = False) -> None:
    """A block of one cell that takes up the whole span."""
    # Excel does not merge over an array formula. There, text runs on over blank cells instead.
    merges = copy or not page.lesson.is_array(block)
    first = (
        look if merges or span.width == 1 else replace(look, right=None, shrink=False, wrap=False)
    )
    (cells.draw_copy if copy else cells.draw_block)(page, block, span.row, span.col, first)
    if span.width > 1:
        inner = replace(look, left=None, right=None)
        if span.width > 2:
            page.paint(Span(span.row, span.col + 1, 1, span.width - 2), inner)
        page.put(span.row, span.col + span.width - 1, None, replace(look, left=None))
        if merges:
            page.sheet.merges.append(span)


def _line(page: Page, block: Block, title_end: int, about_start: int, below: bool) -> None:
    """Two rows: the title over the name, and the sentence over the equation."""
    lesson, row = page.lesson, page.row
    look = replace(styles.BASE, bold=True, color=page.hue.dark, wrap=True)
    page.box(Span(row, LEFT, 1, title_end - LEFT), words.block_text(lesson, block, "title"), look)
    name = block.name + ("" if block.shape == (1, 1) else "   " + words.shape_text(lesson, block))
    page.put(row + 1, LEFT, name, replace(styles.SMALL, vertical="top"))
    about, equation = words.block_text(lesson, block, "about"), block.caption.equation
    rest = Span(row, about_start, 1, LEFT + page.width - about_start)
    if below:
        page.box(rest._replace(row=row + 1), f"{about}  {equation}".strip(), _ABOUT)
    else:
        page.box(rest, about, _ABOUT)
        page.box(rest._replace(row=row + 1), equation, _EQUATION)
    page.row += 2
    if block.shape == (1, 1):
        page.paragraph(words.note(lesson, block), styles.NOTE)
