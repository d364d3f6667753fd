"""A sheet that is being filled from top to bottom, in columns of one width."""

import math
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import Concatenate, ParamSpec

import numpy as np

from xlsxformer.graph.blocks import Block
from xlsxformer.xlsx.layout import styles
from xlsxformer.xlsx.layout.state import Layout, Tab
from xlsxformer.xlsx.sheet import Edge, Grid, Look, Sheet, Span

LEFT = 2  # the first column after the margin
NARROW = 7.0  # a column that holds "-12.345", in digits
ROOMY = 13.0  # a column of a table

_TEXT_WIDTH = 126  # of paragraphs, in digits: they fit a laptop's screen
_SCREEN = 200  # digits; a wider sheet opens zoomed out
_LEAST_ZOOM = 80
_LINE = 15.0  # points
_CHINESE_LINE = 16.5  # points
_TALLEST_ROW = 409  # points, in Excel
_POINTS_A_DIGIT = 5.25
_PAPER = 0.64  # height by width of a landscape page within its margins, on A4 and on Letter
_LEAST_PRINT = 0.72  # how far a print may shrink to fit `most_pages`
_WIDEST_PRINT = 480  # digits; anything wider is unreadable on one page
_WIDEST_BANNER = 1000  # columns; each takes time to open

_UNSEEN = replace(styles.SMALL, color=styles.FADED)
_P = ParamSpec("_P")


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in ("W", "F")


@lru_cache(maxsize=4096)
def text_width(text: str, look: Look = styles.BASE) -> float:
    """The text's width in digits of the default font. It errs on the wide side."""
    wide = 0 if text.isascii() else sum(map(_is_wide, text))
    narrow = 0.98 if look.bold else 0.93
    if look.font != styles.BASE.font:
        narrow = 1.15
    return (narrow * (len(text) - wide) + 2.15 * wide) * look.size / styles.BASE.size


@lru_cache(maxsize=4096)
def _wrapped_height(text: str, look: Look, digits: float) -> float:
    look = look.for_text(text)  # a Chinese font's Latin letters may be wider
    room = digits - 1 - 2 * look.indent
    lines = sum(math.ceil(text_width(line, look) / room) or 1 for line in text.split("\n"))
    line = _CHINESE_LINE if not text.isascii() and any(map(_is_wide, text)) else _LINE
    return lines * line * look.size / styles.BASE.size + 4


class Page:
    """Widths are in digits of the default font, and `unit` is a column's. Heights are in points."""

    def __init__(self, layout: Layout, tab: Tab, unit: float = NARROW) -> None:
        self.layout = layout
        self.tab = tab
        self.hue = tab.hue
        self.unit = unit
        self.sheet = Sheet(tab.title, widths={1: 2}, default_width=unit, tab_color=tab.hue.dark)
        self.width = math.ceil(_TEXT_WIDTH / unit)  # of paragraphs, in columns
        self.row = 3  # the first free row
        self.right = 0  # the first column to the right of every figure
        self.copies_inputs = False  # whether what a block reads from other sheets is repeated
        self.shows_names = False  # in a strip, in place of titles
        self.most_pages = 0  # if set, it is printed smaller to fit these, within reason
        self.copied: set[Block] = set()
        self.hinted = False  # whether the sheet has said how to read a product
        self._rule = Edge("thin", self.hue.dark)
        self._sections: list[int] = []
        self._later: list[Callable[[], None]] = []
        self._near: dict[tuple[str, bool], tuple[int, int]] = {}

    def columns_for(self, text: str, look: Look) -> int:
        return math.ceil((text_width(text, look) + 1) / self.unit)

    def cells(self, span: Span) -> str:
        """A reference to cells of this sheet, for a defined name, a link or a chart."""
        return span.on(self.sheet.title)

    def put(self, row: int, col: int, value: object, look: Look) -> None:
        self.sheet.grids.append(Grid(row, col, np.array([[value]], object), look))

    def paint(self, span: Span, look: Look, value: object = None) -> None:
        """Give the cells a look. Text in the first runs on over the others."""
        values = np.full((span.height, span.width), None, object)
        values[:1, :1].fill(value)
        self.sheet.grids.append(Grid(span.row, span.col, values, look))

    def box(self, span: Span, value: object, look: Look) -> None:
        """Merged cells, whose row grows until wrapped text fits."""
        self.paint(span, look, value)
        if span.height * span.width > 1:
            self.sheet.merges.append(span)
        if look.wrap and span.height == 1:
            self.fit(span, str(value), look)

    def fit(self, span: Span, text: str, look: Look) -> None:
        """Make the span's row tall enough for the text, wrapped at the span's width."""
        self.grow(span.row, _wrapped_height(text, look, span.width * self.unit))

    def grow(self, row: int, points: float) -> None:
        self.sheet.heights[row] = min(max(self.points(row, row + 1), round(points)), _TALLEST_ROW)

    def widen(self, cols: range, digits: float) -> None:
        """Make these columns at least so wide."""
        for col in cols:
            if self.sheet.widths.get(col, self.sheet.default_width or self.unit) < digits:
                self.sheet.widths[col] = digits

    def points(self, start: int, stop: int) -> float:
        """The height of these rows."""
        return sum(self.sheet.heights.get(row, _LINE) for row in range(start, stop))

    def link(self, span: Span, text: str, target: str, look: Look = styles.LINK) -> None:
        self.box(span, text, look)
        self.sheet.links.append((span, target))

    def links(self, targets: list[tuple[str, str]]) -> None:
        """Texts and where they lead, in as many rows as they take."""
        col = LEFT
        for text, target in targets:
            width = self.columns_for(text, styles.LINK)
            if col > LEFT and col + width > LEFT + self.width:
                self.row += 1
                col = LEFT
            self.link(Span(self.row, col, 1, width), text, target)
            col += width
        self.row += 1

    def end_line(self, col: int, text: str, look: Look, width: int = 0) -> None:
        """Put a text in the row from this column on, by default to the edge, and start the next."""
        self.box(Span(self.row, col, 1, width or LEFT + self.width - col), text, look)
        self.row += 1

    def paragraph(self, text: str, look: Look = styles.PROSE) -> None:
        if text:
            self.end_line(LEFT, text, look)

    def skip(self, points: float = 8) -> None:
        """Leave a blank row of this height."""
        self.sheet.heights[self.row] = points
        self.row += 1

    def start_part(self, gap: float) -> None:
        """Start a part that is printed on one page."""
        self.skip(gap)
        self._sections.append(self.row)

    def section(self, title: str, equation: str = "") -> None:
        self.start_part(12)
        if title:
            self.heading(title, equation, self._rule)
        else:
            self.paint(Span(self.row, LEFT, 1, self.width), replace(styles.BASE, top=self._rule))
            self.skip(5)

    def heading(self, title: str, equation: str = "", rule: Edge | None = None) -> None:
        look = replace(styles.BASE, size=12, bold=True, color=self.hue.dark, top=rule)
        width = min(max(self.columns_for(title, look), self.width // 4), self.width - 1)
        self.paint(Span(self.row, LEFT, 1, width), look, title)
        self.grow(self.row, 23)
        look = replace(styles.EQUATION, top=rule, wrap=True)
        self.end_line(LEFT + width, styles.equation_text(equation, look), look)

    def later(
        self, draw: Callable[Concatenate["Page", _P], None], *args: _P.args, **named: _P.kwargs
    ) -> None:
        """Call this once the sheet's last row is known."""
        self._later.append(lambda: draw(self, *args, **named))

    def near(self, name: str, across: bool = False) -> tuple[int, int]:
        """The first cell of a block on this sheet, or else of a copy in hidden rows at its end."""
        home = self.layout.places.get(name)
        block = self.layout.graph[name]
        if home and home.sheet == self.sheet.title and not across:
            return home.row, home.col
        if (name, across) not in self._near:
            view = block.T if across else block
            formulas = self.layout.repeat(view, self.sheet.title)
            col = LEFT + 1  # as blocks are: LibreOffice inserts no column where an array is
            grid = Grid(self.row, col, self.layout.value(view), _UNSEEN, formulas)
            self.sheet.grids.append(grid)
            self.sheet.hidden_rows.update(range(self.row, grid.span.bottom))
            self._near[name, across] = (self.row, col)
            self.row = grid.span.bottom
        return self._near[name, across]

    def finish(self, links: list[tuple[str, str]]) -> Sheet:
        """Add the frozen rows at the top with these links, and divide the sheet into pages."""
        last_col = max(LEFT + self.width, self.right) - 1
        self.put(self.row, 1, None, styles.BASE)  # a margin below the last border
        self._banner(min(last_col, _WIDEST_BANNER), links)
        self.sheet.freeze = max(self.sheet.freeze[0], 2), self.sheet.freeze[1]
        self._end_merges_at_frozen_columns()
        self._paginate(last_col)
        # An empty cell with a line takes about as long to open as one with a number.
        ruled = min(last_col, int(_WIDEST_PRINT / self.unit))
        for row in self._sections:
            rest = Span(row, LEFT + self.width, 1, max(0, ruled + 1 - LEFT - self.width))
            self.paint(rest, replace(styles.BASE, top=self._rule))
        digits = last_col * self.unit
        if digits <= _WIDEST_PRINT:
            self.sheet.zoom = min(100, max(_LEAST_ZOOM, 5 * int(20 * _SCREEN / digits)))
        self.row += 1
        for draw in self._later:
            draw()
        return self.sheet

    def _banner(self, last_col: int, links: list[tuple[str, str]]) -> None:
        title = replace(styles.BASE, size=15, bold=True, color=styles.WHITE, fill=self.hue.dark)
        link = replace(styles.LINK, color=self.hue.dark, fill=self.hue.pale)
        self.put(1, 1, None, title)
        self.put(2, 1, None, link)
        self.paint(Span(1, LEFT, 1, last_col - 1), title, self.tab.heading)
        col = LEFT
        for text, target in links:
            width = self.columns_for(text + "  ", link)
            self.link(Span(2, col, 1, width), text, target, link)
            col += width
        if col <= last_col:
            self.paint(Span(2, col, 1, last_col + 1 - col), link)
        self.sheet.heights |= {1: 28, 2: 19}

    def _end_merges_at_frozen_columns(self) -> None:
        """Google Sheets allows no merged cells that are only partly frozen.

        Wrapped text moves to the first column that scrolls. One line runs on without a merge.
        """
        edge = self.sheet.freeze[1] + 1
        crossing = {span for span in self.sheet.merges if span.col < edge < span.right}
        if not crossing:
            return
        self.sheet.merges = [span for span in self.sheet.merges if span not in crossing]
        for index, grid in enumerate(self.sheet.grids):
            if grid.look.wrap and grid.span in crossing:
                rest = grid.span._replace(col=edge, width=grid.span.right - edge)
                cells = grid.load()[:, : rest.width]
                self.sheet.grids[index] = replace(grid, col=edge, values=cells)
                self.sheet.merges.append(rest)
                if rest.height == 1:
                    self.fit(rest, str(cells[0, 0]), grid.look)

    def _paginate(self, last_col: int) -> None:
        """Choose the paper's orientation and the page breaks, which fall between sections."""
        printing = self.sheet.printing
        digits = last_col * self.unit
        printing.title_rows = 0 if self.layout.is_large else 1  # LibreOffice is slow to read them
        printing.fit_width = digits <= _WIDEST_PRINT
        if not printing.fit_width:
            return
        starts = [1, *self._sections[1:]]
        heights = [self.points(start, stop) for start, stop in pairwise([*starts, self.row])]
        across = digits * _POINTS_A_DIGIT
        # Landscape, if the whole sheet fits; or if it is wide, and each of its parts fits.
        longest = max(heights) if digits > _SCREEN else sum(heights)
        printing.landscape = longest <= across * _PAPER
        shape = _PAPER if printing.landscape else 2 * _PAPER
        printing.breaks = self._breaks(starts, heights, across * shape)
        if not self.most_pages:
            return
        # Blank columns in the print area make the rest smaller, and keep these breaks.
        for cols in range(last_col, int(last_col / _LEAST_PRINT)):
            breaks = self._breaks(starts, heights, across * cols / last_col * shape)
            if len(breaks) < self.most_pages:
                printing.breaks = breaks
                printing.area = Span(1, 1, self.row, cols)
                break

    def _breaks(self, starts: list[int], heights: list[float], room: float) -> list[int]:
        breaks = []
        used = 0.0
        for start, height in zip(starts, heights, strict=True):
            if used and used + height > room:
                breaks.append(start - 1)
                used = self.sheet.heights[1]
            used += height
        return breaks
