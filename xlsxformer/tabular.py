"""Read a CSV, TSV or .xlsx file as rows of text cells, each row with the number of its line."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import webencodings

from xlsxformer.errors import XlsxformerError
from xlsxformer.text_files import UNICODE, read_bytes, read_text
from xlsxformer.xlsx.read import Area, Workbook, cell_text

_DELIMITERS = {",": "commas", ";": "semicolons", "|": "bars"}
_HINT = re.compile(r'"?sep=([,;|\t])')  # a first line that Excel reads as the delimiter
_SAMPLE = 200  # lines, from which the delimiter is told


class Row(NamedTuple):
    line: int  # from 1
    cells: dict[int, str]  # those that are filled, by column from 0


class Table(NamedTuple):
    """The rows that have a filled cell, of a text file or of one sheet of a workbook."""

    path: Path
    rows: list[Row]
    sheet: str = ""
    numbers: int = 0  # the sheet's cells that hold a number or a date, and so lost their format
    delimiter: str = ""  # of a text file

    def __str__(self) -> str:
        return f"{self.path}, sheet {self.sheet}" if self.sheet else str(self.path)

    def cells(self) -> dict[tuple[int, int], str]:
        """By line and column."""
        return {(row.line, column): x for row in self.rows for column, x in row.cells.items()}

    def error(self, row: Row, message: str) -> XlsxformerError:
        return XlsxformerError(f"{self}, line {row.line}: {message}")


def read_tables(path: Path, encoding: str = UNICODE) -> list[Table]:
    """One table for a text file, or one for each visible sheet. Empty tables are left out."""
    if is_workbook(path):
        book = Workbook(path)
        tables = [_sheet(path, book, x) for x in book.sheets if x not in book.hidden_sheets]
    else:
        tables = [delimited_table(path, read_lines(path, encoding))]
    return [table for table in tables if table.rows]


def with_cells(table: Table, cells: Mapping[tuple[int, int], str], encoding: str) -> bytes:
    """A text table's file with other texts in some cells, by line and column.

    Every other byte stays as it is, which writing the rows anew would not ensure.
    """
    data = read_bytes(table.path)
    if encoding == UNICODE or encoding.lower() == "utf-16":  # keep the byte order and its mark
        encoding = webencodings.decode(data, "utf-8")[1].codec_info.name
    text = data.decode(encoding)
    starts = [0, *(line_end.end() for line_end in re.finditer(r"\r\n?|\n", text))]
    delimiter = table.delimiter
    field = re.compile(rf'(?P<quoted> *"(?:[^"]|"")*")?[^{delimiter}\r\n]*')
    for (line, column), cell in sorted(cells.items(), reverse=True):  # so that `starts` stay true
        old = field.match(text, starts[line - 1])
        assert old
        while column and text.startswith(delimiter, old.end()):
            old = field.match(text, old.end() + 1)
            assert old
            column -= 1
        if old["quoted"] or re.search(rf'["\n{delimiter}]', cell):
            cell = '"' + cell.replace('"', '""') + '"'
        if column:  # the row ends before this cell
            cell = old[0] + delimiter * column + cell
        text = text[: old.start()] + cell + text[old.end() :]
    return text.encode(encoding, "replace")


def is_workbook(path: Path) -> bool:
    """Whether the workbook reader takes the file, if only to say how to save it as .xlsx."""
    if path.suffix.lower() == ".xls":  # Blackboard gives this suffix to tab-separated text
        return read_bytes(path).startswith((b"\xd0\xcf", b"PK\x03", b"<"))
    return path.suffix.lower() in (".xlsx", ".xlsm", ".ods")


def _sheet(path: Path, book: Workbook, title: str) -> Table:
    cells = book.cells(title)
    values = book.read(Area(title, 1, 1, cells.last_row, cells.last_col)).tolist()
    texts = ([cell_text(value) for value in row] for row in values)
    numbers = sum(isinstance(value, float) for row in values for value in row)
    return Table(path, filled_rows(enumerate(texts, 1)), title, numbers)


def read_lines(path: Path, encoding: str = UNICODE) -> list[str]:
    text = read_text(path, encoding)
    if "\0" in text:  # UTF-16 without a byte order mark passes for UTF-8
        raise XlsxformerError(
            f"{path} has zero bytes in it, so it is not UTF-8 text. Save it as UTF-8, or name "
            "its encoding, as in --encoding utf-16-le."
        )
    return text.split("\n")


def tidy(text: str) -> str:
    """A text as someone would type it into a cell: single spaces, and accents composed."""
    return unicodedata.normalize("NFC", " ".join(text.replace("\ufeff", "").split()))


def tabbed_share(lines: list[str]) -> float:
    """The share of lines with a tab between two texts. A tab that indents does not count."""
    filled = [line.strip() for line in lines if line.strip()]
    return sum("\t" in line for line in filled) / max(len(filled), 1)


def delimited_table(path: Path, lines: list[str]) -> Table:
    if hint := _HINT.match(lines[0]):
        return Table(path, _parse(path, ["", *lines[1:]], hint[1]), delimiter=hint[1])
    delimiter = _delimiter(path, lines)
    try:
        rows = _parse(path, lines, delimiter, within_lines=delimiter == "\t")
    except XlsxformerError:
        if delimiter != "\t":
            raise
        # Spreadsheets quote the cells of a TSV, but corpora mostly leave a sentence's quotes bare.
        rows = filled_rows((number, line.split("\t")) for number, line in enumerate(lines, 1))
    return Table(path, rows, delimiter=delimiter)


def _delimiter(path: Path, lines: list[str]) -> str:
    """Tab, or else the mark that cuts the most lines into the same number of cells."""
    if tabbed_share(lines) >= 0.5:
        return "\t"
    filled = [line[: csv.field_size_limit() // _SAMPLE] for line in lines if line.strip()]
    sample = filled[:: len(filled) // _SAMPLE + 1]

    def agreement(delimiter: str) -> int:
        rows = (next(csv.reader([x], delimiter=delimiter, skipinitialspace=True)) for x in sample)
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    agreeing = {delimiter: agreement(delimiter) for delimiter in _DELIMITERS}
    best, rival, _ = sorted(agreeing, key=lambda delimiter: -agreeing[delimiter])
    if 2 * agreeing[best] < len(sample) and path.suffix.lower() != ".csv":
        return "\t"
    if agreeing[best] == agreeing[rival] > 0:
        raise XlsxformerError(
            f"{path}: its lines can be cut at {_DELIMITERS[best]} as well as at "
            f"{_DELIMITERS[rival]}. Put each cell in quotes, or save it as TSV or .xlsx."
        )
    return best


def _parse(path: Path, lines: list[str], delimiter: str, within_lines: bool = False) -> list[Row]:
    """With `within_lines`, a quote that seems to swallow a delimiter is an error too."""
    text = io.StringIO("\n".join(line.rstrip(" ") for line in lines))
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = []
    line = 1
    try:
        for cells in reader:
            if within_lines and any(delimiter in cell for cell in cells):
                raise csv.Error("a quote is not closed")
            rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise XlsxformerError(
            f"{path}, line {line}: its cells cannot be told apart ({error}). Put a whole cell "
            "in quotes and double each quote inside it, or save the file as TSV or .xlsx."
        ) from None
    return filled_rows(rows)


def filled_rows(rows: Iterable[tuple[int, list[str]]]) -> list[Row]:
    """From each line's number and cells, the rows that hold any text."""
    tidied = (
        Row(line, {column: text for column, text in enumerate(map(tidy, cells)) if text})
        for line, cells in rows
    )
    return [row for row in tidied if row.cells]
