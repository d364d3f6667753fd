"""Sheet functions of text. Like the sheet's, their positions count from 1.

Excel up to 2024 counts a character past U+FFFF as two, and other engines as one. No block holds
such a count, so that a workbook has the same values in all of them.

No value in a graph is an error: a function that can fail has its IFERROR built in.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from xlsxformer.graph.axes import ONE
from xlsxformer.graph.expr import Array, Expr, Function, Operand, as_expr, as_range, as_text
from xlsxformer.graph.formula import JOIN, Formula, Window

LONGEST_TEXT = 32_767  # what a cell holds
_MOST_ARGUMENTS = 255


def each(rule: Callable[..., Any], dtype: type = object) -> Callable[..., Array]:
    """A rule for single cells, as one for matrices."""

    def value(*operands: Array) -> Array:
        return np.asarray(np.frompyfunc(rule, len(operands), 1)(*operands), dtype)

    return value


def _mid(text: str, start: float, length: float) -> str:
    return text[int(start) - 1 : int(start + length) - 1]


TYPED = Function(  # LibreOffice joins TRUE as "1"
    'IFERROR(IF(ISLOGICAL({0}),IF({0},"TRUE","FALSE"),{0}&""),"")', each(as_text), per_cell=True
)
LEN = Function("LEN({0})", each(lambda cell: len(as_text(cell)), float))
LEFT = Function("LEFT({0},{1})", each(lambda text, length: text[: int(length)]))
MID = Function("MID({0},{1},{2})", each(_mid))
REPT = Function("REPT({0},{1})", each(lambda text, times: text * int(times)))
SUBSTITUTE = Function("SUBSTITUTE({0},{1},{2})", each(str.replace))
# Only for texts without runs of spaces, which `formulas` would keep.
TRIM = Function("TRIM({0})", each(lambda text: text.strip(" ")))
EXACT = Function("EXACT({0},{1})", each(lambda a, b: as_text(a) == as_text(b), float))
UNICHAR = Function("_xlfn.UNICHAR({0})", each(lambda code: chr(int(code))))
FIRST_WORD = Function(
    'IFERROR(LEFT({0},FIND(" ",{0})-1),{0})', each(lambda text: text.partition(" ")[0])
)
# Two units hold a whole character however it is counted, and UNICODE reads only the first.
CHARACTER_AT = Function(
    "IFERROR(_xlfn.UNICHAR(_xlfn.UNICODE(MID({0},{1},2))),MID({0},{1},1))",
    each(lambda text, start: _mid(text, start, 1)),
)
_WHERE = Function("IF({0},{1},{2})", lambda test, yes, no: np.where(test != 0, yes, no))


def where(test: Expr, yes: Operand, no: Operand) -> Expr:
    """IF over a whole matrix. Gnumeric needs a test that has the shape of the result."""
    result = _WHERE(test, yes, no)
    assert result.shape == test.shape
    return result


def filled(cells: Expr) -> Expr:
    """Whether a cell shows anything. To Excel's `=`, some characters equal the empty text."""
    return LEN(cells) > 0


def character(char: str) -> Expr:
    """A character as a formula can hold and show it."""
    return as_expr(char) if char.isprintable() else UNICHAR(ord(char))


class Find(Expr):
    """Which entry of a column, from 0, each text is; or `missing`.

    MATCH alone would ignore letter case, and read `*`, `?` and `~` as wildcards.
    """

    def __init__(self, column: Expr, texts: Expr, missing: Operand) -> None:
        super().__init__(texts.rows, texts.cols, column, texts, as_expr(missing))

    def value(self, *operands: Array) -> Array:
        column, texts, missing = operands
        rows = {as_text(entry): float(row) for row, entry in reversed(list(enumerate(column.flat)))}
        return each(lambda text, missing: rows.get(as_text(text), missing))(texts, missing)

    def formula(self, window: Window) -> Formula:
        window.need_one_cell()
        column, texts, missing = self.operands
        cells = as_range(column, window.whole(column.shape))[0].text
        text, fallback = (x.formula(window.broadcast_from(x.shape)).text for x in (texts, missing))
        return Formula(f"IFERROR(MATCH(TRUE,EXACT({cells},{text}),0)-1,{fallback})", array=True)


class Join(Expr):
    """The cells of a column as one text. Excel 2016 has no CONCAT."""

    def __init__(self, column: Expr) -> None:
        super().__init__(ONE, ONE, column)

    def value(self, *operands: Array) -> Array:
        return np.array([["".join(map(as_text, operands[0].flat))]], object)

    def formula(self, window: Window) -> Formula:
        column = self.operands[0]
        rows = range(column.rows.size)
        cells = [column.formula(window.over(rows[row : row + 1], range(1))).text for row in rows]
        starts = range(0, len(cells), _MOST_ARGUMENTS)
        groups = [",".join(cells[start : start + _MOST_ARGUMENTS]) for start in starts]
        return Formula("&".join(f"CONCATENATE({group})" for group in groups), JOIN)
