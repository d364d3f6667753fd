"""What the references of all tokenizers share: a reader of tables, and the ways to write a token.

These repeat what `tokenizers` and `model` define, so that each is a check on the other.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from xlsxformer.address import Address
from xlsxformer.reference.record import Note, Record, UnusableError, as_matrix
from xlsxformer.texts import text
from xlsxformer.transformer.spec import Spec

HALF_A_CELL = 16_000  # characters
_MARKS = str.maketrans(" \n\t\r", "␣↵⇥␍")
_BLANKS = str.maketrans("␣↵⇥␍", " \n\t\r")


class Spans(NamedTuple):
    """Where each token stands in what was typed. Special tokens and padding have 0 to 0."""

    starts: list[int]  # how many characters of its text stand before it
    ends: list[int]
    continues: list[int]  # 1 if it is not the first of its word
    special: list[int]  # 1 if the template put it there
    second: list[int]  # 1 in the second text of a pair, and in the special tokens after it
    texts: tuple[Sequence[str], Sequence[str]]  # the characters of each

    def excerpt(self, first_row: int, last_row: int) -> str:
        """What was typed from one token to another, both included."""
        characters = self.texts[self.second[first_row]]
        return "".join(characters[self.starts[first_row] : self.ends[last_row]])


class Tokens(NamedTuple):
    """A tokenized text, with the values of the blocks that `model.Tokens` names."""

    count: int  # type: ignore[assignment]
    rows: NDArray[np.int64]  # max_tokens of them
    labels: list[str]
    problem: str
    fits: bool
    segments: list[int] | None = None  # these two where there is a template
    spans: Spans | None = None


def as_text(cell: object) -> str:
    """A cell as a formula reads it as text. An error counts as blank."""
    if isinstance(cell, bool | np.bool_):
        return str(cell).upper()
    if isinstance(cell, int | float):
        return f"{cell:.15G}"
    return cell if type(cell) is str else ""


def padded(items: Iterable[Any], size: int, padding: object = "") -> list[Any]:
    return [*items, *[padding] * size][:size]


def count_down(lengths: Sequence[int]) -> tuple[list[int], list[int]]:
    """Cut places into pieces, given the length of a piece that would start at each place.

    Returns the starts, and for each place how much of its piece remains.
    """
    starts = []
    left = list[int]()
    while len(left) < len(lengths):
        starts.append(len(left))
        left += range(lengths[len(left)], 0, -1) or [0]
    return starts, left


def as_block(cells: Sequence[Any]) -> NDArray[Any]:
    """A matrix from a list of rows, or from the cells of one column."""
    block = np.array(cells, object).reshape(len(cells), -1)
    return block if any(isinstance(cell, str) for cell in block.flat) else block.astype(float)


@dataclass(frozen=True)
class TextReader:
    """Reads the tables for one input text, and notes what its blocks should hold in the record."""

    record: Record
    spec: Spec
    name: str  # how its blocks' names start: "tok", "tgt" or "other"
    paired: bool = False  # the second text is read with it

    @property
    def cell(self) -> str:
        return {"tok": "in_text", "tgt": "in_target", "other": "in_other_text"}[self.name]

    @property
    def kind(self) -> str:
        if self.name == "tgt" and self.spec.target_tokenizer:
            return self.spec.target_tokenizer
        return self.spec.tokenizer

    @property
    def typed(self) -> str:
        return as_text(self.record.given(self.cell)[0, 0])

    @property
    def second(self) -> str:
        """The second text of a pair, and "" if there is none."""
        return as_text(self.record.given("in_other_text")[0, 0]) if self.paired else ""

    @property
    def with_seams(self) -> str:
        """The typed text between those bits of a template that are tokenized with it."""
        if self.name == "tgt" or not any(self.spec.seams):
            return self.typed
        return self.typed[:HALF_A_CELL].join(self.spec.seams)

    @property
    def max_tokens(self) -> int:
        """The room for tokens. A text has more than a target, for what is put around it."""
        return self.spec.max_tokens if self.name == "tgt" else self.spec.text_rows

    @property
    def max_bytes(self) -> int:
        return self.spec.max_bytes if self.name == "tgt" else self.spec.text_bytes

    def table_name(self, suffix: str) -> str:
        """The name of this text's table, or of the first text's where it has none of its own."""
        name = f"{self.name}_{suffix}"
        return name if self.record.has(name) else f"tok_{suffix}"

    def has(self, suffix: str) -> bool:
        return self.record.has(self.table_name(suffix))

    def table(self, suffix: str) -> list[Any]:
        return list(self.record.given(self.table_name(suffix)).flat)

    def floats(self, suffix: str, column: int = 0) -> list[float]:
        """One column of a table."""
        cells = self.record.given(self.table_name(suffix))
        if column >= cells.shape[1]:
            raise UnusableError(self.table_name(suffix), "has lost a column", None)
        for row, cell in enumerate(cells[:, column]):
            if not isinstance(cell, float):
                problem = f"holds {str(cell)!r} where a number belongs"
                raise UnusableError(self.table_name(suffix), problem, (row, column))
        return list(cells[:, column])

    def numbers(self, suffix: str, column: int = 0) -> list[int]:
        return [int(cell) for cell in self.floats(suffix, column)]

    @property
    def unknown_row(self) -> int | None:
        vocabulary = self.texts("vocab")
        token = self.spec.unknown_token
        return vocabulary.index(token) if token and token in vocabulary else None

    def texts(self, suffix: str) -> list[str]:
        return [as_text(cell) for cell in self.table(suffix)]

    def note(self, suffix: str, cells: Sequence[Any], row: int = 0) -> None:
        self.record.note(Address(suffix, self.name), as_block(cells), row)

    def fixed(self, suffix: str, cells: ArrayLike) -> None:
        """Expect a table that the spec fixes."""
        own = Address(suffix, self.name)
        self.record.table(own if self.record.has(own.name) else Address(suffix, "tok"), cells)

    def by_byte(self, suffix: str, cells: Iterable[Any], padding: object = 0) -> None:
        """Note a column of `max_bytes` rows."""
        self.note(suffix, padded(cells, self.max_bytes, padding))

    def by_token(self, suffix: str, cells: Iterable[Any], padding: object = 0) -> list[Any]:
        """Note a column of `max_tokens` rows, and return it."""
        column = padded(cells, self.max_tokens, padding)
        self.note(suffix, column)
        return column

    def message(self, key: str, **values: object) -> str:
        cell = f"{self.cell} + in_other_text" if self.paired else self.cell
        return text(self.spec.lang, f"tok_problem.{key}", cell=cell, **values)

    def conclude(
        self, count: int, rows: list[int], labels: list[str], limit: str = "", other: str = ""
    ) -> Tokens:
        """Note `fits` and `problem`, from the messages of an exceeded limit and any other fault."""
        if not limit:
            too_many = self.max_tokens + 1
            too_long = Note(f"{self.name}_problem", 0, as_matrix(self._too_long(too_many)))
            self.record.alarm({f"{self.name}_count": too_many}, too_long)
            limit = self._too_long(count)
        if not limit and self.name != "tgt":
            limit = self._library_limit(labels)
        self.note("fits", [int(not limit)])
        self.note("problem", [limit or other])
        return Tokens(count, np.array(rows, np.int64), labels, limit or other, not limit)

    def _too_long(self, count: int) -> str:
        """A message for so many tokens, if the library would cut them or they have no room."""
        longest = self.spec.longest_text
        if 0 < longest <= self.max_tokens and count > longest:
            return self.message("cut", limit=longest)
        own = count - (self.max_tokens - self.spec.max_tokens)
        if own > self.spec.max_tokens:
            return self.message("too_long", count=own, limit=self.spec.max_tokens)
        return ""

    def _library_limit(self, labels: list[str]) -> str:
        """A message for a text that the library would trim or number in its own way."""
        spec = self.spec
        if spec.trims_text and self.typed != self.typed.strip():
            return self.message("untrimmed")
        if spec.refused_token and spec.refused_token in labels:
            return self.message("refused_token", token=spec.refused_token)
        return ""


def shown(text: str) -> str:
    """The text with visible marks in place of white space."""
    return text.translate(_MARKS)


def lists_bytes(label: str) -> bool:
    return label.startswith("‹")


def label_bytes(label: str) -> bytes:
    if lists_bytes(label):
        return bytes(int(digits, 16) for digits in re.findall("[0-9A-F]{2}", label))
    return label.translate(_BLANKS).encode()


def symbols(data: bytes) -> str:
    """Bytes as the merges spell them: ASCII as it is, and any other as in a URL."""
    return "".join(shown(chr(b)) if 32 <= b < 127 and b != ord("%") else f"%{b:02X}" for b in data)


def bucket(spelled: str, buckets: int) -> int:
    """The cell of the index that would list this token."""
    if not spelled:
        return 0
    n = len(spelled)
    early, middle, last = (ord(spelled[at]) for at in (n // 4, n // 2, -1))
    return (n + 131 * early + 1733 * middle + 40009 * last) % buckets
