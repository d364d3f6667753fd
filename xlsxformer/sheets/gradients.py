"""What the backward pass adds to the sheets: where each term comes from, links, and a map."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from xlsxformer.graph.blocks import Block, Stage
from xlsxformer.graph.derivations import derivation_of
from xlsxformer.sheets.layout import BookLayout, StagePage
from xlsxformer.xlsx.layout import figures, grids, rules, styles
from xlsxformer.xlsx.layout.page import LEFT
from xlsxformer.xlsx.layout.sections import Section
from xlsxformer.xlsx.sheet import Span

_MOST_LINES = 8  # of terms, and twice as many links
_TERM = replace(styles.EQUATION, size=11, wrap=True, horizontal="left", indent=1)
_BOX = styles.boxed(replace(styles.BASE, size=10, horizontal="center", wrap=True), styles.GAP)
_NAME = replace(styles.LINK, shrink=True)
_SIZE = styles.cell_look("result", "0.0000")
_SHADES = rules.colour_scale((0, styles.WHITE), (None, styles.POSITIVE))
_COLUMNS = {"part": 21, "sheet": 16, "gradient": 15, "name": 34, "shape": 10, "size": 10}  # digits


def draw_links(page: StagePage, section: Section) -> None:
    """Below a gradient's sentence, its terms and its symbols. Below a block's, its gradient."""
    layout = page.layout
    firsts = [heads[0] for heads in section.steps]  # the first head stands for all
    for block in firsts:
        if found := derivation_of(block):
            for term, readers in found.terms[:_MOST_LINES] if found.terms[1:] else ():
                _term(page, term, readers[0])
            key = list(found.key.items())[: 2 * _MOST_LINES]
            if firsts[1:]:  # they share this line with others, so their own names must do
                key = key[:1]
            page.links([(f"{symbol}: {x.name} ▸", x.name) for symbol, x in key])
    shown = [*firsts, *(weight for x in firsts for weight in section.weights.get(x, ()))]
    if gradients := [layout.gradients[block] for block in shown if block in layout.gradients]:
        page.links([(f"∇ {x.name} ▸", x.name) for x in gradients])


def _term(page: StagePage, term: str, reader: Block) -> None:
    half = page.width // 2
    page.box(Span(page.row, LEFT, 1, half), styles.equation_text(term, _TERM), _TERM)
    source = page.layout.say("backward.source", title=page.layout.title(reader), name=reader.name)
    page.link(Span(page.row, LEFT + half, 1, page.width - half), source, reader.name)
    page.row += 1


def map_page(layout: BookLayout, stage: Stage) -> StagePage:
    """A tower for each stack, from the loss down to the embeddings, with a line a gradient."""
    page = StagePage(layout, stage, unit=16).introduced()
    page.section("")
    top = page.row
    towers: dict[str, list[Block]] = {}
    for size in layout.sheets[stage]:
        towers.setdefault(layout.tower_of(_origin(size)), []).append(size)
    for index, (stack, sizes) in enumerate(towers.items()):
        col = LEFT + index * (len(_COLUMNS) + 1)
        page.row = top
        page.sheet.widths |= dict(enumerate([*_COLUMNS.values(), 2], col))
        _tower(page, col, stack, sizes)
        page.right = col + len(_COLUMNS)
    page.row = top + 1 + max(map(len, towers.values()))
    return page


def _gradient(size: Block) -> Block:
    assert size.caption.named_after
    return size.caption.named_after


def _origin(size: Block) -> Stage:
    """The forward sheet of the block whose gradient has this size, or the stage that it folds."""
    stage = _gradient(size).stage.mirrors
    assert stage
    return stage.mirrors or stage


def _tower(page: StagePage, col: int, stack: str, sizes: list[Block]) -> None:
    """A line for each gradient, beside tall boxes for its part of the model and for its sheet."""
    layout = page.layout
    for at, column in enumerate(_COLUMNS, col):
        page.put(page.row, at, layout.say(f"backward.{column}"), styles.COLUMN_TITLE)
    page.row += 1
    page.sheet.rules.append((Span(page.row, col + 5, len(sizes)), _SHADES))
    parts = [_part(layout, size) for size in sizes]
    for first, span in _stretches(parts, page.row, col):
        hue = layout.groups[_origin(sizes[first]).stack].hue
        page.box(span, parts[first], replace(_BOX, fill=hue.mid, bold=True))
    sheets = [(layout.stage_text(_origin(x), "tab"), _gradient(x).stage) for x in sizes]
    for first, span in _stretches(sheets, page.row, col + 1):
        text, stage = sheets[first]
        hue = layout.groups[_origin(sizes[first]).stack].hue
        page.link(span, text, layout.tabs[stage].top, replace(_BOX, fill=hue.pale))
    shape_look = replace(styles.SMALL, horizontal="center", color=layout.groups[stack].hue.dark)
    for size in sizes:
        gradient = _gradient(size)
        found = derivation_of(gradient)
        assert found and gradient.caption.named_after
        is_weight = gradient.caption.named_after.role == "weight"
        look = replace(_TERM, wrap=False, fill=styles.CELLS["weight"].fill if is_weight else None)
        page.put(page.row, col + 2, styles.equation_text(found.symbol, look), look)
        page.link(Span(page.row, col + 3), gradient.name, gradient.name, _NAME)
        page.put(page.row, col + 4, figures.shape_text(layout, gradient), shape_look)
        grids.draw_block(page, size, page.row, col + 5, _SIZE)
        page.grow(page.row, 17)
        page.row += 1


def _part(layout: BookLayout, size: Block) -> str:
    at = _gradient(size).address
    place = Stage("", _origin(size).stack, at.layer, at.sublayer or None)
    return "\n".join(layout.whereabouts(place) or [layout.say("backward.output")])


def _stretches(lines: Sequence[object], top: int, col: int) -> Iterator[tuple[int, Span]]:
    """For each stretch of equal lines: the index of its first, and its cells in this column."""
    for _, stretch in groupby(range(len(lines)), lines.__getitem__):
        indices = list(stretch)
        yield indices[0], Span(top + indices[0], col, len(indices))
