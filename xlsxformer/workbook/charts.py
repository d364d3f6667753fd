"""Charts that carry their data, so that a preview draws them without reading the cells."""

from collections.abc import Mapping
from copy import deepcopy
from itertools import product

from openpyxl.chart._chart import ChartBase
from openpyxl.chart.data_source import NumData, NumVal, StrData, StrRef, StrVal
from openpyxl.drawing.spreadsheet_drawing import AnchorMarker, TwoCellAnchor
from openpyxl.utils import range_to_tuple

from xlsxformer.workbook.sheet import Sheet, Span
from xlsxformer.workbook.spelling import coded


def placed_chart(chart: ChartBase, span: Span, sheets: Mapping[str, Sheet]) -> ChartBase:
    """A copy of the chart that covers the span and holds the values that it shows."""
    chart = deepcopy(chart)
    chart.anchor = TwoCellAnchor(  # type: ignore[assignment]
        editAs="oneCell",
        _from=AnchorMarker(col=span.col - 1, row=span.row - 1),
        to=AnchorMarker(col=span.right - 1, row=span.bottom - 1),
    )
    # openpyxl leaves out a switch that was never set, and Excel takes these for on.
    chart.roundedCorners = bool(chart.roundedCorners)
    for axis in chart._axes.values():  # type: ignore[attr-defined]
        axis.delete = bool(axis.delete)
    for series in chart.ser:
        for source in (series.tx, series.cat, series.val, series.xVal, series.yVal):
            reference = getattr(source, "numRef", None) or getattr(source, "strRef", None)
            if reference is None:
                continue
            values = _values(reference.f, sheets)
            points = [(i, value) for i, value in enumerate(values) if value is not None]
            numbers = [(i, value) for i, value in points if not isinstance(value, str)]
            # openpyxl refers to categories as numbers even when they are text.
            is_text = isinstance(reference, StrRef) or len(numbers) < len(points)
            if is_text and hasattr(source, "strRef"):
                texts = [StrVal(i, coded(str(value))) for i, value in points]
                source.numRef = None
                source.strRef = StrRef(reference.f, StrData(len(values), texts))
            else:
                digits = [NumVal(i, v=str(value)) for i, value in numbers]
                reference.numCache = NumData(ptCount=len(values), pt=digits)
    return chart


def _values(cells: str, sheets: Mapping[str, Sheet]) -> list[object]:
    title, (left, top, right, bottom) = range_to_tuple(cells)
    assert left and top and right and bottom, f"a chart cannot show all of {cells}"
    found: dict[tuple[int, int], object] = {}
    for grid in sheets[title].grids:
        rows = range(max(top, grid.row), min(bottom + 1, grid.span.bottom))
        cols = range(max(left, grid.col), min(right + 1, grid.span.right))
        if rows and cols:
            values = grid.load()
            found |= {(r, c): values[r - grid.row, c - grid.col] for r, c in product(rows, cols)}
    return [found.get(cell) for cell in product(range(top, bottom + 1), range(left, right + 1))]
