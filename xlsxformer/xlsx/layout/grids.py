"""The cells of one matrix: its values, its formulas and its labels."""

from collections.abc import Iterable
from dataclasses import replace
from math import prod

import numpy as np
from openpyxl.worksheet.datavalidation import DataValidation

from xlsxformer.graph.blocks import Between, Block, OneOf
from xlsxformer.graph.expr import Axis, Expr
from xlsxformer.graph.formula import Place
from xlsxformer.xlsx.layout import rules, styles
from xlsxformer.xlsx.layout.page import Page
from xlsxformer.xlsx.layout.state import Layout, block_of
from xlsxformer.xlsx.sheet import MAX_COLS, Grid, GridFormula, Lazy, Look, Span, Values

BULK = 2_500  # a constant with more cells than this is loaded only while it is written
_LIVE_LABELS = 256  # a longer table of labels is written out again, not referred to


def is_flipped(block: Block) -> bool:
    """Whether the block is too wide for a sheet, and is written transposed."""
    return block.cols.size > MAX_COLS - 100  # room for labels, and for a neighbour's


def oriented(block: Block) -> Expr:
    """The block, or its transpose if it is written that way."""
    return block.T if is_flipped(block) else block


def is_alias(block: Block) -> bool:
    """Whether the block is only a name for some of another's cells."""
    return block.first_row_of is not None and is_flipped(block.first_row_of)


def name_alias(layout: Layout, block: Block) -> None:
    """Point such a name at its cells, once they are drawn."""
    assert block.first_row_of
    place = replace(layout.places[block.first_row_of.name], flipped=False)
    layout.places[block.name] = place
    layout.names[block.name] = Span(place.row, place.col, *block.shape).on(place.sheet)


def is_bulk(block: Block) -> bool:
    """Whether the block is a large table of constants."""
    return not block.bands and prod(block.shape) > BULK


def _is_bulk_weight(block: Block) -> bool:
    return block.role == "weight" and is_bulk(block)


def is_bare(layout: Layout, block: Block) -> bool:
    """Whether one conditional format gives the block its look, and not each cell's style."""
    return layout.is_large and _is_bulk_weight(block) and block in layout.overflowed


def is_listing(block: Block) -> bool:
    """Whether the block is a fixed column of texts, which may be of any length."""
    return block.role == "table" and block.caption.style == "text" and block.cols.size == 1


def look_of(layout: Layout, block: Block, role: str | None = None) -> Look:
    role = role or block.role
    if _is_bulk_weight(block):
        return styles.cell_look(role, "0.000")
    digits = styles.number_format(block.caption.style, role, layout.value(block))
    look = styles.cell_look(role, digits)
    is_shaded = role == "copy" and block.caption.style in ("heat", "probability")
    return replace(look, color=styles.INK) if is_shaded else look


def draw_block(page: Page, block: Block, row: int, col: int, look: Look | None = None) -> Span:
    """Write a block's own cells, which are its home, and give them its defined name."""
    layout = page.layout
    view = oriented(block)
    span = Span(row, col, *view.shape)
    look = look or look_of(layout, block)
    layout.places[block.name] = Place(page.sheet.title, row, col, is_flipped(block))
    layout.names[block.name] = page.cells(span)
    if block.blank:
        look = replace(look, fill=styles.CELLS["input"].fill, locked=False, shrink=True)
        page.paint(span, look)
        return span
    if _is_bulk_weight(block):
        values = Lazy(view.shape, lambda: layout.value(view))
        bare = is_bare(layout, block)
        if bare:  # a rule can set no size or alignment, so the first column does without too
            look = replace(look, size=styles.BASE.size, shrink=False, vertical=None)
            rules.style_by_rule(page, span, look)
        grid = Grid(row, col, values, look, bulk=True, bare=bare)
    else:
        formulas = layout.formulas(block) if block.bands else ()
        if block.follows:  # in a cell that is formatted as text, a formula could not be retyped
            formulas = layout.repeat(block.follows, page.sheet.title)
            look = replace(look, number_format="General")
        grid = _compact(layout, block, Grid(row, col, layout.value(view), look, formulas))
    page.sheet.grids.append(grid)
    page.later(rules.colour, span, view, block)
    if block.role == "input" and (block.accepts or block.caption.style != "text"):
        page.sheet.validations.append((span, _validation(layout, block)))
    return span


def _compact(layout: Layout, block: Block, grid: Grid) -> Grid:
    """Store a checkpoint's long result as compactly as its weights, and with no more digits."""
    is_measure = block.caption.style in ("number", "probability", "gradient")
    if is_measure and block.bands and block in layout.overflowed and layout.is_single_precision:
        values = Lazy(oriented(block).shape, lambda: _six_digits(grid.load()))
        return replace(grid, values=values, bulk=True)
    return grid


def _six_digits(values: Values) -> Values:
    """Rounded to six significant digits, which is about what float32 weights can vouch for."""
    exponent = np.floor(np.log10(np.maximum(np.abs(values), np.finfo(np.float32).tiny)))
    scale = 10 ** (5 - exponent)
    return np.asarray(np.round(values * scale) / scale, np.float32)


def draw_copy(page: Page, view: Expr, row: int, col: int, look: Look | None = None) -> Span:
    """Repeat a block, or a part of it, that has its home elsewhere."""
    layout = page.layout
    block = block_of(view)
    span = Span(row, col, *view.shape)
    look = look or look_of(layout, block, "copy")
    formulas = layout.repeat(view, page.sheet.title)
    page.sheet.grids.append(Grid(row, col, layout.value(view), look, formulas))
    page.later(rules.colour, span, view, block)
    return span


def draw_labels(page: Page, axis: Axis, row: int, col: int, down: bool) -> None:
    """Labels that a block holds are formulas, so that they follow what is typed."""
    if axis.size == 1 and not axis.labels:
        return
    layout = page.layout
    view = layout.label_view(axis)
    values = np.array(layout.labels(axis), object).reshape((-1, 1) if down else (1, -1))
    look = styles.ROW_LABEL if down else styles.COLUMN_LABEL
    if layout.has_long_labels(axis):
        look = replace(look, size=styles.LONG_LABEL_SIZE)
        page.widen(range(col, col + values.shape[1]), styles.LONG_LABEL_WIDTH)
    formulas: Iterable[GridFormula] = ()
    # A reference to a blank cell would show 0.
    if view and (block_of(view).bands or (axis.size <= _LIVE_LABELS and "" not in values)):
        formulas = layout.repeat(view if down else view.T, page.sheet.title)
    page.sheet.grids.append(Grid(row, col, values, look, formulas))


def _validation(layout: Layout, block: Block) -> DataValidation:
    """What an input cell accepts, and what it says to anything else."""
    accepts = block.accepts or Between(-1_000_000_000, 1_000_000_000)
    if isinstance(accepts, OneOf):
        choices = accepts.choices
        listed = choices if isinstance(choices, str) else f'"{",".join(map(str, choices))}"'
        rule = DataValidation("list", listed, error=layout.say("accepts.choice"))
    else:
        rule = DataValidation("whole" if accepts.whole else "decimal", accepts.low, accepts.high)
        rule.operator = "greaterThanOrEqual" if accepts.high is None else "between"
        key = f"accepts.{rule.type}_{'from' if accepts.high is None else 'between'}"
        rule.error = layout.say(key, low=accepts.low, high=accepts.high)
    rule.showErrorMessage = True
    return rule
