"""Which of a workbook's defined names are the model's, and what each is to it."""

from xlsxformer.reference.record import Record
from xlsxformer.verify.expectation import Givens
from xlsxformer.workbook.read import Book


class Inventory:
    def __init__(self, book: Book, record: Record) -> None:
        givens, noted = record.givens, set(record.names)
        assert isinstance(givens, Givens)
        others = [name for name in book.areas if name not in noted]
        self.inputs = [name for name in others if name.startswith("in_")]
        # Inputs and weights may hold a user's formulas. The reference takes their values.
        given = {*givens.used, *self.inputs, *(name for name in others if name.startswith("w_"))}
        self.blocks = [name for name in book.areas if name in noted or name in given]
        self.unchecked = [
            name for name in others if name not in given and book.formulas_in(book.areas[name])
        ]
