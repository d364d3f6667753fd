"""Byte-pair encoding as formulas, and stored ids for a tokenizer that formulas cannot follow.

The text's pre-tokens become UTF-8 bytes, each spelled as a symbol (see `index.spell`), so that to
merge two tokens is to join two texts. Each round merges the pair of lowest rank in the whole text.
Pre-tokens do not affect each other, so that gives what merging each by itself gives.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from xlsxformer.address import Address
from xlsxformer.features.tokens.model.common import (
    HALF_A_CELL,
    NO_ID,
    TextScope,
    Tokens,
    ahead,
    check_ids,
    lists_bytes,
    or_zero,
    place_after,
    resized,
    running_sum,
    sum_above,
    within,
)
from xlsxformer.features.tokens.model.decoding import decode, most_units
from xlsxformer.features.tokens.model.index import (
    ADDED_CLOSE,
    ADDED_OPEN,
    ESCAPE,
    add_rank_index,
    bucket_of,
    count_symbols,
    rank_of,
)
from xlsxformer.features.tokens.model.pretokenize import Characters, read_characters, split
from xlsxformer.features.tokens.model.template import Listed, Pair, Typed, fill_template, join_pair
from xlsxformer.features.tokens.tokenizers.base import MARKS, Merges, Subword, label
from xlsxformer.features.tokens.tokenizers.frames import TEXTS_ALONE
from xlsxformer.features.tokens.tokenizers.rules import ADDED
from xlsxformer.graph.blocks import Block
from xlsxformer.graph.expr import ONE, Axis, Expr, below, beside
from xlsxformer.graph.functions import IF, INT, MAX, MOD, POWER, indicator
from xlsxformer.graph.lookups import Lookup, Lowest, Match, Pick, Step
from xlsxformer.graph.reductions import Total
from xlsxformer.graph.scope import Scope
from xlsxformer.graph.text import (
    EXACT,
    HEX,
    LEFT,
    LEN,
    MID,
    REPT,
    TYPED,
    UNICHAR,
    WHOLE_BELOW,
    filled,
    where,
)
from xlsxformer.model.status import Check, first_of

_ANY_ID = 10**9
_BORDER = "|"  # in place of a pair or its rank, after the last token of a pre-token
_NO_TOKEN = "–"  # in place of the rank of a pair that is no token


def read_live(
    scope: TextScope, tokenizer: Subword, merges: Merges, typed: Expr, second: Expr | None = None
) -> Tokens:
    """Add every step from the typed text to its ids, and from those back to a text.

    A `second` text is read behind the first, with an added token between them.
    """
    scope = scope.on("tok_characters")
    typed = first = _spaced(scope, merges, scope.with_seams(typed))
    if second:
        first = scope.texts("first_text", typed)
        typed = join_pair(scope, first, separator_of(merges), _spaced(scope, merges, second))
    text = read_characters(scope, merges, typed)
    left, piece_limits = split(scope.on("tok_split"), merges.rule, text)
    limits = [*text.limits, *piece_limits]
    readable = scope.on("tok_bytes").numbers("readable", within(limits))
    data = _to_bytes(scope.on("tok_bytes"), text, left, readable, bool(merges.added))
    index = add_rank_index(scope, merges)
    merged, rounds = _merge(scope.on("tok_merges"), data, index)

    is_framed = scope.spec.has_task or scope.spec.frame_tokens > 0
    has_template = is_framed or len(merges.template) > len(TEXTS_ALONE)
    own = "piece_" if has_template else ""  # `tok_ids` are then those in the template
    scope = scope.on("tok_own" if has_template else "tok_ids")
    slots = replace(scope.slots, real=f"{scope.side}_token_sizes")
    last_row = resized(Lookup(merged, rounds).T, slots.size, REPT(data.count, 0))
    spelled = scope.texts("spelled", last_row, slots)
    buckets = scope.on("tok_lookups").numbers("buckets", bucket_of(spelled, index.rows.size))
    ids = scope.numbers(f"{own}ids", _ids(scope, merges, rank_of(spelled, buckets, index, "")))
    table = _rank_table(scope, tokenizer, merges)
    labels = scope.texts(f"{own}tokens", where(filled(ids), Lookup(table, or_zero(ids)), ""))
    sizes = scope.numbers("token_sizes", count_symbols(spelled))
    last_char = Lookup(data.chars, running_sum(sizes) - 1)
    scope.texts("part_of", where(lists_bytes(labels), last_char, ""))
    if has_template:
        total = scope.numbers("piece_total", data.count - rounds)
        listed = Listed(total, ids, *_spans(scope.workings, text, data, sizes))
        pair = _pair(scope.workings, text, listed, first, second) if second else None
        entries = Axis("tok_entry", len(merges.template), first=0)
        numbers = scope.workings.table("numbers", range(entries.size), entries, style="integer")
        source = Typed(text.whole, text.place, readable, limits)
        tokens = fill_template(scope, tokenizer, merges.template, numbers, source, listed, pair)
    else:
        rows, others = _rows(scope, tokenizer, ids)
        count = scope.numbers("count", data.count - rounds)
        tokens = scope.conclude(count, rows, labels, limits, others)

    back_text = scope.on("tok_back").start("back_text", ONE)
    back = Scope(scope.graph, back_text.stage, Address("back", scope.side))
    units = min(scope.max_bytes, slots.size * most_units(table.value().flat))
    scope.extend(back_text, decode(back, labels, units, workings=back.on_stage("tok_lookups")))
    return tokens


def separator_of(merges: Merges) -> str:
    """An added token that can part two texts, or "" if the template has none for that."""
    ids = [entry.id for entry in merges.template if entry.text]
    bare = [token for token in merges.added if token not in merges.stripping]
    return next((token for token in bare if merges.added[token] in ids), "")


def _spaced(scope: TextScope, merges: Merges, typed: Expr) -> Expr:
    if not merges.leading_space:
        return typed
    scope.on("tok_rule", "appendix").table("leading_space", [1], style="integer")
    lacks_one = filled(typed) * (1 - EXACT(LEFT(typed, 1), " "))
    return REPT(" ", lacks_one) & MID(typed, 1, HALF_A_CELL)


def _ids(scope: TextScope, merges: Merges, ranks: Expr) -> Expr:
    if not merges.ids:
        return ranks
    ranks = scope.numbers("token_ranks", ranks)
    rows = Axis("tok_rank", len(merges.ids), first=0)
    table = scope.on("tok_index", "appendix").table("rank_ids", merges.ids, rows, style="integer")
    return where(filled(ranks), Lookup(table, or_zero(ranks)), "")


def _spans(
    scope: TextScope, text: Characters, data: "Bytes", sizes: Block
) -> tuple[Block, Block, Block]:
    """Where each token starts and ends, without a space before it, and if it continues a word."""
    real = sizes > 0
    first_byte = scope.numbers("piece_first", sum_above(sizes), sizes.rows)
    first = Step(first_byte, data.before, text.places) - 1
    first = scope.numbers("piece_character", real * first, sizes.rows)
    is_space = EXACT(Lookup(text.chars, first), " ")
    starts = scope.numbers("piece_starts", real * (first + is_space), sizes.rows)
    last = Step(MAX(first_byte + sizes - 1, 0), data.before, text.places)
    ends = scope.numbers("piece_ends", real * last, sizes.rows)
    if scope.spec.task_head.marks_span:  # a word is a pre-token
        joined = IF(real * (first_byte > 0), 1 - Lookup(data.ends, first_byte - 1), 0)
    else:  # for Transformers' taggers it is whatever stands between two spaces
        after_space = EXACT(Lookup(text.chars, first - 1), " ")
        joined = IF(first > 0, (1 - is_space) * (1 - after_space), 0)
    return starts, ends, scope.numbers("goes_on", joined, sizes.rows)


def _pair(scope: TextScope, text: Characters, listed: Listed, first: Expr, second: Expr) -> Pair:
    places = below([place_after(text.chars, row) for row in range(text.rows.size)])
    inside = scope.numbers("in_first", filled(text.chars) * (places <= LEN(first)), text.rows)
    shift = scope.numbers("second_start", Total(inside) + 1)
    in_first = scope.numbers("first_count", Total((listed.ends > 0) * (listed.ends < shift)))
    return Pair(indicator(filled(second)), shift, in_first, between=1)


def read_stored(scope: TextScope, tokenizer: Subword, typed: Expr) -> Tokens:
    """Add input cells with the ids of the spec's text, and a check that the text is unchanged."""
    scope = scope.on("tok_stored")
    encode = tokenizer.encode_target if scope.side == "tgt" else tokenizer.encode
    made = encode(scope.text)
    source = scope.table("made_from", [scope.text], role="input")
    cells = Axis("token", max(scope.slots.size, len(made)), first=0)
    padded = np.array([*map(float, made), *[""] * (cells.size - len(made))], object)
    given = scope.table("ids", padded, cells, style="integer", role="input")
    valid = WHOLE_BELOW(given, _ANY_ID if tokenizer.row_ids else len(tokenizer.vocabulary), NO_ID)
    checked = scope.numbers("checked", IF(filled(TYPED(given)), valid, ""))
    ids = checked[: scope.slots.size]
    rows, others = _rows(scope, tokenizer, ids)
    vocab = scope.vocabulary(tokenizer)
    labels = scope.texts("tokens", where(filled(ids), Lookup(vocab, rows), ""))
    count = scope.numbers("count", Total(indicator(filled(checked))))
    stale = 1 - EXACT(typed, TYPED(source)), scope.message("stale", source=source.name)
    invalid = check_ids(scope, given, checked, count)
    return scope.conclude(count, rows, labels, others=[stale, invalid, *others])


def _rank_table(scope: TextScope, tokenizer: Subword, merges: Merges) -> Block:
    """The label of each id. A checkpoint's vocabulary is that table already."""
    if tokenizer.row_ids is None:
        return scope.vocabulary(tokenizer)
    labels = [label(token) for token in sorted(merges.ranks, key=merges.ranks.__getitem__)]
    rows = Axis("tok_rank", len(labels), first=0)
    return scope.on("tok_ranks", "appendix").table("ranks", labels, rows)


def _rows(scope: TextScope, tokenizer: Subword, ids: Expr) -> tuple[Block, list[Check]]:
    """The embedding's row for each id. An id without one needs an unknown token, or is an error."""
    vocab = scope.vocabulary(tokenizer)
    if tokenizer.row_ids is None:
        return scope.numbers("rows", or_zero(ids)), []
    listed = np.array(["" if id_ is None else float(id_) for id_ in tokenizer.row_ids], object)
    known = scope.on("vocabulary").table("row_ids", listed, vocab.rows, style="integer")
    row = Match(known, ids, tokenizer.unknown_row or 0)
    rows = scope.numbers("rows", where(filled(ids), row, 0))
    unknown = scope.numbers("unknown", filled(ids) * (1 - EXACT(Lookup(known, rows), ids)))
    if tokenizer.unknown_row is not None:
        return rows, []
    message = scope.message("no_row", id=Lookup(ids, Match(unknown, 1, 0)))
    return rows, [(Total(unknown) > 0, message)]


@dataclass(frozen=True)
class Bytes:
    """The text's UTF-8 bytes, one a row: [max_bytes, 1]."""

    rows: Axis
    count: Block
    chars: Block  # the character that each belongs to
    symbols: Block
    ends: Block  # 1 for the last byte of a pre-token
    before: Block  # for each character, how many bytes stand before it


def _to_bytes(
    scope: TextScope, text: Characters, left: Expr, readable: Expr, has_added: bool
) -> Bytes:
    """Encode the characters as UTF-8. Unless `readable` is 1, there are no bytes at all."""
    before = scope.on("tok_characters").numbers("bytes_before", sum_above(text.sizes), text.rows)

    def of_char(column: Expr) -> Expr:
        """For each byte, the column's cell in the row of its character."""
        return Step(text.places - 1, before, column)

    total = scope.numbers("byte_count", readable * Total(text.sizes))
    rows = Axis("tok_byte", text.rows.size, real=f"{scope.side}_byte_sizes")
    real = text.places <= total
    chars = scope.texts("byte_chars", where(real, of_char(text.shown), ""), rows)
    rows = replace(rows, labels=chars.name)
    code = scope.numbers("byte_codes", real * of_char(text.codes), rows)
    size = scope.numbers("byte_sizes", real * of_char(text.sizes), rows)
    place = scope.numbers("byte_places", real * (text.places - of_char(before)), rows)

    marker = where(place.equals(1), 256 - POWER(2, 8 - size), 128)  # 110, 1110 or 11110; then 10
    bits = MOD(INT(code / POWER(64, size - place)), 64)
    value = scope.numbers("bytes", where(size > 1, marker + bits, code), rows)
    cases: list[Check] = [(size.equals(0), "")]
    if has_added:
        cases.append((of_char(text.classes).equals(ADDED), ADDED_OPEN & chars & ADDED_CLOSE))
    plain = (value > 32) * (value < 127) * (1 - value.equals(ord(ESCAPE)))
    cases += [(value.equals(32), MARKS[" "]), (plain, UNICHAR(value))]
    symbols = scope.texts("symbols", first_of(cases, ESCAPE & HEX(value)), rows)
    ends = scope.numbers("byte_ends", real * place.equals(size) * of_char(left).equals(1), rows)
    return Bytes(rows, total, chars, symbols, ends, before)


def _merge(scope: TextScope, data: Bytes, index: Block) -> tuple[Block, Block]:
    """The tokens after each round, [rounds + 1, max_bytes], and how many rounds merged a pair."""
    size = data.rows.size
    extend = scope.extend
    # Each pre-token keeps at least one token.
    most = size - math.ceil(size / scope.spec.max_piece_bytes)
    rows = Axis("tok_round", most + 1, first=0)
    cols = Axis("tok_place", size)
    sides = scope.columns("left", "right")
    best = scope.start("merge_rank", rows, style="integer")
    places = scope.start("merge_at", replace(rows, real=f"{scope.side}_merge_at"), style="integer")
    joined = scope.start("merge_token", rows)
    tokens = scope.start("merges", rows, cols)
    ranks = scope.on("tok_pairs").start("pair_ranks", rows, cols, "integer")
    lookups = scope.on("tok_lookups")
    first_ranks = _first_ranks(lookups, data, index)
    later = Axis("tok_round", most, first=0)
    new_pairs = lookups.start("new_pairs", later, sides)
    new_buckets = lookups.start("new_buckets", later, sides, "integer")
    new_ranks = lookups.start("new_ranks", later, sides, "integer")
    place = scope.on("tok_pairs").table("columns", range(1, size + 1), ONE, cols, "integer")

    def best_pair(row: Expr, ranked: Expr) -> tuple[Expr, Expr]:
        """The column of the pair of lowest rank, from 1, and the token that it merges into."""
        rank = extend(best, Lowest(ranked))
        at = extend(places, IF(filled(rank), Match(ranked, rank, 0) + 1, 0))
        return at, extend(joined, IF(at > 0, Pick(row, at - 1) & Pick(row, at), ""))

    row = extend(tokens, data.symbols.T)
    ranked = extend(ranks, first_ranks.T)
    for done in range(most):
        at, token = best_pair(row, ranked)
        pairs = extend(new_pairs, _neighbours(row, ranked, at, token))
        buckets = extend(new_buckets, bucket_of(pairs, index.rows.size))
        found = extend(new_ranks, _ranks(pairs, buckets, index))
        width = size - done - 1
        row = extend(tokens, _next_round(row, place, at, width, [(at, token)]))
        changes = [(at - 1, found[:, 0]), (at, found[:, 1])]
        ranked = extend(ranks, _next_round(ranked, place, at, width, changes))
    best_pair(row, ranked)
    return tokens, scope.numbers("rounds", Total(indicator(places > 0)))


def _first_ranks(scope: TextScope, data: Bytes, index: Block) -> Block:
    pair = where(data.ends > 0, _BORDER, data.symbols & ahead(data.symbols, 1, ""))
    pairs = scope.texts("first_pairs", pair, data.rows)
    buckets = scope.numbers("first_buckets", bucket_of(pairs, index.rows.size))
    return scope.numbers("first_ranks", _ranks(pairs, buckets, index))


def _ranks(pairs: Expr, buckets: Expr, index: Expr) -> Expr:
    """The rank of each pair. A text of under two symbols is a border or padding, and is kept."""
    return IF(LEN(pairs) > 1, rank_of(pairs, buckets, index, _NO_TOKEN), pairs)


def _neighbours(row: Expr, ranked: Expr, at: Expr, token: Expr) -> Expr:
    """The two pairs that the new token is part of. `at` counts from 1, and is 0 for no merge."""
    idle: Check = (at.equals(0), "")
    before: list[Check] = [(at.equals(1), _BORDER), (EXACT(Pick(ranked, at - 2), _BORDER), _BORDER)]
    after: Check = (EXACT(Pick(ranked, at), _BORDER), _BORDER)
    left = first_of([idle, *before], Pick(row, at - 2) & token)
    return beside([left, first_of([idle, after], token & Pick(row, at + 1))])


def _next_round(
    old: Expr, place: Expr, at: Expr, width: int, changes: list[tuple[Expr, Expr]]
) -> Expr:
    """A row with the `changes` made, and all that is right of the merge moved one column left."""
    place = place[:, :width]
    new = where(place < at, old[:, :width], where(place * at > 0, old[:, 1 : width + 1], ""))
    for column, value in changes:
        new = where(place.equals(column), value, new)
    # No row has tokens past `width`. One array formula blanks the rest, by repeating nothing.
    return beside([new, REPT(old[:, width:], 0)])
