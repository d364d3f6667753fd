"""What each input cell accepts, and what it says to anything else."""

import re

from openpyxl.worksheet.datavalidation import DataValidation

from xlsxformer.graph.blocks import Between, Block, OneOf
from xlsxformer.workbook.layout.lesson import Lesson

_ANY_NUMBER = Between(-1_000_000_000, 1_000_000_000)
_LONGEST_LIST = 255  # characters, in Excel
_LISTABLE = re.compile(r'[^\W\d_][^,;"\x00-\x1f]*')  # neither a formula, a number nor two entries


def validation(lesson: Lesson, block: Block) -> DataValidation:
    accepts = block.accepts
    if isinstance(accepts, OneOf):
        rule = DataValidation("list", _choices(accepts), error=lesson.say("accepts.choice"))
    elif block.caption.style == "text":
        return _text(lesson, block)
    else:
        rule = _number(lesson, accepts or _ANY_NUMBER)
    rule.showErrorMessage = True
    return rule


def _choices(accepts: OneOf) -> str:
    choices = accepts.choices
    return choices if isinstance(choices, str) else f'"{",".join(map(str, choices))}"'


def _number(lesson: Lesson, accepts: Between) -> DataValidation:
    rule = DataValidation("whole" if accepts.whole else "decimal", accepts.low, accepts.high)
    rule.operator = "greaterThanOrEqual" if accepts.high is None else "between"
    key = f"accepts.{rule.type}_{'from' if accepts.high is None else 'between'}"
    rule.error = lesson.say(key, low=accepts.low, high=accepts.high)
    return rule


def _text(lesson: Lesson, block: Block) -> DataValidation:
    """Any text may be typed, because `out_status` says better what is wrong with it.

    The examples are offered in a list. Without any, the cell asks whether a text that cannot
    fit was meant.
    """
    spec = lesson.spec
    offered: list[str] = []
    for example in filter(_LISTABLE.fullmatch, spec.examples if block.name == "in_text" else ()):
        if len(",".join([*offered, example]).encode("utf-16-le")) <= 2 * _LONGEST_LIST:
            offered.append(example)
    if offered:
        return DataValidation("list", _choices(OneOf(tuple(offered))), allow_blank=True)
    source = lesson.source
    tokenizer = source.tokenizer if block.name == "in_text" else source.output_tokenizer
    longest = max(spec.max_bytes, spec.max_tokens * (1 + max(map(len, tokenizer.vocabulary))))
    rule = DataValidation("textLength", longest, operator="lessThanOrEqual", allow_blank=True)
    rule.error, rule.errorStyle = lesson.say("accepts.text", tokens=spec.max_tokens), "warning"
    rule.showErrorMessage = True
    return rule
