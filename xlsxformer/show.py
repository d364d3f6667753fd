"""List a workbook's blocks, or print one with its labels, without a spreadsheet application."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xlsxformer.engines import recalculate
from xlsxformer.errors import XlsxformerError, nearest
from xlsxformer.terminal import table
from xlsxformer.workbook.read import Area, Book, Values, open_book

MOST_ROWS, MOST_COLUMNS, WIDEST_CELL = 24, 12, 24  # of what is printed; the data is whole
_GAP = "…"
_FARTHEST_LABELS = 16  # rows or columns from their block


@dataclass(frozen=True)
class Listing:
    areas: dict[str, Area]  # by name, in the order of the sheets

    def as_json(self) -> list[dict[str, Any]]:
        return [_whereabouts(name, area) for name, area in self.areas.items()]

    def __str__(self) -> str:
        rows = [[name, f"{a.height}×{a.width}", str(a)] for name, a in self.areas.items()]
        return table([["block", "size", "cells"], *rows])


@dataclass(frozen=True)
class Shown:
    name: str
    area: Area
    formula: str | None  # of the first cell
    values: Values  # as they lie in the sheet
    row_labels: list[str]
    column_labels: list[str]

    def as_json(self) -> dict[str, Any]:
        cells = self.values.tolist()
        return _whereabouts(self.name, self.area) | {
            "formula": self.formula,
            "row_labels": self.row_labels,
            "column_labels": self.column_labels,
            "values": [[c if isinstance(c, float | bool) else str(c) for c in r] for r in cells],
        }

    def __str__(self) -> str:
        height, width = self.values.shape
        heading = [f"{self.name}: {height}×{width} at {self.area}", *filter(None, [self.formula])]
        if height == width == 1:
            return "\n".join([*heading, _cell(self.values[0, 0], digits=15)])
        cols = _abridged(width, MOST_COLUMNS)

        def line(label: str, cells: Sequence[object] | Values) -> list[str]:
            return [_short(label), *(_GAP if c is None else _short(cells[c]) for c in cols)]

        rows = [line("", self.column_labels)] if any(self.column_labels) else []
        for r in _abridged(height, MOST_ROWS):
            rows.append([_GAP] if r is None else line(self.row_labels[r], self.values[r]))
        return "\n".join([*heading, table(rows, flush_left=1)])


def list_blocks(path: str | Path) -> Listing:
    """Every block's name and place. No sheet but the spec's is read, so it is quick at any size."""
    book = open_book(path)
    order = {sheet: index for index, sheet in enumerate(book.sheets)}
    blocks = sorted(_blocks(book).items(), key=lambda b: (order[b[1].sheet], b[1].row, b[1].col))
    return Listing(dict(blocks))


def show_block(path: str | Path, name: str) -> Shown:
    """One block. Its formulas are recalculated, so stale or absent cached values do no harm."""
    book, name = open_book(path), name.strip().lower()
    if name not in book.areas and name not in book.deleted:
        raise XlsxformerError(
            f"{book.path}: there is no block named {name}. "
            f"The nearest is {nearest(name, _blocks(book) or ['none'])}."
        )
    area = book.bounded(book.area(name))
    parts = {name: area}
    for key, down in (("row labels", True), ("column labels", False)):
        if labels := _labels(book, area, down):
            parts[key] = labels
    if any(map(book.formulas_in, parts.values())):
        book.areas.update(parts)  # engines calculate by name, and no real name has a space
        calculated = recalculate(book)
        cells = {key: calculated[key] for key in parts}
    else:
        cells = {key: book.read(part) for key, part in parts.items()}

    def texts(key: str, count: int) -> list[str]:
        return [_cell(label) for label in cells[key].flat] if key in cells else [""] * count

    return Shown(
        name,
        area,
        book.formula_at(name, 0, 0),
        cells[name],
        texts("row labels", area.height),
        texts("column labels", area.width),
    )


def _blocks(book: Book) -> dict[str, Area]:
    return {name: area for name, area in book.areas.items() if not name.startswith("nav_")}


def _labels(book: Book, block: Area, down: bool) -> Area | None:
    """The nearest line to the left or above that is neither blank nor part of another block."""
    neighbours = [area for area in book.areas.values() if area.sheet == block.sheet]
    for distance in range(1, min(block.col if down else block.row, _FARTHEST_LABELS + 1)):
        if down:
            line = block._replace(col=block.col - distance, width=1)
        else:
            line = block._replace(row=block.row - distance, height=1)
        if any(map(line.overlap, neighbours)):
            continue
        if book.formulas_in(line):
            return line
        if line.size == 1:  # a lone text there is the block's title
            return None
        if (book.read(line).astype(object) != "").any():
            return line
    return None


def _whereabouts(name: str, area: Area) -> dict[str, Any]:
    cells = str(area).rpartition("!")[2]
    return {"name": name, "sheet": area.sheet, "cells": cells, "shape": list(area.shape)}


def _abridged(count: int, most: int) -> list[int | None]:
    """The indices to print, with None for those left out."""
    if count <= most:
        return list(range(count))
    return [*range(most - 4), None, *range(count - 3, count)]


def _cell(value: object, digits: int = 6) -> str:
    if isinstance(value, float):
        return f"{value + 0.0:.{15 if value.is_integer() else digits}g}"
    # A control character would break the table, or command the terminal.
    return "".join(repr(c)[1:-1] if unicodedata.category(c) == "Cc" else c for c in str(value))


def _short(value: object) -> str:
    text = _cell(value)
    return text if len(text) <= WIDEST_CELL else text[: WIDEST_CELL - 1] + _GAP
