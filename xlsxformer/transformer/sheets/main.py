"""Which sheets a Transformer has besides the ordinary ones, and what draws each."""

from dataclasses import replace
from functools import cached_property
from typing import TypeVar, cast, get_args

import numpy as np

from xlsxformer.graph.blocks import Block, Graph, Stage
from xlsxformer.graph.expr import Array
from xlsxformer.sheets.layout import Design, Link, StagePage
from xlsxformer.transformer.keys import Scoring
from xlsxformer.transformer.sheets import cost_estimate, front, plots, route
from xlsxformer.transformer.sheets.layout import GROUPS, HEAT_COPY, TransformerLayout
from xlsxformer.transformer.source import Source
from xlsxformer.transformer.spec import from_features
from xlsxformer.xlsx.layout import charts, figures, styles
from xlsxformer.xlsx.layout.figures import Figure
from xlsxformer.xlsx.layout.page import LEFT, Page
from xlsxformer.xlsx.sheet import Grid, Sheet, Span

_Entry = TypeVar("_Entry")
_CHART_ROWS = 22
_TALL = ["tok_normal", "tok_words", "tok_longest", "tok_scores", "tok_viterbi", "tok_path"]
_TALL += ["tok_pieces", "tok_special", "tok_search"]


def _first_page(layout: TransformerLayout, stage: Stage) -> Page:
    """The ordinary first sheet, unless a feature has its own for this model."""
    for first_page in from_features("sheets", "first_page"):
        if page := first_page(layout, stage):
            return cast(Page, page)
    return front.front_page(layout, stage)


def patterns(layout: TransformerLayout) -> dict[Stage, list[Block]]:
    """The heat maps of the teacher-forced pass."""
    found: dict[Stage, list[Block]] = {}
    for block in layout.graph.blocks.values():
        if block.caption.style == "heat" and block.address.head and not block.address.run:
            found.setdefault(block.stage, []).append(block)
    return found


def overview_page(layout: TransformerLayout, stage: Stage) -> StagePage:
    """Every head's attention pattern, with the layers down and the heads across."""
    page = StagePage(layout, stage).introduced()
    found = patterns(layout)
    pitch = 2 + max(3, *(heads[0].cols.size for heads in found.values()))  # heads line up
    for origin, heads in found.items():
        page.section(" › ".join(layout.whereabouts(origin)))
        if origin.layer == 1:
            page.paragraph(layout.stage_text(origin, "more"))
        page.links([(layout.say("sheet.used_in", tab=layout.tabs[origin].title), heads[0].name)])
        maps = [figures.copy(page, block, look=HEAT_COPY) for block in heads]
        figures.place(page, figures.across([replace(figure, width=pitch) for figure in maps]))
    return page


def training_page(layout: TransformerLayout, stage: Stage) -> StagePage:
    page = StagePage(layout, stage, unit=12).introduced()
    say = layout.say
    page.section("")
    history = np.array(layout.spec.history)
    top = page.row
    for col, key in enumerate(("step", "loss", "held_out")):
        page.box(Span(top, LEFT + col), say(f"training.{key}"), styles.COLUMN_TITLE)
        look = styles.cell_look("table", "0.0000" if col else "0")
        page.sheet.grids.append(Grid(top + 1, LEFT + col, history[:, col : col + 1], look))
    steps = page.cells(Span(top + 1, LEFT, len(history)))
    lines = [
        plots.column_curve(page, Span(top + 1, LEFT + col, len(history)), steps) for col in (1, 2)
    ]
    axes = say("training.step"), say("chart.loss")
    chart = charts.curves(say("chart.training"), axes, lines)
    page.sheet.charts.append((Span(top + 1, LEFT + 4, _CHART_ROWS, page.width - 4), chart))
    page.row += 1 + max(len(history), _CHART_ROWS)
    return page


# By the kind of stage. Any other kind gets the ordinary sheet.
DESIGNS = {
    "front": Design(_first_page),
    "by_hand": Design(front.hand_page),
    "next": Design(highlights=("out_top_tokens", "out_top_probs")),
    "tok_decode": Design(place=6),
    **dict.fromkeys(_TALL, Design(tall=True)),
    "glance": Design(overview_page, place=-1, group="explore", when=patterns),
    "switches": Design(highlights=("out_text", "out_loss")),
    "compare": Design(highlights=tuple(f"compare_{way}_pattern" for way in get_args(Scoring))),
    "training": Design(training_page, group="explore", when=lambda x: x.spec.history),
}


def _with_features(table: dict[str, _Entry], name: str) -> dict[str, _Entry]:
    """A table with the entries that the features have under this name, which win."""
    for entries in from_features("sheets", name):
        table = table | entries
    return table


class BookLayout(TransformerLayout):
    designs = _with_features(DESIGNS, "DESIGNS")
    groups = _with_features(GROUPS, "GROUPS")
    stops = _with_features(route.STOPS, "STOPS")

    def __init__(self, source: Source, graph: Graph, values: dict[str, Array]) -> None:
        super().__init__(source, graph, values)
        self.saves_sheets = self.spec.is_brief

    def cases(self, stage: Stage) -> list[str]:
        """Those of `detail = "answer"` come first."""
        cases = []
        if stage.kind == "penalty" and "gen_scores" not in self.graph:
            cases.append("inlined")
        if self.spec.is_brief:
            cases.append("brief")
        if self.spec.has_logits and not self.spec.has_loss:
            cases.append("no_loss")
        return cases + super().cases(stage)

    @cached_property
    def _onward(self) -> dict[Stage, list[Link]]:
        return route.onward(self)

    def more_links(self, stage: Stage) -> list[Link]:
        hooks = from_features("sheets", "more_links")
        links = [link for more_links in hooks for link in more_links(self, stage)]
        return links + self._onward.get(stage, [])

    def tint(self, page: Page, block: Block) -> None:
        plots.tint(page, block)

    def with_chart(self, page: StagePage, block: Block, figure: Figure) -> Figure:
        return plots.with_chart(page, block, figure)

    def cost_notice(self, sheets: list[Sheet]) -> list[str]:
        return cost_estimate.notice(self.source, sheets)
