"""Read a corpus. A file of any format becomes a table, of which one or two columns are taken."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from string import ascii_lowercase
from typing import Any, Literal, NamedTuple

import orjson

from xlsxformer.errors import XlsxformerError
from xlsxformer.tabular import (
    Row,
    Table,
    delimited_table,
    filled_rows,
    is_workbook,
    read_lines,
    read_tables,
    tabbed_share,
    tidy,
)
from xlsxformer.text_files import UNICODE

MAX_BYTES = 20_000_000
Kind = Literal["pairs", "text"]

_TABBED = (".tsv", ".tab")
_RECORDS = (".json", ".jsonl", ".ndjson")
_OTHER_FORMATS = (".xml", ".tmx", ".docx", ".pdf", ".parquet", ".gz", ".zip")
_FORMATS = "Give sentence pairs as TSV, CSV, .xlsx, JSON lines or two files, or plain text as .txt."

_KEYS_LINE = 0  # of a header that no file has: the keys of JSON records, or two files' names

_TEXT = "source|src|input|prompt|question|original|原文|源|输入|问题"
_TARGET = "target|tgt|trg|output|answer|response|translation|译文|目标|输出|回答"
_LANGUAGE = (
    "chinese|english|french|german|spanish|japanese|korean|russian|italian|portuguese|"
    "zh|cn|en|fr|de|es|ja|ko|ru|cmn|eng|[中英法德日汉韩俄][文语]"
)
_OTHER = "text|sentence|phrase|word|language|lang|column|col|from|to|句子|文本|语言"
_ROW_ID = r"(.*[ _])?(id|idx|index|no\.?|nr\.?|#|row|line)|序号|编号"
_LICENCE = r"\bCC[- ]?(BY|0)\b"
_NUMBER = r"^\d+(\.0*|\))?$"
_SENTENCE = r"[.!?。！？]\W*$"
_MOST_TITLES = 10


class Line(NamedTuple):
    number: int
    text: str
    target: str = ""


@dataclass
class Corpus:
    path: Path
    skip_bad_lines: bool = False
    kind: Kind = "text"
    lines: list[Line] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # how it was read, for the user

    def reject(self, faults: dict[int, str]) -> None:
        """Stop at the first bad line, or leave all out if asked to. `faults` are by line number."""
        if faults:
            first, *others = faults
            fault = f"line {first}: {faults[first]}"
            more = ", ".join(map(str, others[:5])) + (", ..." if others[5:] else "")
            also = f" Other bad lines ({len(others):,}): {more}." if others else ""
            if not self.skip_bad_lines:
                raise XlsxformerError(f"{self.path}, {fault}, or use --skip-bad-lines.{also}")
            self.notes.append(f"Skipped {fault}.{also}")
            self.lines = [line for line in self.lines if line.number not in faults]
        if not self.lines:
            raise _empty(self.path)


def read_corpus(
    path: Path,
    encoding: str = UNICODE,
    read_as: Kind | None = None,
    columns: str | None = None,
    header: bool | None = None,
    skip_bad_lines: bool = False,
    targets: Path | None = None,
) -> Corpus:
    """The options are those of `train`. The corpus's notes tell the user how it was read."""
    corpus = Corpus(path, skip_bad_lines)
    _check_file(path)
    if targets:
        _check_file(targets)
        is_table = any(is_workbook(x) or x.suffix.lower() in _RECORDS for x in (path, targets))
        if columns or read_as == "text" or is_table:
            raise XlsxformerError(
                "Two files are read as plain text that matches line by line, without --columns "
                "or --as text. Give a table or records as one file."
            )
        rows = _parallel_rows(path, targets, encoding, bool(header))
        columns = "1,2"
    else:
        rows = _rows(corpus, encoding, "pairs" if columns else read_as)
    if not rows:
        raise _empty(path)
    table = Table(path, rows)
    _read_table(corpus, Columns(table, _find_header(table, header, columns)), read_as, columns)
    return corpus


def _empty(path: Path) -> XlsxformerError:
    return XlsxformerError(
        f"{path}, line 1: the corpus is empty, or has no usable line. {_FORMATS}"
    )


def _check_file(path: Path) -> None:
    if not path.is_file():
        cause = "is not a file" if path.exists() else "does not exist"
        raise XlsxformerError(f"The corpus {path} {cause}. {_FORMATS}")
    if path.suffix.lower() in _OTHER_FORMATS:
        raise XlsxformerError(f"{path}: a {path.suffix} file is not read as a corpus. {_FORMATS}")
    size = path.stat().st_size
    if not size:
        raise _empty(path)
    if size > MAX_BYTES:
        raise XlsxformerError(
            f"{path} has {size:,} bytes, and the limit is {MAX_BYTES:,}: more than a model that "
            "fits a workbook can learn. Train on a part of it."
        )


def _rows(corpus: Corpus, encoding: str, read_as: Kind | None) -> list[Row]:
    """The rows of a table or of JSON records. Plain text is a table of one column."""
    path = corpus.path
    suffix = path.suffix.lower()
    if is_workbook(path):
        return _longest_sheet(corpus)
    lines = read_lines(path, encoding)
    records = [bool(re.fullmatch(r'\s*\{\s*"[^\t]*\}\s*', x)) for x in lines if x.strip()]
    if suffix in _RECORDS or (read_as != "text" and 2 * sum(records) > len(records)):
        return _record_rows(path, lines)
    tabs = tabbed_share(lines)  # a .txt is what Excel calls its tab-separated files
    if read_as == "pairs" or (
        read_as is None and (suffix in (".csv", ".xls", *_TABBED) or tabs >= 0.6)
    ):
        return delimited_table(path, lines).rows
    if read_as is None and tabs > 0.2:
        line = next(number for number, line in enumerate(lines, 1) if "\t" in line.strip())
        raise XlsxformerError(
            f"{path}, line {line}: it has a tab, as {tabs:.0%} of the lines do, so the file may "
            "hold sentence pairs or plain text. Say which, with --as pairs or --as text."
        )
    return [Row(number, {0: text}) for number, text in enumerate(map(tidy, lines), 1) if text]


def _longest_sheet(corpus: Corpus) -> list[Row]:
    """The other sheets may be a cover or remarks."""
    sheets = read_tables(corpus.path)
    longest = max(sheets, key=lambda sheet: len(sheet.rows), default=Table(corpus.path, []))
    if len(sheets) > 1:
        corpus.notes.append(f"Of {len(sheets)} sheets, only the longest is read: {longest.sheet}.")
    if longest.numbers:
        corpus.notes.append(
            f"Cells that hold a number or a date ({longest.numbers:,}) are read without their "
            "format, so a date is a count of days. Store them as text to keep it."
        )
    return longest.rows


def _record_rows(path: Path, lines: list[str]) -> list[Row]:
    """JSON records, one on each line or all in one list, as rows under a header of their keys."""
    whole = "\n".join(lines)
    if whole.lstrip().startswith("["):
        records = _json(path, whole, 1)
    else:
        records = [_json(path, text, line) for line, text in enumerate(lines, 1)]
    fields = [{key: text for key, text in _fields(record) if text} for record in records]
    fullest: dict[str, str] = max(fields, key=len, default={})
    keys = {key: column for column, key in enumerate(fullest)}
    rows = [
        Row(line, {keys.setdefault(key, len(keys)): text for key, text in record.items()})
        for line, record in enumerate(fields, 1)
    ]
    return [row for row in (Row(_KEYS_LINE, dict(enumerate(keys))), *rows) if row.cells]


def _json(path: Path, text: str, line: int) -> Any:
    try:
        return orjson.loads(text.strip() or "{}")
    except orjson.JSONDecodeError as error:
        raise XlsxformerError(
            f"{path}, line {line + error.lineno - 1}: it is not JSON ({error.msg}). Put one "
            'record on each line, as in {"text": "Hello."}, or use --as text on a .txt file.'
        ) from None


def _fields(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    """A record's texts and numbers, under keys such as `translation.de`."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _fields(inner, f"{key}.{name}" if key else name)
    elif type(value) in (str, int, float):
        yield key or "text", tidy(str(value).replace("\0", ""))


def _parallel_rows(first: Path, second: Path, encoding: str, header: bool) -> list[Row]:
    """The lines of two files side by side, under a header of the files' names."""
    texts, targets = ([*map(tidy, read_lines(path, encoding))] for path in (first, second))
    for lines in (texts, targets):
        while lines and not lines[-1]:
            lines.pop()
    if len(texts) != len(targets):
        raise XlsxformerError(
            f"{first} has {len(texts):,} lines, and {second} has {len(targets):,}. Each "
            "line needs its translation on the same line of the other file."
        )
    pairs = list(enumerate(map(list, zip(texts, targets, strict=True)), 1))
    return filled_rows([(_KEYS_LINE, [str(first), str(second)]), *pairs[1 if header else 0 :]])


# The header of the table, and the columns to train on. What is not plain is asked.


def _is_usual_name(cell: str) -> bool:
    """Whether a cell reads like the name of a column, such as `Source text` or `zh_CN`."""
    pattern = rf"({_TEXT}|{_TARGET}|{_LANGUAGE}|{_OTHER}|[\W\d_])+"
    return (
        len(cell) <= 40
        and any(map(str.isalpha, cell))
        and bool(re.fullmatch(pattern, cell.lower()))
    )


def _find_header(table: Table, header: bool | None, columns: str | None) -> Row | None:
    """The first row of several cells, if it is a header. The lone cells above it are titles.

    `header` and `columns` are the user's options.
    """
    top = table.rows[: _MOST_TITLES + 1]
    if top[0].line == _KEYS_LINE:
        return top[0]
    row = next((row for row in top if len(row.cells) > 1), top[0])
    if min(top[0].cells) > min(row.cells) and _is_usual_name(*top[0].cells.values()):
        row = top[0]  # pandas gives its row numbers no name
    if header is not None:
        return row if header else None
    cells = {cell.lower() for cell in row.cells.values() if not cell.isdigit()}
    if columns and set(_split(columns)) <= cells:
        return row
    if len(row.cells) == 1:
        return row if any(map(_is_usual_name, cells)) else None
    usual = [cell for cell in cells if _is_usual_name(cell) or re.fullmatch(_ROW_ID, cell)]
    if len(usual) >= 2:
        return row
    if usual or any(_stands_out(row, table, pattern) for pattern in (_SENTENCE, _NUMBER)):
        raise table.error(row, "this may or may not be a header. Use --header or --no-header.")
    return None


def _stands_out(row: Row, table: Table, pattern: str) -> bool:
    """Whether no cell of a row matches, though one does in nine of ten other rows."""

    def matches(row: Row) -> bool:
        return any(re.search(pattern, cell) for cell in row.cells.values())

    others = [other for other in table.rows[:2000] if other.line > row.line]
    return not matches(row) and sum(map(matches, others)) >= max(0.9 * len(others), 3)


class Columns:
    """The columns of a table, counted from 0."""

    def __init__(self, table: Table, header: Row | None) -> None:
        self.table = table
        self.header = header
        self.names = header.cells if header else {}
        self.are_keys = header is not None and header.line == _KEYS_LINE
        below = [row for row in table.rows if not header or row.line > header.line]
        # Files that were joined end to end repeat their header.
        self.rows = [row for row in below if row.cells != self.names]
        times = Counter(column for row in self.rows for column in row.cells)
        self.filled = sorted(c for c in times if len(times) <= 2 or 2 * times[c] >= len(self.rows))

    def label(self, column: int) -> str:
        return f"{column + 1} ({self.names[column]})" if column in self.names else str(column + 1)

    def named(self, columns: str) -> list[int]:
        """The columns that the user gave, by letter, number or name."""
        there = {*self.filled, *self.names}
        known = {letter: c for c, letter in enumerate(ascii_lowercase) if c in there}
        known |= {str(c + 1): c for c in there}
        known |= {self._name(c): c for c in self.names}
        known |= {name.lower(): c for c, name in self.names.items()}
        asked = _split(columns)
        if len(asked) > 2 or not known.keys() >= set(asked):
            raise self.question(f"--columns {columns} does not name one or two of its columns")
        return [known[name] for name in asked]

    def choose(self, wanted: int | None, notes: list[str]) -> list[int]:
        """The text's column and the target's, or one of plain text. `wanted` says how many."""
        texts = self._named_like(_TEXT)
        targets = self._named_like(_TARGET)
        pair = texts + targets if len(texts) == len(targets) == 1 else self._named_like(_LANGUAGE)
        if len(pair) == 2 and wanted != 1:
            return pair
        left = list(self.filled)
        for column in self.filled:
            # `id` and `no` are languages too, so the name alone does not do.
            is_id = re.fullmatch(_ROW_ID, self._name(column)) and self._mostly(
                column, r"^\S*\d\S*$"
            )
            if len(left) > (wanted or 1) and (is_id or self._mostly(column, _LICENCE)):
                left.remove(column)
                holds = "row numbers" if is_id else "credits"
                notes.append(f"Column {self.label(column)} holds {holds}, so it is passed over.")
        if len(left) not in ([wanted] if wanted else [1, 2]):
            raise self.question("which columns to train on is not clear")
        if len(left) == 2 and not wanted:
            if self.are_keys and "text" in map(self._name, left):
                raise self.question("its records may hold sentence pairs or plain text")
            if self._may_number_rows(*left) or self._may_number_rows(*reversed(left)):
                raise self.question("its numbers may be row numbers and no language")
        return left

    def question(self, cause: str) -> XlsxformerError:
        listed = ", ".join(map(self.label, self.filled[:10])) or "none that is full"
        last = max(self.filled, default=0) + 1
        return XlsxformerError(
            f"{self.table}: {cause}. It has {listed}. Name the text's and the target's, as in "
            f"--columns 1,2, or one for plain text, as in --columns {last}."
        )

    def _may_number_rows(self, column: int, other: int) -> bool:
        """Whether a column's numbers count up, or all differ and stand beside sentences."""
        if not self._mostly(column, _NUMBER):
            return False
        cells = self._cells(column)
        numbers = [int(x) for x in re.findall(r"(?m)^\d{1,18}", "\n".join(cells))]
        counts_up = sum(b == a + 1 for a, b in pairwise(numbers)) > max(0.9 * (len(numbers) - 1), 1)
        return counts_up or (len(set(cells)) == len(cells) and self._mostly(other, _SENTENCE))

    def _named_like(self, pattern: str) -> list[int]:
        usual = [column for column in self.names if _is_usual_name(self._name(column))]
        return [column for column in usual if re.match(pattern, self._name(column))]

    def _name(self, column: int) -> str:
        """In lower case. Of a nested key such as `translation.de`, the last part."""
        name = self.names.get(column, "").lower()
        return name.rpartition(".")[2] if self.are_keys else name

    def _cells(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.rows if column in row.cells]

    def _mostly(self, column: int, pattern: str) -> bool:
        cells = self._cells(column)[:2000]
        return 2 * sum(bool(re.search(pattern, cell)) for cell in cells) > len(cells)


def _split(columns: str) -> list[str]:
    return [name.strip().lower() for name in columns.split(",")]


def _read_table(corpus: Corpus, columns: Columns, read_as: Kind | None, asked: str | None) -> None:
    """`asked` is the user's --columns."""
    if not columns.rows:
        raise _empty(corpus.path)
    wanted = {"text": 1, "pairs": 2, None: None}[read_as]
    chosen = columns.named(asked) if asked else columns.choose(wanted, corpus.notes)
    if wanted and len(chosen) != wanted:
        raise columns.question(f"--as {read_as} and --columns {asked} disagree")

    faults = {}
    expected = {*columns.filled, *columns.names}
    for line, cells in columns.rows:
        if missing := [column for column in chosen if column not in cells]:
            side = "text" if missing[0] == chosen[0] else "target"
            label = columns.label(missing[0])
            faults[line] = f"the {side} is missing from column {label}. Fill it in, delete the line"
        elif not asked and (extra := cells.keys() - expected):
            faults[line] = (
                f"it has an extra cell, in column {min(extra) + 1}. Take the delimiter out of "
                "the sentence (in a CSV, quotes around it will do), name the --columns"
            )
        else:
            corpus.lines.append(Line(line, *(cells[column] for column in chosen)))
    corpus.kind = "pairs" if len(chosen) == 2 else "text"
    corpus.reject(faults)

    what = "sentence pairs" if corpus.kind == "pairs" else "lines of plain text"
    labels = " to column ".join(map(columns.label, chosen))
    note = f"Read {len(corpus.lines):,} {what}, from column {labels}."
    if len(columns.filled) == 1 and not (read_as or asked):
        if corpus.path.suffix.lower() in _TABBED:
            raise columns.question("no line has a tab between a text and its target")
        note = f"Read {len(corpus.lines):,} {what}."
        if corpus.path.suffix.lower() == ".csv" or is_workbook(corpus.path):
            note += " The file has one column, and sentence pairs would take two."
    if not columns.header:
        note += f" Line {corpus.lines[0].number} is no header (if it is: --header)."
    elif not columns.are_keys:
        note += f" Line {columns.header.line} is a header (if not: --no-header)."
    corpus.notes.append(note)
