"""The ordinary sheet of a stage: what it is for, what to try, and then its sections."""

from collections.abc import Iterable, Sequence

from xlsxformer.features.exercises import sheets as exercises
from xlsxformer.graph.blocks import Stage
from xlsxformer.sheets import gradients
from xlsxformer.sheets.layout import BookLayout, StagePage
from xlsxformer.xlsx.layout import figures, forms, sections
from xlsxformer.xlsx.layout.page import LEFT
from xlsxformer.xlsx.layout.sections import Section, sections_of

_MOST_LINKS = 24
_LONG = 120  # a sheet with more rows of numbers starts with links to its sections


def stage_page(layout: BookLayout, stage: Stage, highlights: Sequence[str] = ()) -> StagePage:
    """The highlights are blocks to repeat at the top, where the model has them."""
    blocks = layout.sheets[stage]
    repeated = layout.among(highlights)
    if highlights and all(block.shape == (1, 1) for block in repeated):
        # A sheet for trying things: its single cells come next, and so stay in sight of these.
        blocks = sorted(blocks, key=lambda x: x.shape != (1, 1) or bool(x.address.layer))
    bands = sections_of(layout, blocks)
    shown = [x for x in blocks if x not in layout.overflowed]
    page = StagePage(layout, stage, sections.column_width(layout, bands, shown)).introduced()
    page.copies_inputs = layout.groups[stage.stack].copies_inputs
    if 2 < len(bands) <= _MOST_LINKS and sum(block.rows.size for block in shown) > _LONG:
        page.skip(4)
        page.links([(layout.title(band.blocks[0]), band.blocks[0].name) for band in bands])
    if any(block.cols.size > 2 * sections.SMALL for block in shown):
        page.sheet.freeze = 2, LEFT  # the tokens stay in view
    if repeated:
        page.section(layout.say(f"highlight.{stage.kind}"))
        if repeated[0].shape == (1, 1):
            forms.draw_form(page, repeated, copies=True)
        else:
            figures.place(page, figures.across([figures.copy(page, x) for x in repeated], gap=1))
    draw_bands(page, bands)
    return page


def draw_bands(page: StagePage, bands: Iterable[Section]) -> None:
    """Draw sections below each other, each with its exercises."""
    for band in bands:
        if band.kind == "form":
            page.section("")
            forms.draw_form(page, band.blocks)
        else:
            sections.explain(page, band)
            gradients.draw_links(page, band)
            figure = sections.figure(page, band)
            figures.place(page, page.layout.with_chart(page, band.blocks[0], figure))
        exercises.draw_tasks(page, band.blocks)
