"""A workbook's sheets, cells and names, read straight from its XML."""

import re
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

from openpyxl.utils import column_index_from_string, get_column_letter

from tests.conformance.excel_package import RELATIONSHIP_ID, related

ROWS, COLS = 1_048_576, 16_384
_ESCAPE = re.compile("_x[0-9A-Fa-f]{4}_")
_REFERENCE = re.compile(
    r"(?:'((?:[^']|'')+)'!|([^\W\d][\w.]*)!)?"
    r"\$?([A-Z]{1,3})?\$?(\d+)?(:\$?([A-Z]{1,3})?\$?(\d+)?)?"
)


def units(text):
    """The length of a text as Excel counts it."""
    decoded = _ESCAPE.sub("?", text or "")
    return len(decoded.encode("utf-16-le")) // 2


class Area(NamedTuple):
    title: str
    top: int
    left: int
    bottom: int
    right: int

    def __str__(self):
        return f"{self.title}!{get_column_letter(self.left)}{self.top}"

    @property
    def shape(self):
        return self.bottom - self.top + 1, self.right - self.left + 1

    def cells(self):
        return product(range(self.top, self.bottom + 1), range(self.left, self.right + 1))


def parse_area(text, title=None):
    """The cells of "B2", "$B$2:$C$3", "1:2" or "'Sheet'!A:A". None if there are no such cells."""
    if not (parts := _parse_reference(text or "")):
        return None
    own_title, *corners = parts
    return Area(own_title or title, *corners)


@lru_cache(200_000)  # every sheet has the same addresses
def _position(address):
    parts = _parse_reference(address)
    return parts[1:3] if parts else (0, 0)


@lru_cache(20_000)
def _parse_reference(text):
    if not (match := _REFERENCE.fullmatch(text)):
        return None
    quoted, bare, left, top, colon, right, bottom = match.groups()
    if not colon:
        right, bottom = left, top
    if (not left, not top) != (not right, not bottom) or not (
        (left and top) or (colon and (left or top))
    ):
        return None
    left, right = column_index_from_string(left or "A"), column_index_from_string(right or "XFD")
    top, bottom = int(top or 1), int(bottom or ROWS)
    if not (1 <= top <= bottom <= ROWS and left <= right <= COLS):
        return None
    return quoted.replace("''", "'") if quoted else bare, top, left, bottom, right


class Sheet:
    def __init__(self, title, root):
        self.title, self.root = title, root

    def area(self, text):
        return parse_area(text, self.title)

    @cached_property
    def placed(self):
        """Each <c> with its row and column, in the file's order. Both are 0 if it has none."""
        placed = []
        for row in self.root.iter("row"):
            number = int(row.get("r"))
            position = number, 0
            for cell in row:
                address = cell.get("r")
                position = (position[0], position[1] + 1) if address is None else _position(address)
                placed.append((number, position, cell))
        return placed

    @cached_property
    def cells(self):
        return {position: cell for _, position, cell in self.placed}

    @cached_property
    def with_formula(self):
        """Each <f>, with its cell and that cell's row and column."""
        return [
            (position, cell, formula)
            for position, cell in self.cells.items()
            if len(cell)
            for formula in cell.findall("f")
        ]

    @cached_property
    def formulas(self):
        """Each formula's text, with the cells that it fills."""
        return [
            (self.area(f.get("ref")) or Area(self.title, *position, *position), f.text or "")
            for position, _, f in self.with_formula
        ]


class Book:
    def __init__(self, parts):
        self.parts, self.root, self.styles = parts, parts["xl/workbook.xml"], parts["xl/styles.xml"]
        links = related(parts, "xl/workbook.xml")
        self.sheets = [
            Sheet(entry.get("name"), parts[links[entry.get(RELATIONSHIP_ID)]])
            for entry in self.root.iterfind("sheets/sheet")
        ]
        self.cell_styles = list(self.styles.find("cellXfs"))
        self.number_formats = [xf.get("numFmtId") for xf in self.cell_styles]
        self.by_title = {sheet.title: sheet for sheet in self.sheets}
        self.names = {
            name.get("name").lower(): parse_area(name.text)
            for name in self.root.iterfind("definedNames/definedName")
        }

    def area(self, text, title=None):
        """The cells that a name or a reference means on the sheet of this title, or None."""
        area = self.names.get(text.lower()) or parse_area(text, title)
        return area if area and area.title in self.by_title else None
