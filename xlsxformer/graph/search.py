"""Primitives that search cells that may hold text. What they find counts from 0."""

import numpy as np

from xlsxformer.graph.axes import ONE
from xlsxformer.graph.expr import Array, Expr, Operand, as_expr, as_text
from xlsxformer.graph.formula import Fragment, Window
from xlsxformer.graph.reductions import as_range
from xlsxformer.graph.text import each


def _whole(x: Expr, window: Window) -> str:
    return as_range(x, window.whole(x.shape))[0].text


class Match(Expr):
    """Which entry of a row or a column each number is; or `missing`."""

    template = "IFERROR(MATCH({wanted},{cells},0)-1,{missing})"
    for_one_cell: str | None = None

    def __init__(self, cells: Expr, wanted: Operand, missing: Operand) -> None:
        wanted = as_expr(wanted)
        super().__init__(wanted.rows, wanted.cols, cells, wanted, as_expr(missing))

    def value(self, *operands: Array) -> Array:
        cells, wanted, missing = operands
        places = {as_text(cell): float(at) for at, cell in reversed(list(enumerate(cells.flat)))}
        return each(lambda key, missing: places.get(as_text(key), missing))(wanted, missing)

    def formula(self, window: Window) -> Fragment:
        window.need_one_cell()
        cells, *keys = self.operands
        wanted, missing = (x.formula(window.broadcast_from(x.shape)).text for x in keys)
        template = self.for_one_cell if cells.shape == (1, 1) else None
        text = (template or self.template).format(
            cells=_whole(cells, window), wanted=wanted, missing=missing
        )
        return Fragment(text, array=True)


class Find(Match):
    """The same for texts. MATCH alone ignores letter case, and reads `* ? ~` as wildcards."""

    # Without the &"", LibreOffice would miss an entry that was typed as a number.
    template = 'IFERROR(MATCH(TRUE,EXACT({cells}&"",{wanted}),0)-1,{missing})'
    # LibreOffice's MATCH finds nothing in a single computed value.
    for_one_cell = 'IFERROR(IF(EXACT({cells}&"",{wanted}),0,{missing}),{missing})'


class LongestStart(Match):
    """The length of the longest entry that each text starts with, but `missing` or more."""

    template = 'MAX(EXACT(LEFT({wanted},LEN({cells}&"")),{cells}&"")*LEN({cells}&""),{missing})'

    def value(self, *operands: Array) -> Array:
        cells, wanted, missing = operands
        entries = [*map(as_text, cells.flat)]

        def longest(text: str, least: float) -> float:
            return max([least, *(len(entry) for entry in entries if text.startswith(entry))])

        return each(longest, float)(wanted, missing)


class Step(Expr):
    """For each key, the result beside the last of the rising edges that it has reached."""

    def __init__(self, keys: Expr, edges: Expr, results: Expr) -> None:
        super().__init__(keys.rows, keys.cols, keys, edges, results)

    def value(self, *operands: Array) -> Array:
        keys, edges, results = operands
        reached = np.searchsorted(edges.ravel().astype(float), keys.astype(float), side="right")
        return np.asarray(results.ravel()[reached - 1])

    def formula(self, window: Window) -> Fragment:
        keys, edges, results = self.operands
        key = keys.formula(window)
        text = f"LOOKUP({key.text},{_whole(edges, window)},{_whole(results, window)})"
        return Fragment(text, array=key.array)


class Lowest(Expr):
    """The lowest of the numbers that stand among texts, or "" if there are none."""

    def __init__(self, cells: Expr) -> None:
        super().__init__(ONE, ONE, cells)

    def value(self, *operands: Array) -> Array:
        return np.array([[min(_numbers(operands[0]), default="")]], object)

    def formula(self, window: Window) -> Fragment:
        cells = _whole(self.operands[0], window)
        return Fragment(f'IF(COUNT({cells})>0,MIN({cells}),"")')


class Highest(Lowest):
    """The highest of them, or 0 if there are none."""

    def value(self, *operands: Array) -> Array:
        return np.array([[max(_numbers(operands[0]), default=0.0)]])

    def formula(self, window: Window) -> Fragment:
        cells = _whole(self.operands[0], window)
        return Fragment(f"IF(COUNT({cells})>0,MAX({cells}),0)")


def _numbers(cells: Array) -> list[float]:
    return [cell for cell in cells.flat if not isinstance(cell, str)]
