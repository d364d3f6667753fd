"""Blocks side by side on one floor, as on paper, each with its equation below it.

A product stands to the right of its left operand and below its right one. So a result is at once
the left operand of the next product, and a chain of them needs no copy.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from xlsxformer.graph.blocks import Block
from xlsxformer.graph.expr import ADD, Elementwise, Expr
from xlsxformer.xlsx.layout import grids, rules, styles
from xlsxformer.xlsx.layout.page import LEFT, Page, text_width
from xlsxformer.xlsx.layout.sections import factors_of
from xlsxformer.xlsx.layout.state import block_of, inputs
from xlsxformer.xlsx.sheet import Look, Rich, Span, TextRun

_ROW = 21
_LABEL_ROW = 14
_GAP = 4  # points
_WHOLE = 14  # the size of whole numbers
_DECIMAL = 13  # points; the sheet is printed at about three fifths of its size
_EQUATION = replace(styles.EQUATION, size=12)
_TITLE = replace(styles.SMALL, size=10)
_SIGN = replace(styles.SIGN, size=13)
_HINT = replace(styles.SMALL, color=styles.ALERT, wrap=True, horizontal="center")
_HINT_ROOM = 4  # rows and columns that the sentence on how to read a product needs
_OPERANDS = re.compile(r"= (\S+)·(\S+)")
_WEIGHT = re.compile(r"W_\w+")


@dataclass
class _Matrix:
    """A block as it is drawn in a line, with what stands above it and to its left."""

    view: Expr  # the block, its transpose or a part of it
    is_home: bool  # these are its own cells, and no copy
    symbol: str = ""  # or a whole equation
    sign: str = ""  # to its left
    above: list["_Matrix"] = field(default_factory=list)
    left: Expr | None = None  # of a product

    @property
    def block(self) -> Block:
        return block_of(self.view)


class Strip:
    """Sets blocks in lines of up to `width` columns, which `draw_strips` then draws.

    A block that is `waiting` gets its home where it is first read, and so leaves that set.
    """

    def __init__(
        self, page: Page, waiting: set[Block], in_sight: Iterable[Block], width: int
    ) -> None:
        self.page = page
        self.width = width
        self.waiting = waiting
        self._in_sight = set(in_sight)
        self.homes: list[Block] = []
        self.lines: list[list[_Matrix]] = []

    @property
    def _line(self) -> list[_Matrix]:
        return self.lines[-1]

    def add(self, blocks: Iterable[Block]) -> None:
        """They start a new line."""
        self.lines.append([])
        for block in blocks:
            added = self._with_operands(block)
            if self._line and sum(map(self._width, self._line + added)) > self.width:
                self.lines.append([])
                added = self._with_operands(block)
            homes = [x.block for y in added for x in (*y.above, y) if x.is_home]
            self.waiting.difference_update(homes)
            self._in_sight.update(x.block for x in added)
            self.homes += homes
            self._line.extend(added)

    def _with_operands(self, block: Block) -> list[_Matrix]:
        """The block, after those of its operands that are not yet in place."""
        equation = block.caption.equation
        result = _Matrix(block, True, equation, "→")
        if not (factors := factors_of(block)):
            return [*self._terms(result), result]
        result.left, right, bias = factors
        found = _OPERANDS.search(equation)
        symbols = found.groups() if found else ("", "")
        result.sign = ""
        result.above = [self._operand(right, symbols[1])]
        if bias:
            result.above.append(self._operand(bias, "+ b"))
        if self._line and result.left in (self._line[-1].view, self._line[-1].left):
            return [result]
        # What the upper operand is made from goes beside it, in the corner of the cross.
        left = self._operand(result.left, symbols[0])
        upper = result.above[0]
        made_from = [x for x in inputs(upper.block) if x in self.waiting and upper.is_home]
        left.above = [self._operand(x, symbols[1].rstrip("ᵀ")) for x in made_from]
        left.sign = "→" if self._line and self._line[-1].view in inputs(left.block) else ""
        return [left, result]

    def _terms(self, result: _Matrix) -> list[_Matrix]:
        """For any block but a product: weights go above it, and other matrices to its left."""
        read = inputs(result.block)
        if not read:  # an input or a table
            result.sign = ""
            return []
        symbol = "".join(_WEIGHT.findall(result.symbol)[:1])
        missing = [x for x in read if x in self.waiting or x not in self._in_sight]
        weights = [x for x in missing if x.role == "weight"]
        result.above = [self._operand(x, x.caption.equation or symbol) for x in weights]
        matrices = [x for x in read if x.bands and x.cols.size > 1 and x.caption.style != "integer"]
        terms = [
            self._operand(x, x.caption.equation if x.shape == (1, 1) else _symbol(x))
            for x in missing
            if x.bands and (x in self.waiting or x in matrices)
        ]
        expr = result.block.expr
        last = (self._line + terms)[-2:]
        is_sum = isinstance(expr, Elementwise) and expr.function is ADD and len(last) == 2
        if is_sum and {x.view for x in last} == set(matrices):
            last[1].sign = "+"
            result.sign = "="
        elif not (terms or {x.view for x in self._line[-2:]} & set(read)):
            result.sign = ""
        return terms

    def _operand(self, view: Expr, symbol: str) -> _Matrix:
        return _Matrix(view, view in self.waiting, symbol)

    def _title(self, matrix: _Matrix) -> str:
        layout = self.page.layout
        block = matrix.block
        if self.page.shows_names:
            return block.name
        if head := block.caption.head:
            if layout.has_heads:
                return f"{layout.title(block)} · {layout.say('sheet.head', head=head)}"
            block = block.expr if isinstance(block.expr, Block) else block  # its only head
        return layout.title(block)

    def _caption(self, matrix: _Matrix) -> Rich:
        """Of a matrix that stands above another, in one row."""
        gap = "  " if matrix.symbol else ""
        title = TextRun(gap + self._title(matrix), _TITLE)
        return Rich(*styles.equation_text(matrix.symbol, _EQUATION).runs, title)

    def _width(self, matrix: _Matrix) -> int:
        """The columns that a matrix and its texts take, with the one for the sign to its left."""
        texts = [
            (styles.equation_text(matrix.symbol, _EQUATION), _EQUATION),
            (self._title(matrix), _TITLE),
        ]
        widths = [1 + x.view.cols.size for x in (matrix, *matrix.above)]
        widths += [self.page.columns_for(text, look) for text, look in texts]
        return self._indent(matrix) + max(widths)

    def draw_line(self, line: list[_Matrix], floor: int, bottom: int, col: int) -> int:
        """Draw a line whose first labels are in this column. Returns the first free column."""
        page = self.page
        col += 1
        for before, matrix in zip([None, *line], line, strict=False):
            col += self._indent(matrix)
            top = self._draw_above(matrix, floor, col)
            span = self._draw(matrix, floor, col)
            if not before or self._has_other_rows(matrix, before):
                self._draw_row_labels(matrix, floor, col - 1)
            elif matrix.sign:
                page.box(span._replace(col=col - 1, width=1), matrix.sign, _SIGN)
            if before and matrix.above:
                self._fill_corner(before, matrix, span, top)
            page.put(bottom, col, styles.equation_text(matrix.symbol, _EQUATION) or None, _EQUATION)
            page.put(bottom + 1, col, self._title(matrix), _TITLE)
            col += self._width(matrix) - self._indent(matrix)
        return col - 1

    def _has_other_rows(self, matrix: _Matrix, before: _Matrix) -> bool:
        """Whether its rows have fixed labels that those of its left neighbour lack."""
        labels = self.page.layout.labels
        rows = matrix.view.rows
        return isinstance(rows.labels, tuple) and labels(rows) != labels(before.view.rows)

    def _indent(self, matrix: _Matrix) -> int:
        """The further columns that long labels of its rows take."""
        labels = matrix.view.rows.labels
        if not isinstance(labels, tuple):
            return 0
        widest = max(text_width(label, styles.ROW_LABEL) for label in labels)
        return math.ceil(widest / self.page.unit) - 1

    def _draw_row_labels(self, matrix: _Matrix, floor: int, col: int) -> None:
        if indent := self._indent(matrix):
            for row, label in enumerate(self.page.layout.labels(matrix.view.rows), floor):
                self.page.box(Span(row, col - indent, 1, indent + 1), label, styles.ROW_LABEL)
        else:
            grids.draw_labels(self.page, matrix.view.rows, floor, col, down=True)

    def _draw_above(self, matrix: _Matrix, floor: int, col: int) -> int:
        """Draw the upper operands and the column labels. Returns the first row of their numbers."""
        page = self.page
        row = floor - 1
        if not matrix.above and matrix.view.cols.labels:
            page.sheet.heights[row] = _LABEL_ROW
            grids.draw_labels(page, matrix.view.cols, row, col, down=False)
        for upper in reversed(matrix.above):
            top = row = row - upper.view.rows.size
            self._draw(upper, row, col)
            if upper.view.rows.labels or upper.view.rows.first == 0:
                grids.draw_labels(page, upper.view.rows, row, col - 1, down=True)
            if upper.view.cols.labels:
                row -= 1
                grids.draw_labels(page, upper.view.cols, row, col, down=False)
            row -= 1
            page.put(row, col, self._caption(upper), _TITLE)
        return top if matrix.above else floor

    def _draw(self, matrix: _Matrix, row: int, col: int) -> Span:
        look = self._look(matrix)
        if matrix.is_home:
            return grids.draw_block(self.page, matrix.block, row, col, look)
        return grids.draw_copy(self.page, matrix.view, row, col, look)

    def _look(self, matrix: _Matrix) -> Look:
        """Whole numbers are written without decimals, and others with two."""
        block = matrix.block
        values = self.page.layout.value(block) if block.typical is None else block.typical
        look = grids.look_of(self.page.layout, block, None if matrix.is_home else "copy")
        if values.dtype == object:
            return look
        is_whole = block.caption.style not in ("heat", "probability") and not np.any(values % 1)
        is_exercise = self.page.shows_names or self.page.layout.hides_waiting
        if is_exercise and not (block.blank or values.any() or block.caption.style == "integer"):
            is_whole = False  # it waits for an answer, and General would show 6E-06
        digits = "General" if is_whole or block.role == "input" else "0.00"
        if block.caption.style == "masked":
            digits = f'[<-9999]"−∞";[<0]-{digits};{digits}'
        is_long = not is_whole or bool(np.any((np.abs(values) > 99) & (values > -9999)))
        size = _WHOLE if is_whole and values.any() else _DECIMAL  # zeros may wait for an answer
        return replace(look, size=size, number_format=digits, horizontal="center", shrink=is_long)

    def _fill_corner(self, before: _Matrix, matrix: _Matrix, result: Span, top: int) -> None:
        """Use the room above a result's left neighbour, beside its upper operand."""
        page = self.page
        left = result.col - self._width(before)
        table = matrix.above[0].view.rows
        if before.block.caption.style == "integer" and table.labels:
            # The numbers by which a table's rows are looked up, above those that are asked for.
            grids.draw_labels(page, replace(table, labels=None), top, left, down=True)
        inner = before.view.cols.size
        is_product = matrix.left is before.view and not before.above
        if is_product and not page.hinted and inner >= _HINT_ROOM:
            # How to read the first product, with the numbers of one of its cells marked.
            page.hinted = True
            key = "sheet.crossing_bias" if len(matrix.above) > 1 else "sheet.crossing"
            page.box(Span(top, left, inner, inner), page.layout.say(key), _HINT)
            row = Span(result.row, left, 1, inner)
            column = Span(top, result.col, inner)
            page.later(rules.emphasise, row, column, Span(result.row, result.col))


def draw_strips(strips: list[Strip]) -> None:
    """Draw strips side by side. Their first lines are level, and so are their last ones."""
    page = strips[0].page
    count = max(len(strip.lines) for strip in strips)
    for lines in zip(*(_padded(strip.lines, count) for strip in strips), strict=True):
        matrices = [matrix for line in lines for matrix in line]
        floor = page.row + max(map(_headroom, matrices))
        bottom = floor + max(x.view.rows.size for x in matrices)
        heights = dict.fromkeys(range(page.row, bottom), float(_ROW)) | {floor - 1: _GAP}
        equations = _ROW if any(x.symbol for x in matrices) else _GAP
        page.sheet.heights |= heights | {bottom: equations, bottom + 1: _LABEL_ROW}
        col = LEFT
        for index, (strip, line) in enumerate(zip(strips, lines, strict=True)):
            col = strip.draw_line(line, floor, bottom, max(col, LEFT + index * strip.width))
        page.row = bottom + 2
        page.right = max(page.right, col)


def _padded(lines: list[list[_Matrix]], count: int) -> list[list[_Matrix]]:
    """So many lines, with empty ones after the first."""
    return [*lines[:1], *([] for _ in range(count - len(lines))), *lines[1:]]


def _symbol(block: Block) -> str:
    return block.caption.equation.partition(" = ")[0]


def _headroom(matrix: _Matrix) -> int:
    return 1 + sum(1 + bool(x.view.cols.labels) + x.view.rows.size for x in matrix.above)
