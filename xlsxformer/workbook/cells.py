"""The XML of a sheet's cells, as a stream.

openpyxl cannot write a formula together with its value, and takes microseconds for each number.
Here orjson formats a whole matrix at once, and the tags are put between its numbers.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain, islice, pairwise
from math import isfinite
from xml.sax.saxutils import escape

import numpy as np
import orjson
from openpyxl.utils import get_column_letter

from xlsxformer.errors import XlsxformerError
from xlsxformer.workbook.sheet import Grid, Look, Rich, Run, Sheet, Span, Values

MAX_FORMULA, MAX_TEXT = 8192, 32767  # Excel's limits, in UTF-16 units
_BATCH = 50_000  # cells formatted at a time: few enough to stay in the processor's cache
_SMALLEST = float(np.finfo(float).tiny)  # Excel has no subnormal numbers

# What XML cannot carry is written as _xHHHH_, and so is a "_" that would be read as the start of
# such a code. LibreOffice takes codes of fewer than four digits too.
_NOT_XML = r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]"
_NEEDS_CODE = re.compile(rf"{_NOT_XML}|_(?=x[0-9A-Fa-f]{{1,4}}(?:_|{_NOT_XML}))")


def sheet_data(sheet: Sheet, styles: Mapping[Look, int]) -> Iterator[tuple[bytes, int]]:
    """The sheet's <row> elements in batches, each with the number of cells that it holds."""
    starting = defaultdict(list)
    edges = set()
    for grid in sheet.grids:
        if all(grid.values.shape):
            starting[grid.row].append(grid)
            edges |= {grid.row, grid.span.bottom}
    row_settings = _row_settings(sheet)
    edges |= {row + step for row in row_settings for step in (0, 1)}

    # Between two edges, every row crosses the same grids.
    crossed: list[tuple[Span, Iterator[bytes]]] = []
    for top, bottom in pairwise(sorted(edges)):
        crossed = [(span, rows) for span, rows in crossed if span.bottom > top]
        crossed += [(g.span, _rows(g, styles[g.look], sheet.title)) for g in starting[top]]
        crossed.sort(key=lambda item: item[0].col)
        for (left, _), (right, _) in pairwise(crossed):
            if left.right > right.col:
                raise ValueError(f"{left.on(sheet.title)} overlaps {right.ref}")
        if not crossed and top not in row_settings:
            continue
        width = sum(span.width for span, _ in crossed)
        settings = row_settings.get(top, b"")
        for batch in _batches(range(top, bottom), width):
            starts = [b'<row r="%d"%b>' % (row, settings) for row in batch]
            parts = [islice(rows, len(batch)) for _, rows in crossed]
            lines = zip(starts, *parts, [b"</row>"] * len(batch), strict=True)
            yield b"".join(chain.from_iterable(lines)), len(batch) * width


def _row_settings(sheet: Sheet) -> dict[int, bytes]:
    settings = {row: b' ht="%g" customHeight="1"' % ht for row, ht in sheet.heights.items()}
    return settings | {row: settings.get(row, b"") + b' hidden="1"' for row in sheet.hidden_rows}


def _batches(rows: range, width: int) -> Iterator[range]:
    step = max(1, _BATCH // max(1, width))
    return (rows[start : start + step] for start in range(0, len(rows), step))


def _rows(grid: Grid, style: int, title: str) -> Iterator[bytes]:
    """The <c> elements of each of the grid's rows."""
    values = grid.load()
    if values.shape != grid.values.shape:
        raise ValueError(f"{grid.span.on(title)} was given values of shape {values.shape}")
    height, width = values.shape
    formulas = _formulas(grid, title)
    # "#" stands for the row. Every cell names its style, since Excel gives a row's or a column's
    # style only to the cells that the file leaves out.
    letters = [get_column_letter(grid.col + j).encode() for j in range(width)]
    starts = [b'<c r="%b#" s="%d"' % (letter, style) for letter in letters]

    if values.dtype.kind not in "fiu":
        otherwise = b"" if formulas else None
        for i, row in enumerate(values.tolist()):
            here, number = formulas.get(i, {}), b"%d" % (grid.row + i)
            cells: list[bytes] = []
            for j, value in enumerate(row):
                try:
                    cells += starts[j].replace(b"#", number), _rest(value, here.get(j, otherwise))
                except _Unwritable as cause:
                    raise _refusal(grid, title, i, j, str(cause)) from None
            yield b"".join(cells)
        return

    plain = b"".join(start + b"><v>%b</v></c>" for start in starts)
    with_formulas = b"".join(start + b">%b<v>%b</v></c>" for start in starts)
    between = b'</v></c><c s="%d"><v>' % style
    for batch in _batches(range(height), width):
        numbers = values[batch.start : batch.stop]
        if not (finite := np.isfinite(numbers)).all():
            i, j = np.argwhere(~finite)[0].tolist()
            raise _refusal(grid, title, batch[i], j, _not_finite(numbers[i, j]))
        for i, line in zip(batch, _digits(numbers), strict=True):
            number = b"%d" % (grid.row + i)
            if i in formulas:
                pairs = ((formulas[i].get(j, b""), v) for j, v in enumerate(line.split(b",")))
                yield with_formulas.replace(b"#", number) % tuple(chain.from_iterable(pairs))
            elif grid.bulk:
                start = starts[0].replace(b"#", number)
                yield b"%b><v>%b</v></c>" % (start, line.replace(b",", between))
            else:
                yield plain.replace(b"#", number) % tuple(line.split(b","))


def _digits(numbers: Values) -> list[bytes]:
    """Each row as "1,0.25,3e-7", in the fewest digits that give the same numbers back."""
    if numbers.dtype == np.float16:
        numbers = numbers.astype(np.float32)
    elif numbers.dtype == np.float64:
        numbers = np.where(abs(numbers) < _SMALLEST, 0.0, numbers)
    text = orjson.dumps(np.ascontiguousarray(numbers), option=orjson.OPT_SERIALIZE_NUMPY)
    if numbers.dtype == np.float64:
        text = text.replace(b".0,", b",").replace(b".0]", b"]")
    return text[2:-2].split(b"],[")


def _formulas(grid: Grid, title: str) -> dict[int, dict[int, bytes]]:
    """The <f> elements by row and column. An array formula stands in its first cell."""
    elements: dict[int, dict[int, bytes]] = defaultdict(dict)
    for rows, cols, formula, array in grid.formulas:
        if _exceeds(f"={formula}", MAX_FORMULA):
            cause = (
                f"its formula would be longer than the {MAX_FORMULA:,} characters that Excel "
                "allows. Make the model smaller, or lower max_tokens or steps"
            )
            raise _refusal(grid, title, rows[0], cols[0], cause)
        kind = b""
        if array or len(rows) * len(cols) > 1:
            span = Span(grid.row + rows[0], grid.col + cols[0], len(rows), len(cols))
            kind = b' t="array" ref="%b"' % span.ref.encode()
        elements[rows[0]][cols[0]] = b"<f%b>%b</f>" % (kind, _xml(formula))
    return elements


class _Unwritable(Exception):
    """No cell can hold this value."""


def _rest(value: object, formula: bytes | None) -> bytes:
    """A <c> element after its style. `formula` is empty inside an array, None for a constant."""
    computed, formula = formula is not None, formula or b""
    if isinstance(value, str):
        if _exceeds(value, MAX_TEXT):
            raise _Unwritable(f"a cell holds at most {MAX_TEXT:,} characters. Shorten the text")
        if computed:
            return b' t="str">%b%b</c>' % (formula, _text(b"v", value))
        if value:
            text = (
                b"".join(map(_run, value.runs)) if isinstance(value, Rich) else _text(b"t", value)
            )
            return b' t="inlineStr"><is>%b</is></c>' % text
    if value is None or value == "":
        return b">%b</c>" % formula if formula else b"/>"
    if isinstance(value, bool | np.bool_):
        return b' t="b">%b<v>%d</v></c>' % (formula, bool(value))
    if not isinstance(value, int | float | np.number):
        raise TypeError(f"a cell cannot hold {value!r}")
    if not isfinite(number := float(value)):
        raise _Unwritable(_not_finite(number))
    digits = orjson.dumps(number).removesuffix(b".0") if abs(number) >= _SMALLEST else b"0"
    return b">%b<v>%b</v></c>" % (formula, digits)


def _run(run: Run) -> bytes:
    look = run.look
    font = (
        "<b/>" * look.bold
        + "<i/>" * look.italic
        + "<u/>" * look.underline
        + '<vertAlign val="subscript"/>' * run.subscript
        + f'<sz val="{look.size:g}"/><color rgb="FF{look.color}"/><rFont val="{look.font}"/>'
    )
    return b"<r><rPr>%b</rPr>%b</r>" % (font.encode(), _text(b"t", run.text))


def _text(tag: bytes, text: str) -> bytes:
    space = b' xml:space="preserve"' if text != text.strip() else b""
    return b"<%b%b>%b</%b>" % (tag, space, _xml(text), tag)


def coded(text: str) -> str:
    """The text as the file format spells it."""
    return _NEEDS_CODE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def _xml(text: str) -> bytes:
    return escape(coded(text)).encode()


def _exceeds(text: str, limit: int) -> bool:
    return 2 * len(text) > limit and len(text.encode("utf-16-le", "surrogatepass")) > 2 * limit


def _not_finite(number: float) -> str:
    return f"its value is {number}, which no cell can hold. Use smaller weights or inputs"


def _refusal(grid: Grid, title: str, row: int, col: int, cause: str) -> XlsxformerError:
    address = Span(grid.row + row, grid.col + col).ref
    return XlsxformerError(f"Cannot write cell {address} of the sheet {title}: {cause}.")
