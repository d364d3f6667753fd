"""Reading a corpus: sentence pairs from a table, or plain text."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from xlsxformer.errors import XlsxformerError
from xlsxformer.tabular import (
    SHEETS,
    Row,
    delimited_rows,
    read_lines,
    read_table,
    tabbed_share,
    tidy,
)
from xlsxformer.train.headers import is_header, is_name, is_title, main_columns, sides

MAX_BYTES = 20_000_000
Kind = Literal["pairs", "text"]

_OTHER_FORMATS = (".json", ".jsonl", ".xml", ".tmx", ".docx", ".pdf", ".parquet", ".gz", ".zip")
_MOST_TITLES = 10
_FORMATS = "Give sentence pairs as TSV, CSV or .xlsx, or plain text as .txt."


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
        """Stop at the first of these lines, or leave them all out if the user asked for that."""
        if faults:
            first, *others = faults
            more = ", ".join(map(str, others[:5])) + (", ..." if others[5:] else "")
            fault = f"line {first}: {faults[first]}"
            also = f" Other bad lines ({len(others):,}): {more}." if others else ""
            if not self.skip_bad_lines:
                raise XlsxformerError(f"{self.path}, {fault}, or use --skip-bad-lines.{also}")
            self.notes.append(f"Skipped {fault}.{also}")
            self.lines = [line for line in self.lines if line.number not in faults]
        self.check_filled()

    def check_filled(self) -> None:
        if not self.lines:
            raise XlsxformerError(
                f"{self.path}, line 1: the corpus is empty, or has no usable line. {_FORMATS}"
            )


def read_corpus(
    path: Path,
    encoding: str = "utf-8-sig",
    read_as: Kind | None = None,
    columns: str | None = None,
    header: bool | None = None,
    skip_bad_lines: bool = False,
) -> Corpus:
    """Whatever the user does not say about the file is inferred, and told in the notes."""
    _check_file(path)
    corpus, suffix = Corpus(path, skip_bad_lines), path.suffix.lower()
    if read_as is None and (columns is not None or suffix in (".tsv", ".tab")):
        read_as = "pairs"
    if suffix in SHEETS:
        rows = read_table(path, encoding, corpus.notes)
    else:
        rows = _text_rows(path, read_lines(path, encoding), read_as)
    if rows and (read_as == "pairs" or (read_as is None and len(_columns_of(rows)) > 1)):
        _read_pairs(corpus, rows, columns, header)
    else:
        if read_as is None and suffix in (".csv", *SHEETS):
            corpus.notes.append(f"{path} has one column, and sentence pairs would take two.")
        _read_text(corpus, rows, header)
    return corpus


def _columns_of(rows: list[Row]) -> set[int]:
    return {column for row in rows for column in row.cells}


def _text_rows(path: Path, lines: list[str], read_as: Kind | None) -> list[Row]:
    """The rows of a table, or else each line as one cell."""
    if read_as == "pairs" or (
        read_as is None and (path.suffix.lower() == ".csv" or _holds_pairs(path, lines))
    ):
        return delimited_rows(path, lines)
    return [Row(number, {0: text}) for number, text in enumerate(map(tidy, lines), 1) if text]


def _check_file(path: Path) -> None:
    if not path.is_file():
        cause = "is not a file" if path.exists() else "does not exist"
        raise XlsxformerError(f"The corpus {path} {cause}. {_FORMATS}")
    if path.suffix.lower() in _OTHER_FORMATS:
        raise XlsxformerError(f"{path}: a {path.suffix} file is not read as a corpus. {_FORMATS}")
    if not (size := path.stat().st_size):
        Corpus(path).check_filled()
    if size > MAX_BYTES:
        raise XlsxformerError(
            f"{path} has {size:,} bytes, and the limit is {MAX_BYTES:,}: more than a model that "
            "fits a workbook can learn. Train on a part of it."
        )


def _holds_pairs(path: Path, lines: list[str]) -> bool:
    """A .txt is what Excel calls its tab-separated files."""
    share = tabbed_share(lines)
    if 0.2 < share < 0.6:
        line = next(number for number, line in enumerate(lines, 1) if "\t" in line.strip())
        raise XlsxformerError(
            f"{path}, line {line}: it has a tab, as {share:.0%} of the lines do, so the file may "
            "hold sentence pairs or plain text. Say which, with --as pairs or --as text."
        )
    return share >= 0.6


def _read_text(corpus: Corpus, rows: list[Row], header: bool | None) -> None:
    corpus.lines = [Line(row.line, " ".join(row.cells.values())) for row in rows]
    if corpus.lines and (is_name(corpus.lines[0].text) if header is None else header):
        number, name, _ = corpus.lines.pop(0)
        corpus.notes.append(f"Line {number} is a header, {name[:60]} (if not: --no-header).")
    corpus.check_filled()
    corpus.notes.append(f"Read {len(corpus.lines):,} lines of plain text.")


def _read_pairs(corpus: Corpus, rows: list[Row], columns: str | None, header: bool | None) -> None:
    corpus.kind = "pairs"
    rows = _below_titles(corpus, rows)
    filled, names = main_columns(rows), None
    if header is None:
        named = {cell.lower() for cell in rows[0].cells.values()}
        asked = {name.strip().lower() for name in (columns or "").split(",")}
        by_name = asked <= named and not any(name.isdigit() for name in asked)
        header = by_name or is_header(rows[0], rows[1:])
    if header:
        names = rows[0]  # Files that were joined end to end repeat it.
        rows = [row for row in rows if row.cells != names.cells]
        filled = sorted({*filled, *names.cells}) if columns else filled
    text, target = sides(corpus.path, filled, names, columns)

    faults, expected = {}, {*filled, *(names.cells if names else ())}
    for line, cells in rows:
        if text not in cells or target not in cells:
            side, column = ("text", text) if text not in cells else ("target", target)
            faults[line] = f"the {side} is missing from column {column + 1}. Fill it in"
        elif columns is None and (extra := cells.keys() - expected):
            faults[line] = (
                f"it has an extra cell, in column {min(extra) + 1}. Take the delimiter out of "
                "the sentence (in a CSV, quotes around it will do), name the two --columns"
            )
        else:
            corpus.lines.append(Line(line, cells[text], cells[target]))
    corpus.reject(faults)
    top = (
        f"Line {names.line} is a header, {' | '.join(names.cells.values())} (if not: --no-header)."
        if names
        else f"Line {rows[0].line} is a pair (if it is a header: --header)."
    )
    corpus.notes.append(
        f"Read {len(corpus.lines):,} sentence pairs, from column {text + 1} to column "
        f"{target + 1}. {top}"
    )


def _below_titles(corpus: Corpus, rows: list[Row]) -> list[Row]:
    """Titles are lone cells above the first full row."""
    top = next((i for i, row in enumerate(rows[: _MOST_TITLES + 1]) if len(row.cells) > 1), 0)
    if not all(is_title(row, rows[top:]) for row in rows[:top]):
        return rows
    for line, cells in rows[:top]:
        title = next(iter(cells.values()))
        corpus.notes.append(f"Line {line} has one cell, so it is taken for a title: {title[:60]}")
    return rows[top:]
