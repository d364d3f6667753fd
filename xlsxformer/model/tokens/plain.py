"""`chars` and `words`: cut the text, and find each token in the vocabulary."""

from xlsxformer.graph.axes import ONE
from xlsxformer.graph.blocks import Block
from xlsxformer.graph.expr import Expr, Total
from xlsxformer.graph.functions import indicator, row_argmax
from xlsxformer.graph.lookups import Lookup
from xlsxformer.graph.text import (
    EXACT,
    FIRST_WORD,
    LEFT,
    LEN,
    LONGEST_TEXT,
    MID,
    REPT,
    SUBSTITUTE,
    TRIM,
    Find,
    character,
    filled,
    where,
)
from xlsxformer.model.tokens.common import Reading, Tokens, vocabulary
from xlsxformer.tokenizers.plain import WHITE_SPACE, Chars, Plain

# Making one space of each run of these lengths, in turn, shrinks any run that fits a cell to one.
_RUNS = (181, 19, 6, 3, 2, 2)
_QUOTED = 40  # how many characters of an unknown token the status repeats


def read_plain(reading: Reading, tokenizer: Plain, typed: Expr) -> Tokens:
    if isinstance(tokenizer, Chars):
        tokens, length = _chars(reading, tokenizer, typed)
    else:
        tokens, length = _words(reading, typed)
    vocab = vocabulary(reading.graph, reading.spec, tokenizer, reading.side)
    missing = "?" if tokenizer.unknown_row is None else tokenizer.unknown_row
    found = where(filled(tokens), Find(vocab, tokens, missing), "")
    ids = reading.block("tokens", "ids", "vocabulary[id] = token", found, "integer")
    valid = where(filled(ids) * (1 - EXACT(ids, "?")), ids, 0)
    rows = reading.block("tokens", "rows", "row = id", valid, "integer")
    differs = filled(tokens) * (1 - EXACT(Lookup(vocab, rows), tokens))
    unknown = reading.block("tokens", "unknown", "vocabulary[row] ≠ token", differs, "integer")
    count = reading.block("tokens", "count", "", length, "integer")
    token = LEFT(Lookup(tokens, row_argmax(unknown.T)), _QUOTED)
    message = reading.message("unknown", token=token)
    return reading.conclude(count, rows, tokens, [], (Total(unknown) > 0, message))


def _chars(reading: Reading, tokenizer: Chars, typed: Expr) -> tuple[Block, Expr]:
    for blank in tokenizer.skipped:
        typed = SUBSTITUTE(typed, character(blank), "")
    clean = reading.block("tokens", "clean", "", typed)
    tokens = reading.characters("tokens", clean, reading.slots, "tokens")
    return tokens, Total(indicator(filled(tokens))) + LEN(clean) - Total(LEN(tokens))


def _words(reading: Reading, typed: Expr) -> tuple[Block, Expr]:
    for blank in WHITE_SPACE[1:]:
        typed = SUBSTITUTE(typed, character(blank), " ")
    for run in _RUNS:
        typed = SUBSTITUTE(typed, REPT(" ", run), " ")
    clean = reading.block("tokens", "clean", "", TRIM(typed))
    rests = reading.start("tokens", "rest", "", reading.slots, ONE)
    tokens = reading.start("tokens", "tokens", "", reading.slots, ONE)
    unread: Expr = clean
    for _ in range(reading.slots.size):
        rest = reading.graph.extend(rests, unread)
        word = reading.graph.extend(tokens, FIRST_WORD(rest))
        unread = MID(rest, LEN(word) + 2, LONGEST_TEXT)
    return tokens, LEN(clean) - LEN(SUBSTITUTE(clean, " ", "")) + indicator(filled(clean))
