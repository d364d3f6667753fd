"""What a sheet does by itself as cells change: conditional colours, and checks on what is typed."""

from openpyxl.formatting.rule import ColorScaleRule, FormulaRule, Rule
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from xlsxformer.graph.blocks import Between, Block, OneOf
from xlsxformer.graph.expr import Expr
from xlsxformer.workbook.layout import styles
from xlsxformer.workbook.layout.lesson import Lesson
from xlsxformer.workbook.layout.page import Page
from xlsxformer.workbook.sheet import Span

_MOST_SCALES = 2_000  # a workbook with more rows of attention than this has one scale a block


def fill(colour: str) -> PatternFill:
    return PatternFill(bgColor=colour, fill_type="solid")


_FADED = {"font": Font(color=styles.FADED), "fill": fill(styles.WHITE)}
_ALERT = {"font": Font(color=styles.ALERT, bold=True), "fill": fill(styles.HUES["dec"].pale)}


def colour(page: Page, span: Span, view: Expr, block: Block) -> None:
    """Fade the padding of a block or of its copy, and shade it as its style asks."""
    rules, style = page.sheet.rules, block.caption.style
    if padding := _is_padding(span, view):
        rules.append((span, FormulaRule([padding], stopIfTrue=True, **_FADED)))
    if style in ("heat", "probability") and view.shape != (1, 1):
        rules += _heat(page.lesson, span, view)
    elif style == "gradient" and (largest := styles.magnitude(page.lesson.value(block))):
        stops = ("num", -largest, styles.NEGATIVE, "num", 0, styles.WHITE)
        rules.append((span, ColorScaleRule(*stops, "num", largest, styles.POSITIVE)))


def alert_unless(page: Page, span: Span, fine: str) -> None:
    test = f'{_fixed(span.row, span.col)}<>"{fine}"'
    page.sheet.rules.append((span, FormulaRule([test], **_ALERT)))


def stress(page: Page, span: Span) -> None:
    """Pick out a part of a block, whose cells otherwise share one look."""
    font = Font(bold=True, color=styles.ALERT)
    page.sheet.rules.append((span, FormulaRule(["TRUE"], font=font)))


def _heat(lesson: Lesson, span: Span, view: Expr) -> list[tuple[Span, Rule]]:
    """LibreOffice paints a colour scale over any other rule, so that padding would not fade.
    Hence each row has a scale of its own, whose top is out of reach while the row has no token."""
    spec = lesson.spec
    few = len(spec.attentions) * spec.heads * spec.max_tokens <= _MOST_SCALES
    if not (few and view.rows.real and view.rows.labels and view.cols.size > 1):
        return [(span, _scale("num", 1))]
    return [
        (
            Span(row, span.col, 1, span.width),
            _scale("formula", f'IF({_fixed(row, span.col - 1)}="",1000,1)'),
        )
        for row in range(span.row, span.bottom)
    ]


def _scale(kind: str, top: float | str) -> Rule:
    rule: Rule = ColorScaleRule("num", 0, styles.WHITE, None, None, None, kind, top, styles.HEAT)
    return rule


def _fixed(row: int, col: int) -> str:
    return f"${get_column_letter(col)}${row}"


def _is_padding(span: Span, view: Expr) -> str:
    """A condition, written for the span's first cell, that holds in padding rows and columns."""
    so_far = f"{_fixed(span.row, span.col)}:{Span(span.row, span.col).ref}"
    tests = [
        f"INDEX({axis.real},{count}({so_far}){f'+{axis.offset}' if axis.offset else ''})=0"
        for axis, count in ((view.rows, "ROWS"), (view.cols, "COLUMNS"))
        if axis.real
    ]
    return f"OR({','.join(tests)})" if tests[1:] else "".join(tests)


def validation(lesson: Lesson, accepts: Between | OneOf) -> DataValidation:
    if isinstance(accepts, OneOf):
        choices = accepts.choices
        listed = choices if isinstance(choices, str) else f'"{",".join(map(str, choices))}"'
        rule = DataValidation("list", listed)
        rule.error = lesson.say("accepts.choice")
    else:
        rule = DataValidation("whole" if accepts.whole else "decimal", accepts.low, accepts.high)
        rule.operator = "greaterThanOrEqual" if accepts.high is None else "between"
        key = f"accepts.{rule.type}_{'from' if accepts.high is None else 'between'}"
        rule.error = lesson.say(key, low=accepts.low, high=accepts.high)
    rule.showErrorMessage = True
    return rule
