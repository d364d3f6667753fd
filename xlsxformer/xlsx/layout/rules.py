"""Conditional formats: the colours that follow what is typed.

Google Sheets lets a rule read only its own sheet, and no name. So a rule that reads a block is
made last, through `Page.later`, and asks `Page.near` where.
"""

from functools import cache, lru_cache
from typing import Any

from openpyxl.formatting.rule import ColorScale, FormatObject, Rule
from openpyxl.styles import Border, Color, Font, PatternFill, Side
from openpyxl.styles.differential import DifferentialStyle
from openpyxl.styles.numbers import NumberFormat
from openpyxl.utils import get_column_letter

from xlsxformer.graph.blocks import Block, blocks_in
from xlsxformer.graph.expr import Expr
from xlsxformer.xlsx.layout import styles
from xlsxformer.xlsx.layout.page import Page
from xlsxformer.xlsx.layout.state import inputs
from xlsxformer.xlsx.sheet import Look, Span

_MOST_SCALES = 2_000  # a workbook with more rows of heat maps than this has one scale a block
_STOP_KINDS: dict[type, Any] = {int: "num", str: "formula", type(None): "max"}


def fill(colour: str) -> PatternFill:
    return PatternFill(bgColor=colour, fill_type="solid")


ALERT: dict[str, Any] = {"font": Font(color=styles.ALERT, bold=True), "fill": fill("FCE8D9")}


def when(
    test: str, font: Font | None = None, fill: PatternFill | None = None, stop: bool = True
) -> Rule:
    """A format that applies where a formula holds. Write `test` for the first of the cells."""
    style = DifferentialStyle(font, fill=fill)
    return Rule("expression", stopIfTrue=stop, formula=[test], dxf=style)


@lru_cache(maxsize=1024)
def _fade(test: str, unseen: bool = False) -> Rule:
    return when(test, Font(color=styles.WHITE if unseen else styles.FADED), fill(styles.WHITE))


def colour(page: Page, span: Span, view: Expr, block: Block) -> None:
    """Fade the padding of a block or of its copy, and shade it as its style asks."""
    rules = page.sheet.rules
    style = block.caption.style
    hides = page.layout.hides_waiting
    done = page.layout.graph.blocks.get(f"done_{block.name}") if hides else None  # of a blank one
    if awaited := (not block.blank and block.waits_for) or done:
        rules.append((span, _fade(f"{condition(page, awaited)}=0", unseen=hides)))
    # Where a mask hides the padding columns, they are what there is to see.
    is_mask = style == "masked" and all(x.caption.style != style for x in inputs(block))
    if padding := _is_padding(page, view, columns=not is_mask):
        rules.append((span, _fade(padding)))
    if style in ("heat", "probability") and view.shape != (1, 1):
        rules += _heat(page, span, view)
    elif style == "gradient" and block not in page.layout.overflowed:
        by_sign(page, span)


def by_sign(page: Page, *spans: Span) -> None:
    """Shade negative numbers blue and positive ones orange, all on one scale."""
    whole = ",".join(f"{fixed(x.row, x.col)}:{fixed(x.bottom - 1, x.right - 1)}" for x in spans)
    largest = f"MAX(MAX({whole}),-MIN({whole}),{styles.NOISE:.0E})"
    stops = (f"-{largest}", styles.NEGATIVE), (0, styles.WHITE), (largest, styles.POSITIVE)
    page.sheet.rules += [(span, colour_scale(*stops)) for span in spans]


def condition(page: Page, waits_for: Expr) -> str:
    """In a rule, a product that is 0 until the blocks that a block waits for are filled."""
    return "*".join(fixed(*page.near(done.name)) for done in blocks_in(waits_for))


def alert_unless(page: Page, span: Span, fine: str) -> None:
    """Highlight the cells while the first holds any other text than `fine`."""
    test = f'{fixed(span.row, span.col)}<>"{fine}"'
    page.sheet.rules.append((span, when(test, **ALERT)))


def emphasise(page: Page, *spans: Span) -> None:
    """Pick out parts of blocks, whose cells otherwise share one look."""
    rule = when("TRUE", Font(bold=True, color=styles.ALERT), stop=False)
    page.sheet.rules += [(span, rule) for span in spans]


def style_by_rule(page: Page, span: Span, look: Look) -> None:
    """Give cells that have no style the colours, the frame and the digits of a look."""
    assert look.fill and look.top
    side = Side(*look.top)
    digits = NumberFormat(0, look.number_format)  # `frame` finds its id
    border = Border(side, side, side, side)
    style = DifferentialStyle(Font(color=look.color), digits, fill(look.fill), border=border)
    page.sheet.rules.append((span, Rule("expression", formula=["TRUE"], dxf=style)))


def _heat(page: Page, span: Span, view: Expr) -> list[tuple[Span, Rule]]:
    """A scale for each row, whose top is out of reach while the row is padding.

    One scale would do in Excel, but LibreOffice paints it over the rule that fades padding.
    """
    if page.layout.is_large or page.layout.heat_rows > _MOST_SCALES or not view.rows.real:
        return [(span, colour_scale((0, styles.WHITE), (1, styles.HEAT)))]
    scales = []
    first, col = page.near(view.rows.real)
    for flag, row in enumerate(range(span.row, span.bottom), first + view.rows.offset):
        top = f"IF({fixed(flag, col)}=0,1000,1)"
        scale = colour_scale((0, styles.WHITE), (top, styles.HEAT))
        scales.append((Span(row, span.col, 1, span.width), scale))
    return scales


@cache
def colour_scale(*stops: tuple[int | str | None, str]) -> Rule:
    """Colours, each at a number, at the value of a formula, or for None at the largest value."""
    values = [FormatObject(_STOP_KINDS[type(at)], at) for at, _ in stops]
    return Rule("colorScale", colorScale=ColorScale(values, [Color(rgb) for _, rgb in stops]))


def fixed(row: int, col: int) -> str:
    return f"${get_column_letter(col)}${row}"


def column_number(span: Span) -> str:
    """In a rule, which of the span's columns is being tested, from 1."""
    return f"COLUMNS({fixed(span.row, span.col)}:{Span(span.row, span.col).ref})"


def by_row(page: Page, name: str, offset: int = 0) -> str:
    """In a rule, the entry of a column block that goes with the row being tested."""
    row, col = page.near(name)
    return f"${get_column_letter(col)}{row + offset}"


def by_column(page: Page, name: str, offset: int = 0) -> str:
    """The same for the column being tested."""
    row, col = page.near(name, across=True)
    return f"{get_column_letter(col + offset)}${row}"


def _is_padding(page: Page, view: Expr, columns: bool) -> str:
    """A condition, written for the first cell, that holds in padding rows and columns."""
    tests = []
    if view.rows.real:
        tests.append(f"{by_row(page, view.rows.real, view.rows.offset)}=0")
    if view.cols.real and columns:
        tests.append(f"{by_column(page, view.cols.real, view.cols.offset)}=0")
    return f"OR({','.join(tests)})" if len(tests) > 1 else "".join(tests)
