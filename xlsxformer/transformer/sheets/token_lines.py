"""All of a text's tokens on the first sheet, line after line."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from openpyxl.formatting.rule import Rule
from openpyxl.styles import Font

from xlsxformer.sheets.front import LABEL, draw_caption
from xlsxformer.transformer.sheets.layout import TransformerPage
from xlsxformer.xlsx.layout import grids, rules, styles
from xlsxformer.xlsx.layout.page import LEFT, Page
from xlsxformer.xlsx.sheet import Span

_FIELD = LEFT + LABEL  # the first column right of the captions
_TOKEN = replace(styles.COLUMN_LABEL, size=11, color=styles.INK)
_TAG = replace(styles.COLUMN_LABEL, size=8, color=styles.INK, vertical="top")
_NOTE = replace(styles.SMALL, shrink=True, horizontal="left", indent=1)


def draw(
    page: TransformerPage,
    side: str,
    caption: str = "front.tok_tokens",
    below: str = "",
    width: int = 0,
) -> list[tuple[int, Span]]:
    """`below` is a block to show under each token. Returns each line's start and cells."""
    layout = page.layout
    lines = []
    width = width or page.width - LABEL
    rows = [(f"{side}_tokens", _TOKEN)]
    if below:
        rows.append((below, _TAG))
    draw_caption(page, layout.say(caption))
    for first in range(0, layout.spec.text_rows, width):
        top = page.row
        for name, look in rows:
            line = layout.graph[name][first : first + width].T
            span = grids.draw_copy(page, line, page.row, _FIELD, look)
            page.grow(page.row, 20 if look is _TOKEN else 0)
            page.row += 1
        lines.append((first, Span(top, _FIELD, len(rows), span.width)))
    if layout.spec.frame_tokens and f"{side}_special" in layout.graph:
        for first, span in lines:
            page.later(colour, span, f"{side}_special", first, partial(_muted, 1))
            if not layout.spec.reads_pair and (seam := len(layout.spec.seams[0])):
                # The tokens of the seam end within so many characters.
                page.later(colour, span, f"{side}_ends", first, partial(_muted, seam))
        page.end_line(_FIELD, layout.say("frame.note"), _NOTE, width)
    return lines


def _muted(most: int, cell: str) -> list[Rule]:
    font = Font(color=styles.MUTED, italic=True)
    return [rules.when(f"AND({cell}>0,{cell}<={most})", font, rules.fill("EEEEEE"))]


def colour(
    page: Page, span: Span, name: str, first: int, make: Callable[[str], list[Rule]]
) -> None:
    """Colour a line of tokens by the entries of a column, from the row `first` on."""
    page.sheet.rules += [(span, rule) for rule in make(rules.by_column(page, name, first))]
