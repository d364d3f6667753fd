"""Native charts. They read cells, so they follow what is typed."""

from collections.abc import Sequence
from functools import cache
from itertools import cycle

from openpyxl.chart import BarChart, Reference, ScatterChart
from openpyxl.chart.axis import ChartLines
from openpyxl.chart.data_source import AxDataSource, StrRef
from openpyxl.chart.label import DataLabel, DataLabelList
from openpyxl.chart.layout import Layout, ManualLayout
from openpyxl.chart.legend import Legend
from openpyxl.chart.marker import Marker
from openpyxl.chart.series import Series, SeriesLabel
from openpyxl.chart.series_factory import SeriesFactory
from openpyxl.chart.shapes import GraphicalProperties
from openpyxl.chart.text import RichText, Text
from openpyxl.chart.title import Title
from openpyxl.drawing.line import LineProperties
from openpyxl.drawing.text import (
    CharacterProperties,
    Paragraph,
    ParagraphProperties,
    RegularTextRun,
)

from xlsxformer.xlsx.layout import styles
from xlsxformer.xlsx.sheet import Chart

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("0072B2", "E69F00", "56B4E9", "D55E00", "CC79A7", "000000")
_LEADER = "B4BDC8"
_NO_LABEL = dict.fromkeys(
    ["showVal", "showSerName", "showCatName", "showLegendKey", "showPercent"], False
)
_NO_LINE = GraphicalProperties(ln=LineProperties(noFill=True))
_POINT = 12_700  # in the units of a line's width

Bars = tuple[str, str, str]  # their name, the cells of their values, and their colour
Curve = tuple[str, str, str]  # the cells of its name, of its x values and of its y values


def bars(title: str, labels: str, *sets: Bars) -> Chart:
    """Probabilities, the likeliest at the top. Several sets stand side by side, with a legend."""
    chart = BarChart(barDir="bar", gapWidth=40, varyColors=False)
    has_legend = len(sets) > 1
    for name, values, colour in sets:
        series = SeriesFactory(Reference(range_string=values), title=name or None)
        series.graphicalProperties = GraphicalProperties(solidFill=colour)
        series.dLbls = _labels("outEnd", showVal=True)
        series.dLbls.numFmt = '[<0.0005]"";0.000' if has_legend else "0.000"
        series.cat = AxDataSource(strRef=StrRef(labels))
        chart.series.append(series)
    _set_style(chart, title, legend=has_legend)
    # Room on the right for the label of a bar that reaches 1.
    top = 0.1 if has_legend else 0.15
    chart.layout = Layout(ManualLayout("inner", "edge", "edge", x=0.24, y=top, w=0.62, h=0.81))
    chart.x_axis.scaling.orientation = "maxMin"
    chart.x_axis.tickLblSkip = 1
    chart.y_axis.scaling.min = 0
    chart.y_axis.delete = True
    chart.y_axis.majorGridlines = None
    return chart


def curves(
    title: str, axes: tuple[str, str], lines: Sequence[Curve], waves: bool = False
) -> ScatterChart:
    """Straight lines; or, for waves, dots with a smooth line through them."""
    chart = _scatter(title, axes, legend=True)
    chart.scatterStyle = "smoothMarker" if waves else "lineMarker"
    for curve, colour in zip(lines, cycle(_COLOURS)):
        _add(chart, curve, _line(colour, 1.75), dots=colour if waves else "").smooth = waves
    return chart


def points(title: str, named: Sequence[Curve]) -> Chart:
    """Each point is a series, because only a series' name can label it in every application."""
    chart = _scatter(title)
    labels = _labels("r", showSerName=True)
    for point in named:
        _add(chart, point, _NO_LINE, dots=_COLOURS[0]).dLbls = labels
    return chart


def points_with_leaders(title: str, x: str, y: str, lines: Sequence[Curve]) -> Chart:
    """Dots, each with a line of two points that leads to its name, so that no names collide."""
    chart = _scatter(title)
    labels = _labels("r")
    shown = _NO_LABEL | {"showSerName": True}
    labels.dLbl = [DataLabel(idx=1, dLblPos="r", txPr=_font(9), **shown)]
    for line in lines:
        _add(chart, line, _line(_LEADER, 0.5)).dLbls = labels
    _add(chart, (lines[0][0], x, y), _NO_LINE, dots=_COLOURS[0])
    chart.layout = Layout(ManualLayout("inner", "edge", "edge", x=0.11, y=0.11, w=0.76, h=0.74))
    return chart


def _scatter(title: str, axes: tuple[str, str] = ("x", "y"), legend: bool = False) -> ScatterChart:
    chart = ScatterChart(scatterStyle="lineMarker", varyColors=False)
    _set_style(chart, title, legend, axes)
    return chart


def _add(chart: Chart, curve: Curve, line: GraphicalProperties, dots: str = "") -> Series:
    """Add a series to a scatter chart. `dots` is their colour, if it has any."""
    name, x, y = curve
    series: Series = SeriesFactory(Reference(range_string=y), Reference(range_string=x))
    series.tx = SeriesLabel(StrRef(name))
    series.smooth = False
    series.graphicalProperties = line
    series.marker = Marker("circle", 5, _paint(dots)) if dots else Marker("none")
    chart.series.append(series)
    return series


@cache
def _paint(colour: str) -> GraphicalProperties:
    return GraphicalProperties(solidFill=colour, ln=LineProperties(solidFill=colour))


def _labels(position: str, **shown: bool) -> DataLabelList:
    return DataLabelList(dLblPos=position, txPr=_font(9), **(_NO_LABEL | shown))


def _set_style(chart: Chart, title: str, legend: bool, axes: tuple[str, str] = ("", "")) -> None:
    chart.title = _title(title, 11)
    chart.roundedCorners = False
    chart.graphical_properties = _line(styles.LINE, 0.75)
    chart.graphical_properties.solidFill = styles.WHITE
    chart.legend = Legend("b", overlay=False, txPr=_font(9)) if legend else None
    for axis, name in zip((chart.x_axis, chart.y_axis), axes, strict=True):
        axis.delete = False
        axis.tickLblPos = "low"
        axis.txPr = _font(10)
        axis.spPr = _line("9AA5B1", 0.75)
        if name:
            axis.title = _title(name, 10)
            axis.number_format = "General"
            axis.numFmt.sourceLinked = False
            axis.majorGridlines = ChartLines(_line("ECEEF1", 0.5))


def _line(colour: str, width: float) -> GraphicalProperties:
    return GraphicalProperties(ln=LineProperties(solidFill=colour, w=round(width * _POINT)))


def _letters(size: int, bold: bool = False) -> CharacterProperties:
    return CharacterProperties(sz=100 * size, b=bold, solidFill=styles.INK)


@cache
def _font(size: int) -> RichText:
    return RichText(p=[Paragraph(ParagraphProperties(defRPr=_letters(size)), r=[])])


def _title(text: str, size: int) -> Title:
    run = RegularTextRun(_letters(size, bold=True), text)
    return Title(Text(rich=RichText(p=[Paragraph(r=[run])])), overlay=False)
