"""What every sheet of one workbook needs to know."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from math import prod
from typing import NamedTuple

from xlsxformer.graph.blocks import Block, Graph, Stage, blocks_in, is_large, viewed
from xlsxformer.graph.evaluate import value_of
from xlsxformer.graph.expr import Array, Axis, Expr, as_text
from xlsxformer.graph.formula import ANYWHERE, Place, Window
from xlsxformer.texts import Language, text
from xlsxformer.xlsx.layout.styles import Hue
from xlsxformer.xlsx.sheet import GridFormula, Span

_TALLEST = 16_000  # rows; a taller formula is written in pieces
_PIECE = 2_000  # rows


class Tab(NamedTuple):
    """How a sheet is named and coloured."""

    title: str  # the sheet's name
    heading: str  # what its first row says
    hue: Hue

    @property
    def top(self) -> str:
        return Span(1, 1).on(self.title)


@dataclass
class Layout:
    """A workbook that is being laid out: its graph and values, and where each block has gone."""

    language: Language
    graph: Graph
    values: dict[str, Array]  # of the results
    notes: dict[str, str] = field(default_factory=dict)  # shown with the block of that name
    tabs: dict[Stage, Tab] = field(default_factory=dict)  # in the workbook's order
    overflowed: dict[Block, Stage] = field(default_factory=dict)  # blocks on sheets of their own
    hides_waiting: bool = False  # whether cells that wait look empty, and not like faded zeros
    saves_sheets: bool = False  # each costs LibreOffice about 3 MB
    # These fill up as the sheets are drawn, so formulas are made only when they are written.
    places: dict[str, Place] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)  # the defined names

    @cached_property
    def is_single_precision(self) -> bool:
        weights = (block for block in self.graph.blocks.values() if block.role == "weight")
        smallest = min(weights, key=lambda block: prod(block.shape), default=None)
        return smallest is not None and smallest.value().itemsize <= 4

    @cached_property
    def is_large(self) -> bool:
        return is_large(self.graph)

    @cached_property
    def heat_rows(self) -> int:
        return sum(x.rows.size for x in self.graph.blocks.values() if x.caption.style == "heat")

    @cached_property
    def has_heads(self) -> bool:
        return any(block.caption.head == 2 for block in self.graph.blocks.values())

    def say(self, key: str, /, **values: object) -> str:
        return text(self.language, key, **values)

    def title(self, block: Block) -> str:
        return self.say(f"block.{block.caption.kind}.title", **self.placeholders(block))

    def about(self, block: Block) -> str:
        return self.say(f"block.{block.caption.kind}.about", **self.placeholders(block))

    def placeholders(self, block: Block) -> Mapping[str, object]:
        return block.caption.values

    def head_label(self, block: Block) -> str:
        """What tells a block from those that are shown beside it."""
        return self.say("sheet.head", head=block.caption.head)

    def section_title(self, block: Block) -> str:
        return " · ".join(self.title(x) for x in (block, block.caption.named_after) if x)

    def value(self, expr: Expr) -> Array:
        return value_of(expr, self.values)

    def label_view(self, axis: Axis) -> Expr | None:
        """The part of a block that labels the axis, as a column."""
        if not isinstance(axis.labels, str):
            return None
        block = self.graph[axis.labels]
        column = block if block.cols.size == 1 else block.T
        return column[axis.offset : axis.offset + axis.size]

    def has_long_labels(self, axis: Axis) -> bool:
        """Whether its labels need more room than a number does."""
        return False

    def labels(self, axis: Axis) -> list[object]:
        if view := self.label_view(axis):
            return list(self.value(view)[:, 0])
        if axis.labels:
            return list(axis.labels[axis.offset : axis.offset + axis.size])
        return list(range(axis.first + axis.offset, axis.first + axis.offset + axis.size))

    def texts(self, expr: Expr) -> list[str]:
        return [as_text(value) for value in self.value(expr).flat]

    def formulas(self, block: Block) -> Iterator[GridFormula]:
        """A result's formulas, as it lies in its sheet."""
        flipped = self.places[block.name].flipped
        for tile in block.tiles(self.places):
            down, across = (tile.cols, tile.rows) if flipped else (tile.rows, tile.cols)
            if len(down) <= _TALLEST or block.waits_for or block.rows_wait_for:
                yield GridFormula(down, across, tile.formula, tile.array)
            else:
                yield from self._in_pieces(block, down, across)

    def _in_pieces(self, block: Block, down: range, across: range) -> Iterator[GridFormula]:
        """A very tall formula as one for each stretch of each column.

        For each cell of an array that LibreOffice 7.4 reads, it moves all the cached numbers
        below, as far down as the next cell that holds a formula's text.
        """
        place = self.places[block.name]
        expr = block.expr
        for col, top in product(across, range(0, len(down), _PIECE)):
            rows = down[top : top + _PIECE]
            cols = range(col, col + 1)
            part = (cols, rows) if place.flipped else (rows, cols)
            window = Window(*part, place.flipped, place.sheet, self.places)
            yield GridFormula(rows, cols, expr.formula(window).text, array=True)

    def span(self, block: Block) -> Span:
        """The cells of a block that has been drawn upright."""
        return Span(self.places[block.name].row, self.places[block.name].col, *block.shape)

    def is_array(self, block: Block) -> bool:
        """Whether a block's first formula must be an array formula, wherever it stands."""
        tile = next(block.tiles(ANYWHERE))
        return tile.array or "INDEX(" in tile.formula  # which Excel 365 would show as @INDEX

    def repeat(self, view: Expr, sheet: str) -> Iterator[GridFormula]:
        """The one formula that copies a block, its transpose or a part of it to this sheet."""
        window = Window(range(view.rows.size), range(view.cols.size), False, sheet, self.places)
        formula = view.formula(window)
        yield GridFormula(
            window.rows, window.cols, formula.text, formula.array or not window.is_cell
        )


def inputs(block: Block) -> list[Block]:
    """The blocks that a block's formulas read."""
    return blocks_in(block.expr) if block.bands else []


def block_of(view: Expr) -> Block:
    """The block of a view, which is that block, its transpose or a part of it."""
    block = viewed(view)
    assert block is not None
    return block
