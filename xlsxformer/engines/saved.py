"""The `saved` engine: the values that a spreadsheet application stored when it saved the file."""

from xlsxformer.engines.results import Blocks
from xlsxformer.errors import XlsxformerError
from xlsxformer.workbook.read import Workbook

_REMEDY = "Open it in Excel or LibreOffice, recalculate and save it, or use --engine formulas."


def saved_values(book: Workbook) -> Blocks:
    if book.application == "xlsxformer":
        raise XlsxformerError(
            f"{book.path}: its stored values are xlsxformer's own, so they prove nothing. {_REMEDY}"
        )
    if not any(book.cells(sheet).has_results for sheet in book.sheets):
        raise XlsxformerError(
            f"{book.path}: the program that saved it stored no results of formulas. {_REMEDY}"
        )
    return Blocks(book, book.stored)
