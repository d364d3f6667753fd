"""The rules that split a text into pre-tokens, and the classes of characters that they speak of.

A rule is a regular expression, listed as its alternatives: the first that matches wins.
`model/pretokenize.py` has the formulas for each alternative.
"""

from collections.abc import Collection
from functools import cache
from typing import Any, NamedTuple

import numpy as np


class Alternative(NamedTuple):
    name: str  # `tok_column.<name>` in the catalogue
    pattern: str


Rule = tuple[Alternative, ...]

CONTRACTION = Alternative("contraction", r"'(?:[sdmt]|ll|ve|re)")
CONTRACTION_IN_ANY_CASE = Alternative("contraction", r"'(?i:[sdmt]|ll|ve|re)")
WORD = Alternative("word", r" ?\p{L}++")
WORD_WITH_ANY_PREFIX = Alternative("word", r"[^\r\n\p{L}\p{N}]?+\p{L}++")
NUMBER = Alternative("number", r" ?\p{N}++")
THREE_DIGITS = Alternative("number", r"\p{N}{1,3}+")
ONE_DIGIT = Alternative("number", r"\p{N}")
SYMBOLS = Alternative("symbols", r" ?[^\s\p{L}\p{N}]++")
SYMBOLS_AND_BREAKS = Alternative("symbols", r" ?[^\s\p{L}\p{N}]++[\r\n]*+")
FINAL_SPACES = Alternative("final_spaces", r"\s++$")
SPACES_BEFORE_DIGIT = Alternative("before_digit", r"\s++(?=\p{N})")
LINES = Alternative("lines", r"\s*[\r\n]")
SPACES_BUT_ONE = Alternative("spaces", r"\s+(?!\S)")
ONE_SPACE = Alternative("space", r"\s")

GPT2: Rule = (CONTRACTION, WORD, NUMBER, SYMBOLS, FINAL_SPACES, SPACES_BUT_ONE, ONE_SPACE)
CL100K: Rule = (
    *(CONTRACTION_IN_ANY_CASE, WORD_WITH_ANY_PREFIX, THREE_DIGITS, SYMBOLS_AND_BREAKS),
    *(FINAL_SPACES, LINES, SPACES_BUT_ONE, ONE_SPACE),
)
# SmolLM2 cuts out every digit, then splits what is left by GPT-2's rule.
GPT2_SINGLE_DIGITS: Rule = (
    *(CONTRACTION, WORD, ONE_DIGIT, SYMBOLS),
    *(FINAL_SPACES, SPACES_BEFORE_DIGIT, SPACES_BUT_ONE, ONE_SPACE),
)
# Qwen's rule, and the one expression that its `tokenizer.json` has for it.
QWEN: Rule = (
    *(CONTRACTION_IN_ANY_CASE, WORD_WITH_ANY_PREFIX, ONE_DIGIT, SYMBOLS_AND_BREAKS),
    *(LINES, SPACES_BUT_ONE, ONE_SPACE),
)
QWEN_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)

# The classes. A token that was added to the vocabulary whole is read as one character.
LETTER, DIGIT, SPACE, OTHER, ADDED, UNSUPPORTED = "LNSPTX"
CODE_POINTS = 0x110000
SURROGATES = range(0xD800, 0xE000)


def character_classes(unsupported: Collection[range]) -> tuple[list[int], list[str]]:
    """The first code point of each range of characters, and the class of that range."""
    classes = class_of_each().copy()
    for span in (SURROGATES, *unsupported):
        classes[span.start : span.stop] = UNSUPPORTED
    starts = np.flatnonzero(np.r_[True, classes[1:] != classes[:-1]])
    return starts.tolist(), classes[starts].tolist()


@cache
def class_of_each() -> Any:
    """Each code point's class by tiktoken's own matcher. Python's Unicode is another version."""
    import tiktoken

    codes = np.delete(np.arange(CODE_POINTS, dtype="<u4"), SURROGATES)
    everything = codes.tobytes().decode("utf-32-le")
    single_bytes = {bytes([byte]): byte for byte in range(256)}
    classes = np.full(CODE_POINTS, OTHER)
    for name, pattern in ((LETTER, r"\p{L}+"), (DIGIT, r"\p{N}+"), (SPACE, r"\s+")):
        sieve = tiktoken.Encoding(
            name, pat_str=pattern, mergeable_ranks=single_bytes, special_tokens={}
        )
        members = bytes(sieve.encode_ordinary(everything)).decode()
        classes[[*map(ord, members)]] = name
    return classes
