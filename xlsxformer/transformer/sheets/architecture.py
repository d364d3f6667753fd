"""The map on the front sheet: the model's towers, drawn in cells that link to their sheets.

A box is two rows tall, so that a wire, which is a border of cells, can meet it halfway.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

from xlsxformer.graph.blocks import FRONT, Stage
from xlsxformer.transformer.sheets.layout import TransformerPage
from xlsxformer.xlsx.format import MAP_NAME
from xlsxformer.xlsx.layout import styles
from xlsxformer.xlsx.layout.page import LEFT
from xlsxformer.xlsx.sheet import Edge, Span

_TOWER = 6
_GAP = 2  # columns
WIDTH = 1 + 3 * _TOWER + 2 * _GAP
_FULL_LAYERS = 2  # of a deeper stack, the layers after the first take one line each
_ROW = 9.75  # points
_WIRE = Edge("thin", styles.MUTED)
_BOX = styles.boxed(replace(styles.BASE, size=10, horizontal="center"), styles.GAP)
_ASIDE = replace(styles.SMALL, horizontal="center")
_AROUND = ("norm", "add", "add_norm")  # the stages that wrap a sublayer

Named = tuple[str, Stage]


@dataclass
class Tower:
    """Boxes below each other."""

    page: TransformerPage
    col: int
    row: int
    width: int = _TOWER
    wire: int = 0  # the column for its residual connections, if it shows any
    crossings: list[int] = field(default_factory=list)  # the lines that read the encoder

    def title(self, stack: str) -> None:
        look = replace(_BOX, size=12, bold=True, color=self.page.layout.groups[stack].hue.dark)
        self.page.box(self._line(), self.page.layout.say(f"stack.{stack}.title"), look)

    def arrow(self, text: str = "") -> None:
        row = self._line().row
        third = self.width // 3
        self.page.box(Span(row, self.col + third, 2, third), "▼", _ASIDE)
        if text:
            col = self.col + (2 * third if self.wire < self.col else 0)
            self.page.box(Span(row, col, 2, third), text, replace(_ASIDE, bold=True))

    def boxes(self, named: Sequence[Named], strong: bool = False) -> None:
        """One line of boxes."""
        row = self._line().row
        edges = [self.width * edge // len(named) for edge in range(len(named) + 1)]
        for (text, stage), (start, stop) in zip(named, pairwise(edges), strict=True):
            hue = self.page.layout.groups[stage.stack].hue
            look = replace(_BOX, fill=hue.mid if strong else hue.pale, bold=strong)
            span = Span(row, self.col + start, 2, stop - start)
            self.page.link(span, text, self.page.layout.tabs[stage].top, look)

    def steps(self, stages: Iterable[Stage], prefix: str = "") -> None:
        for stage in stages:
            self.boxes([(prefix + self.page.layout.stage_text(stage, "title"), stage)])

    def grid(self, stages: Sequence[Stage]) -> None:
        """Small boxes, three to a line."""
        named = [(self.page.layout.stage_text(stage, "tab"), stage) for stage in stages]
        for first in range(0, len(named), 3):
            self.boxes(named[first : first + 3])

    def stack(self, stages: Sequence[Stage]) -> None:
        layers = max(stage.layer or 0 for stage in stages)
        for index, (layer, group) in enumerate(groupby(stages, lambda stage: stage.layer)):
            sublayers = [list(part) for _, part in groupby(group, lambda stage: stage.sublayer)]
            name = self.page.layout.say("sheet.layer", layer=layer) if layers > 1 else ""
            if layer is None:
                if index:
                    self.arrow()
                self.steps(sublayers[0])
            elif self.wire and (layer == 1 or layers <= _FULL_LAYERS):
                for number, part in enumerate(sublayers):
                    self._sublayer("" if number else name, part)
            else:
                if layer == (2 if self.wire else 1):
                    self.arrow()
                self._layer_in_brief(layer if name else None, [part[0] for part in sublayers])

    def _sublayer(self, name: str, stages: list[Stage]) -> None:
        layout = self.page.layout
        start = self.row
        inner = [stage for stage in stages if stage.kind not in _AROUND]
        self.arrow(name)
        self.steps(stages[: stages.index(inner[0])])
        if inner[0].sublayer == "cross":
            self.crossings.append(self.row)
        self.boxes([(layout.say(f"sublayer.{inner[0].sublayer}.title"), inner[0])], strong=True)
        if inner[1:]:
            self.grid(inner)
        self.steps(stages[stages.index(inner[-1]) + 1 :], prefix="⊕ ")
        self._residual(start, self.row - 2)

    def _layer_in_brief(self, layer: int | None, sublayers: list[Stage]) -> None:
        if any(stage.sublayer == "cross" for stage in sublayers):
            self.crossings.append(self.row)
        say = self.page.layout.say
        number = f"{layer} · " if layer else ""
        self.boxes([(number + say(f"sublayer.{x.sublayer}.short"), x) for x in sublayers], True)

    def _residual(self, start: int, end: int) -> None:
        """A wire from the arrow above a sublayer, around it, to the box that adds."""
        is_left = self.wire < self.col
        third = self.width // 3
        branch = Span(start, self.col + (0 if is_left else 2 * third), 1, third)
        self.page.paint(branch, replace(_ASIDE, bottom=_WIRE))
        _upright(self.page, self.wire, start, end, is_left, start, end)

    def _line(self) -> Span:
        self.page.sheet.heights |= {self.row: _ROW, self.row + 1: _ROW}
        self.row += 2
        return Span(self.row - 2, self.col, 2, self.width)


def _upright(
    page: TransformerPage, col: int, start: int, end: int, left: bool, *joins: int
) -> None:
    """A wire down one side of a column, which crosses the column in the middle of some lines."""
    for row in range(start, end + 1):
        side = _WIRE if row > start else None
        look = replace(_ASIDE, bottom=_WIRE if row in joins else None)
        page.put(row, col, None, replace(look, left=side) if left else replace(look, right=side))


def draw_map(page: TransformerPage) -> None:
    layout = page.layout
    stacks = page.layout.spec.stacks
    page.section(layout.say("front.map"))
    layout.names[MAP_NAME] = page.cells(Span(page.row - 1, LEFT))
    page.paragraph(layout.say("front.map_about" if stacks else "front.map_about_output"))

    def of(stack: str) -> list[Stage]:
        return [stage for stage in layout.tabs if stage.stack == stack]

    columns = [LEFT + 1 + number * (_TOWER + _GAP) for number in range(3)]
    count = max(len(stacks), 1)
    tokens = Tower(page, columns[0], page.row, count * (_TOWER + _GAP) - _GAP)
    tokens.title("tokens")
    if len(of("tokens")) > 3:
        tokens.grid(of("tokens"))
    else:
        tokens.steps(of("tokens"))
    towers = [Tower(page, columns[0], tokens.row, wire=LEFT)]
    if layout.spec.has_two_stacks:
        towers.append(Tower(page, columns[1], tokens.row, wire=columns[1] + _TOWER))
    for tower, stack in zip(towers, stacks, strict=False):
        tower.arrow()
        tower.title(stack)
        tower.stack(of(stack))
    if layout.spec.has_two_stacks:
        _cross(page, *towers)
    towers[-1].arrow()
    towers[-1].steps(of("out"))

    aside = Tower(page, columns[count], page.row)
    listed: dict[str, dict[object, Stage]] = {}
    for stage in layout.tabs:
        title = layout.groups[stage.stack].aside
        if title and stage != FRONT and stage not in layout.overflowed.values():
            # Of those that mirror other sheets, the first of a kind stands for all.
            listed.setdefault(title, {}).setdefault(stage.kind if stage.mirrors else stage, stage)
    for title in sorted(listed, key=lambda title: title != "explore"):
        aside.title(title)
        aside.stack(list(listed[title].values()))
    page.row = max(tower.row for tower in (*towers, aside))


def _cross(page: TransformerPage, encoder: Tower, decoder: Tower) -> None:
    """A wire from the encoder's last box to each cross-attention."""
    col = encoder.col + _TOWER
    source = encoder.row - 2
    lines = [source, *decoder.crossings]
    _upright(page, col, min(lines), max(lines), False, source)
    for row in decoder.crossings:
        label = replace(_ASIDE, size=8, vertical="bottom", bottom=_WIRE)
        page.put(row, col + 1, "K, V ▸", label)
