"""The sheets of an ONNX model: one for each module, and a first sheet with a map of them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby
from math import prod
from typing import cast

import numpy as np

from xlsxformer.errors import XlsxformerError
from xlsxformer.graph.blocks import Block, Graph, Stage
from xlsxformer.graph.expr import Array
from xlsxformer.onnx.spec import Spec
from xlsxformer.sheets import front, layout
from xlsxformer.sheets.layout import Design, Group, StagePage
from xlsxformer.sheets.stages import draw_bands
from xlsxformer.source import BaseSource
from xlsxformer.transformer.sheets import main as transformer
from xlsxformer.transformer.sheets.layout import GROUPS
from xlsxformer.xlsx.format import MAP_NAME
from xlsxformer.xlsx.layout import figures, grids, rules, styles
from xlsxformer.xlsx.layout.page import LEFT, Page
from xlsxformer.xlsx.layout.sections import Section
from xlsxformer.xlsx.sheet import Span

_NOT_IN_TABS = re.compile(r"[\[\]:*?/\\'\"!]")
_DEEPEST = 4  # modules within modules that the map draws
_NAME = replace(styles.BASE, size=10, horizontal="left", indent=1, shrink=True)
_BOX = styles.boxed(_NAME, styles.GAP)
_PARENT = replace(_BOX, bold=True, horizontal="center", indent=0)
_DETAIL = replace(_BOX, size=9, color=styles.MUTED)
_TOKEN = replace(styles.CELLS["copy"], italic=False, horizontal="center", color=styles.INK)


def front_page(book: "BookLayout", stage: Stage) -> StagePage:
    """The inputs, the outputs and the map."""
    page = StagePage(book, stage)
    front.draw_description(page, book.stage_text(stage, "more"))
    width = page.width - front.LABEL
    if "in_text" in page.blocks:
        span, _ = front.draw_field(page, page.blocks.pop("in_text"), width, size=16, lines=1)
        page.sheet.selected = Span(span.row, span.col)
        page.row += 1
        front.draw_caption(page, book.say("front.tok_tokens"))
        tokens = book.graph["tok_tokens"][:width].T
        grids.draw_copy(page, tokens, page.row, LEFT + front.LABEL, _TOKEN)
        page.row += 1
    front.draw_fields(page, width)
    draw_bands(page, [Section("matrix", [[block]]) for block in page.blocks.values()])
    _draw_map(page)
    front.draw_legend(page)
    return page


def _path(stage: Stage) -> list[str]:
    """A module and those around it. A number goes with its list: "h.0.attn" is h.0 and attn."""
    return re.split(r"\.(?!\d+(?:\.|$))", stage.sublayer) if stage.sublayer else []


def _draw_map(page: StagePage) -> None:
    """A line for each module's sheet, beside a tall box for each module that it lies in."""
    book = page.layout
    page.section(book.say("front.map"))
    book.names[MAP_NAME] = page.cells(Span(page.row - 1, LEFT))
    page.paragraph(book.say("front.map_about"))
    stages = [stage for stage in book.tabs if stage.kind == "module"]
    paths = [_path(stage) for stage in stages]
    around = {tuple(path[:depth]) for path in paths for depth in range(len(path))}
    parents = [(path if tuple(path) in around else path[:-1])[:_DEEPEST] for path in paths]
    hue = book.groups["model"].hue
    top = page.row
    step = 2 if max(map(len, parents), default=0) < _DEEPEST else 1
    for depth in range(_DEEPEST):
        row = top
        for names, group in groupby(parents, lambda names: names[: depth + 1]):  # noqa: B023
            height = len(list(group))
            if len(names) > depth:
                look = replace(_PARENT, fill=styles.blend(hue.mid, hue.pale, depth / _DEEPEST))
                page.box(Span(row, LEFT + step * depth, height, step), names[-1], look)
            row += height
    end = LEFT + step * max(map(len, parents), default=0) + 4
    for stage, path, names in zip(stages, paths, parents, strict=True):
        col = LEFT + step * len(names)
        name = ".".join(path[len(names) :] or path[-1:]) or book.spec.name
        look = replace(_BOX, fill=hue.pale)
        page.link(Span(page.row, col, 1, end - col), name, book.tabs[stage].top, look)
        page.grow(page.row, 19)
        page.end_line(end, _summary(book, stage), _DETAIL)
    page.skip()
    others = [x for x in book.tabs if x.kind not in ("module", "front") and not x.mirrors]
    listed = [book.tabs[x] for x in others if x not in book.overflowed.values()]
    page.links([(tab.title, tab.top) for tab in listed])


def _summary(book: layout.BookLayout, stage: Stage) -> str:
    """What a module's sheet ends with, and how many weights it has."""
    blocks = book.sheets[stage]
    results = [block for block in blocks if block.bands and not block.caption.view]
    words = []
    if heads := sum(block.caption.style == "heat" for block in results):
        words.append(book.say("map.attention", count=heads))
    elif results:
        words.append(book.title(results[-1]))
        words.append(figures.shape_text(book, results[-1]))
    if weights := sum(prod(block.shape) for block in blocks if block.role == "weight"):
        words.append(book.say("map.weights", count=weights))
    return "  ·  ".join(words)


class BookLayout(layout.BookLayout):
    groups: Mapping[str, Group] = {**layout.GROUPS, "tokens": GROUPS["tokens"]}
    designs: Mapping[str, Design] = {
        **{kind: x for kind, x in transformer.DESIGNS.items() if kind.startswith("tok_")},
        "front": Design(front_page),
        "contents": Design(tall=True),
    }

    def __init__(self, source: BaseSource, graph: Graph, values: dict[str, Array]) -> None:
        check_finite(source, graph, values)
        super().__init__(source, graph, values)

    def tab_text(self, stage: Stage) -> str:
        if stage.kind != "module":
            return super().tab_text(stage)
        return _NOT_IN_TABS.sub("_", self.heading(stage)).strip()

    def shortened_tab(self, tab: str, room: int) -> str:
        """The end of a module's name says most. A tab of gradients keeps its sign."""
        prefixes = [f"{self.say(f'mirror.{kind}')} " for kind in ("gradients", "after")]
        prefix = next(filter(tab.startswith, prefixes), "")
        name = tab.removeprefix(prefix)
        while len(f"{prefix}…{name}".encode("utf-16-le")) > 2 * room:
            name = name[1:]
        return f"{prefix}…{name}"

    def heading(self, stage: Stage) -> str:
        if stage.kind != "module":
            return super().heading(stage)
        return stage.sublayer or self.spec.name

    def whereabouts(self, stage: Stage, part: str = "title") -> list[str]:
        """For the map of gradients, which asks of a stage that has no kind."""
        return [] if stage.kind else [self.spec.name]

    def stage_text(self, stage: Stage, part: str) -> str:
        if stage.kind == "module" and part in ("tab", "title"):
            return self.heading(stage)
        return super().stage_text(stage, part)

    def placeholders(self, block: Block) -> Mapping[str, object]:
        key = block.caption.values.get("key")
        return {**block.caption.values, "key": self.say("sheet.key", key=key) if key else ""}

    def head_label(self, block: Block) -> str:
        each = block.caption.named_after or block
        return self.say(f"sheet.{each.caption.values.get('each', 'head')}", head=block.caption.head)

    def tint(self, page: Page, block: Block) -> None:
        """A picture is shaded, so that it can be seen."""
        is_image = block.caption.kind == "in_float" and self._is_image(block)
        if (block.caption.kind == "map" or is_image) and block not in self.overflowed:
            rules.by_sign(page, self.span(block))

    def _is_image(self, block: Block) -> bool:
        network = cast(Spec, self.spec).network
        ports = [port for port in network.inputs if f"in_{port.block}" == block.name]
        return any(len(network.tensors[port.tensor].shape) == 4 for port in ports)


def check_finite(source: BaseSource, graph: Graph, values: Mapping[str, Array]) -> None:
    """Refuse first values that no cell can hold."""
    for block, _ in graph.order:
        cells = values[block.name]
        if cells.dtype != object and not np.isfinite(cells).all():
            module = block.stage.sublayer or source.spec.name
            raise XlsxformerError(
                f"The block {block.name} ({block.caption.values.get('op', 'gradient')}) in the "
                f"module {module} comes to NaN or infinity, which no cell can hold. "
                "Give other first values with --input."
            )
