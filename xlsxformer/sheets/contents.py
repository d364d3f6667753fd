"""Which sheets a workbook has, in what order, and what draws each; and the last of them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from xlsxformer.features.exercises import sheets as exercises
from xlsxformer.graph.blocks import FRONT, TICKS, Block, Graph, Stage
from xlsxformer.graph.expr import Array
from xlsxformer.kinds import own_version
from xlsxformer.sheets import compact, front, gradients
from xlsxformer.sheets.layout import BookLayout, Design, Link, StagePage
from xlsxformer.sheets.stages import stage_page
from xlsxformer.source import BaseSource
from xlsxformer.spec.keys import Use
from xlsxformer.terminal import say
from xlsxformer.xlsx import format as stored
from xlsxformer.xlsx.cost import is_costly
from xlsxformer.xlsx.layout import grids, styles
from xlsxformer.xlsx.layout.overflow_sheet import overflow_page, overflowing, with_weights_together
from xlsxformer.xlsx.layout.page import LEFT, Page
from xlsxformer.xlsx.layout.state import Tab
from xlsxformer.xlsx.package import save
from xlsxformer.xlsx.sheet import Grid, Look, Sheet, Span

_LONGEST_TITLE = 31
_LISTED = replace(styles.cell_look("table", "General"), horizontal="left")


def write_workbook(
    path: str | Path,
    source: BaseSource,
    graph: Graph,
    values: dict[str, Array],
    progress: bool = False,
) -> None:
    """`values` are those of the graph's results, and become the cells' cached values."""
    layout = own_version(source.spec.kind, "sheets", BookLayout)(source, graph, values)
    sheets = lay_out(layout)
    if progress and is_costly(sheets):
        say(" ".join(layout.cost_notice(sheets)), err=True)
    save(path, sheets, layout.names, base=styles.BASE, title=source.spec.name, progress=progress)


def lay_out(layout: BookLayout) -> list[Sheet]:
    """The sheets in order. Afterwards the layout holds the defined names."""
    _plan(layout)
    # The charts of the first sheets read the others, so those are drawn before them.
    # The compact layout keeps its order: Workings takes what its first sheet has left.
    order = list(layout.tabs)
    if layout.spec.layout != "compact":
        order.sort(key=lambda x: (x.stack == "front", x == FRONT))
    pages = {layout.tabs[stage].title: _draw(layout, stage) for stage in order}
    for name, place in layout.places.items():
        pages[place.sheet].later(exercises.tint, layout.graph[name])
        pages[place.sheet].later(layout.tint, layout.graph[name])
    for block in filter(grids.is_alias, layout.graph.blocks.values()):
        grids.name_alias(layout, block)
    sheets = [pages[tab.title].finish(_links(layout, stage)) for stage, tab in layout.tabs.items()]
    if layout.spec.layout == "compact":
        # No sheet can be marked as not for printing, but a print area may be one empty cell.
        for sheet in sheets[1:]:
            sheet.printing = replace(sheet.printing, area=Span(3, 1), title_rows=0)
    return sheets + exercises.hidden_sheets(layout)


def _design(layout: BookLayout, stage: Stage) -> Design:
    return layout.designs.get(stage.kind) or _DESIGNS.get(stage.kind) or Design()


def _draw(layout: BookLayout, stage: Stage) -> Page:
    blocks = layout.sheets[stage]
    if blocks and layout.overflowed.get(blocks[0]) == stage:
        return overflow_page(layout, layout.tabs[stage], blocks)
    design = _design(layout, stage)
    if design.draw:
        return design.draw(layout, stage)
    return stage_page(layout, stage, design.highlights)


def _plan(layout: BookLayout) -> None:
    """Fill in the layout's sheets and their tabs."""
    sheets = {
        stage: [block for block in blocks if not grids.is_alias(block)]
        for stage, blocks in layout.graph.stages.items()
        if stage != TICKS
    }
    for kind, design in {**_DESIGNS, **layout.designs}.items():
        if design.group and design.when(layout):
            sheets[Stage(kind, design.group)] = []
    if layout.spec.layout == "compact":
        rest = [block for blocks in sheets.values() for block in blocks]
        sheets = {compact.BY_HAND: [], compact.WORKINGS: rest, Stage("spec", "appendix"): []}
    order = sorted(sheets, key=lambda x: (layout.groups[x.stack].place, _design(layout, x).place))
    names = {stage: (layout.tab_text(stage), layout.heading(stage)) for stage in order}
    assignment = layout.handout and layout.handout.title
    heading = assignment or layout.say("front.heading", name=layout.spec.name)
    names[order[0]] = names[order[0]][0], heading
    ordinary = [stage for stage in order if not _design(layout, stage).tall]
    groups = [group for stage in ordinary for group in overflowing(sheets[stage])]
    for blocks in with_weights_together(groups) if layout.saves_sheets else groups:
        first = blocks[0]
        stage = Stage(f"all of {first.name}", "appendix")  # its own stage may have its name
        tab = layout.say(f"overflow_sheet.{first.role}", name=first.name)
        sheets[stage] = blocks
        names[stage] = (tab, f"{layout.title(first)} › {first.name}")
        layout.overflowed |= dict.fromkeys(blocks, stage)
    layout.sheets = sheets
    digits = max(2, len(str(len(sheets))))
    for number, (stage, (tab, heading)) in enumerate(names.items()):
        room = _LONGEST_TITLE - digits - 1
        if len(tab.encode("utf-16-le")) > 2 * room:  # a defined name may be longer than a tab
            tab = layout.shortened_tab(tab, room)
        hue = layout.groups[stage.stack].hue
        layout.tabs[stage] = Tab(f"{number:0{digits}} {tab}", heading, hue)


def _links(layout: BookLayout, stage: Stage) -> list[Link]:
    """The texts and targets in a sheet's second row."""
    order = list(layout.tabs)
    at = order.index(stage)
    targets = {
        "front": order[0] if at else None,
        "previous": order[at - 1] if at > 1 else None,
        "next": order[at + 1] if at + 1 < len(order) else None,
        "gradients": Stage("gradients", "grad", mirrors=stage),
        "forward": stage.mirrors,
    }
    tabs = {key: layout.tabs[other] for key, other in targets.items() if other in layout.tabs}
    links = [(layout.say(f"nav.{key}", tab=tab.title), tab.top) for key, tab in tabs.items()]
    overview = "nav.map" if FRONT in layout.tabs else "compact.steps"
    links.insert(bool(at), (layout.say(overview), stored.MAP_NAME))
    return links + layout.more_links(stage)


def _spec_page(layout: BookLayout, stage: Stage) -> StagePage:
    """The last sheet: the spec and the list of blocks, which programs read."""
    page = StagePage(layout, stage, unit=14).introduced()
    page.sheet.widths |= {LEFT: 30, LEFT + 1: 20}
    page.section("")
    page.put(page.row, LEFT, stored.VERSION_NAME, _LISTED)
    page.put(page.row, LEFT + 1, stored.FORMAT_VERSION, _LISTED)
    layout.names[stored.VERSION_NAME] = page.cells(Span(page.row, LEFT + 1))
    page.row += 2
    titles = [layout.say(f"spec.{key}") for key in ("key", "value", "check")]
    rows = stored.spec_rows(layout.spec)
    first = page.row + 1
    _table(page, stored.SPEC_NAME, titles, rows, replace(_LISTED, number_format="@"))
    keys = enumerate((row[0] for row in rows), first)
    prose = layout.spec.keys_for(Use.PROSE)
    page.sheet.hidden_rows |= {row for row, key in keys if key in prose}

    page.section(layout.say("spec.blocks"))
    page.paragraph(layout.say("spec.blocks_about"))
    listed = [_entry(block) for block in layout.graph.blocks.values()]
    _table(page, stored.BLOCKS_NAME, stored.BLOCK_COLUMNS, listed, _LISTED)
    return page


def _entry(block: Block) -> list[object]:
    address = [getattr(block.address, column) for column in stored.BLOCK_COLUMNS[1:-1]]
    return [block.name, *address, "view" if block.bands and block.caption.view else block.role]


def _table(
    page: StagePage, name: str, titles: Sequence[str], rows: Sequence[object], look: Look
) -> None:
    for col, title in enumerate(titles, LEFT):
        page.put(page.row, col, title, styles.STRONG_NAME)
    table = Grid(page.row + 1, LEFT, np.array(rows, object), look)
    page.sheet.grids.append(table)
    page.layout.names[name] = page.cells(table.span)
    page.row = table.span.bottom


# By the kind of stage. Any other kind gets the ordinary sheet.
_DESIGNS = {
    "front": Design(front.front_page),
    "by_hand": Design(compact.compact_page),
    "workings": Design(compact.workings_page),
    "exercises": Design(exercises.list_page),
    "gradient_map": Design(gradients.map_page),
    "update": Design(highlights=("out_loss",)),
    "spec": Design(_spec_page, group="appendix"),
}
