"""The sheet of self-checks: the rules with a tick each, and then every single test."""

from dataclasses import replace

from xlsxformer.graph.blocks import Stage
from xlsxformer.pages.lesson import Lesson, LessonPage
from xlsxformer.workbook.layout import figures, forms, grids, rules, styles
from xlsxformer.workbook.layout.page import LEFT
from xlsxformer.workbook.sheet import Span

_UNIT = 13.0
_WIDE = 4 * _UNIT


def checks_page(lesson: Lesson, stage: Stage) -> LessonPage:
    page = LessonPage(lesson, stage, _UNIT)
    page.sheet.widths[LEFT] = _WIDE
    page.width -= round(_WIDE / _UNIT) - 1
    page.introduced().section(lesson.say("check.summary"))
    _table(page, "check_titles", "check_rules", "check_counts")
    page.section(lesson.say("check.details"))
    _table(page, "check_blocks", "check_applied", "check_fails")
    page.section("")
    forms.draw_form(page, lesson.among(("check_first", "check_first_rule", "check_first_place")))
    return page


def _table(page: LessonPage, *names: str) -> None:
    """Two columns of text, and one that counts failures and shows 0 as a tick."""
    lesson, blocks = page.lesson, page.lesson.among(names)
    if blocks[0] in lesson.annexed:
        figures.place(page, figures.signpost(page, blocks[-1]))
        return
    marks = f'"{lesson.say("check.fails")} "0;;"{lesson.say("check.holds")}"'
    text = replace(styles.cell_look("table", "General"), horizontal="left", indent=1)
    count = replace(styles.cell_look("result", marks), horizontal="center", bold=True)
    for col, (block, look) in enumerate(zip(blocks, (text, text, count), strict=True), LEFT):
        page.box(Span(page.row, col), lesson.title(block), styles.COLUMN_TITLE)
        span = grids.draw_block(page, block, page.row + 1, col, look)
    page.sheet.rules.append((span, rules.when(f"{Span(span.row, span.col).ref}>0", **rules.ALERT)))
    page.row = span.bottom
