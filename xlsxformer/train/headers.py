"""Telling a table's title and header from its sentences, and which columns are the two sides."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from string import ascii_lowercase

from xlsxformer.errors import XlsxformerError
from xlsxformer.tabular import Row

# Chinese and Japanese put no spaces between words.
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"

_TEXT_NAMES = re.compile("source|src|input|prompt|question|original|原文|源|输入|问题")
_TARGET_NAMES = re.compile("target|tgt|trg|output|answer|response|translation|译文|目标|输出|回答")
_LANGUAGES = re.compile(
    "chinese|english|french|german|spanish|japanese|korean|russian|italian|portuguese|"
    "zh|cn|en|fr|de|es|ja|ko|ru|cmn|eng|[中英法德日汉韩俄][文语]"
)
_OTHER_NAMES = r"text|sentence|phrase|word|language|lang|column|col|from|to|句子|文本|语言|[\W\d_]"
_NAME = re.compile(
    f"(?:{_TEXT_NAMES.pattern}|{_TARGET_NAMES.pattern}|{_LANGUAGES.pattern}|{_OTHER_NAMES})+"
)
_LONGEST_NAME = 40
_FEWEST, _SAMPLE = 20, 2000  # rows, with which the first is compared


def is_name(cell: str) -> bool:
    """Whether a cell reads like the name of a column, such as `Source text` or `zh_CN`."""
    return len(cell) <= _LONGEST_NAME and bool(_NAME.fullmatch(cell.lower()) and _words(cell))


def main_columns(rows: Sequence[Row]) -> list[int]:
    """The columns that most rows fill, or all if there are no more than two."""
    filled = Counter(column for row in rows for column in row.cells)
    main = sorted(column for column, count in filled.items() if 2 * count >= len(rows))
    return sorted(filled) if len(filled) <= 2 else main


def is_header(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row has the usual names of columns, or words that set it apart from the rest."""
    cells = row.cells.values()
    if sum(map(is_name, cells)) >= 2:
        return True
    if len(below) < _FEWEST or any(len(_words(cell)) > 3 for cell in cells):
        return False
    unusual = _unusual([row, *below])
    return unusual[0] and sum(unusual[1:]) < 0.05 * len(unusual[1:])


def is_title(row: Row, below: Sequence[Row]) -> bool:
    """Whether a lone cell at the top is a title, and not a sentence that lost its other side."""
    if row.line + 1 < below[0].line or is_header(below[0], below[1:]):
        return True
    ((column, cell),) = row.cells.items()
    if column > min(below[0].cells):
        return False
    known = set().union(*(_words(other.cells.get(column, "")) for other in below[:_SAMPLE]))
    return 2 * len(_words(cell) & known) <= len(_words(cell))


def _unusual(rows: Sequence[Row]) -> list[bool]:
    """For each row, whether no other row has any of its words in the same column."""
    words = [
        {(column, word) for column, cell in row.cells.items() for word in _words(cell)}
        for row in rows[:_SAMPLE]
    ]
    times = Counter(word for row in words for word in row)
    return [bool(row) and all(times[word] == 1 for word in row) for row in words]


def _words(text: str) -> set[str]:
    return set(re.findall(rf"[{UNSPACED}]|[^\W\d{UNSPACED}]+", text.lower()))


def sides(path: Path, filled: list[int], header: Row | None, columns: str | None) -> list[int]:
    """The columns of the text and of the target."""
    names = {column: cell.lower() for column, cell in header.cells.items()} if header else {}
    listed = ", ".join(f"{c + 1} ({names[c]})" if c in names else str(c + 1) for c in filled[:10])
    if columns is not None:
        known = {letter: c for c, letter in enumerate(ascii_lowercase) if c in filled}
        known |= {str(c + 1): c for c in filled} | {name: c for c, name in names.items()}
        chosen = [known.get(name.strip().lower(), -1) for name in columns.split(",")]
        if len(chosen) != 2 or -1 in chosen:
            raise XlsxformerError(
                f"--columns {columns}: name two of the columns of {path}, the text's and then "
                f"the target's, as in --columns 1,2. It has {listed}."
            )
        return chosen
    texts, targets, languages = (
        [column for column, name in names.items() if pattern.match(name) and is_name(name)]
        for pattern in (_TEXT_NAMES, _TARGET_NAMES, _LANGUAGES)
    )
    if len(texts) == len(targets) == 1:
        return texts + targets
    if len(languages) == 2:
        return languages
    if len(filled) != 2:
        raise XlsxformerError(
            f"{path}: a pair takes two columns, and it has {listed or 'none that is full'}. Name "
            "the text's and the target's, as in --columns 1,2, or use --as text for plain text."
        )
    return filled
