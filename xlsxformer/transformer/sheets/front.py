"""The front sheet: type, read the answer, and find the way to everything else.

In the compact layout, the steps of the calculation follow on the same sheet.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from openpyxl.worksheet.datavalidation import DataValidation

from xlsxformer.graph.blocks import Block, Stage, viewed
from xlsxformer.sheets import compact
from xlsxformer.sheets.compact import Step
from xlsxformer.sheets.front import (
    LABEL,
    draw_caption,
    draw_description,
    draw_field,
    draw_legend,
    draw_rest,
)
from xlsxformer.transformer.sheets import architecture, cost_estimate, route, token_lines
from xlsxformer.transformer.sheets.layout import SIDE_NOTE, TransformerLayout, TransformerPage
from xlsxformer.xlsx.layout import charts, figures, forms, grids, styles
from xlsxformer.xlsx.layout.page import LEFT
from xlsxformer.xlsx.sheet import Chart, Look, Span

# The long fields in their order, each with the size of its letters and its height in lines.
FIELDS = {
    "exercise_assignment": (12, 1.0),
    "exercise_student": (12, 1.0),
    "exercise_student_id": (10, 1.0),
    "in_student": (16, 1.0),
    "in_text": (16, 1.0),
    "in_other_text": (11, 1.0),
    "out_text": (16, 1.0),
    "in_target": (11, 1.0),
    "out_status": (10, 2.0),
    "out_checks": (10, 1.0),
    "out_exercise": (11, 1.0),
}
WARNINGS = {"out_text": ("out_cut_off", "out_hint")}  # texts below a field, mostly empty
SETTINGS = ("in_repetition_penalty", "in_temperature", "in_top_k", "in_top_p", "in_seed", "in_step")
FIELD_WIDTH = 11  # columns
_CHART_HEIGHT = 230  # points, at least
_PAIRED_HEIGHT = 310  # with two bars for each token
_OWN = "9AA5B1"  # the colour of the model's own probabilities
_TOKEN_WIDTH = 2  # columns
_MOST_WORDS = 256
_MOST_ROUTERS = 3
_LONGEST_LIST = 255  # characters, in Excel
_LISTABLE = re.compile(r'[^\W\d_][^,;"\x00-\x1f]*')  # neither a formula, a number nor two entries
# In the frame of a copy, by which `verify` notices if they are typed over.
_TOKEN_ID = replace(styles.CELLS["copy"], italic=False, horizontal="center")
_TOKEN = replace(_TOKEN_ID, size=11, color=styles.INK)
_ENTRY = replace(styles.BASE, shrink=True, number_format="@", horizontal="left")
_MEANING = replace(_ENTRY, size=10, color=styles.MUTED)
_FOOTNOTE = replace(styles.SMALL, shrink=True, horizontal="left", indent=1)
_WARNING = replace(_FOOTNOTE, color=styles.ALERT)
# In the compact layout:
_LEFT_OUT = ("single", "loss", "next")  # kinds of stage
_ASIDE = (*SETTINGS, "out_checks")  # blocks of the front stage
# Kinds of block that only hand something on. They stand where they are first read.
_HANDED_ON = ("ids", "mask", "padding_mask", "concat", "divisor")


def front_page(layout: TransformerLayout, stage: Stage) -> TransformerPage:
    """Its panels from top to bottom. Each takes the blocks that it draws out of `page.blocks`."""
    page = TransformerPage(layout, stage, unit=6.5)
    page.width = architecture.WIDTH
    draw_opening(page)
    _console(page)
    _tokens(page)
    _examples(page)
    _routing(page)
    draw_others(page)
    route.draw_route(page)
    draw_legend(page)
    draw_words(page)
    architecture.draw_map(page)
    draw_vocabularies(page)
    return page


def draw_opening(page: TransformerPage) -> None:
    layout = page.layout
    advice = "" if layout.handout else layout.stage_text(page.stage, "more")
    if advice and layout.spec.examples:
        advice = layout.say("front.pick")
    warning = layout.say("front.slow") if cost_estimate.is_slow(layout.source) else ""
    draw_description(page, advice, warning)


def draw_fields(page: TransformerPage, width: int = FIELD_WIDTH) -> None:
    if "in_vector" in page.blocks and page.blocks["in_vector"].cols.size <= width:
        _vector(page, page.blocks.pop("in_vector"))
    for name in filter(page.blocks.__contains__, FIELDS):
        _field(page, page.blocks.pop(name), width)


def _console(page: TransformerPage) -> None:
    """What is typed and what is answered, with the chart beside it."""
    top = page.row
    draw_fields(page)
    page.skip()
    draw_settings(page, SETTINGS, FIELD_WIDTH - 1)
    if "pick_drawn" in page.layout.graph:
        draw_bars(page, top, _PAIRED_HEIGHT, next_token_bars(page.layout))
    elif "out_top_probs" in page.layout.graph:
        draw_bars(page, top, _CHART_HEIGHT, next_token_bars(page.layout))


def draw_others(page: TransformerPage) -> None:
    """An encoder's vector, and whatever blocks of the front stage no panel has taken."""
    draw_vector(page)
    draw_rest(page)


def draw_vector(page: TransformerPage) -> None:
    for vector in page.layout.among(["out_vector"]):
        page.section(page.layout.title(vector))
        figures.place(page, figures.copy(page, vector[:, : page.width - 1]))


def _field(page: TransformerPage, block: Block, width: int) -> None:
    layout = page.layout
    size, lines = FIELDS[block.name]
    span, look = draw_field(page, block, width, size, lines)
    # Room for the longest text that the model takes or gives, at five letters a token.
    tokens = layout.spec.steps if block.name == "out_text" else layout.spec.max_tokens
    page.fit(span, "n" * min(5 * tokens, 200) if size > 10 else "", look)
    if block.role == "input":
        page.sheet.validations.append((Span(span.row, span.col), _offer(layout, block)))
        page.sheet.selected = page.sheet.selected or Span(span.row, span.col)
    page.row += 1
    for name in filter(page.blocks.__contains__, WARNINGS.get(block.name, ())):
        forms.draw_field(page, page.blocks.pop(name), span._replace(row=page.row), _WARNING)
        page.row += 1
    if block.follows:
        page.end_line(span.col, layout.say("front.follows"), _FOOTNOTE, width)
    if note := layout.notes.get(block.name, ""):
        page.end_line(span.col, note, styles.NOTE, width)


def _offer(layout: TransformerLayout, block: Block) -> DataValidation:
    """The drop-down of examples for a text cell, or else a warning of a text that is too long.

    Neither refuses a text, because `out_status` says better what is wrong with it.
    """
    spec = layout.spec
    source = layout.source
    offered = ""
    for example in filter(_LISTABLE.fullmatch, spec.examples if block.name == "in_text" else ()):
        if len((offered + example).encode("utf-16-le")) <= 2 * _LONGEST_LIST:
            offered += f"{example},"
    if offered:
        return DataValidation("list", f'"{offered[:-1]}"', allow_blank=True)
    tokenizer = source.output_tokenizer if block.name == "in_target" else source.tokenizer
    longest = max(spec.max_bytes, spec.max_tokens * (1 + max(map(len, tokenizer.vocabulary))))
    rule = DataValidation("textLength", longest, operator="lessThanOrEqual", allow_blank=True)
    rule.error = layout.say("accepts.text", tokens=spec.max_tokens)
    rule.errorStyle = "warning"
    rule.showErrorMessage = True
    return rule


def _vector(page: TransformerPage, block: Block) -> None:
    grids.draw_labels(page, block.cols, page.row, LEFT + LABEL, down=False)
    page.row += 1
    draw_caption(page, page.layout.title(block))
    page.sheet.selected = grids.draw_block(page, block, page.row, LEFT + LABEL)._replace(width=1)
    page.grow(page.row, 28)
    page.row += 1


def draw_settings(
    page: TransformerPage, names: Sequence[str], note_width: int, look: Look | None = None
) -> None:
    """A line for each of these number cells that the model has: its title, itself and a note."""
    for name in filter(page.blocks.__contains__, names):
        block = page.blocks.pop(name)
        draw_caption(page, page.layout.title(block))
        col = grids.draw_block(page, block, page.row, LEFT + LABEL, look).right
        end = col + note_width
        if name == "in_step" and note_width > _TOKEN_WIDTH:  # what that step chose
            chosen = Span(page.row, col, 1, _TOKEN_WIDTH)
            forms.draw_field(page, page.layout.graph["pick_token"], chosen, _TOKEN, copy=True)
            col = chosen.right
        page.end_line(col, page.layout.about(block), SIDE_NOTE, end - col)


def _examples(page: TransformerPage) -> None:
    if examples := page.layout.spec.examples:
        page.skip()
        draw_caption(page, page.layout.say("front.examples"))
        _glossed(page, examples)


def draw_words(page: TransformerPage) -> None:
    spec = page.layout.spec
    if words := [word for word in spec.gloss.get(spec.lang, {}) if word not in spec.examples]:
        page.section(page.layout.say("front.words"))
        _glossed(page, words, indent=0)


def _glossed(page: TransformerPage, texts: Sequence[str], indent: int = LABEL) -> None:
    """Each in a cell of its own, so that it can be copied, and beside it what it means."""
    gloss = page.layout.spec.gloss.get(page.layout.spec.lang, {})
    room = page.width - indent
    own = min(max(page.columns_for(text, _ENTRY) for text in texts), room - bool(gloss))
    beside = max(page.columns_for(gloss[x], _MEANING) if x in gloss else 0 for x in texts)
    a_row = max(1, room // (own + beside))
    width = room // a_row
    for first in range(0, len(texts), a_row):
        for index, text in enumerate(texts[first : first + a_row]):
            span = Span(page.row, LEFT + indent + index * width, 1, own if beside else width)
            page.box(span, text, _ENTRY)
            if text in gloss:
                page.box(Span(page.row, span.right, 1, width - own), gloss[text], _MEANING)
        page.grow(page.row, 17)
        page.row += 1


def next_token_bars(layout: TransformerLayout) -> Chart:
    """If the model samples: its own chances and those of the draw, at the step `in_step`."""
    if "pick_drawn" not in layout.graph:
        title = layout.say("chart.first" if layout.spec.has_two_stacks else "chart.next")
        return bars(layout, title, "out_top_tokens", "out_top_probs")
    own = layout.say("pick.own"), layout.names["pick_own"], _OWN
    drawn = layout.say("pick.drawn"), layout.names["pick_drawn"], layout.groups["gen"].hue.dark
    return charts.bars(layout.say("pick.chart"), layout.names["pick_tokens"], own, drawn)


def bars(layout: TransformerLayout, title: str, labels: str, values: str) -> Chart:
    """A bar chart of two blocks, given by their names."""
    colour = layout.groups["out"].hue.dark
    return charts.bars(title, layout.names[labels], ("", layout.names[values], colour))


def draw_bars(page: TransformerPage, top: int, height: float, chart: Chart) -> None:
    """Put a chart to the right of the fields, from the row `top`. `height` is in points."""
    while page.points(top, page.row) < height:
        page.row += 1
    col = LEFT + LABEL + FIELD_WIDTH + 1
    page.sheet.charts.append((Span(top, col, page.row - top, LEFT + page.width - col), chart))


def _tokens(page: TransformerPage) -> None:
    """How the text was cut up, as far as the page is wide."""
    layout = page.layout
    if not layout.spec.stacks:
        return
    page.skip()
    if layout.spec.frame_tokens:
        token_lines.draw(page, "tok")
        return
    rows = {
        "tok_tokens": ("tok_tokens", _TOKEN),
        f"{layout.spec.stacks[0]}_meanings": ("meanings", replace(styles.COLUMN_LABEL, size=9)),
        "tok_ids": ("tok_ids", _TOKEN_ID),
    }
    for block in layout.among(rows):
        key, look = rows[block.name]
        draw_caption(page, layout.say(f"front.{key}"))
        row = block[-layout.spec.max_tokens :][: page.width - LABEL].T  # without a start token
        grids.draw_copy(page, row, page.row, LEFT + LABEL, look)
        page.row += 1


def _routing(page: TransformerPage) -> None:
    """Which experts each token goes to, in the first layers of a mixture of experts."""
    layout = page.layout
    blocks = layout.graph.blocks.values()
    maps = [x for x in blocks if x.caption.kind == "router_weights" and not x.address.run]
    if maps := maps[:_MOST_ROUTERS]:
        page.section(layout.title(maps[0]))
        page.paragraph(layout.say("front.routing"))
        page.links([(layout.tabs[x.stage].title, x.name) for x in maps])
        figures.place(page, figures.flow([figures.copy(page, x) for x in maps], page.width))


def draw_vocabularies(page: TransformerPage) -> None:
    """The words that the model knows, if they are few."""
    layout = page.layout
    source = page.layout.source
    special = {layout.spec.start_token, layout.spec.end_token, layout.spec.unknown_token}
    sides = {"reads": source.tokenizer.vocabulary} if layout.spec.stacks else {}
    if source.output_tokenizer.vocabulary not in sides.values():
        sides["writes"] = source.output_tokenizer.vocabulary
    for side, vocabulary in sides.items():
        if len(vocabulary) <= _MOST_WORDS:
            page.section(layout.say(f"front.{side}"))
            known = [token for token in vocabulary if token not in special]
            page.paragraph("    ".join(known))


def hand_page(layout: TransformerLayout, stage: Stage) -> TransformerPage:
    """The front sheet of the compact layout."""
    page = TransformerPage(layout, stage, compact.UNIT)
    compact.set_up(page)
    for name in _ASIDE:
        page.blocks.pop(name, None)
    draw_opening(page)
    top = page.row
    draw_fields(page, compact.FIELD)
    examples = [x for x in layout.spec.examples if x != layout.spec.text]
    compact.draw_advice(page, top, examples[:3])
    draw_others(page)
    compact.draw_steps(page, *_steps(layout), in_sight=layout.among(["out_logits"]))
    return page


def _steps(layout: TransformerLayout) -> tuple[list[Step], set[Block]]:
    """The results of the forward pass by stop, and the blocks that stand where they are read."""
    steps: list[Step] = []
    waiting = set()
    stacks = (*layout.spec.stacks, "out")
    for stack, (stage, blocks) in product(stacks, layout.graph.stages.items()):
        if stage.stack != stack or stage.kind in _LEFT_OUT:
            continue
        stop = layout.stops.get(stage.kind)
        if stage.sublayer == "cross" and stage.kind == "qkv":
            stop = "cross"
        if stop not in (None, "add", "predict"):  # these two end the step before them
            steps.append(_step(layout, stop, stage))
        for block in blocks:
            is_view = block.bands and viewed(block.expr)
            if block.role == "weight" or is_view or block.caption.kind in _HANDED_ON:
                waiting.add(block)
            elif block.bands and steps and (stop or block.caption.style not in ("integer", "text")):
                steps[-1].blocks.append(block)
    return [step for step in steps if step.blocks], waiting


def _step(layout: TransformerLayout, stop: str, stage: Stage) -> Step:
    about = layout.say(f"route.{stop}.by_hand")
    where = layout.whereabouts(stage)
    if where and len(layout.spec.attentions) > 1:
        about = f"{' › '.join(where)}. {about}"
    title = layout.say(f"route.{stop}.title")
    return Step(title, about, layout.groups[stage.stack].hue, [], stop not in ("norm", "cross"))
