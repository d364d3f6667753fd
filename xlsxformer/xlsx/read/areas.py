"""Rectangles of cells, and the A1 notation for them."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from openpyxl.utils import column_index_from_string, get_column_letter

from xlsxformer.xlsx.sheet import MAX_COLS, MAX_ROWS

_COL = r"\$?[A-Za-z]{1,3}"
_ROW = r"\$?\d{1,7}"
SHEET_PATTERN = r"(?:'(?:[^']|'')++'|[\w.]++)!"
CELLS_PATTERN = rf"(?:{_COL}{_ROW}(?::{_COL}{_ROW})?|{_COL}:{_COL}|{_ROW}:{_ROW})"
_REFERENCE = re.compile(f"({SHEET_PATTERN})?({CELLS_PATTERN})")
_CORNER = re.compile(r"\$?([A-Z]*)\$?(\d*)")

column_number = cache(column_index_from_string)


class Area(NamedTuple):
    """A rectangle on a sheet. `row` and `col` count from 1, and places within it from 0."""

    sheet: str
    row: int
    col: int
    height: int = 1
    width: int = 1

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def size(self) -> int:
        return self.height * self.width

    @property
    def rows(self) -> range:
        return range(self.row, self.row + self.height)

    @property
    def cols(self) -> range:
        return range(self.col, self.col + self.width)

    def cells(self) -> list["Area"]:
        """Each of its cells, in reading order."""
        return [Area(self.sheet, row, col) for row in self.rows for col in self.cols]

    def cell(self, r: int = 0, c: int = 0) -> str:
        """As in "D7"."""
        return f"{get_column_letter(self.col + c)}{self.row + r}"

    def address(self, r: int = 0, c: int = 0) -> str:
        """As in "Tokens!D7"."""
        plain = re.fullmatch(r"[^\W\d]\w*", self.sheet)
        sheet = self.sheet if plain else "'{}'".format(self.sheet.replace("'", "''"))
        return f"{sheet}!{self.cell(r, c)}"

    def at(self, r: int, c: int) -> "Area":
        """One of the area's cells."""
        return Area(self.sheet, self.row + r, self.col + c)

    def overlap(self, other: "Area") -> "Area | None":
        sheet, row, col, height, width = self
        other_sheet, top, left, down, across = other
        if top >= row + height or row >= top + down or sheet != other_sheet:
            return None
        if top <= row <= top + down - height and left <= col <= left + across - width:
            return self
        bottom = min(row + height, top + down)
        right = min(col + width, left + across)
        row = max(row, top)
        col = max(col, left)
        if bottom <= row or right <= col:
            return None
        return Area(sheet, row, col, bottom - row, right - col)

    def joined(self, other: "Area") -> "Area":
        """The smallest area that holds both."""
        row = min(self.row, other.row)
        col = min(self.col, other.col)
        height = max(self.row + self.height, other.row + other.height) - row
        width = max(self.col + self.width, other.col + other.width) - col
        return Area(self.sheet, row, col, height, width)

    def within(self, outer: "Area") -> tuple[slice, slice]:
        """Where this area lies in an array of the values of `outer`."""
        r = self.row - outer.row
        c = self.col - outer.col
        return slice(r, r + self.height), slice(c, c + self.width)

    def __str__(self) -> str:
        last = f":{self.cell(self.height - 1, self.width - 1)}" if self.size > 1 else ""
        return self.address() + last


def parse_area(text: str, sheet: str = "") -> Area | None:
    """The area of "B2", "B:D" or "'My sheet'!$B$2:$D$7". `sheet` serves where it names none."""
    match = _REFERENCE.fullmatch(text)
    if not match:
        return None
    if match[1]:
        sheet = match[1][:-1]
        sheet = sheet[1:-1].replace("''", "'") if sheet.startswith("'") else sheet
    extent = _extent(match[2])
    return extent and Area(sheet, *extent)


@lru_cache(2**15)  # most sheets have their blocks in the same places
def _extent(cells: str) -> tuple[int, int, int, int] | None:
    """The first row and column of "B2:D7", and its height and width."""
    corners = [_CORNER.findall(corner)[0] for corner in cells.upper().split(":")]
    cols = [column_number(letters) for letters, _ in corners if letters] or [1, MAX_COLS]
    rows = [int(digits) for _, digits in corners if digits] or [1, MAX_ROWS]
    if max(cols) > MAX_COLS or max(rows) > MAX_ROWS or min(rows) < 1:
        return None
    return min(rows), min(cols), max(rows) - min(rows) + 1, max(cols) - min(cols) + 1
