"""The compact layout: the whole calculation on one sheet, and its bookkeeping on another."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count, pairwise
from typing import NamedTuple

from xlsxformer.features.exercises import sheets as exercises
from xlsxformer.graph.blocks import FRONT, Block, Stage
from xlsxformer.sheets import front
from xlsxformer.sheets.layout import BookLayout, StagePage
from xlsxformer.sheets.stages import draw_bands
from xlsxformer.xlsx.format import MAP_NAME
from xlsxformer.xlsx.layout import styles
from xlsxformer.xlsx.layout.page import LEFT
from xlsxformer.xlsx.layout.sections import sections_of
from xlsxformer.xlsx.layout.state import inputs
from xlsxformer.xlsx.layout.strips import Strip, draw_strips
from xlsxformer.xlsx.layout.styles import Hue
from xlsxformer.xlsx.sheet import Edge, Span

BY_HAND = Stage("by_hand", "front")
WORKINGS = Stage("workings", "explore")
UNIT = 6.0  # digits in a column
FIELD = 13  # columns of a text at the top
_WIDTH = 29  # columns of the page
_HALF = 15  # columns of each of two steps that stand side by side
_ABOUT = replace(styles.BASE, size=12, wrap=True)
_STAGE = replace(styles.BASE, size=13, bold=True)
_HALF_ABOUT = replace(_ABOUT, horizontal="left", vertical="top", indent=1)


class Step(NamedTuple):
    """A numbered part of the page."""

    title: str
    about: str
    hue: Hue
    blocks: list[Block]
    is_linked: bool = True  # from the row of links above the first step
    is_summary: bool = False  # it has no number
    is_right: bool = False  # it stands to the right of the step before it


def compact_page(layout: BookLayout, stage: Stage) -> StagePage:
    """Each stage of the model is a step. A weight stands where it is first read."""
    page = StagePage(layout, stage, UNIT)
    set_up(page)
    if any(origin.beside for origin in layout.graph.stages):
        page.width = 2 * _HALF
    front.draw_description(page, "")
    top = page.row
    front.draw_fields(page, FIELD)
    draw_advice(page, top)
    front.draw_rest(page)
    steps, weights = _steps(layout)
    draw_steps(page, steps, weights)
    return page


def _steps(layout: BookLayout) -> tuple[list[Step], set[Block]]:
    """The steps with the summary first, and the weights that wait until their step reads them."""
    stages = layout.graph.stages
    origins = [x for x in stages if x.stack == "summary"]
    origins += [x for x in stages if x.stack in ("model", "plain")]
    steps = []
    waiting: set[Block] = set()
    for before, origin in pairwise([FRONT, *origins]):
        read = {x for block in stages[origin] for x in inputs(block)}
        waiting |= {x for x in stages[origin] if x.role == "weight" and x in read}
        step = Step(
            layout.stage_text(origin, "title"),
            layout.stage_text(origin, "about"),
            layout.groups[origin.stack].hue,
            [block for block in stages[origin] if block not in waiting],
            is_summary=origin.stack == "summary",
            is_right=(origin.beside, origin.layer) == (before.kind, before.layer),
        )
        steps.append(step)
    return steps, waiting


def set_up(page: StagePage) -> None:
    """Give the page its size and the front stage's blocks. Typing formulas takes their names."""
    page.width = _WIDTH
    page.most_pages = 2
    page.shows_names = bool(page.layout.spec.exercise) and not page.layout.for_pencil
    page.blocks = {block.name: block for block in page.layout.graph.stages[FRONT]}


def draw_advice(page: StagePage, top: int, examples: Sequence[str] = ()) -> None:
    """A note beside the fields, from the row `top` on: what the colours mean, and texts to try."""
    say = page.layout.say
    advice = say("handout.colours" if page.layout.handout else "compact.colours")
    if examples and not page.layout.handout:
        advice += "\n" + say("compact.examples", examples=" · ".join(examples))
    col = LEFT + front.LABEL + FIELD + 1
    page.box(Span(top, col, page.row - top, LEFT + page.width - col), advice, styles.NOTE)


def draw_steps(
    page: StagePage, steps: list[Step], unplaced: set[Block], in_sight: Iterable[Block] = ()
) -> None:
    """Blocks that are `unplaced` stand where they are first read. Those `in_sight` need no copy."""
    layout = page.layout
    page.skip(6)
    links_row = page.row
    layout.names[MAP_NAME] = page.cells(Span(links_row, LEFT))
    page.row += 1
    links: dict[str, tuple[str, Hue, str]] = {}
    numbers = count(1)
    for row in _side_by_side(steps):
        page.start_part(6)
        top = page.row
        width = page.width // len(row)
        for index, step in enumerate(row):
            number = "≡" if step.is_summary else next(numbers)
            _draw_heading(page, Span(top, LEFT + index * width, 1, width), number, step)
            if step.is_linked and not step.is_summary:
                target = page.cells(Span(top, LEFT))
                links.setdefault(step.title, (f"{number} {step.title}", step.hue, target))
        homes = _draw_blocks(page, row, unplaced, in_sight)
        exercises.draw_tasks(page, homes)
        for block in homes:
            page.paragraph(layout.notes.get(block.name, ""), styles.NOTE)
    _draw_links(page, links_row, list(links.values()))


def _side_by_side(steps: list[Step]) -> list[list[Step]]:
    rows: list[list[Step]] = []
    for step in steps:
        if not step.is_right:
            rows.append([])
        rows[-1].append(step)
    return rows


def _draw_blocks(
    page: StagePage, row: list[Step], unplaced: set[Block], in_sight: Iterable[Block]
) -> list[Block]:
    """Draw one step, or two side by side. Returns the blocks that have their homes there."""
    if len(row) > 1 or row[0].is_summary:  # there is room only for the operands of products
        in_sight = page.layout.graph.blocks.values()
    strips = [Strip(page, unplaced, in_sight, page.width // len(row)) for _ in row]
    for strip, step in zip(strips, row, strict=True):
        for line in _lines(step.blocks):
            strip.add(line)
    draw_strips(strips)
    return [block for strip in strips for block in strip.homes]


def _lines(blocks: list[Block]) -> list[list[Block]]:
    """Where a step is all heads, each has its own line."""
    heads = dict.fromkeys(block.address.head for block in blocks)
    if not all(heads):
        return [blocks]
    return [[block for block in blocks if block.address.head == head] for head in heads]


def _draw_heading(page: StagePage, span: Span, number: int | str, step: Step) -> None:
    """A step's number, title and sentence. In half a page, the sentence has its own row."""
    row, col, _, width = span
    rule = Edge("thin", step.hue.dark)
    look = replace(styles.BASE, size=12, bold=True, color=step.hue.dark, top=rule)
    number_look = replace(look, color=styles.WHITE, fill=step.hue.dark, horizontal="center")
    title_look = replace(look, horizontal="left", indent=1, shrink=True)
    page.put(row, col, number, number_look)
    if width == page.width:
        page.box(Span(row, col + 1, 1, 5), step.title, title_look)
        page.box(Span(row, col + 6, 1, width - 6), step.about, replace(_ABOUT, top=rule))
        page.row = row + 1
    else:
        page.box(Span(row, col + 1, 1, width - 1), step.title, title_look)
        page.box(Span(row + 1, col + 1, 1, width - 2), step.about, _HALF_ABOUT)
        page.row = row + 2
    page.grow(row, 21)


def _draw_links(page: StagePage, row: int, links: list[tuple[str, Hue, str]]) -> None:
    edges = [LEFT + page.width * edge // len(links) for edge in range(len(links) + 1)]
    for (text, hue, target), (start, end) in zip(links, pairwise(edges), strict=True):
        look = replace(styles.BASE, size=10, horizontal="center", shrink=True)
        look = replace(look, fill=hue.pale, right=styles.GAP)
        page.link(Span(row, start, 1, end - start), text, target, look)
    page.grow(row, 19)


def workings_page(layout: BookLayout, stage: Stage) -> StagePage:
    """Every block that the first sheet has no place for, stage by stage."""
    page = StagePage(layout, stage, unit=10).introduced()
    for origin, blocks in layout.graph.stages.items():
        rest = [x for x in blocks if x.name in page.blocks and x.name not in layout.places]
        if rest:
            look = replace(_STAGE, fill=layout.groups[origin.stack].hue.pale)
            page.skip(16)
            page.paragraph(layout.heading(origin), look)
            page.paragraph(layout.stage_text(origin, "about") if origin.stack == "explore" else "")
        if origin.kind == "exercises":
            exercises.draw_list(page)
        else:
            draw_bands(page, sections_of(layout, rest))
    return page
