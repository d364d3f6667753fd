"""List a workbook's blocks, or print one with its labels, without a spreadsheet application."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from xlsxformer.errors import XlsxformerError, nearest
from xlsxformer.figure import check_can_draw, draw_heat_map
from xlsxformer.terminal import printable, table
from xlsxformer.xlsx.read import Area, Book, Values, open_book

MOST_ROWS = 24
MOST_COLUMNS = 12
WIDEST_CELL = 24  # of what is printed; the data is whole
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
        if self.values.size == 1:
            return "\n".join([*self._heading(), _cell(self.values[0, 0], digits=15)])
        return "\n".join([*self._heading(), table(self._lines(), flush_left=1)])

    def _repr_html_(self) -> str:
        """The table of a notebook."""
        lines = self._lines() if self.values.size > 1 else [["", _cell(self.values[0, 0], 15)]]
        has_header = self.values.size > 1 and any(self.column_labels)

        def row(number: int, cells: list[str]) -> str:
            tags = ["th", *["th" if has_header and not number else "td"] * (len(cells) - 1)]
            return "".join(f"<{x}>{escape(c)}</{x}>" for x, c in zip(tags, cells, strict=True))

        caption = "<br>".join(map(escape, self._heading()))
        body = "".join(f"<tr>{row(*line)}</tr>" for line in enumerate(lines))
        # These classes keep a notebook from taking two dollar signs for mathematics.
        start = '<table class="tex2jax_ignore mathjax_ignore">'
        return f"{start}<caption>{caption}</caption>{body}</table>"

    def draw(self, path: str | Path, force: bool = False) -> Path:
        """Write a labelled heat map, as .svg or .png. Padding is left out."""
        rows = _labelled_part(self.row_labels)
        cols = _labelled_part(self.column_labels)
        labels = ([*map(_short, x)] for x in (self.row_labels[rows], self.column_labels[cols]))
        draw_heat_map(Path(path), self.name, self.values[rows, cols], *labels, force=force)
        return Path(path)

    def _heading(self) -> list[str]:
        height, width = self.values.shape
        return [f"{self.name}: {height}×{width} at {self.area}", *filter(None, [self.formula])]

    def _lines(self) -> list[list[str]]:
        height, width = self.values.shape
        cols = _abridged(width, MOST_COLUMNS)

        def line(label: str, cells: Sequence[object] | Values) -> list[str]:
            return [_short(label), *(_GAP if c is None else _short(cells[c]) for c in cols)]

        rows = [line("", self.column_labels)] if any(self.column_labels) else []
        for r in _abridged(height, MOST_ROWS):
            rows.append([_GAP] if r is None else line(self.row_labels[r], self.values[r]))
        return rows


def list_blocks(path: str | Path) -> Listing:
    """Every block's name and place. No sheet but the spec's is read, so it is quick at any size."""
    book = open_book(path)
    order = {sheet: index for index, sheet in enumerate(book.sheets)}
    blocks = sorted(book.areas.items(), key=lambda b: (order[b[1].sheet], b[1].row, b[1].col))
    return Listing(dict(blocks))


def show_block(path: str | Path, name: str) -> Shown:
    """One block. Its formulas are recalculated, so stale or absent cached values do no harm."""
    book = open_book(path)

    @cache
    def calculated() -> Callable[[Area], Values]:
        from xlsxformer.engines.blockwise import calculation  # slow to import

        return calculation.IncrementalCalculation(book).block

    def read(area: Area) -> Values:
        return calculated()(area) if book.formulas_in(area) else book.read(area)

    return labelled(book, name, read)


def draw_block(path: str | Path, name: str, output: str | Path, force: bool = False) -> Path:
    """Write one block as a labelled heat map, in an .svg or a .png. It needs the extra `plot`.

    A file at `output` is replaced only if it is an unedited figure of ours, or with `force`.
    """
    check_can_draw(Path(output), force)
    return show_block(path, name).draw(output, force)


def block_named(book: Book, name: object) -> tuple[str, Area]:
    """The name as the workbook spells it, and the block's cells."""
    name = str(name).strip().lower()
    if name not in book.areas and name not in book.deleted:
        if reason := book.spec.why_missing(name, book.areas):
            raise XlsxformerError(f"{book.path} has no {name}: {reason}")
        raise XlsxformerError(
            f"{book.path}: there is no block named {name}. "
            f"The nearest is {nearest(name, book.areas or ['none'])}."
        )
    return name, book.bounded(book.area(name))


def labelled(
    book: Book, name: str, read: Callable[[Area], Values], typed: Container[Area] = ()
) -> Shown:
    """A block with its labels. In those that are `typed`, values have replaced any formula."""
    name, area = block_named(book, name)

    tokens: dict[object, object] = {}  # on the sheet, a token may have its meaning beside it
    for stack, _, part in (other.rpartition("_") for other in book.areas):
        if part == "glossed" and f"{stack}_tokens" in book.areas:
            glossed, plain = (read(book.area(f"{stack}_{x}")).flat for x in ("glossed", "tokens"))
            tokens.update(zip(glossed, plain, strict=False))

    def labels(down: bool, count: int) -> list[str]:
        line = _labels(book, area, down, read)
        return [_cell(tokens.get(x, x)) for x in read(line).flat] if line else [""] * count

    formula = None if area in typed else book.formula_at(name, 0, 0)
    return Shown(
        name, area, formula, read(area), labels(True, area.height), labels(False, area.width)
    )


def _labels(book: Book, block: Area, down: bool, read: Callable[[Area], Values]) -> Area | None:
    """The nearest line to the left or above that is not blank, and not part of another matrix."""
    neighbours = [area for area in book.areas.values() if area.sheet == block.sheet]
    for distance in range(1, min(block.col if down else block.row, _FARTHEST_LABELS + 1)):
        if down:
            line = block._replace(col=block.col - distance, width=1)
        else:
            line = block._replace(row=block.row - distance, height=1)
        formulas = book.formulas_in(line)
        is_in_a_copy = any((x.area.width if down else x.area.height) > 1 for x in formulas)
        if is_in_a_copy or any(map(line.overlap, neighbours)):
            continue
        if formulas and read(line).dtype == float:
            continue  # a copy of a matrix that has only this line
        if formulas:
            return line
        filled = np.count_nonzero(book.read(line).astype(object) != "")
        if filled > 1:
            return line
        if line.size == 1 or (filled and not down):
            return None  # a lone text above is a title; one to the left may be a sign, such as →
    return None


def _whereabouts(name: str, area: Area) -> dict[str, Any]:
    cells = str(area).rpartition("!")[2]
    return {"name": name, "sheet": area.sheet, "cells": cells, "shape": list(area.shape)}


def _labelled_part(labels: list[str]) -> slice:
    """Padding has no labels, and follows the real rows."""
    return slice(max((at + 1 for at, label in enumerate(labels) if label), default=None))


def _abridged(count: int, most: int) -> list[int | None]:
    """The indices to print, with None for those left out."""
    if count <= most:
        return list(range(count))
    return [*range(most - 4), None, *range(count - 3, count)]


def _cell(value: object, digits: int = 6) -> str:
    if isinstance(value, float):
        return f"{value + 0.0:.{15 if value.is_integer() else digits}g}"
    return printable(str(value), one_line=True)


def _short(value: object) -> str:
    text = _cell(value)
    return text if len(text) <= WIDEST_CELL else text[: WIDEST_CELL - 1] + _GAP
