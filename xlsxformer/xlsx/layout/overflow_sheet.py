"""The sheet of one large block, or of a few that belong together, with its headings frozen."""

from itertools import groupby
from math import prod

import numpy as np

from xlsxformer.graph.blocks import Block
from xlsxformer.xlsx.layout import figures, grids, styles
from xlsxformer.xlsx.layout.page import LEFT, NARROW, ROOMY, Page
from xlsxformer.xlsx.layout.state import Layout, Tab
from xlsxformer.xlsx.sheet import Grid, Span

_TALLEST = 200  # rows; a longer block would bury the sections below it
_MOST_LINKS = 8  # more would freeze too much of the screen, as the weights of many experts
_MOST_SHARED = 4_000_000  # cells; LibreOffice reads sheets side by side, so large ones stay apart
_UNSHRUNK = 9.0  # a column that holds "-123.456" in cells that cannot shrink it, as T5's need


def overflowing(blocks: list[Block]) -> list[list[Block]]:
    """The blocks that are too large for their stage's sheet, in a list for each overflow sheet.

    Neighbouring columns of one length share a sheet, and so do the weights of a stage in brief.
    """

    def sheet_key(block: Block) -> object:
        height, width = grids.oriented(block).shape
        if block.role == "weight" and block.stage.in_brief:
            return block.stage
        return height if width == 1 else block

    large = [x for x in blocks if grids.is_bulk(x) or grids.oriented(x).rows.size > _TALLEST]
    return [list(group) for _, group in groupby(large, sheet_key)]


def with_weights_together(groups: list[list[Block]]) -> list[list[Block]]:
    """The same blocks on fewer sheets: the layers' weights share one while it has room."""
    joined: list[list[Block]] = []
    for group in groups:
        both = [*joined[-1], *group] if joined else []
        are_weights = all(x.role == "weight" and x.stage.layer for x in both)
        if both and are_weights and sum(prod(x.shape) for x in both) <= _MOST_SHARED:
            joined[-1] = both
        else:
            joined.append(group)
    return joined


def overflow_page(layout: Layout, tab: Tab, blocks: list[Block]) -> Page:
    """One block, columns side by side, or matrices below each other under frozen links to each."""
    first = blocks[0]
    view = grids.oriented(first)
    are_matrices = len(blocks) > 1 and view.cols.size > 1
    if are_matrices:
        tab = tab._replace(heading=" · ".join(dict.fromkeys(map(layout.title, blocks))))
    unit = _UNSHRUNK if grids.is_bare(layout, first) else NARROW
    page = Page(layout, tab, ROOMY if view.cols.size == 1 else unit)
    used_in = layout.tabs[first.stage]
    page.links([(layout.say("sheet.used_in", tab=used_in.title), used_in.top)])
    if are_matrices:
        if len(blocks) <= _MOST_LINKS:
            page.links([(block.name, block.name) for block in blocks])
        page.sheet.freeze = page.row - 1, LEFT
        figures.place(page, figures.down([figures.home(page, block) for block in blocks], gap=1))
        return page
    page.sheet.widths[LEFT] = 1.5 * ROOMY
    if grids.is_listing(first) and len(blocks) == 1:
        page.sheet.widths[LEFT + 1] = 3 * ROOMY
    figure = figures.table(page, blocks) if len(blocks) > 1 else figures.home(page, first)
    figures.place(page, figure)
    top = layout.places[first.name].row
    page.sheet.freeze = (top - 1, LEFT)
    page.sheet.selected = Span(top, LEFT + 1)
    if first.role == "weight" and first.rows.labels:  # rows are looked up by their numbers
        page.sheet.widths[1] = NARROW
        page.put(top - 1, 1, layout.say("sheet.id"), styles.COLUMN_LABEL)
        page.sheet.grids.append(Grid(top, 1, np.arange(view.rows.size)[:, None], styles.ROW_LABEL))
    return page
