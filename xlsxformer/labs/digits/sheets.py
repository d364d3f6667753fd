"""The first sheet, on which the user draws, and what sets the other sheets apart."""

import math
from dataclasses import replace
from itertools import product

from openpyxl.chart.layout import Layout, ManualLayout
from openpyxl.styles import Font

from xlsxformer.features.exercises import sheets as exercises
from xlsxformer.graph.blocks import Block, Stage
from xlsxformer.labs.digits.spec import SIDE
from xlsxformer.sheets import front
from xlsxformer.sheets.layout import Design, Link
from xlsxformer.sheets.stages import draw_bands
from xlsxformer.transformer.sheets import route
from xlsxformer.transformer.sheets.layout import GROUPS, TransformerLayout, TransformerPage
from xlsxformer.transformer.sheets.main import DESIGNS
from xlsxformer.xlsx.layout import charts, figures, grids, rules, styles
from xlsxformer.xlsx.layout.page import LEFT, Page
from xlsxformer.xlsx.layout.sections import sections_of
from xlsxformer.xlsx.sheet import Edge, Span

_UNIT = 5.0  # digits; a cell of this width
_SQUARE = 26  # and of so many points is a square
# The first columns of the panels, and how many the answer and the bars take.
_ANSWER = LEFT + SIDE + 1
_ANSWER_WIDTH = 4
_BARS = _ANSWER + _ANSWER_WIDTH
_BARS_WIDTH = 8
_MAP = _BARS + _BARS_WIDTH + 1
_SHADES = 8
_PAPER = "FFF6C7"
_GREY = "8FA3B8"  # for ink under digits that must stay readable
_INK = replace(styles.cell_look("copy", "0.00"), color=styles.INK)
_CELL = replace(styles.cell_look("input", "General"), size=11)
_DOTS = styles.boxed(
    replace(styles.cell_look("result", "General"), size=20), Edge("thin", "E4E7EB")
)
_TITLE = replace(styles.BASE, size=12, bold=True, horizontal="center", shrink=True)
_HINT = replace(styles.SMALL, size=10, wrap=True, horizontal="center", vertical="top")
# Kinds of block that hold a picture.
_PICTURES = ("drawn", "chosen", "ink", "example_ink", "look")


def first_page(layout: TransformerLayout, stage: Stage) -> TransformerPage:
    page = TransformerPage(layout, stage, _UNIT)
    page.width = _MAP + SIDE - LEFT
    page.skip()
    if not layout.handout:
        page.paragraph(layout.say("front.invitation"), replace(styles.PROSE, size=13))
        page.skip(4)
    top = page.row + 1
    _grid(page, top)
    if "out_text" in page.blocks:  # a handout has no answer
        _answer(page, top)
        _map(page, top)
    page.row = top + SIDE
    page.skip(6)
    _controls(page)
    if "out_status" in page.blocks:
        front.draw_field(page, page.blocks.pop("out_status"), page.width - front.LABEL, 11, 1)
        page.row += 1
    front.draw_fields(page, page.width - front.LABEL)
    front.draw_description(page, "")
    front.draw_rest(page)
    route.draw_route(page)
    page.paragraph(layout.say("handout.colours" if layout.handout else "compact.colours"))
    front.draw_contents(page)
    return page


def _heading(page: TransformerPage, span: Span, key: str) -> None:
    page.box(span, page.layout.say(f"front.{key}"), _TITLE)
    page.grow(span.row, 22)


def _grid(page: TransformerPage, top: int) -> None:
    _heading(page, Span(top - 1, LEFT, 1, SIDE), "picture" if page.layout.handout else "draw")
    span = grids.draw_block(page, page.blocks.pop("in_image"), top, LEFT, _CELL)
    page.sheet.selected = Span(top, LEFT)
    for row in range(top, span.bottom):
        page.grow(row, _SQUARE)
    page.later(_darken, span)


def _darken(page: Page, span: Span) -> None:
    """Paint the ink that the model reads. Under an example, the drawing's own marks vanish."""
    ink = Span(*page.near("image_ink")).ref
    cell = Span(span.row, span.col).ref
    cases = [(f"AND(ISNUMBER({cell}),OR({cell}<0,{cell}>1))", styles.WHITE, styles.ALERT)]
    shades = [(f"{ink}>{level}", colour) for level, colour in _shades(_PAPER, styles.INK)]
    if "example_number" in page.layout.graph:
        is_example = f"{rules.fixed(*page.near('example_number'))}>0"
        cases += [(f"AND({is_example},{test})", colour, colour) for test, colour in shades]
        cases.append((is_example, _PAPER, _PAPER))
    for index, (test, colour) in enumerate(shades):
        cases.append((test, styles.FADED if index < _SHADES / 2 else styles.INK, colour))
    for test, letters, colour in cases:
        page.sheet.rules.append((span, rules.when(test, Font(color=letters), rules.fill(colour))))


def _shades(pale: str, dark: str) -> list[tuple[float, str]]:
    """From the darkest down: the share above which each colour applies."""
    steps = reversed(range(_SHADES))
    return [(step / _SHADES, styles.blend(pale, dark, (step + 1) / _SHADES)) for step in steps]


def _answer(page: TransformerPage, top: int) -> None:
    layout = page.layout
    hue = layout.groups["out"].hue
    _heading(page, Span(top - 1, _ANSWER, 1, _ANSWER_WIDTH + _BARS_WIDTH), "answer")
    look = replace(styles.cell_look("result", "General"), size=110, bold=True, color=hue.dark)
    span = Span(top, _ANSWER, SIDE, _ANSWER_WIDTH)
    grids.draw_block(page, page.blocks.pop("out_text"), top, _ANSWER, look)
    page.paint(Span(top, _ANSWER + 1, 1, _ANSWER_WIDTH - 1), look)
    page.paint(Span(top + 1, _ANSWER, SIDE - 1, _ANSWER_WIDTH), look)
    page.sheet.merges.append(span)

    bars = "", layout.names["out_bars"], hue.dark
    chart = charts.bars(layout.say("front.bars"), layout.names["out_digits"], bars)
    chart.layout = Layout(ManualLayout("inner", "edge", "edge", x=0.11, y=0.15, w=0.73, h=0.82))
    chart.y_axis.scaling.max = 1
    chart.series[0].dLbls.numFmt = "0%"
    page.sheet.charts.append((Span(top, _BARS, SIDE, _BARS_WIDTH), chart))


def _map(page: TransformerPage, top: int) -> None:
    _heading(page, Span(top - 1, _MAP, 1, SIDE), "look")
    page.later(_highlight, grids.draw_block(page, page.blocks.pop("image_dots"), top, _MAP, _DOTS))


def _highlight(page: Page, span: Span) -> None:
    """Colour the map by each patch's share of the largest attention."""
    row, col = page.near("out_look")
    largest = f"MAX({rules.fixed(row, col)}:{rules.fixed(row + SIDE - 1, col + SIDE - 1)})"
    for level, colour in _shades(styles.WHITE, styles.HEAT):
        test = f"{Span(row, col).ref}>{level + 0.5 / _SHADES}*{largest}"
        page.sheet.rules.append((span, rules.when(test, fill=rules.fill(colour))))


def _controls(page: TransformerPage) -> None:
    """Under the grid, the list of examples. Under the map, how to read it."""
    layout = page.layout
    if "in_example" in page.blocks:
        front.draw_field(page, page.blocks.pop("in_example"), SIDE - front.LABEL, 11, 1)
    if "out_text" in layout.graph:
        page.box(Span(page.row, _MAP, 1, SIDE), layout.say("front.look_hint"), _HINT)
    page.row += 1
    if "example_notice" in page.blocks:
        look = replace(styles.BASE, size=10, color=styles.ALERT, horizontal="left")
        grids.draw_block(page, page.blocks.pop("example_notice"), page.row, LEFT, look)
        page.row += 1


def patches_page(layout: TransformerLayout, stage: Stage) -> TransformerPage:
    """The picture with its patches pulled apart, beside the matrix that they become."""
    page = TransformerPage(layout, stage, _UNIT).introduced()
    patches = page.blocks["enc_patches"]
    size = math.isqrt(patches.cols.size)
    page.section(layout.title(patches), patches.caption.equation)
    page.paragraph(layout.about(patches))
    top = page.row
    corners = product(range(0, SIDE, size), repeat=2)
    for name, (row, col) in zip(layout.labels(patches.rows), corners, strict=True):
        down = top + figures.HEADER + row + row // size
        right = LEFT + col + col // size
        page.put(down, right, name, styles.STRONG_NAME)
        square = layout.graph["image_ink"][row : row + size, col : col + size]
        _shade(page, grids.draw_copy(page, square, down + 1, right, _INK), 1, _GREY)
    width = SIDE + SIDE // size
    picture = figures.Figure(figures.HEADER + width, width, lambda row, col: None)
    figures.place(page, figures.across([picture, figures.home(page, patches)], gap=1))
    for row in range(top + figures.HEADER, page.row):
        page.grow(row, _SQUARE)
    exercises.draw_tasks(page, [patches])
    return page


def look_page(layout: TransformerLayout, stage: Stage) -> TransformerPage:
    """An ordinary sheet, but without a copy of every heat map that it reads one row of."""
    page = TransformerPage(layout, stage).introduced()
    draw_bands(page, sections_of(layout, layout.sheets[stage]))
    return page


def _shade(page: Page, span: Span, darkest: int | None, colour: str) -> None:
    """From white at 0 to the colour at `darkest`, or else at the largest number."""
    page.sheet.rules.append((span, rules.colour_scale((0, styles.WHITE), (darkest, colour))))


_DESIGNS = {
    "patches": Design(patches_page),
    "front": Design(first_page),
    "examples": Design(tall=True),
    "look": Design(look_page, place=1),
    **{kind: DESIGNS[kind] for kind in ("glance", "switches", "training")},
}
_ROUTE = ("patches", "embedding", "class_token", "learned_positions", "qkv", "softmax", "ffn")
_STOPS = {kind: kind for kind in (*_ROUTE, "probs")}


class BookLayout(TransformerLayout):
    groups = GROUPS
    designs = _DESIGNS
    stops = _STOPS

    def cases(self, stage: Stage) -> list[str]:
        return [stage.mirrors.kind] if stage.mirrors else []

    def whereabouts(self, stage: Stage, part: str = "title") -> list[str]:
        words = []
        if stage.layer:
            words.append(self.say(f"layer.{part}", layer=stage.layer))
        if stage.sublayer not in (None, stage.kind):
            words.append(self.say(f"sublayer.{stage.sublayer}.{part}"))
        if stage.stack == "enc" and not stage.kind:  # a part of the map of gradients
            return words or [self.say("stack.enc.title")]
        return words

    def tower_of(self, stage: Stage) -> str:
        return "enc"

    def more_links(self, stage: Stage) -> list[Link]:
        return route.onward(self).get(stage, [])

    def tint(self, page: Page, block: Block) -> None:
        """Shade the ink, and make a picture's cells about square."""
        span = self.span(block)
        kind = block.caption.kind
        if kind == "look":
            _shade(page, span, None, styles.HEAT)
        elif kind in (*_PICTURES, "patches"):
            _shade(page, span, 1, _GREY)
        if kind in _PICTURES:
            for row in range(span.row, span.bottom):
                page.grow(row, 32)
