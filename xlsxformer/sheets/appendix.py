"""The last sheet: the spec and the list of blocks, which programs read."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xlsxformer.graph.blocks import Block, Stage
from xlsxformer.sheets.layout import BookLayout, StagePage
from xlsxformer.spec.keys import Use
from xlsxformer.xlsx import format as stored
from xlsxformer.xlsx.layout import styles
from xlsxformer.xlsx.layout.page import LEFT
from xlsxformer.xlsx.sheet import Grid, Look, Span

_CELL = replace(styles.cell_look("table", "General"), horizontal="left")


def spec_page(layout: BookLayout, stage: Stage) -> StagePage:
    page = StagePage(layout, stage, unit=14).introduced()
    page.sheet.widths |= {LEFT: 30, LEFT + 1: 20}
    page.section("")
    page.put(page.row, LEFT, stored.VERSION_NAME, _CELL)
    page.put(page.row, LEFT + 1, stored.FORMAT_VERSION, _CELL)
    layout.names[stored.VERSION_NAME] = page.cells(Span(page.row, LEFT + 1))
    page.row += 2
    titles = [layout.say(f"spec.{key}") for key in ("key", "value", "check")]
    rows = stored.spec_rows(layout.spec)
    first = page.row + 1
    _table(page, stored.SPEC_NAME, titles, rows, replace(_CELL, number_format="@"))
    keys = enumerate((row[0] for row in rows), first)
    prose = layout.spec.keys_for(Use.PROSE)
    page.sheet.hidden_rows |= {row for row, key in keys if key in prose}

    page.section(layout.say("spec.blocks"))
    page.paragraph(layout.say("spec.blocks_about"))
    listed = [_entry(block) for block in layout.graph.blocks.values()]
    _table(page, stored.BLOCKS_NAME, stored.BLOCK_COLUMNS, listed, _CELL)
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
