"""LibreOffice 7.4 groups a column of like formulas, and an edit can crash a group with wide ranges.

That takes some hundreds of edits to show, so this looks for the groups themselves.
"""

import openpyxl
import pytest
from openpyxl.formula import Tokenizer
from openpyxl.formula.translate import Translator
from openpyxl.utils import range_boundaries


def grouped_formulas(sheet):
    """Each plain formula that would fill down into the one below it."""
    plain = {
        place: cell
        for place, cell in sheet._cells.items()
        if cell.data_type == "f" and isinstance(cell.value, str)
    }
    for (row, col), cell in plain.items():
        if below := plain.get((row + 1, col)):
            filled = Translator(cell.value, cell.coordinate).translate_formula(below.coordinate)
            if filled == below.value:
                yield cell.value


def is_wide_result(book, reference):
    name = book.defined_names.get(reference)
    left, _, right, _ = range_boundaries((name.value if name else reference).rpartition("!")[2])
    return left < right and not reference.startswith("w_")


@pytest.mark.parametrize(
    ("template", "settings"),
    [("llama", {}), ("walkthrough", {}), ("tokens", {"max_tokens": 12, "max_bytes": 24})],
)
def test_no_group_reads_a_result_of_several_columns(built, template, settings):
    book = openpyxl.load_workbook(built(template, settings=settings))
    grouped = [formula for sheet in book for formula in grouped_formulas(sheet)]
    assert grouped
    ranges = {t.value for f in grouped for t in Tokenizer(f).items if t.subtype == "RANGE"}
    assert {reference for reference in ranges if is_wide_result(book, reference)} == set()
