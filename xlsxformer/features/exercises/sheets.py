"""What an exercise adds: a title and a task for each blank block, their list, a hidden sheet."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from openpyxl.styles import Font

from xlsxformer.graph.blocks import TICKS, Block, Stage, blocks_in, viewed
from xlsxformer.graph.expr import Slice
from xlsxformer.graph.formula import Place
from xlsxformer.sheets.layout import GROUPS, BookLayout, StagePage
from xlsxformer.xlsx.layout import forms, grids, rules, styles
from xlsxformer.xlsx.layout.page import LEFT, Page
from xlsxformer.xlsx.sheet import Grid, Sheet, Span

_HUE = GROUPS["explore"].hue
_RIGHT: dict[str, Any] = {"font": Font(bold=True, color=_HUE.dark), "fill": rules.fill(_HUE.pale)}
_TICK_WIDTH = 32  # digits
_TASK = replace(styles.NOTE, size=11, left=None)
_TICK = replace(styles.cell_look("result", "General"), size=11, horizontal="left", indent=1)


def title_of(layout: BookLayout, block: Block) -> str:
    """What handouts, marks and gradebooks call a block, as in "Head 1: exponentials"."""
    if origin := block.caption.named_after:
        return layout.say(f"block.{block.caption.kind}.title", of=f"“{title_of(layout, origin)}”")
    title = layout.title(block)
    head = block.caption.head
    if not head:
        return title
    if title[1:2].islower():
        title = title[0].lower() + title[1:]
    owner = layout.say("sheet.head", head=head) if isinstance(head, int) else layout.say(head)
    return layout.say("exercise.title", owner=owner, title=title)


def distinct_titles(layout: BookLayout, blocks: Sequence[Block]) -> list[str]:
    """Blocks of one title also say where they lie, or else what their names are."""
    titles = [title_of(layout, block) for block in blocks]
    placed = [
        " › ".join([*layout.whereabouts(block.stage.mirrors or block.stage), title])
        for block, title in zip(blocks, titles, strict=True)
    ]
    distinct = []
    for block, title, with_place in zip(blocks, titles, placed, strict=True):
        if titles.count(title) == 1:
            distinct.append(title)
        elif placed.count(with_place) == 1:
            distinct.append(with_place)
        else:
            distinct.append(f"{with_place} ({block.name})")
    return distinct


def draw_tasks(page: StagePage, blocks: Iterable[Block]) -> None:
    """For each blank block: a copy of its tick, and what to fill it from."""
    layout = page.layout
    comma = layout.say("exercise.comma")
    for block in (block for block in blocks if block.blank):
        page.skip(4)
        tick = _draw_tick(page, block, LEFT, copy=True)
        read = [x for x in blocks_in(block.expr) if x.stage.kind != "switches"]
        inputs = [_as_input(layout, x) for x in read]
        number = layout.spec.exercise.index(block.name) + 1
        task = layout.say(
            "handout.number_task" if layout.for_pencil else "exercise.task",
            number=number,
            title=title_of(layout, block),
            name=block.name,
            inputs=layout.say("exercise.and").join(
                filter(None, [comma.join(inputs[:-1]), *inputs[-1:]])
            ),
            decimals=layout.handout and layout.handout.decimals,
        )
        if len(block.bands) > 1:
            task += layout.say("exercise.by_rows")
        page.end_line(tick.right, task, _TASK)


def _as_input(layout: BookLayout, block: Block) -> str:
    """Only formulas need a block's name. A head's part of Q, K or V goes by the whole's title."""
    is_a_part = block.bands and isinstance(block.expr, Block | Slice)
    title = layout.title((is_a_part and viewed(block.expr)) or block)
    if layout.for_pencil:
        return layout.say("exercise.input", title=title)
    return layout.say("exercise.named_input", title=title, name=block.name)


def list_page(layout: BookLayout, stage: Stage) -> StagePage:
    page = StagePage(layout, stage)
    handout = layout.handout
    if handout:
        page.skip()
        page.paragraph(layout.say(f"handout.task.{handout.kind}", decimals=handout.decimals))
    else:
        page.introduced()
    draw_list(page)
    return page


def draw_list(page: StagePage) -> None:
    """Each exercise, with a link to its block."""
    layout = page.layout
    page.section("")
    for number, name in enumerate(layout.spec.exercise, 1):
        block = layout.graph[name]
        page.put(page.row, LEFT, number, replace(styles.BASE, bold=True, horizontal="center"))
        # Blocks that may hold a planted mistake have no tick of their own.
        tick = _draw_tick(page, block, LEFT + 1, False) if block.blank else Span(page.row, LEFT)
        where = " › ".join([*layout.whereabouts(block.stage), title_of(layout, block)])
        span = Span(page.row, tick.right, 1, LEFT + page.width - tick.right)
        look = replace(styles.LINK, horizontal="left", indent=1, wrap=True)
        page.link(span, where if layout.for_pencil else f"{where}  ({name})", name, look)
        page.grow(page.row, 21)
        page.row += 1
    for block in layout.graph.blocks.values():  # what only marking and waiting need
        if block.stage.kind == "exercises" and block.name not in layout.places:
            cells = grids.draw_block(page, block, page.row, LEFT)
            page.sheet.hidden_rows.update(range(cells.row, cells.bottom))
            page.row = cells.bottom


def _draw_tick(page: StagePage, block: Block, col: int, copy: bool) -> Span:
    span = Span(page.row, col, 1, round(_TICK_WIDTH / page.unit))
    (tick,) = page.layout.among([f"tick_{block.name}", f"state_{block.name}"])  # that of an exam
    forms.draw_field(page, tick, span, _TICK, copy)
    mark = f"LEFT({rules.fixed(span.row, col)},1)"
    for sign, look in (("✓", _RIGHT), ("✗", rules.ALERT)):
        page.sheet.rules.append((span, rules.when(f'{mark}="{sign}"', **look)))
    return span


def tint(page: Page, block: Block) -> None:
    """Colour the cells of an exercise once they are right."""
    if f"right_{block.name}" in page.layout.graph and block.blank:
        span = page.layout.span(block)
        right = page.layout.graph[f"right_{block.name}"]
        at = page.near(right.name)
        test = Span(*at).ref if right.shape == block.shape else rules.fixed(*at)
        ready = f"*{rules.condition(page, block.waits_for)}" if block.waits_for else ""
        rule = rules.when(f"{test}{ready}=1", fill=_RIGHT["fill"])
        page.sheet.rules.insert(0, (span, rule))  # LibreOffice applies only one rule to a cell


def hidden_sheets(layout: BookLayout) -> list[Sheet]:
    """What the ticks are worked out from. In an exercise for study, that is the solutions."""
    sheet = Sheet(layout.say("exercise.ticks_tab"), hidden=True)
    row = 1
    for block in layout.graph.stages.get(TICKS, []):
        formulas = layout.formulas(block) if block.bands else ()
        if block.follows:
            formulas = layout.repeat(block.follows, sheet.title)
        grid = Grid(row + 1, LEFT, layout.value(block), styles.BASE, formulas)
        layout.places[block.name] = Place(sheet.title, grid.row, grid.col)
        layout.names[block.name] = grid.span.on(sheet.title)
        sheet.grids.append(grid)
        row = grid.span.bottom
    return [sheet] if sheet.grids else []
