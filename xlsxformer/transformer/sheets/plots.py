"""What some blocks get besides their cells: a chart, or colours of their own."""

from openpyxl.chart import ScatterChart
from openpyxl.chart.axis import NumericAxis
from openpyxl.styles import Font

from xlsxformer.graph.blocks import Block
from xlsxformer.xlsx.layout import charts, figures, rules, styles
from xlsxformer.xlsx.layout.figures import Figure
from xlsxformer.xlsx.layout.page import Page
from xlsxformer.xlsx.sheet import Chart, Span

_WAVES = 4  # more would be a tangle
_WINNER = rules.fill(styles.blend(styles.WHITE, styles.HEAT, 0.6))
# By the kind of block: the part that says in which column a row's winner starts, and its cells.
_WINNERS = {
    "tok_merges": ("merge_at", 2),
    "tok_pair_ranks": ("merge_at", 1),
    "tok_known_pieces": ("taken", 1),
    "tok_totals": ("taken", 1),
}


def tint(page: Page, block: Block) -> None:
    """Colour the winners of a search."""
    span = page.layout.span(block)
    if block.caption.kind == "spans":
        first, last = (rules.fixed(*page.near(f"out_{end}")) for end in ("first", "last"))
        row = f"ROWS({rules.fixed(span.row, span.col)}:{Span(span.row, span.col).ref})"
        test = f"AND({row}={first}+1,{rules.column_number(span)}={last}+1)"
        page.sheet.rules.append((span, rules.when(test, fill=_WINNER)))
    elif block.caption.kind == "tok_stops":  # the steps that a short text leaves over
        idle = rules.when(f"{Span(span.row, span.col).ref}=0", Font(color=styles.FADED))
        page.sheet.rules.append((span, idle))
    elif block.caption.kind in _WINNERS:
        part, cells = _WINNERS[block.caption.kind]
        at = rules.by_row(page, block.address._replace(part=part).name)
        col = rules.column_number(span)
        test = f"AND({at}>0,{col}>={at},{col}<{at}+{cells})"
        page.sheet.rules.append((span, rules.when(test, fill=_WINNER)))


def with_chart(page: Page, block: Block, figure: Figure) -> Figure:
    """The block's figure, with a chart of it if its kind has one."""
    if block.caption.kind not in _CHARTS or block.address.run or block in page.layout.overflowed:
        return figure
    make, height, digits = _CHARTS[block.caption.kind]
    width = round(digits / page.unit)

    def draw(row: int, col: int) -> None:
        page.sheet.charts.append((Span(row + 1, col + 1, height, width), make(page, block)))

    join = figures.across if figure.width + width <= page.width + 2 else figures.down
    return join([figure, Figure(1 + height, 1 + width, draw)])


def column_curve(page: Page, values: Span, x: str) -> charts.Curve:
    """A column on this page as a curve over the cells `x`. The cell above it is its name."""
    return page.cells(Span(values.row - 1, values.col)), x, page.cells(values)


def single_curve(
    page: Page, title: str, axes: tuple[str, str], values: Span, x: int
) -> ScatterChart:
    """A chart of one column over the steps 0, 1, 2, ..., which stand in the column `x`."""
    chart = charts.curves(
        title, axes, [column_curve(page, values, page.cells(values._replace(col=x)))]
    )
    assert isinstance(chart.x_axis, NumericAxis)
    chart.legend = None
    chart.x_axis.scaling.max = values.height - 1
    chart.x_axis.majorUnit = 1 + values.height // 13  # whole steps
    return chart


def _waves(page: Page, block: Block) -> Chart:
    say = page.layout.say
    row, col, height, width = page.layout.span(block)
    x = page.layout.names[f"{block.address.stack}_position"]
    columns = range(col, col + min(width, _WAVES))
    lines = [column_curve(page, Span(row, c, height), x) for c in columns]
    axes = say("chart.position"), say("chart.value")
    return charts.curves(say("chart.waves", count=len(lines)), axes, lines, waves=True)


def _token_map(page: Page, block: Block) -> Chart:
    """A scatter plot of the block's two columns, named by the labels of its rows."""
    span = page.layout.span(block)
    named = []
    for row in range(span.row, span.bottom):
        name, x, y = (page.cells(Span(row, span.col + right)) for right in (-1, 0, 1))
        named.append((name, x, y))
    return charts.points(page.layout.say("chart.tokens"), named)


# Each with its height in rows and its width in digits.
_CHARTS = {"sinusoids": (_waves, 16, 70), "points": (_token_map, 34, 105)}
