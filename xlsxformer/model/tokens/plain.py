"""`chars` and `words`: cut the text, and find each token in the vocabulary."""

from xlsxformer.graph.blocks import Block
from xlsxformer.graph.expr import Expr
from xlsxformer.graph.functions import indicator
from xlsxformer.graph.lookups import Lookup
from xlsxformer.graph.reductions import Total
from xlsxformer.graph.search import Find, Match
from xlsxformer.graph.text import (
    CHARACTER_AT,
    EXACT,
    FIRST_WORD,
    LEFT,
    LEN,
    LONGEST_TEXT,
    MID,
    REPT,
    SUBSTITUTE,
    TRIM,
    character,
    filled,
    where,
)
from xlsxformer.model.tokens.common import NO_ID, Reading, Tokens, or_zero, place_after, vocabulary
from xlsxformer.tokenizers.plain import WHITE_SPACE, Chars, Plain

# Making one space of each run of these lengths, in turn, shrinks any run that fits a cell to one.
_RUNS = (181, 19, 6, 3, 2, 2)
_QUOTED = 40  # how many characters of an unknown token the status repeats


def read_plain(r: Reading, tokenizer: Plain, typed: Expr) -> Tokens:
    cut = _chars(r, tokenizer, typed) if isinstance(tokenizer, Chars) else _words(r, typed)
    tokens, length = cut
    vocab = vocabulary(r.graph, r.spec, tokenizer, r.side)
    missing = NO_ID if tokenizer.unknown_row is None else tokenizer.unknown_row
    ids = r.numbers("ids", where(filled(tokens), Find(vocab, tokens, missing), ""))
    rows = r.numbers("rows", or_zero(ids))
    unknown = r.numbers("unknown", filled(tokens) * (1 - EXACT(Lookup(vocab, rows), tokens)))
    count = r.numbers("count", length)
    message = r.message("unknown", token=LEFT(Lookup(tokens, Match(unknown, 1, 0)), _QUOTED))
    return r.conclude(count, rows, tokens, others=[(Total(unknown) > 0, message)])


def _chars(r: Reading, tokenizer: Chars, typed: Expr) -> tuple[Block, Expr]:
    for blank in tokenizer.skipped:
        typed = SUBSTITUTE(typed, character(blank), "")
    clean = r.texts("clean", typed)
    tokens = r.start("tokens", r.slots)
    for row in range(r.slots.size):
        r.graph.extend(tokens, CHARACTER_AT(clean, place_after(tokens, row)))
    return tokens, Total(indicator(filled(tokens))) + LEN(clean) - Total(LEN(tokens))


def _words(r: Reading, typed: Expr) -> tuple[Block, Expr]:
    for blank in WHITE_SPACE:
        typed = typed if blank == " " else SUBSTITUTE(typed, character(blank), " ")
    for run in _RUNS:
        typed = SUBSTITUTE(typed, REPT(" ", run), " ")
    clean = r.texts("clean", TRIM(typed))
    rests, tokens = r.start("rest", r.slots), r.start("tokens", r.slots)
    unread: Expr = clean
    for _ in range(r.slots.size):
        rest = r.graph.extend(rests, unread)
        word = r.graph.extend(tokens, FIRST_WORD(rest))
        unread = MID(rest, LEN(word) + 2, LONGEST_TEXT)
    return tokens, LEN(clean) - LEN(SUBSTITUTE(clean, " ", "")) + indicator(filled(clean))
