"""Sheets that are made from the spec alone: the loss curve, and the spec itself."""

from dataclasses import replace

import numpy as np

from xlsxformer.graph.blocks import Stage
from xlsxformer.pages.lesson import Lesson, LessonPage
from xlsxformer.workbook.format import (
    FORMAT_VERSION,
    PROSE_KEYS,
    SPEC_NAME,
    VERSION_NAME,
    spec_rows,
)
from xlsxformer.workbook.layout import charts, styles
from xlsxformer.workbook.layout.page import LEFT
from xlsxformer.workbook.sheet import Grid, Span

_CHART_ROWS = 22


def training_page(lesson: Lesson, stage: Stage) -> LessonPage:
    page, say = LessonPage(lesson, stage, unit=12).introduced(), lesson.say
    page.section("")
    history, top, title = np.array(lesson.spec.history), page.row, page.sheet.title
    for col, key in enumerate(("step", "loss", "held_out")):
        page.box(Span(top, LEFT + col), say(f"training.{key}"), styles.COLUMN_TITLE)
        look = styles.cell_look("table", "0.0000" if col else "0")
        page.sheet.grids.append(Grid(top + 1, LEFT + col, history[:, col : col + 1], look))
    steps = Span(top + 1, LEFT, len(history)).on(title)
    lines = [
        (Span(top, col).on(title), steps, Span(top + 1, col, len(history)).on(title))
        for col in (LEFT + 1, LEFT + 2)
    ]
    axes = say("training.step"), say("chart.loss")
    chart = charts.curves(say("chart.training"), axes, lines)
    page.sheet.charts.append((Span(top + 1, LEFT + 4, _CHART_ROWS, page.width - 4), chart))
    page.row += 1 + max(len(history), _CHART_ROWS)
    return page


def spec_page(lesson: Lesson, stage: Stage) -> LessonPage:
    page = LessonPage(lesson, stage, unit=26).introduced()
    page.section("")
    look = replace(styles.cell_look("table", "@"), horizontal="left")
    page.put(page.row, LEFT, VERSION_NAME, look)
    page.put(page.row, LEFT + 1, FORMAT_VERSION, replace(look, number_format="0"))
    lesson.names[VERSION_NAME] = Span(page.row, LEFT + 1).on(page.sheet.title)
    page.row += 2
    for col, key in enumerate(("key", "value", "check"), LEFT):
        page.put(page.row, col, lesson.say(f"spec.{key}"), styles.STRONG_NAME)
    table = Grid(page.row + 1, LEFT, np.array(spec_rows(lesson.spec), object), look)
    page.sheet.grids.append(table)
    keys = enumerate(table.load()[:, 0], table.row)
    page.sheet.hidden_rows |= {row for row, key in keys if key in PROSE_KEYS}
    lesson.names[SPEC_NAME] = table.span.on(page.sheet.title)
    page.row = table.span.bottom
    return page
