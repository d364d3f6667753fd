"""Lists with a line for each block: single cells with their meaning, and the key to a table."""

from collections.abc import Iterable
from dataclasses import replace

from xlsxformer.graph.blocks import Block
from xlsxformer.xlsx.layout import figures, grids, styles
from xlsxformer.xlsx.layout.page import LEFT, Page
from xlsxformer.xlsx.sheet import Look, Rich, Span, TextRun

_TITLE_WIDTH = 26
_VALUE_WIDTH = 14  # digits
_ABOUT = replace(styles.BASE, size=10, wrap=True, horizontal="left", indent=1)
_EQUATION = replace(styles.EQUATION, size=11)


def draw_form(page: Page, blocks: Iterable[Block], copies: bool = False) -> None:
    """For each block of one cell or one short row: its title, its value and its sentence."""
    for block in blocks:
        if block.cols.size > 1:
            grids.draw_labels(page, block.cols, page.row, LEFT + _title_width(page), down=False)
            page.row += 1
        start = _title(page, block)
        look = grids.look_of(page.layout, block, "copy" if copies else None)
        if block.cols.size > 1:
            start = grids.draw_block(page, block, page.row, start).right
        elif block.caption.style == "text" and not block.accepts:
            look = replace(look, size=11, horizontal="left", indent=1, wrap=True, shrink=False)
            span = Span(page.row, start, 1, LEFT + page.width - start)
            draw_field(page, block, span, look, copies)
            page.fit(span, page.layout.texts(block)[0], look)
            page.row += 1
        else:
            span = Span(page.row, start, 1, max(1, round(_VALUE_WIDTH / page.unit)))
            draw_field(page, block, span, replace(look, size=11, horizontal="left"), copies)
            start = span.right
        _about(page, block, start)
        page.paragraph(page.layout.notes.get(block.name, ""), styles.NOTE)
        page.skip(3)


def draw_key(page: Page, blocks: Iterable[Block]) -> None:
    """What each column of a table holds."""
    for block in blocks:
        _about(page, block, _title(page, block))


def draw_field(page: Page, block: Block, span: Span, look: Look, copy: bool = False) -> None:
    """A block of one cell that takes up the whole span.

    Merged cells need a plain formula, which LibreOffice keeps current only if it gives a text.
    """
    first = look
    if span.width > 1:
        middle = Span(span.row, span.col + 1, 1, span.width - 2)
        page.paint(middle, replace(look, left=None, right=None))
        page.put(span.row, span.right - 1, None, replace(look, left=None))
        is_text = isinstance(page.layout.value(block).item(), str)
        is_typed = not copy and (block.blank or not block.bands)
        if is_typed or (is_text and (copy or not page.layout.is_array(block))):
            page.sheet.merges.append(span)
        else:  # Excel does not merge over an array formula, but text runs on over blank cells
            first = replace(
                look, right=None, horizontal="left", indent=1, shrink=not is_text, wrap=False
            )
    (grids.draw_copy if copy else grids.draw_block)(page, block, span.row, span.col, first)


def _title_width(page: Page) -> int:
    return round(_TITLE_WIDTH / page.unit)


def _title(page: Page, block: Block) -> int:
    """Returns the next free column."""
    look = replace(styles.BASE, bold=True, color=page.hue.dark, wrap=True)
    span = Span(page.row, LEFT, 1, _title_width(page))
    page.box(span, page.layout.title(block), look)
    return span.right


def _about(page: Page, block: Block, col: int) -> None:
    """The sentence, the equation, the name and the shape, which end the line."""
    shape = "" if block.shape == (1, 1) else "  " + figures.shape_text(page.layout, block)
    runs = [TextRun(page.layout.about(block) + "   ", _ABOUT)]
    if block.caption.equation:
        runs += styles.equation_text(block.caption.equation, _EQUATION).runs
        runs.append(TextRun("   ", _ABOUT))
    name = TextRun((block.name + shape).replace(" ", "\N{NO-BREAK SPACE}"), styles.SMALL)
    page.end_line(col, Rich(*runs, name), _ABOUT)
