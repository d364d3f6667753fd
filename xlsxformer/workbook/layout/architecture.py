"""The map on the front sheet: the model's towers, drawn in cells that link to their sheets."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import groupby

from xlsxformer.graph.blocks import Block, Stage
from xlsxformer.workbook.layout import styles, words
from xlsxformer.workbook.layout.page import LEFT, MAP_NAME, Page
from xlsxformer.workbook.sheet import Edge, Span

TOWER = 6  # columns
WIDTH = 3 * (TOWER + 1)
_FULL_LAYERS = 2  # of a deeper stack, the layers after the first take one row each
_ROW = 18  # points
_WIRE = Edge("medium", "9AA5B1")
_BOX = styles.boxed(
    replace(styles.BASE, size=10, horizontal="center", shrink=True), Edge("medium", styles.WHITE)
)
_ASIDE = replace(styles.SMALL, horizontal="center", shrink=True)
_WHOLE_ROW = ("norm", "add", "add_norm")


@dataclass
class Tower:
    """A column of boxes that grows downwards."""

    page: Page
    col: int
    row: int
    side: int = 0  # the column for its residual connections, if it shows any
    crossings: list[int] = field(default_factory=list)  # the rows that read the encoder

    def title(self, text: str, stack: str) -> None:
        look = replace(_BOX, size=12, bold=True, color=styles.HUES[stack].dark)
        self.page.box(self._next(), text, look)

    def arrow(self, text: str = "") -> None:
        self.page.box(self._next(), f"▼  {text}".strip(), _ASIDE)

    def boxes(self, named: list[tuple[str, Stage]], dark: bool = False) -> None:
        """One row of boxes."""
        line = self._next()
        for index, (text, stage) in enumerate(named):
            start, stop = (TOWER * edge // len(named) for edge in (index, index + 1))
            hue = styles.HUES[stage.stack]
            look = replace(_BOX, fill=hue.pale)
            if dark:
                look = replace(_BOX, fill=hue.dark, color=styles.WHITE, bold=True)
            span = Span(line.row, self.col + start, 1, stop - start)
            self.page.link(span, text, self.page.lesson.tabs[stage].top, look)

    def steps(self, stages: Iterable[Stage]) -> None:
        for stage in stages:
            self.boxes([(words.stage_text(self.page.lesson, stage, "title"), stage)])

    def stack(self, stages: list[Stage]) -> None:
        lesson, layers = self.page.lesson, max(stage.layer or 0 for stage in stages)
        for index, (layer, group) in enumerate(groupby(stages, lambda stage: stage.layer)):
            sublayers = [list(part) for _, part in groupby(group, lambda stage: stage.sublayer)]
            name = lesson.say("sheet.layer", layer=layer) if layer and layers > 1 else ""
            if layer is None:
                if index:
                    self.arrow()
                self.steps(sublayers[0])
            elif self.side and (layer == 1 or layers <= _FULL_LAYERS):
                for number, part in enumerate(sublayers):
                    self.arrow("" if number else name)
                    self._sublayer(part)
            else:
                if layer == (2 if self.side else 1):
                    self.arrow()
                self._brief(name, sublayers)

    def _sublayer(self, stages: list[Stage]) -> None:
        lesson, start = self.page.lesson, self.row - 1
        inner = [stage for stage in stages if stage.kind not in _WHOLE_ROW]
        self.steps(stages[: stages.index(inner[0])])
        if inner[0].sublayer == "cross":
            self.crossings.append(self.row)
        self.boxes([(lesson.say(f"sublayer.{inner[0].sublayer}.title"), inner[0])], dark=True)
        named = [(words.stage_text(lesson, stage, "tab"), stage) for stage in inner]
        for first in range(0, len(named) if named[1:] else 0, 3):
            self.boxes(named[first : first + 3])
        self.steps(stages[stages.index(inner[-1]) + 1 :])
        self._residual(start, self.row - 1)

    def _brief(self, name: str, sublayers: list[list[Stage]]) -> None:
        say, firsts = self.page.lesson.say, [part[0] for part in sublayers]
        named = [(say(f"sublayer.{stage.sublayer}.short"), stage) for stage in firsts]
        if self.side and any(stage.sublayer == "cross" for stage in firsts):
            self.crossings.append(self.row)
        self.boxes([(f"{name} · {named[0][0]}" if name else named[0][0], firsts[0]), *named[1:]])

    def _residual(self, start: int, end: int) -> None:
        """A wire from above the sublayer, around it, to where its input is added back."""
        is_left = self.side < self.col
        wire = replace(_ASIDE, left=_WIRE) if is_left else replace(_ASIDE, right=_WIRE)
        for row in range(start + 1, end):
            self.page.put(
                row, self.side, None, replace(wire, top=_WIRE if row == start + 1 else None)
            )
        tip = replace(_ASIDE, top=_WIRE, vertical="top", horizontal="right" if is_left else "left")
        self.page.put(end, self.side, "+ ▸" if is_left else "◂ +", tip)

    def _next(self) -> Span:
        self.page.grow(self.row, _ROW)
        self.row += 1
        return Span(self.row - 1, self.col, 1, TOWER)


def draw_map(page: Page, sheets: dict[Stage, list[Block]]) -> None:
    lesson, stacks = page.lesson, page.lesson.spec.stacks
    page.section(lesson.say("front.map"))
    top = page.row - 1
    page.paragraph(lesson.say("front.map_about"))

    def of(stack: str) -> list[Stage]:
        return [stage for stage in sheets if stage.stack == stack]

    targets = [x for x in of("tokens") if stacks[1:] and sheets[x][0].name.endswith("target")]
    targets += [x for x in of("tokens") if stacks[1:] and sheets[x][0].name.startswith("tgt_")]
    first = last = Tower(page, LEFT + 1, page.row, LEFT)
    if stacks:
        first.title(lesson.say(f"stack.{stacks[0]}.title"), stacks[0])
    first.steps(stage for stage in of("tokens") if stage not in targets)
    first.arrow()
    if stacks:
        first.stack(of(stacks[0]))
    if stacks[1:]:
        last = Tower(page, first.col + TOWER + 1, page.row, first.col + 2 * TOWER + 1)
        last.title(lesson.say("stack.dec.title"), "dec")
        last.steps(targets)
        last.arrow()
        last.stack(of("dec"))
        _cross(page, first, last)
    if stacks:
        last.arrow()
    last.steps(of("out"))

    aside = Tower(page, last.col + TOWER + 1, page.row)
    _other_sheets(aside, sheets)
    page.row = max(first.row, last.row, aside.row)
    lesson.names[MAP_NAME] = Span(top, LEFT).on(page.sheet.title)


def _cross(page: Page, encoder: Tower, decoder: Tower) -> None:
    """A wire from the encoder's output to each cross-attention."""
    col, source = encoder.col + TOWER, encoder.row - 1
    rows = [source, *decoder.crossings]
    for row in range(min(rows), max(rows) + 1):
        look = replace(_ASIDE, left=_WIRE, bottom=_WIRE if row in decoder.crossings else None)
        page.put(row, col, "K, V ▸" if row in decoder.crossings else None, look)


def _other_sheets(tower: Tower, sheets: dict[Stage, list[Block]]) -> None:
    lesson = tower.page.lesson
    firsts = {stage.kind: stage for stage in reversed(sheets)}
    learning = [x for x in sheets if x.stack in ("grad", "after") and x is firsts[x.kind]]
    groups = {
        "gen": [stage for stage in sheets if stage.stack == "gen"],
        "grad": learning,
        "explore": [x for x in sheets if x.stack == "explore" or x.kind == "spec"],
    }
    for stack, stages in groups.items():
        if stages:
            tower.title(lesson.say(f"stack.{stack}.title"), stack)
            tower.stack(stages)
            tower.row += 1
