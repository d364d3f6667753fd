"""Read a workbook that we wrote, whatever has been done to it since."""

from xlsxformer.workbook.read.areas import Area
from xlsxformer.workbook.read.book import Book, Workbook, open_book
from xlsxformer.workbook.read.cells import CellError, Values

__all__ = ["Area", "Book", "CellError", "Values", "Workbook", "open_book"]
