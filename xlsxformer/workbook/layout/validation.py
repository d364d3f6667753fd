"""What an input cell accepts, and what it says to anything else."""

from openpyxl.worksheet.datavalidation import DataValidation

from xlsxformer.graph.blocks import Between, Block, OneOf
from xlsxformer.workbook.layout.state import Layout


def validation(layout: Layout, block: Block) -> DataValidation:
    accepts = block.accepts or Between(-1_000_000_000, 1_000_000_000)
    if isinstance(accepts, OneOf):
        choices = accepts.choices
        listed = choices if isinstance(choices, str) else f'"{",".join(map(str, choices))}"'
        rule = DataValidation("list", listed, error=layout.say("accepts.choice"))
    else:
        rule = DataValidation("whole" if accepts.whole else "decimal", accepts.low, accepts.high)
        rule.operator = "greaterThanOrEqual" if accepts.high is None else "between"
        key = f"accepts.{rule.type}_{'from' if accepts.high is None else 'between'}"
        rule.error = layout.say(key, low=accepts.low, high=accepts.high)
    rule.showErrorMessage = True
    return rule
