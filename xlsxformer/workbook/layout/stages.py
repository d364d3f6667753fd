"""The sheet of a stage: what it is for, what to try, and then its bands."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from xlsxformer.graph.blocks import Block, Stage
from xlsxformer.workbook.layout import (
    diagrams,
    exercises,
    figures,
    forms,
    grids,
    highlights,
    plots,
    styles,
    words,
)
from xlsxformer.workbook.layout.bands import Band, bands_of
from xlsxformer.workbook.layout.figures import Figure
from xlsxformer.workbook.layout.lesson import Lesson
from xlsxformer.workbook.layout.page import LEFT, NARROW, ROOMY, Page, text_width
from xlsxformer.workbook.sheet import Edge

LINE_WIDTH = 250  # digits; heads that would reach further start a new line
_WORDS = 10.0  # digits: the columns of a matrix of texts
_MOST_LINKS = 24
_LONG = 120  # a sheet with more rows of numbers starts with links to its bands


def stage_page(lesson: Lesson, stage: Stage, blocks: list[Block]) -> Page:
    bands = bands_of(lesson, highlights.in_reading_order(blocks))
    shown = [block for block in blocks if block not in lesson.annexed]
    page = Page(lesson, stage, _column_width(lesson, bands, shown))
    introduce(page)
    if 2 < len(bands) <= _MOST_LINKS and sum(block.rows.size for block in shown) > _LONG:
        page.skip(4)
        firsts = [band.steps[0][0] for band in bands]
        page.links([(words.block_text(lesson, block, "title"), block.name) for block in firsts])
    if any(block.cols.size > 2 * diagrams.SMALL for block in shown):
        page.sheet.freeze = 2, LEFT  # the tokens stay in view
    highlights.draw_highlights(page)
    draw_bands(page, bands)
    return page


def introduce(page: Page) -> None:
    lesson = page.lesson
    page.skip()
    page.paragraph(words.stage_text(lesson, page.stage, "about"))
    page.paragraph(words.stage_text(lesson, page.stage, "more"))
    if advice := words.stage_text(lesson, page.stage, "try"):
        look = replace(styles.NOTE, fill=page.hue.pale, left=Edge("thick", page.hue.dark))
        page.paragraph(lesson.say("sheet.try", advice=advice), look)


def draw_bands(page: Page, bands: Iterable[Band]) -> None:
    for band in bands:
        if band.kind == "form":
            page.section("")
            forms.draw_form(page, band.blocks)
        else:
            _explain(page, band)
            figures.place(page, _figure(page, band))
        exercises.draw_tasks(page, band.blocks)


def exercises_page(lesson: Lesson, stage: Stage, blocks: list[Block]) -> Page:
    page = Page(lesson, stage)
    introduce(page)
    exercises.draw_list(page)
    return page


def _explain(page: Page, band: Band) -> None:
    lesson = page.lesson
    if band.kind == "table" and band.steps[1:]:
        page.section("")
        forms.draw_key(page, band.blocks)
    else:
        for index, heads in enumerate(band.steps):
            block, start = heads[0], page.heading if index else page.section
            start(words.band_title(lesson, block), _equation(heads))
            page.paragraph(words.block_text(lesson, block, "about"))
    for block in [*band.blocks, *(weight for used in band.weights.values() for weight in used)]:
        page.paragraph(words.note(lesson, block), styles.NOTE)


def _equation(heads: list[Block]) -> str:
    """The equation that the blocks share. If they differ, each stands with its own block."""
    equations = {block.caption.equation for block in heads}
    return equations.pop() if len(equations) == 1 else ""


def _figure(page: Page, band: Band) -> Figure:
    if band.kind == "table" and band.steps[1:]:
        table = figures.table(page, [block for block in band.blocks if block.cols.size == 1])
        wide = [figures.home(page, block) for block in band.blocks if block.cols.size > 1]
        return figures.across([table, *wide], on_floor=True)
    inputs = {block: diagrams.from_elsewhere(page, block) for block in band.steps[0]}
    # What several heads read is shown once, above them all.
    counts = Counter(matrix for matrices in inputs.values() for matrix in matrices)
    shared = [figures.copy(page, matrix) for matrix, count in counts.items() if count > 1]
    heads = []
    for first, *columns in zip(*band.steps, strict=True):
        if band.kind == "columns" and (matrix := diagrams.reduced(first)):
            lead, columns = figures.copy(page, matrix), [first, *columns]
        else:
            own = [matrix for matrix in inputs[first] if counts[matrix] == 1]
            lead = diagrams.diagram(page, first, band.weights.get(first, []), own)
        if first.caption.equation and not _equation(band.steps[0]):
            lead = figures.down([figures.equation(page, first), lead])
        beside = [figures.home(page, block) for block in columns]
        heads.append(figures.across([lead, *beside], on_floor=True))
    figure = figures.down([*shared, figures.flow(heads, int(LINE_WIDTH / page.unit))])
    return plots.with_chart(page, first, figure)


def _column_width(lesson: Lesson, bands: list[Band], blocks: list[Block]) -> float:
    """Narrow for matrices, and wider where there is room and the sheet has tables or texts."""
    wanted = ROOMY if any(band.kind == "table" and band.steps[1:] for band in bands) else NARROW
    for block in blocks:
        if block.caption.style == "text" and block.shape != (1, 1) and not grids.is_listing(block):
            longest = max(lesson.texts(block), key=len)
            wanted = max(wanted, min(text_width(longest, styles.CELLS["table"]) + 1, 2 * ROOMY))
    widest = max((block.cols.size for block in blocks), default=1)
    has_words = any(block.caption.style == "text" and 1 not in block.shape for block in blocks)
    least = _WORDS if has_words else NARROW
    return max(least, min(round(wanted), LINE_WIDTH / 2 // (widest + 1)))
