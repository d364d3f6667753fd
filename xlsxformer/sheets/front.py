"""The first sheet of any model, and the parts from which a kind of model can draw its own."""

from dataclasses import replace

from xlsxformer.graph.blocks import FRONT, Block, Stage
from xlsxformer.sheets.layout import BookLayout, StagePage
from xlsxformer.sheets.stages import draw_bands
from xlsxformer.xlsx.format import MAP_NAME
from xlsxformer.xlsx.layout import forms, grids, rules, styles
from xlsxformer.xlsx.layout.page import LEFT
from xlsxformer.xlsx.layout.sections import sections_of
from xlsxformer.xlsx.sheet import Look, Span

LABEL = 3  # columns of a caption
_CAPTION = replace(styles.BASE, bold=True, wrap=True)
_PAPER = replace(styles.PROSE, italic=True, color=styles.MUTED)


def front_page(layout: BookLayout, stage: Stage) -> StagePage:
    """The description, the blocks of the front stage, and a link to each sheet."""
    page = StagePage(layout, stage)
    draw_description(page, layout.stage_text(stage, "more"))
    draw_fields(page, page.width - LABEL)
    draw_rest(page)
    draw_legend(page)
    draw_contents(page)
    return page


def draw_description(page: StagePage, advice: str, warning: str = "") -> None:
    spec = page.layout.spec
    page.skip()
    page.paragraph(spec.prose(spec.description))
    page.paragraph(page.layout.say_if_any("front.paper"), _PAPER)
    page.paragraph(advice)
    for remark in (*page.layout.source.remarks, warning):
        page.paragraph(remark, styles.NOTE)
    page.skip()


def draw_fields(page: StagePage, width: int) -> None:
    """Each of the page's blocks that is one computed or fixed text, such as the status."""
    for block in list(page.blocks.values()):
        is_field = block.role != "input" or block.name == "in_student"
        if block.caption.style == "text" and block.shape == (1, 1) and is_field:
            lines = 2 if block.name == "out_status" else 1
            draw_field(page, page.blocks.pop(block.name), width, size=11, lines=lines)
            page.row += 1


def draw_field(
    page: StagePage, block: Block, width: int, size: float, lines: float
) -> tuple[Span, Look]:
    """A caption and a text of one cell in the current row, in letters of this size."""
    layout = page.layout
    look = replace(grids.look_of(layout, block), size=size, horizontal="left", indent=1)
    look = replace(look, shrink=False, wrap=True, bold=block.name == "out_text")
    span = Span(page.row, LEFT + LABEL, 1, width)
    draw_caption(page, layout.title(block))
    forms.draw_field(page, block, span, look)
    page.fit(span, layout.texts(block)[0], look)
    page.grow(page.row, 1.4 * size * lines + 0.8 * size)
    if block.name == "out_status" or (block.name == "out_checks" and not block.waits_for):
        rules.alert_unless(page, span, "OK")
    return span, look


def draw_contents(page: StagePage) -> None:
    """A link to each sheet, with its heading."""
    layout = page.layout
    page.section(layout.say("front.contents"))
    layout.names[MAP_NAME] = page.cells(Span(page.row - 1, LEFT))
    for stage, tab in layout.tabs.items():
        if stage != FRONT:
            look = replace(styles.BASE, fill=tab.hue.pale, horizontal="left", indent=1, shrink=True)
            page.link(Span(page.row, LEFT, 1, LABEL + 1), tab.title, tab.top, look)
            page.end_line(LEFT + LABEL + 1, tab.heading, replace(look, fill=None))


def draw_rest(page: StagePage) -> None:
    draw_bands(page, sections_of(page.layout, list(page.blocks.values())))


def draw_caption(page: StagePage, text: str) -> None:
    page.box(Span(page.row, LEFT, 1, LABEL), text, _CAPTION)


def draw_legend(page: StagePage) -> None:
    page.skip()
    draw_caption(page, page.layout.say("legend.title"))
    looks = {role: styles.cell_look(role, "General") for role in styles.CELLS}
    looks["padding"] = replace(looks["result"], color=styles.FADED)
    width = (page.width - LABEL) // len(looks)
    for index, (role, look) in enumerate(looks.items()):
        span = Span(page.row, LEFT + LABEL + index * width, 1, width)
        page.box(span, page.layout.say(f"legend.{role}"), look)
    page.row += 1
