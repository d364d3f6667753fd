"""A sheet's XML with new values in some of its cells, in one streaming pass."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from openpyxl.utils import get_column_letter

from xlsxformer.errors import XlsxformerError
from xlsxformer.workbook.read import Area, CellError, Values
from xlsxformer.workbook.read.areas import column_number, parse_area
from xlsxformer.workbook.spelling import cell_end

_ROW_OR_END = re.compile(rb"<row\b([^>]*?)(?:/>|>(.*?)</row>)|</sheetData>", re.DOTALL)
_CELL = re.compile(rb"<c\b([^>]*?)(?:/>|>(.*?)</c>)", re.DOTALL)
_FORMULA = re.compile(rb"<f\b[^>]*?(?:/>|>.*?</f>)", re.DOTALL)
_ADDRESS = re.compile(rb"""\sr=["']([A-Z]*)(\d+)""")
_FILLS = re.compile(rb"""<f\b[^>]*\sref=["']([^"']+)""")
_OF_VALUE = re.compile(rb"""\s(?:t|vm)=["'][^"']*["']""")  # attributes
_OF_FORMULA = re.compile(rb"""\scm=["'][^"']*["']""")
_SPANS = re.compile(rb"""\sspans=["'][^"']*["']""")


class Patch(NamedTuple):
    area: Area
    values: Values  # None leaves a formula without a cached value
    typed: bool  # they replace whatever is there; else they are the results of its formulas


def patched_sheet(chunks: Iterable[bytes], patches: list[Patch]) -> Iterator[bytes]:
    """Where patches overlap, the later one counts."""
    waiting: dict[int, list[Patch]] = defaultdict(list)
    for patch in patches:
        for row in range(patch.area.row, patch.area.row + patch.area.height):
            waiting[row].append(patch)
    unmet, number = sorted(waiting, reverse=True), 0

    def absent_rows(before: float) -> Iterator[bytes]:
        while unmet and unmet[-1] < before:
            row = unmet.pop()
            yield b'<row r="%d">%b</row>' % (row, _cells(b"", row, waiting[row]))

    def rewritten(match: re.Match[bytes]) -> bytes:
        nonlocal number
        if match[1] is None:
            return b"".join(absent_rows(float("inf"))) + match[0]
        address = _ADDRESS.search(match[1])
        number = int(address[2]) if address else number + 1
        above = b"".join(absent_rows(number))
        if number not in waiting:
            return above + match[0]
        cells = _cells(match[2] or b"", unmet.pop(), waiting[number])
        return above + b"<row%b>%b</row>" % (_SPANS.sub(b"", match[1]), cells)

    rest = b""
    for chunk in chunks:
        whole, end, rest = (rest + chunk).rpartition(b"</row>")
        yield _ROW_OR_END.sub(rewritten, whole + end)
    yield _ROW_OR_END.sub(rewritten, rest)
    if unmet:
        raise XlsxformerError(
            f"the sheet {patches[0].area.sheet} is spelled in a way that cannot be changed without "
            "loss. Save the workbook in Excel or LibreOffice first."
        )


def _cells(xml: bytes, row: int, patches: list[Patch]) -> bytes:
    cells, found, col = {}, {}, 0
    for match in _CELL.finditer(xml):
        address = _ADDRESS.search(match[1])
        col = column_number(address[1].decode()) if address else col + 1
        cells[col], found[col] = match[0], (match[1], match[2] or b"")
    for patch in patches:
        for col, value in enumerate(patch.values[row - patch.area.row].tolist(), patch.area.col):
            new = b' r="%b%d"' % (get_column_letter(col).encode(), row), b""
            cells[col] = _cell(*found.get(col, new), value, patch)
    return b"".join(cells[col] for col in sorted(cells))


def _cell(attributes: bytes, inside: bytes, value: object, patch: Patch) -> bytes:
    start = b"<c" + _OF_VALUE.sub(b"", attributes)
    if patch.typed:
        _check_nothing_hangs_on(inside, patch.area)
        return _OF_FORMULA.sub(b"", start) + cell_end(value, None)
    formula = found[0] if (found := _FORMULA.search(inside)) else b""
    if isinstance(value, CellError):
        return start + b' t="e">%b<v>%b</v></c>' % (formula, value.code.encode())
    return start + cell_end(value, formula)


def _check_nothing_hangs_on(inside: bytes, typed: Area) -> None:
    """A shared formula stands only in the first of its cells."""
    fills = _FILLS.search(inside)
    area = parse_area(fills[1].decode(), typed.sheet) if fills else None
    if area and area.overlap(typed) != area:
        raise XlsxformerError(
            f"one formula fills {area}, and would be lost with the new values of {typed}. "
            "Change those cells in a spreadsheet application."
        )
