"""Read a workbook that we wrote, whatever has been done to it since."""

from xlsxformer.workbook.read.areas import Area
from xlsxformer.workbook.read.book import Book, Workbook, open_book
from xlsxformer.workbook.read.cells import CellError, as_numbers, cell_text, is_flipped
from xlsxformer.workbook.sheet import Values

__all__ = [
    "Area",
    "Book",
    "CellError",
    "Values",
    "Workbook",
    "as_numbers",
    "cell_text",
    "is_flipped",
    "open_book",
]
