"""The charts that stand on stage sheets, each made from the cells of a block."""

from openpyxl.chart._chart import ChartBase

from xlsxformer.graph.blocks import Block
from xlsxformer.workbook.layout import charts, figures
from xlsxformer.workbook.layout.figures import Figure
from xlsxformer.workbook.layout.page import Page
from xlsxformer.workbook.sheet import Span

_WAVES = 4  # more would be a tangle


def with_chart(page: Page, block: Block, figure: Figure) -> Figure:
    """The block's figure, with a chart of it if its kind has one."""
    repeats = block.stage.stack not in (*page.lesson.spec.stacks, "explore")
    if block.caption.kind not in _CHARTS or repeats or block in page.lesson.annexed:
        return figure
    make, height, digits = _CHARTS[block.caption.kind]
    width = round(digits / page.unit)

    def draw(row: int, col: int) -> None:
        page.sheet.charts.append((Span(row + 1, col + 1, height, width), make(page, block)))

    join = figures.across if figure.width + width <= page.width + 2 else figures.down
    return join([figure, Figure(1 + height, 1 + width, draw)])


def _waves(page: Page, block: Block) -> ChartBase:
    say, lesson = page.lesson.say, page.lesson
    dimensions = min(block.cols.size, _WAVES)
    position = lesson.graph[f"{block.stage.stack}_position"]
    x, at = lesson.cells(position), lesson.places[block.name]
    lines = [
        (Span(at.row - 1, col).on(at.sheet), x, Span(at.row, col, block.rows.size).on(at.sheet))
        for col in range(at.col, at.col + dimensions)
    ]
    axes = say("chart.position"), say("chart.value")
    return charts.curves(say("chart.waves", count=dimensions), axes, lines, waves=True)


def _tokens(page: Page, block: Block) -> ChartBase:
    at = page.lesson.places[block.name]
    named = []
    for row in range(at.row, at.row + block.rows.size):
        name, x, y = (Span(row, at.col + right).on(at.sheet) for right in (-1, 0, 1))
        named.append((name, x, y))
    return charts.points(page.lesson.say("chart.tokens"), ("x", "y"), named)


# Each with its height in rows and its width in digits.
_CHARTS = {"sinusoids": (_waves, 16, 70), "points": (_tokens, 34, 105)}
