"""What some blocks get besides their cells: a chart, or colours of their own."""

from openpyxl.chart._chart import ChartBase

from xlsxformer.graph.blocks import Block
from xlsxformer.pages.exercises import RIGHT
from xlsxformer.pages.lesson import LessonPage
from xlsxformer.workbook.layout import charts, figures, rules, styles
from xlsxformer.workbook.layout.figures import Figure
from xlsxformer.workbook.layout.page import Page
from xlsxformer.workbook.sheet import Span

_WAVES = 4  # more would be a tangle
_WINNER = rules.fill(styles.blend(styles.WHITE, styles.HEAT, 0.6))
_WINNERS = {"tok_merges": 2, "tok_pair_ranks": 1}  # the kinds of block, and a pair's cells in each


def tint(page: Page, block: Block) -> None:
    """Colour the cells of an exercise once they are right, and the pair that each round merges."""
    home = page.layout.places[block.name]
    span = Span(home.row, home.col, *block.shape)
    if block.blank:
        test = Span(*page.near(f"right_{block.name}")).ref
        ready = f"*{rules.condition(page, block.waits_for)}" if block.waits_for else ""
        page.sheet.rules.append((span, rules.when(f"{test}{ready}=1", fill=RIGHT["fill"])))
    elif cells := _WINNERS.get(block.caption.kind):
        side = block.name.partition("_")[0]
        at, col = rules.by_row(page, f"{side}_merge_at"), f"COLUMNS({rules.so_far(span)})"
        test = f"AND({at}>0,{col}>={at},{col}<{at}+{cells})"
        page.sheet.rules.append((span, rules.when(test, fill=_WINNER)))


def with_chart(page: LessonPage, block: Block, figure: Figure) -> Figure:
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


def _waves(page: LessonPage, block: Block) -> ChartBase:
    say, lesson = page.lesson.say, page.lesson
    dimensions = min(block.cols.size, _WAVES)
    position = lesson.graph[f"{block.stage.stack}_position"]
    x, at = lesson.names[position.name], lesson.places[block.name]
    lines = [
        (Span(at.row - 1, col).on(at.sheet), x, Span(at.row, col, block.rows.size).on(at.sheet))
        for col in range(at.col, at.col + dimensions)
    ]
    axes = say("chart.position"), say("chart.value")
    return charts.curves(say("chart.waves", count=dimensions), axes, lines, waves=True)


def _tokens(page: LessonPage, block: Block) -> ChartBase:
    at = page.lesson.places[block.name]
    named = []
    for row in range(at.row, at.row + block.rows.size):
        name, x, y = (Span(row, at.col + right).on(at.sheet) for right in (-1, 0, 1))
        named.append((name, x, y))
    return charts.points(page.lesson.say("chart.tokens"), ("x", "y"), named)


# Each with its height in rows and its width in digits.
_CHARTS = {"sinusoids": (_waves, 16, 70), "points": (_tokens, 34, 105)}
