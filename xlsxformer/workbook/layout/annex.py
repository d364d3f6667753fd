"""The sheet of one large block, or of long columns side by side, with its headings frozen."""

import numpy as np

from xlsxformer.graph.blocks import Block, Stage
from xlsxformer.workbook.layout import figures, grids, styles
from xlsxformer.workbook.layout.lesson import Lesson
from xlsxformer.workbook.layout.page import LEFT, NARROW, ROOMY, Page
from xlsxformer.workbook.sheet import Grid, Span


def annex_page(lesson: Lesson, stage: Stage, blocks: list[Block]) -> Page:
    first, view = blocks[0], grids.lying(blocks[0])
    page = Page(lesson, stage, ROOMY if view.cols.size == 1 else NARROW)
    page.sheet.widths[LEFT] = 1.5 * ROOMY
    if grids.is_listing(first) and not blocks[1:]:
        page.sheet.widths[LEFT + 1] = 3 * ROOMY
    used_in = lesson.tabs[first.stage]
    page.links([(lesson.say("sheet.used_in", tab=used_in.title), used_in.top)])
    figures.place(page, figures.table(page, blocks) if blocks[1:] else figures.home(page, first))
    top = lesson.places[first.name].row
    page.sheet.freeze, page.sheet.selected = (top - 1, LEFT), Span(top, LEFT + 1)
    if first.caption.kind == "w_embed":
        page.sheet.widths[1] = NARROW
        page.put(top - 1, 1, lesson.say("sheet.id"), styles.COLUMN_LABEL)
        page.sheet.grids.append(Grid(top, 1, np.arange(view.rows.size)[:, None], styles.ROW_LABEL))
    return page
