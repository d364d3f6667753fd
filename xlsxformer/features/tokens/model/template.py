"""A tokenizer's template: its special tokens, and those of a frame, around one text or two."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xlsxformer.features.tokens.model.common import (
    HALF_A_CELL,
    NO_ID,
    Spans,
    TextScope,
    Tokens,
    check_ids,
    last_of,
    or_zero,
    sum_above,
)
from xlsxformer.features.tokens.tokenizers import Tokenizer
from xlsxformer.features.tokens.tokenizers.frames import TEXT, Entry
from xlsxformer.graph.blocks import Block
from xlsxformer.graph.expr import Axis, Expr, Operand
from xlsxformer.graph.functions import IF, indicator
from xlsxformer.graph.lookups import Index, Lookup
from xlsxformer.graph.reductions import Total
from xlsxformer.graph.text import MID, REPT, WHOLE_BELOW, filled, where
from xlsxformer.model.status import Check


class Typed(NamedTuple):
    """What the tokenizer read: one text, or two in one cell."""

    text: Expr
    place: Callable[[Expr], Expr]  # the position that MID needs for the character at an offset
    readable: Expr  # 0 past one of the limits, else 1
    limits: list[Check]


class Listed(NamedTuple):
    """Its tokens, one a row, without special ones. See `Spans` for the last three."""

    total: Block
    ids: Block
    starts: Block
    ends: Block
    continues: Block


class Pair(NamedTuple):
    has_second: Expr  # 0 while the second text is empty
    shift: Expr  # the offset at which it starts
    in_first: Expr  # how many of the listed tokens are the first text's
    between: int  # how many only part the two


def join_pair(scope: TextScope, first: Expr, separator: Operand, second: Expr) -> Block:
    rest = REPT(separator, indicator(filled(second))) & MID(second, 1, HALF_A_CELL)
    return scope.texts("both", MID(first, 1, HALF_A_CELL) & rest)


def fill_template(
    scope: TextScope,
    tokenizer: Tokenizer,
    entries: Sequence[Entry],
    numbers: Expr,
    source: Typed,
    listed: Listed,
    pair: Pair | None,
) -> Tokens:
    """The final ids. `numbers` is a column of 0, 1, 2 and so on, with a row for each entry."""
    scope = scope.on("tok_special")
    in_first = pair.in_first if pair else listed.total
    skipped = in_first + pair.between if pair and pair.between else in_first
    counts = in_first, listed.total - skipped
    has_second = pair.has_second if pair else 0
    template, before, count = _template(scope, entries, counts, source.readable, has_second)

    slots = replace(scope.slots, real=f"{scope.side}_filled")
    slot = Index(slots)
    real = scope.workings.numbers("filled", indicator(slot < count), slots)
    entry = last_of(slot, before, numbers[: before.rows.size])
    entry = scope.workings.numbers("entry", entry, slots)
    fixed, of_second, segment = (Lookup(template[:, column], entry) for column in range(3))
    special = scope.numbers("special", real * (fixed >= 0), slots)
    own = slot - Lookup(before, entry) + of_second * skipped
    origin = scope.workings.numbers("origin", IF(real > special, own, ""), slots)

    def from_list(column: Block, otherwise: Operand = 0, less: Expr | None = None) -> Expr:
        """For each slot, the column's cell for the piece that fills it, minus `less`."""
        found = Lookup(column, or_zero(origin))
        return IF(filled(origin), found - less if less else found, otherwise)

    ids = scope.numbers("ids", from_list(listed.ids, IF(special > 0, fixed, "")), slots)
    tokens = _conclude(scope, tokenizer, ids, count, source.limits)
    segments = scope.numbers("segments", real * segment, slots)
    in_second = scope.workings.numbers("in_second", real * of_second, slots)
    less = in_second * pair.shift if pair else None
    starts = scope.numbers("starts", from_list(listed.starts, less=less), slots)
    ends = scope.numbers("ends", from_list(listed.ends, less=less), slots)
    continues = scope.numbers("continues", from_list(listed.continues), slots)

    def excerpt(first_row: Expr, last_row: Expr) -> Expr:
        shift = Lookup(in_second, first_row) * pair.shift if pair else 0
        start = Lookup(starts, first_row) + shift
        end = Lookup(ends, last_row) + shift
        length = source.place(end) - source.place(start)
        return MID(source.text, source.place(start), length * (end > start))

    spans = Spans(starts, ends, continues, special, in_second, excerpt)
    return replace(tokens, segments=segments, spans=spans)


def _template(
    scope: TextScope,
    entries: Sequence[Entry],
    counts: tuple[Expr, Expr],
    readable: Expr,
    has_second: Operand,
) -> tuple[Block, Block, Block]:
    """The template, the slot at which each of its entries starts, and how many slots they fill."""
    rows = Axis("tok_entry", len(entries), first=0)
    columns = scope.columns("id", "text", "segment")
    table = scope.table("template", np.array(entries, object), rows, columns, "integer")
    is_text = table[:, 0].equals(TEXT)
    of_second = table[:, 1]
    # The model puts its own start and end around a target.
    size = where(is_text, where(of_second > 0, counts[1], counts[0]), int(scope.side != "tgt"))
    sizes = scope.numbers("entry_sizes", readable * (of_second <= has_second) * size, rows)
    before = scope.numbers("entry_starts", sum_above(sizes), rows)
    return table, before, scope.numbers("count", Total(sizes))


def _conclude(
    scope: TextScope, tokenizer: Tokenizer, ids: Block, count: Block, limits: list[Check]
) -> Tokens:
    """Look the ids up. One that was typed over its formula is checked, as a stored one is."""
    vocab = scope.vocabulary(tokenizer)
    valid = WHOLE_BELOW(ids, vocab.rows.size, NO_ID)
    checked = scope.workings.numbers("checked", IF(filled(ids), valid, ""))
    invalid = check_ids(scope.workings, ids, checked, count)
    rows = scope.workings.numbers("rows", or_zero(checked))
    labels = scope.texts("tokens", where(filled(checked), Lookup(vocab, rows), ""), ids.rows)
    return scope.conclude(count, rows, labels, limits, [invalid])
