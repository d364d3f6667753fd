"""The front sheet: type, read the answer, and find the way to everything else."""

from dataclasses import replace

from xlsxformer.graph.blocks import FRONT, Block
from xlsxformer.workbook.layout import (
    architecture,
    charts,
    figures,
    forms,
    grids,
    rules,
    stages,
    styles,
    words,
)
from xlsxformer.workbook.layout.bands import bands_of
from xlsxformer.workbook.layout.lesson import Lesson
from xlsxformer.workbook.layout.page import LEFT, Page
from xlsxformer.workbook.sheet import Span

# The long fields in their order, each with the size of its letters and its height in lines.
_FIELDS = {
    "in_text": (16, 1.0),
    "in_other_text": (11, 1.0),
    "out_text": (16, 1.0),
    "in_target": (11, 1.0),
    "out_status": (10, 2.0),
    "out_checks": (10, 1.0),
    "out_exercise": (11, 1.0),
}
_SETTINGS = ("in_temperature", "in_top_k", "in_seed")
_LABEL, _FIELD = 3, 11  # columns
_CHART_HEIGHT = 230  # points, at least
_MOST_WORDS = 256
_TOKEN = replace(styles.COLUMN_LABEL, size=11, color=styles.INK)
_CAPTION = replace(styles.BASE, bold=True, wrap=True)


def front_page(lesson: Lesson, own: list[Block]) -> Page:
    """Drawn last, because its chart reads other sheets."""
    page = Page(lesson, FRONT, unit=6.5)
    page.width = architecture.WIDTH
    blocks = {block.name: block for block in own}
    page.skip()
    page.paragraph(lesson.spec.prose(lesson.spec.description))
    page.paragraph(lesson.say("stage.front.about"))
    for remark in lesson.source.remarks:
        page.paragraph(remark, styles.NOTE)
    page.skip()

    top = page.row
    if "in_vector" in blocks and blocks["in_vector"].cols.size <= _FIELD:
        _vector(page, blocks.pop("in_vector"))
    for name in filter(blocks.__contains__, _FIELDS):
        _field(page, blocks.pop(name))
    page.skip()
    for name in filter(blocks.__contains__, _SETTINGS):
        _setting(page, blocks.pop(name))
    _examples(page)
    _chart(page, top)
    _tokens(page)
    _legend(page)
    if "out_vector" in lesson.graph:
        page.section(words.block_text(lesson, lesson.graph["out_vector"], "title"))
        figures.place(page, figures.copy(page, lesson.graph["out_vector"][:, : page.width - 1]))
    stages.draw_bands(page, bands_of(lesson, list(blocks.values())))
    architecture.draw_map(page)
    _vocabularies(page)
    return page


def _caption(page: Page, text: str) -> None:
    page.box(Span(page.row, LEFT, 1, _LABEL), text, _CAPTION)


def _field(page: Page, block: Block) -> None:
    lesson, (size, lines) = page.lesson, _FIELDS[block.name]
    look = replace(grids.look_of(lesson, block), size=size, horizontal="left", indent=1)
    look = replace(look, shrink=False, wrap=True, bold=block.name == "out_text")
    span = Span(page.row, LEFT + _LABEL, 1, _FIELD)
    _caption(page, words.block_text(lesson, block, "title"))
    forms.draw_field(page, block, span, look)
    # Room for the longest text that the model takes or gives, at five letters a token.
    tokens = lesson.spec.steps if block.name == "out_text" else lesson.spec.max_tokens
    page.fit(span, "n" * min(5 * tokens, 200) if size > 10 else "", look)
    page.fit(span, lesson.texts(block)[0], look)
    page.grow(page.row, 1.4 * size * lines + 0.8 * size)
    if block.name == "out_status" or (block.name == "out_checks" and not block.waits_for):
        rules.alert_unless(page, span, "OK")
    if block.role == "input" and not page.sheet.selected:
        page.sheet.selected = Span(span.row, span.col)
    page.row += 1
    if note := words.note(lesson, block):
        page.box(span._replace(row=page.row), note, styles.NOTE)
        page.row += 1


def _vector(page: Page, block: Block) -> None:
    grids.draw_labels(page, block.cols, page.row, LEFT + _LABEL, down=False)
    page.row += 1
    _caption(page, words.block_text(page.lesson, block, "title"))
    page.sheet.selected = grids.draw_block(page, block, page.row, LEFT + _LABEL)._replace(width=1)
    page.grow(page.row, 28)
    page.row += 1


def _setting(page: Page, block: Block) -> None:
    _caption(page, words.block_text(page.lesson, block, "title"))
    grids.draw_block(page, block, page.row, LEFT + _LABEL)
    look = replace(styles.SMALL, wrap=True, indent=1, horizontal="left")
    about = words.block_text(page.lesson, block, "about")
    page.box(Span(page.row, LEFT + _LABEL + 1, 1, _FIELD - 1), about, look)
    page.row += 1


def _examples(page: Page) -> None:
    """Each in a cell of its own, so that it can be copied."""
    examples = page.lesson.spec.examples
    if not examples:
        return
    page.skip()
    _caption(page, page.lesson.say("front.examples"))
    look = replace(styles.BASE, shrink=True, number_format="@", horizontal="left")
    needed = max(page.columns_for(example, look) for example in examples)
    a_row = max(1, _FIELD // needed)
    width = _FIELD // a_row
    for first in range(0, len(examples), a_row):
        for index, example in enumerate(examples[first : first + a_row]):
            page.box(Span(page.row, LEFT + _LABEL + index * width, 1, width), example, look)
        page.grow(page.row, 19)
        page.row += 1


def _chart(page: Page, top: int) -> None:
    lesson = page.lesson
    if "out_top_probs" not in lesson.graph:
        return
    while page.points(top, page.row) < _CHART_HEIGHT:
        page.row += 1
    labels, values = (lesson.cells(lesson.graph[f"out_top_{x}"]) for x in ("tokens", "probs"))
    title = lesson.say("chart.first" if lesson.spec.stacks[1:] else "chart.next")
    chart = charts.bars(title, labels, values, styles.HUES["out"].dark)
    col = LEFT + _LABEL + _FIELD + 1
    page.sheet.charts.append((Span(top, col, page.row - top, LEFT + page.width - col), chart))


def _tokens(page: Page) -> None:
    """How the text was cut up, as far as the page is wide."""
    lesson = page.lesson
    if not lesson.spec.stacks:
        return
    page.skip()
    for name, look in (("tok_tokens", _TOKEN), ("tok_ids", styles.COLUMN_LABEL)):
        _caption(page, lesson.say(f"front.{name}"))
        grids.draw_copy(
            page, lesson.graph[name][: page.width - _LABEL].T, page.row, LEFT + _LABEL, look
        )
        page.row += 1


def _legend(page: Page) -> None:
    page.skip()
    _caption(page, page.lesson.say("legend.title"))
    looks = {role: styles.cell_look(role, "General") for role in styles.CELLS}
    looks["padding"] = replace(looks["result"], color=styles.FADED)
    width = (page.width - _LABEL) // len(looks)
    for index, (role, look) in enumerate(looks.items()):
        span = Span(page.row, LEFT + _LABEL + index * width, 1, width)
        page.box(span, page.lesson.say(f"legend.{role}"), look)
    page.row += 1


def _vocabularies(page: Page) -> None:
    """The words that the model knows, if they are few."""
    lesson, source = page.lesson, page.lesson.source
    special = {lesson.spec.start_token, lesson.spec.end_token, lesson.spec.unknown_token}
    sides = {"reads": source.tokenizer.vocabulary} if lesson.spec.stacks else {}
    if source.output_tokenizer.vocabulary not in sides.values():
        sides["writes"] = source.output_tokenizer.vocabulary
    for side, vocabulary in sides.items():
        if len(vocabulary) <= _MOST_WORDS:
            page.section(lesson.say(f"front.{side}"))
            known = [token for token in vocabulary if token not in special]
            page.paragraph("    ".join(known))
