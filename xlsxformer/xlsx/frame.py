"""A workbook's frame, which is everything but its cells. openpyxl writes it."""

import pickle
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from html import unescape
from itertools import product

import numpy as np
from openpyxl import Workbook
from openpyxl.cell import Cell
from openpyxl.drawing.spreadsheet_drawing import AnchorMarker, TwoCellAnchor
from openpyxl.styles import Alignment, Border, Font, PatternFill, Protection, Side
from openpyxl.utils import get_column_letter, range_to_tuple
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.cell_range import MultiCellRange
from openpyxl.worksheet.hyperlink import Hyperlink
from openpyxl.worksheet.pagebreak import Break
from openpyxl.worksheet.properties import PageSetupProperties
from openpyxl.worksheet.worksheet import Worksheet

from xlsxformer.xlsx.cells import in_xml
from xlsxformer.xlsx.openpyxl_internals import changed, saved_parts, set_default_font
from xlsxformer.xlsx.sheet import (
    CHINESE_CHARSET,
    CHINESE_FONT,
    Edge,
    Look,
    Printing,
    Sheet,
    Span,
    Values,
)

_MOST_REMEMBERED = 32
_REMEMBERED: dict[object, tuple[dict[str, bytes], dict[Look, int]]] = {}
_FOOTER = "&A{}&P/&N"  # the sheet's title, the page, and the number of pages
_MAX_BREAKS = 1023  # Excel's limit; further down, pages break by themselves
_FONT_ORDER = (
    b"b i strike condense extend outline shadow u vertAlign sz color name family charset scheme"
).split()
# In a chart: a reference to cells, with the copy of their values if it has one.
_REFERENCE = re.compile(
    r"<(?P<prefix>\w+:|)(?P<kind>num|str)Ref>\s*<(?P=prefix)f>(?P<cells>[^<]*)</(?P=prefix)f>"
    r"(?:\s*<(?P=prefix)(?P=kind)Cache>(?P<inside>.*?)</(?P=prefix)(?P=kind)Cache>|(?=\s*</))",
    re.DOTALL,
)
_FORMAT = re.compile(r"\s*<(\w+:|)formatCode>[^<]*</\1formatCode>")


def frame(
    sheets: Sequence[Sheet], names: Mapping[str, str], base: Look
) -> tuple[dict[str, bytes], dict[Look, int]]:
    """The parts of a package whose sheets are empty, by name; and each look's style number.

    The handouts of a class mostly share one frame, so the last few are remembered.
    """
    looks = list(dict.fromkeys(grid.look for sheet in sheets for grid in sheet.grids))
    empty = [replace(sheet, grids=[], heights={}) for sheet in sheets]
    key = pickle.dumps((empty, dict(names))), base, *looks
    known = _REMEMBERED.get(key) or _frame(empty, names, base, looks)
    _REMEMBERED[key] = known
    for oldest in list(_REMEMBERED)[:-_MOST_REMEMBERED]:
        _REMEMBERED.pop(oldest, None)
    parts, styles = known
    by_title = {sheet.title: sheet for sheet in sheets}
    return {name: _mended(name, xml, by_title) for name, xml in parts.items()}, styles


def _frame(
    sheets: Sequence[Sheet], names: Mapping[str, str], base: Look, looks: list[Look]
) -> tuple[dict[str, bytes], dict[Look, int]]:
    book = Workbook()
    book.remove(book.worksheets[0])
    set_default_font(book, _font(base))
    book.calculation.fullCalcOnLoad = True
    for sheet in sheets:
        page = book.create_sheet(sheet.title)
        if page.title != sheet.title:
            raise ValueError(f"two sheets are titled {sheet.title}")
        _set_view(page, sheet)
        _set_features(page, sheet)
        _set_printing(page, sheet.printing)
    for name, cells in names.items():
        book.defined_names[name] = DefinedName(name, attr_text=cells)
    styles = _styles(book.worksheets[0], looks)
    return saved_parts(book), styles


def _mended(name: str, xml: bytes, sheets: Mapping[str, Sheet]) -> bytes:
    """Correct a part where openpyxl has no way to write it as Excel does."""
    if name == "xl/styles.xml":
        # A rule's number format has the id under which the cells' styles list it.
        for number, code in re.findall(rb'<numFmt numFmtId="([1-9]\d*)"( formatCode="[^"]*")', xml):
            xml = xml.replace(b'numFmtId="0"%b' % code, b'numFmtId="%b"%b' % (number, code))
        return re.sub(rb"(?<=<font>).*?(?=</font>)", _in_excels_order, xml)
    if name.startswith("xl/charts/"):
        xml = with_values(xml, lambda cells: _values(cells, sheets))
        # A data label's number format is its own.
        return re.sub(rb'(<numFmt formatCode="[^"]*") ?/>', rb'\1 sourceLinked="0"/>', xml)
    return xml


def _values(cells: str, sheets: Mapping[str, Sheet]) -> Values:
    """The values of a range such as "Sheet!A1:B2"."""
    title, (left, top, right, bottom) = range_to_tuple(cells)
    assert left and top and right and bottom, f"a chart cannot show all of {cells}"
    found = np.full((bottom + 1 - top, right + 1 - left), None)
    for grid in sheets[title].grids:
        if grid.row > bottom or grid.row + grid.values.shape[0] <= top:
            continue
        rows = range(max(top, grid.row), min(bottom + 1, grid.span.bottom))
        cols = range(max(left, grid.col), min(right + 1, grid.span.right))
        if rows and cols:
            values = grid.load()
            for row, col in product(rows, cols):
                found[row - top, col - left] = values.item(row - grid.row, col - grid.col)
    return found


def _in_excels_order(font: re.Match[bytes]) -> bytes:
    children = {child[1]: child[0] for child in re.finditer(rb"<(\w+)[^>]*>", font[0])}
    return b"".join(children[tag] for tag in sorted(children, key=_FONT_ORDER.index))


def _styles(page: Worksheet, looks: Iterable[Look]) -> dict[Look, int]:
    styles = {}
    for look in looks:
        cell = Cell(page, 1, 1)
        cell.font = _font(Look().in_font_of(look))
        if look.fill:
            cell.fill = PatternFill("solid", fgColor=f"FF{look.fill}")
        cell.border = _border(look.left, look.right, look.top, look.bottom)
        cell.alignment = Alignment(
            horizontal=look.horizontal,
            vertical=look.vertical,
            wrap_text=look.wrap or None,
            shrink_to_fit=look.shrink or None,
            indent=look.indent,
            text_rotation=look.rotation,
        )
        cell.number_format = look.number_format
        cell.protection = Protection(locked=look.locked)
        styles[look] = cell.style_id
    return styles


@cache  # openpyxl takes long to compare equal fonts, unless they are one object
def _font(look: Look) -> Font:
    return Font(
        name=look.font,
        charset=CHINESE_CHARSET if look.font == CHINESE_FONT else None,
        size=look.size,
        bold=look.bold,
        italic=look.italic,
        underline="single" if look.underline else None,
        color=f"FF{look.color}",
    )


@cache
def _border(*edges: Edge | None) -> Border:
    sides = [Side(edge.style, f"FF{edge.color}") if edge else Side() for edge in edges]
    return Border(*sides, diagonal=Side())  # type: ignore[misc,arg-type]


def _set_view(page: Worksheet, sheet: Sheet) -> None:
    view = page.sheet_view
    view.showGridLines = False
    view.zoomScale = sheet.zoom
    rows, cols = sheet.freeze
    page.freeze_panes = Span(rows + 1, cols + 1).ref
    if sheet.selected:  # The last selection is that of the pane that scrolls.
        view.selection[-1].activeCell = view.selection[-1].sqref = Span(*sheet.selected[:2]).ref
    if sheet.tab_color:
        page.sheet_properties.tabColor = f"FF{sheet.tab_color}"
    if sheet.hidden:
        page.sheet_state = "hidden"
    page.sheet_format.defaultColWidth = sheet.default_width
    for col, width in sheet.widths.items():
        page.column_dimensions[get_column_letter(col)].width = width


def _set_features(page: Worksheet, sheet: Sheet) -> None:
    merges = [span.ref for span in sheet.merges if span.height * span.width > 1]
    page.merged_cells = MultiCellRange(" ".join(merges))
    for span, target in sheet.links:
        # The first cell stands for merged ones. LibreOffice would make a style for the others.
        cell = page.cell(span.row, span.col)
        cell.hyperlink = Hyperlink(cell.coordinate, location=target)
    for priority, (span, rule) in enumerate(sheet.rules, 1):
        page.conditional_formatting.add(span.ref, changed(rule, priority=priority))
    for span, validation in sheet.validations:
        page.add_data_validation(changed(validation, sqref=MultiCellRange(span.ref)))
    for span, chart in sheet.charts:
        corners = (span.row, span.col), (span.bottom, span.right)
        first, last = (AnchorMarker(col=col - 1, row=row - 1) for row, col in corners)
        page.add_chart(changed(chart, anchor=TwoCellAnchor("oneCell", first, last)))


def _set_printing(page: Worksheet, printing: Printing) -> None:
    page.page_setup.orientation = "landscape" if printing.landscape else "portrait"
    page.page_margins.left = page.page_margins.right = 0.4
    page.page_margins.top = 0.5
    page.page_margins.bottom = 0.6
    page.page_margins.header = page.page_margins.footer = 0.3
    if printing.fit_width:
        page.sheet_properties.pageSetUpPr = PageSetupProperties(fitToPage=True)
        page.page_setup.fitToWidth = 1
        page.page_setup.fitToHeight = 0
    if printing.area:
        page.print_area = printing.area.ref
    if printing.title_rows:
        page.print_title_rows = f"1:{printing.title_rows}"
    page.row_breaks.brk = [Break(row) for row in sorted(set(printing.breaks))[:_MAX_BREAKS]]
    if page.oddFooter is not None:
        # LibreOffice sizes a footer without its fields, so Chinese needs a Chinese space to fit.
        is_chinese = re.search("[\u3400-\u9fff]", page.title)
        page.oddFooter.center.text = _FOOTER.format("\u3000" if is_chinese else " · ")


def with_values(xml: bytes, read: Callable[[str], Values | None]) -> bytes:
    """A chart's XML with fresh copies of the values that it shows, which a preview draws from.

    `read` gives the values of a reference, or None if it is not one range.
    """

    def fresh(match: re.Match[str]) -> str:
        values = read(unescape(match["cells"]))
        if values is None:
            return match[0]
        c = match["prefix"]
        kind = match["kind"]
        cells = values.ravel().tolist()
        points = (
            f'<{c}pt idx="{index}"><{c}v>{in_xml(_spelled(cell))}</{c}v></{c}pt>'
            for index, cell in enumerate(cells)
            if type(cell) in (int, float) or (kind == "str" and isinstance(cell, str))
        )
        found = _FORMAT.match(match["inside"] or "")
        number_format = found[0] if found else ""
        inside = f'{number_format}<{c}ptCount val="{len(cells)}"/>{"".join(points)}'
        cache = f"<{c}{kind}Cache>{inside}</{c}{kind}Cache>"
        return f"<{c}{kind}Ref><{c}f>{match['cells']}</{c}f>{cache}"

    return _REFERENCE.sub(fresh, xml.decode()).encode()


def _spelled(cell: float | str) -> str:
    return cell if isinstance(cell, str) else repr(cell).removesuffix(".0")
