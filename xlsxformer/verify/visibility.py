"""Whether the cells that were checked are the cells that a reader sees.

Blocks are found by their defined names, and a name can lead anywhere. So every block must be in
plain sight, and every cell that looks like a result, a copy or a label must show the right block.
What those look like is learnt from the file itself: nothing here knows a model or a layout.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import takewhile
from typing import NamedTuple

from xlsxformer.verify import failures
from xlsxformer.verify.report import Failure, some
from xlsxformer.xlsx.read import Area, Book
from xlsxformer.xlsx.read.display import prints_value
from xlsxformer.xlsx.read.formula import OPERAND, Formula

# Nobody scrolls on after so many empty rows or columns.
_EMPTY_ROWS = 100
_EMPTY_COLUMNS = 50
_LEGEND_FRAMES = 3  # a row with texts in so many kinds of frame explains them
_TRANSPOSE = re.compile(r"TRANSPOSE\((.*)\)", re.IGNORECASE)
_WORD = re.compile(r"\w+", re.ASCII)


class Copy(NamedTuple):
    """A formula that only repeats all or part of a block: a grey copy, or a line of labels."""

    block: str
    source: Area
    transposed: bool


class Visibility:
    """What a reader sees of the named blocks of a workbook."""

    def __init__(self, book: Book, names: Iterable[str]) -> None:
        self.book = book
        self.blocks = {name: book.bounded(book.areas[name]) for name in names if name in book.areas}
        self._blocks_by_row: dict[tuple[str, int], list[str]] = defaultdict(list)
        for name, area in self.blocks.items():
            for row in area.rows:
                self._blocks_by_row[area.sheet, row].append(name)
        self._ends: dict[str, tuple[int, int]] = {}
        self._out_of_sight = cache(self._hiding_place)

    def failure(self, name: str) -> Failure | None:
        """A block that is out of sight fails if other cells may pass for it, or if it is a
        one-cell result on the first sheet, which is where a reader looks for the answer."""
        area = self.blocks[name]
        place = self._out_of_sight(area)
        if not place:
            return None
        if self._strays:
            seen = f"and a reader sees {self._strays[0].address()}, which nothing checks"
        elif area.sheet == self.book.sheets[0] and area.size == 1 and self.book.formulas_in(area):
            seen = "where no reader sees it"
        else:
            return None
        message = f"{name} is {place}, {seen}. {failures.UNDO}"
        return failures.at(self.book, name, (0, 0), "hidden", message)

    def first_failure(self) -> Failure | None:
        return next(filter(None, map(self.failure, self.blocks)), None) or self._misprinted()

    def reservations(self) -> Iterator[str]:
        """What keeps a workbook that passes from a plain OK, as clauses for the verdict."""
        places = {name: self._out_of_sight(area) for name, area in self.blocks.items()}
        if unseen := [name for name, place in places.items() if place]:
            yield f"a reader does not see {some(unseen)}: {unseen[0]} is {places[unseen[0]]}"
        findings = {
            "cells that look like results or copies show no block": self._strays,
            "a result has left its caption, and a typed cell may pass for it": self._displaced(),
            "numbers that show no block stand at a block's labels": self._typed_at_labels(),
            "a copy repeats another block than its caption names": self._miscaptioned(),
            "labels differ between a block and its copies": self._wrong_labels(),
        }
        for finding, areas in findings.items():
            if addresses := [area.address() for area in areas]:
                yield f"{finding} ({some(addresses, 1)})"

    @cached_property
    def unnamed_formulas(self) -> list[Formula]:
        """The formulas outside every block."""
        formulas = (f for sheet in self.book.sheets for f in self.book.cells(sheet).formulas)
        return [formula for formula in formulas if not self._block_at(formula.area)]

    @cached_property
    def copies(self) -> dict[Area, Copy]:
        found = {formula.area: self._as_copy(formula) for formula in self.unnamed_formulas}
        return {area: copy for area, copy in found.items() if copy}

    def _as_copy(self, formula: Formula) -> Copy | None:
        sheet = formula.area.sheet
        text = formula.text[1:]
        transposed = _TRANSPOSE.fullmatch(text)
        reference = transposed[1] if transposed else text
        if not OPERAND.fullmatch(reference):
            return None
        source = self.book.find(self.book.definition(reference, sheet) or reference, sheet)
        if not source or formula.area.shape != source.shape[:: -1 if transposed else 1]:
            return None
        block = self._block_at(source)
        return Copy(block, source, bool(transposed)) if block else None

    def _block_at(self, area: Area) -> str | None:
        """The block that holds all of an area."""
        names = self._blocks_by_row.get((area.sheet, area.row), ())
        return next((name for name in names if area.overlap(self.blocks[name]) == area), None)

    def _block_shown_at(self, area: Area) -> str | None:
        """The block that holds all of an area, or whose copy does."""
        if block := self._block_at(area):
            return block
        for formula in self.book.formulas_in(area):
            if formula.area in self.copies and area.overlap(formula.area) == area:
                return self.copies[formula.area].block
        return None

    def _style(self, area: Area) -> int:
        return self.book.cells(area.sheet).display.style_at(area.row, area.col)

    def _frame(self, area: Area) -> str:
        return self.book.styles.frames.get(self._style(area), "")

    def _hiding_place(self, area: Area) -> str | None:
        """Where an area is, if a reader does not see it: "in the hidden row 7 of Tokens"."""
        display = self.book.cells(area.sheet).display
        if area.sheet in self.book.hidden_sheets:
            return f"on the hidden sheet {area.sheet}"
        if rows := display.hidden_rows.intersection(area.rows):
            return f"in the hidden row {min(rows)} of {area.sheet}"
        if cols := display.hidden_cols.intersection(area.cols):
            return f"in the hidden column of {Area(area.sheet, area.row, min(cols)).address()}"
        for merge in filter(area.overlap, display.merges):
            if merge.overlap(area) != merge.at(0, 0):
                return f"under the merged cells {merge}"
        for stretch, _ in display.styled(self.book.styles.illegible):
            if part := stretch.overlap(area):
                return f"in letters too pale or too small to read at {part.address()}"
        last_row, last_col = self._apparent_end(area.sheet)
        if area.row > last_row or area.col > last_col:
            return f"at {area.address()}, far from the rest of its sheet"
        return None

    def _apparent_end(self, sheet: str) -> tuple[int, int]:
        """The row and the column after which a sheet seems to be empty."""
        if sheet not in self._ends:
            cells = self.book.cells(sheet)
            filled = [self.book.bounded(a) for a in self.book.areas.values() if a.sheet == sheet]
            filled += [formula.area for formula in cells.formulas]
            filled += cells.display.merges
            texts = cells.text_places()
            rows = {row for row, _ in texts}.union(*{area.rows for area in filled})
            cols = {col for _, col in texts}.union(*{area.cols for area in filled})
            self._ends[sheet] = _before_gap(rows, _EMPTY_ROWS), _before_gap(cols, _EMPTY_COLUMNS)
        return self._ends[sheet]

    @cached_property
    def _strays(self) -> list[Area]:
        """Filled cells in the frame of a result or a copy that show no block."""
        computed = (area for area in self.blocks.values() if self.book.formulas_in(area))
        frames = {_commonest(map(self._frame, areas)) for areas in (computed, self.copies)}
        styles = {style for style, frame in self.book.styles.frames.items() if frame in frames}
        return [
            cell
            for sheet in self.book.sheets
            for stretch, _ in self.book.cells(sheet).display.styled(styles)
            if not self._block_shown_at(stretch)
            for cell in stretch.cells()
            if not self._block_shown_at(cell) and self._passes_for_a_value(cell)
        ]

    def _passes_for_a_value(self, cell: Area) -> bool:
        """Whether it is neither empty, nor a note, nor a part of the legend."""
        value = self.book.read(cell).item()
        if self.book.formulas_in(cell) or not isinstance(value, str):
            return True
        texts = self.book.cells(cell.sheet).texts(cell.row)
        frames = [self._frame(cell._replace(col=col)) for col, _ in texts]
        if value == "" or len(set(frames) - {""}) >= _LEGEND_FRAMES:
            return False
        has_caption = not frames[0]
        in_new_row = self._extends_a_block(cell, 1, 0) and not has_caption
        return not (in_new_row or self._extends_a_block(cell, 0, 1))

    def _extends_a_block(self, cell: Area, up: int, left: int) -> bool:
        """Whether its frame runs on to a block, as in rows or columns inserted after one."""
        steps = range(min(_EMPTY_ROWS, cell.row if up else cell.col))
        framed = takewhile(self._frame, (cell.at(-up * step, -left * step) for step in steps))
        return any(map(self._block_shown_at, framed))

    def _displaced(self) -> Iterator[Area]:
        """One-cell results without a caption, on a sheet where a typed cell has such a caption."""
        for sheet in self.book.sheets:
            singles = [a for a in self.blocks.values() if a.sheet == sheet and a.size == 1]
            merges = self.book.cells(sheet).display.merges if singles else []
            # By the cell behind each merged text: its column, and the text's style.
            captions = {x.at(0, x.width): (x.col + x.width, self._style(x)) for x in merges}
            usual = _commonest(map(captions.get, singles))
            if typed := [c for c in captions if captions[c] == usual and self._is_typed(c)]:
                for cell in filter(self.book.formulas_in, singles):
                    is_footnote = cell.col == typed[0].col and not self._frame(cell)
                    if captions.get(cell) != usual and not is_footnote:
                        yield cell

    def _is_typed(self, cell: Area) -> bool:
        """Whether it is filled, but neither shows a block nor names one, as a table's key does."""
        if self._block_shown_at(cell):
            return False
        text = str(self.book.read(cell).item())
        is_filled = bool(text or self.book.formulas_in(cell))
        return is_filled and self.blocks.keys().isdisjoint(_WORD.findall(text)[-3:])

    def _typed_at_labels(self) -> Iterator[Area]:
        """Lines of numbers that stand along live labels, where a block or a copy should."""
        for labels in self.copies:
            if labels.size > 1 and not self._frame(labels):
                step = (0, 1) if labels.width == 1 else (1, 0)
                line = labels.at(*step)._replace(height=labels.height, width=labels.width)
                if not self._block_shown_at(line.at(0, 0)) and self.book.read(line).dtype == float:
                    yield line

    def _miscaptioned(self) -> Iterator[Area]:
        """Copies of a matrix whose caption, in the two rows above, names only other blocks."""
        for area, copy in self.copies.items():
            if self._frame(area) and area.size > 1:
                cells = self.book.cells(area.sheet)
                above = cells.texts(area.row - 2) + cells.texts(area.row - 1)
                caption = " ".join(text for col, text in above if area.col - 1 <= col <= area.col)
                named = self.blocks.keys() & _WORD.findall(caption)
                if named and copy.block not in named:
                    yield area

    def _wrong_labels(self) -> Iterator[Area]:
        """Labels that differ from most of the live labels along the same axis of their block."""
        labels = {area: copy.source for area, copy in self.copies.items() if not self._frame(area)}
        originals = {area: Copy(name, area, False) for name, area in self.blocks.items()}
        lines_by_axis: dict[tuple[Area, bool], list[Area]] = defaultdict(list)
        for area, (_, source, transposed) in (originals | self.copies).items():
            if area.height > 1 and area not in labels:
                lines_by_axis[source, transposed].append(area._replace(col=area.col - 1, width=1))
            if area.width > 1 and area not in labels:
                above = area._replace(row=area.row - 1, height=1)
                lines_by_axis[source, not transposed].append(above)
        for lines in lines_by_axis.values():
            styles = {self._style(line) for line in lines if line in labels}
            lines = [line for line in lines if self._style(line) in styles]
            usual = _commonest(labels.get(line) for line in lines)
            yield from (line for line in lines if labels.get(line) != usual)

    def _misprinted(self) -> Failure | None:
        """The first cell of a block or a copy whose number format prints something else."""
        for area, code in self._oddly_formatted():
            for cell in area.cells():
                name = self._block_shown_at(cell)
                value = self.book.read(cell).item()
                samples = [1.0, ""] if value == "" else [value]  # no value may be cached
                is_caption = not self._frame(cell)
                if name and not all(prints_value(code, x, is_caption) for x in samples):
                    message = (
                        f"The number format {code} does not print what the cell holds, so a reader "
                        f"does not see {name} there. Give it the format General, or build it again."
                    )
                    return Failure(name, "format", message, cell.sheet, cell.cell())
        return None

    def _oddly_formatted(self) -> Iterator[tuple[Area, str]]:
        styles = self.book.styles
        for sheet in self.book.sheets:
            display = self.book.cells(sheet).display
            for stretch, style in display.styled(styles.odd_formats):
                yield stretch, styles.odd_formats[style]
            for ruled, style in display.rules:
                if code := styles.odd_rule_formats.get(style):
                    parts = map(ruled.overlap, [*self.blocks.values(), *self.copies])
                    yield from ((part, code) for part in parts if part)


def _before_gap(filled: set[int], gap: int) -> int:
    """The last of the numbers before the first stretch of `gap` that are all missing."""
    last = 0
    for number in sorted(filled):
        if number - last > gap:
            break
        last = number
    return last


def _commonest(items: Iterable[object]) -> object:
    """The most frequent item that is not empty, or None."""
    counts = Counter(filter(None, items))
    return counts.most_common(1)[0][0] if counts else None
