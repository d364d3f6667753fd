"""Primitives that search cells that may hold text. What they find counts from 0."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from xlsxformer.graph.expr import Array, Expr, Operand, as_text
from xlsxformer.graph.reductions import Search
from xlsxformer.graph.text import each


def _place(cells: Array, wanted: Array, missing: Array) -> Array:
    places = {as_text(cell): float(at) for at, cell in reversed(list(enumerate(cells.flat)))}
    return each(lambda key, missing: places.get(as_text(key), missing))(wanted, missing)


def _longest_start(cells: Array, wanted: Array, missing: Array) -> Array:
    entries = [*map(as_text, cells.flat)]

    def longest(text: str, least: float) -> float:
        return max([least, *(len(entry) for entry in entries if text.startswith(entry))])

    return each(longest, float)(wanted, missing)


def _step(keys: Array, edges: Array, results: Array) -> Array:
    reached = np.searchsorted(edges.ravel().astype(float), keys.astype(float), side="right")
    return np.asarray(results.ravel()[reached - 1])


def _of_numbers(
    choose: Callable[..., object], otherwise: object, dtype: type
) -> Callable[..., Array]:
    def value(cells: Array) -> Array:
        numbers = [cell for cell in cells.flat if not isinstance(cell, str)]
        return np.array([[choose(numbers, default=otherwise)]], dtype)

    return value


# Match(cells, wanted, missing): which entry of a row or a column each number is; or `missing`.
Match = Search("IFERROR(MATCH({1},{0},0)-1,{2})", ("all", "key", "key"), _place, array=True)
# The length of the longest entry that each text starts with, but `missing` or more.
LongestStart = replace(
    Match, template='MAX(EXACT(LEFT({1},LEN({0}&"")),{0}&"")*LEN({0}&""),{2})', value=_longest_start
)
# For each key, the result beside the last of the rising edges that it has reached.
Step = Search("LOOKUP({0},{1},{2})", ("key", "all", "all"), _step, per_cell=False)
# Of the numbers that stand among texts. If there are none, the lowest is "" and the highest 0.
Lowest = Search('IF(COUNT({0})>0,MIN({0}),"")', ("all",), _of_numbers(min, "", object))
Highest = Search("IF(COUNT({0})>0,MAX({0}),0)", ("all",), _of_numbers(max, 0, float))


def Find(cells: Expr, wanted: Operand, missing: Operand) -> Expr:
    """`Match` for texts. MATCH alone ignores letter case, and reads `* ? ~` as wildcards."""
    # Without the &"", LibreOffice would miss an entry that was typed as a number.
    template = 'IFERROR(MATCH(TRUE,EXACT({0}&"",{1}),0)-1,{2})'
    if cells.shape == (1, 1):  # LibreOffice's MATCH finds nothing in a single computed value
        template = 'IFERROR(IF(EXACT({0}&"",{1}),0,{2}),{2})'
    return replace(Match, template=template)(cells, wanted, missing)
