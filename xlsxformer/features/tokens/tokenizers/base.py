"""What the rest of the package needs of a tokenizer, and the labels that show a token's bytes.

A label is the token's text, with marks for white space: `␣the`. Where the bytes are not whole
characters, or the text would be invisible or ambiguous, it lists them in hexadecimal: `‹E9 BA›`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from xlsxformer.features.tokens.tokenizers.frames import TEXTS_ALONE, Entry
from xlsxformer.features.tokens.tokenizers.pieces import Pieces
from xlsxformer.features.tokens.tokenizers.rules import Rule

# How tokens join into text: as their bytes; the same, but each word starts with ▁; or with
# spaces between them, except before ##. A checkpoint's `spec.tokenizer` is one of these.
Joining = Literal["bpe", "sentencepiece", "wordpiece"]
MARKS = {" ": "␣", "\n": "↵", "\t": "⇥", "\r": "␍"}
OPEN = "‹"
CLOSE = "›"
UNUSED = OPEN + CLOSE  # no bytes: a row of an embedding that no token has

_MARK = str.maketrans(MARKS)
_UNMARK = str.maketrans({mark: blank for blank, mark in MARKS.items()})
_UNFIT = re.compile(f"^{OPEN}|[\0-\b\v\f\x0e-\x1f\x7f-\x9f\ufffe\uffff{''.join(MARKS.values())}]")
_HEXADECIMAL = re.compile(f"{OPEN}[0-9A-F]{{2}}( [0-9A-F]{{2}})*{CLOSE}|{UNUSED}")


class Tokenizer(ABC):
    """Text to ids, and ids to rows of the embedding.

    An id is its own row, except where the embedding holds only some of an encoding's tokens.
    """

    # The token of each row of the embedding, as a sheet shows it. The spec's start, end and
    # unknown tokens are found here by their text.
    vocabulary: Sequence[str]
    unknown_row: int | None = None  # the row of whatever has none of its own

    @abstractmethod
    def encode(self, text: str) -> list[int]:
        """The tokenizer's own ids, which the workbook shows in `tok_ids`."""

    @abstractmethod
    def decode(self, rows: Sequence[int]) -> str:
        """The text that these rows of the embedding stand for."""

    def rows(self, text: str) -> list[int]:
        """The row of the embedding for each token of the text."""
        return self.encode(text)


@dataclass(frozen=True)
class Merges:
    """All that formulas need to encode a text. The pair whose bytes rank lowest merges first."""

    rule: Rule
    ranks: Mapping[bytes, int]  # a token's rank is its id, unless there are `ids`
    added: Mapping[str, int] = field(default_factory=dict)  # found in the text before it is split
    unsupported: Sequence[range] = ()  # code points that the formulas might get wrong
    ids: Sequence[int] = ()  # the id of each rank, where the ids do not rise with the merges
    template: Sequence[Entry] = TEXTS_ALONE
    leading_space: bool = False  # a text that starts with no space is given one
    stays_live: bool = False  # with any text, even one that the status will refuse

    @property
    def stripping(self) -> list[str]:
        """The added tokens that take the white space before them, each with and without a space."""
        added = self.added
        bare = [token for token in added if added.get(f" {token}") == added[token]]
        return [*bare, *(f" {token}" for token in bare)]

    def cover(self, text: str) -> bool:
        """Whether the formulas can read every character of the text."""
        return not any(ord(char) in span for char in {*text} for span in self.unsupported)


class Subword(Tokenizer):
    """One of tiktoken's encodings or a checkpoint's tokenizer. Its vocabulary holds labels."""

    joining: Joining = "bpe"
    # The id of each row of the embedding, where the two differ. A special token has none.
    row_ids: Sequence[int | None] | None = None

    @property
    def merges(self) -> Merges | None:
        """Its byte-pair encoding, or None if it has none that formulas can follow."""
        return None

    @property
    def pieces(self) -> Pieces | None:
        """Its WordPiece or Unigram, or None if it has none that formulas can follow."""
        return None

    def encode_target(self, text: str) -> list[int]:
        """The ids without special tokens around them: the model adds its own start and end."""
        return self.encode(text)

    def decode(self, rows: Sequence[int]) -> str:
        labels = [self.vocabulary[row] for row in rows]
        if self.joining == "wordpiece":
            return " ".join(labels).replace(" ##", "")
        text = b"".join(map(bytes_of, labels)).decode(errors="replace")
        return text.replace("▁", " ").removeprefix(" ") if self.joining == "sentencepiece" else text


def label(token: bytes) -> str:
    text = token.decode(errors="ignore")
    if text.encode() == token and not _UNFIT.search(text):
        return text.translate(_MARK)
    return f"{OPEN}{token.hex(' ').upper()}{CLOSE}"


def is_hexadecimal(label: str) -> bool:
    return label.startswith(OPEN)


def is_label(text: str) -> bool:
    return not is_hexadecimal(text) or bool(_HEXADECIMAL.fullmatch(text))


def bytes_of(label: str) -> bytes:
    if is_hexadecimal(label):
        return bytes.fromhex(label[1:-1])
    return label.translate(_UNMARK).encode()
