"""WordPiece and Unigram as formulas: normalize the text, cut it into words, and those into pieces.

WordPiece takes the longest piece from the left. Unigram takes the cut whose scores add up highest.
A character of the normalized text is called a symbol. An emoji becomes one stand-in symbol, so
from there on every engine counts alike.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from xlsxformer.features.tokens.model.common import (
    TextScope,
    Tokens,
    ahead,
    count_down,
    last_of,
    running_sum,
    sum_above,
    utf8_sizes,
    within,
)
from xlsxformer.features.tokens.model.index import (
    add_candidates,
    add_piece_index,
    bucket_of,
    is_listed,
    rank_of,
    score_of,
)
from xlsxformer.features.tokens.model.template import Listed, Pair, Typed, fill_template, join_pair
from xlsxformer.features.tokens.tokenizers import Tokenizer
from xlsxformer.features.tokens.tokenizers.pieces import (
    ADDED_SYMBOL,
    ALONE,
    BLANK,
    CONTINUES,
    DROPPED,
    MARK,
    PAIR,
    PART,
    SAME,
    SHORT,
    WORD_START,
    Pieces,
)
from xlsxformer.features.tokens.tokenizers.rules import ADDED, UNSUPPORTED
from xlsxformer.graph.blocks import Block
from xlsxformer.graph.expr import ONE, Axis, Expr, Operand, as_expr, below
from xlsxformer.graph.functions import IF, MAX, MIN, indicator, row_max
from xlsxformer.graph.lookups import Highest, Index, Lookup, Lowest, Match, Step
from xlsxformer.graph.reductions import Total
from xlsxformer.graph.text import (
    CHARACTER_AT,
    CODE_POINT,
    CONTAINS,
    EXACT,
    LEN,
    MID,
    PLUS,
    REPT,
    SUBSTITUTE,
    UNICHAR,
    Join,
    character,
    filled,
    where,
)
from xlsxformer.model.status import Check

ADDED_WORD = "W"  # the role of a symbol in a word that was added to the vocabulary
_JOINED_AT_ONCE = 256
_EXTRA = LEN(UNICHAR(0x10000)) - 1  # 1 in an engine that counts an emoji as two, and else 0
_PENALTY = 10  # an unknown character scores this much below the rarest token


def read_pieces(
    scope: TextScope, tokenizer: Tokenizer, pieces: Pieces, typed: Expr, second: Expr | None = None
) -> Tokens:
    """Add every step from a text to its ids. A `second` is read behind it, after a line break."""
    scope = scope.on("tok_normal")
    text = first = scope.texts("made_from", scope.with_seams(typed))
    if second:
        text = join_pair(scope, first, character("\n"), second)
    index = add_piece_index(scope, pieces)
    added = max(len(pieces.added), len(pieces.words))
    size = max(scope.max_bytes, index.rows.size, added + 1, len(pieces.template))
    appendix = scope.on("tok_index", "appendix")
    numbers = appendix.table("numbers", range(size), replace(index.rows, size=size), ONE, "integer")
    normal = _normalize(scope, pieces, text, numbers)
    words = _cut_words(scope.on("tok_words"), pieces, normal, numbers)
    cut = _cut_unigram if pieces.scores else _cut_wordpiece
    begins = cut(scope, pieces, words, index)
    listed = _list_tokens(scope.on("tok_pieces"), pieces, normal, words, begins, index)

    pair = None
    if second:
        shift = scope.workings.numbers("second_start", normal.count_in(first, numbers) + 1)
        in_first = scope.workings.numbers("first_count", Total(begins * (words.owners < shift)))
        pair = Pair(indicator(filled(second)), shift, in_first, between=0)
    source = Typed(text, normal.place, normal.readable, normal.limits)
    return fill_template(scope, tokenizer, pieces.template, numbers, source, listed, pair)


@dataclass(frozen=True)
class Normalized:
    """What the normalizer makes of a text. The columns have a row for each typed character."""

    wide: Block  # how many of the characters so far are past U+FFFF
    found: Block  # the row of the added token that starts here, from 1; or 0
    added_ids: Block  # the table of those tokens' ids
    added_left: Block  # how many characters of an added token are left
    kinds: Block  # PART, ALONE, BLANK and so on
    before: Block  # how many symbols of the normalized text come from the rows above
    text: Block  # normalized; empty past a limit
    readable: Block  # 0 past a limit, else 1
    limits: list[Check]

    def place(self, offset: Expr) -> Expr:
        """The position that MID needs for the typed character at this offset from 0."""
        return offset + 1 + IF(offset > 0, Lookup(self.wide, offset - 1), 0) * _EXTRA

    def count_in(self, start: Expr, numbers: Expr) -> Expr:
        """The number of characters in a prefix of the typed text, with an emoji as one."""
        return Total(indicator(numbers[: self.wide.rows.size] + self.wide * _EXTRA < LEN(start)))


def _normalize(scope: TextScope, pieces: Pieces, typed: Block, numbers: Expr) -> Normalized:
    """Look each character up in the alphabet. `numbers` is a column of 0, 1, 2 and so on."""
    size = scope.max_bytes
    rows = Axis("tok_character", size, first=0, real=f"{scope.side}_sizes")
    text = scope.start("normal_text", ONE)
    chars = scope.start("chars", rows)
    wide = scope.workings.start("wide", rows, style="integer")
    places: list[Expr] = []
    above = as_expr(0)
    for row in range(size):
        places.append(above * _EXTRA + (row + 1) if row else as_expr(1))
        char = scope.extend(chars, CHARACTER_AT(typed, places[row]))
        is_wide = indicator(CODE_POINT(char) > 0xFFFF)
        above = scope.extend(wide, above + is_wide if row else is_wide)
    codes = scope.numbers("codes", filled(chars) * CODE_POINT(chars), rows)
    sizes = scope.workings.numbers("sizes", utf8_sizes(chars, codes), rows)
    added, ids = scope.added_tables("added", "added_ids", _longest_last(pieces.added))
    found, left = _added(scope, added, typed, chars, places, numbers)

    columns = "start", "class", "becomes"
    table = scope.range_table("tok_alphabet", "alphabet", pieces.alphabet.ranges, *columns)
    kind, becomes = (Step(codes, table[:, 0], table[:, column]) for column in (1, 2))
    of_added = where(ahead(left, -1) > 1, DROPPED, ADDED)
    kinds = scope.texts("kinds", where(left > 0, of_added, where(sizes > 0, kind, "")), rows)
    start = WORD_START if pieces.scores else ""  # Unigram starts a word there
    kept = 1 - CONTAINS(DROPPED + UNSUPPORTED, kinds)  # and not padding, which any text contains
    normal = REPT(where(left > 0, ADDED_SYMBOL + start, SUBSTITUTE(becomes, SAME, chars)), kept)
    refused = indicator(kinds.equals(UNSUPPORTED))
    if pieces.alphabet.accents:
        alone = scope.texts("alone", normal, rows)
        accented = _accented(scope, pieces, codes)
        unless_absorbed = where(filled(ahead(accented, -1, "")), "", alone)
        normal = where(filled(accented), accented, unless_absorbed)
        changed = (1 - EXACT(alone, chars)) * (1 - codes.equals(32))
        refused = refused + _doubtful_marks(kinds, sizes, filled(accented), changed)
    normal = scope.texts("normal", normal, rows)
    refused = scope.workings.numbers("refused", indicator(refused > 0), rows)
    lengths = scope.workings.numbers("normal_sizes", LEN(normal), rows)
    before = scope.workings.numbers("symbols_before", sum_above(lengths) + len(start), rows)

    too_long = (Total(lengths) + len(start) > size) + (LEN(typed) > Total(LEN(chars))) > 0
    culprit = Lookup(codes, Match(refused, 1, 0))
    limits: list[Check] = [
        (too_long, scope.message("too_many_characters", limit=scope.spec.max_bytes)),
        (Total(refused) > 0, scope.message("not_followed", code=culprit)),
    ]
    readable = scope.workings.numbers("within", within(limits))
    spans = [normal[at : at + _JOINED_AT_ONCE] for at in range(0, size, _JOINED_AT_ONCE)]
    parts = scope.workings.texts("normal_parts", below([*map(Join, spans)]))
    scope.extend(text, REPT(start & Join(parts) if start else Join(parts), readable))
    return Normalized(wide, found, ids, left, kinds, before, text, readable, limits)


def _added(
    scope: TextScope, tokens: Block, typed: Expr, chars: Block, places: list[Expr], numbers: Expr
) -> tuple[Block, Block]:
    """Find the added tokens. Returns `found` and `added_left` of `Normalized`."""
    initials = "".join(sorted({token[0] for token in tokens.value().flat}))
    searches = []
    for row, place in enumerate(places):
        may_start = filled(chars[row]) * CONTAINS(initials, chars[row])
        searches.append(IF(may_start, _longest_at(typed, place, tokens, numbers), 0))
    found = scope.workings.numbers("added_row", below(searches), chars.rows)
    return found, _left_of(scope, "added_left", found, tokens)


def _longest_last(ids: Mapping[str, int]) -> dict[str, int]:
    return {token: ids[token] for token in sorted(ids, key=len)}


def _longest_at(text: Expr, place: Operand, tokens: Block, numbers: Expr) -> Expr:
    """The last row, from 1, whose token stands at this place of the text; or 0."""
    is_here = EXACT(MID(text, place, LEN(tokens)), tokens)
    return row_max((is_here * numbers[1 : tokens.rows.size + 1]).T)


def _left_of(scope: TextScope, suffix: str, found: Block, tokens: Block) -> Block:
    """Add a block that counts down the characters of each of the tokens that were `found`."""
    left = scope.start(suffix, found.rows, style="integer")
    each = range(found.rows.size)
    count_down(scope, left, (IF(found[i] > 0, LEN(Lookup(tokens, found[i] - 1)), 0) for i in each))
    return left


def _accented(scope: TextScope, pieces: Pieces, codes: Block) -> Block:
    """What each character becomes together with the accent after it, or "" if they do not join."""
    entries = [(0, SAME), *sorted(pieces.alphabet.accents.items())]
    table = scope.range_table("tok_accents", "accents", entries, "pair", "becomes")
    keys = scope.workings.numbers("pair_keys", codes * PAIR + ahead(codes), codes.rows)
    nearest, text = (Step(keys, table[:, 0], table[:, column]) for column in (0, 1))
    return scope.texts("accented", where((keys > 0) * nearest.equals(keys), text, ""), codes.rows)


def _doubtful_marks(kinds: Expr, sizes: Expr, joins: Expr, changed: Expr) -> Expr:
    """Above 0 for a character whose combining marks may do more than add an accent to it.

    SentencePiece replaces a short run of a character and its marks as a whole, by the first
    entry of its table that the run starts with.
    """
    second, third = (ahead(kinds, rows, "").equals(MARK) for rows in (1, 2))
    doubt = changed + joins * (1 - kinds.equals(PART))
    doubt = doubt + third * (joins + (sizes + ahead(sizes) + ahead(sizes, 2) < SHORT))
    return second * (sizes + ahead(sizes) < SHORT) * doubt


@dataclass(frozen=True)
class WordSplit:
    """The normalized text with one symbol a row, [max_bytes, 1], and the word that each is in."""

    rows: Axis
    numbers: Expr  # 0, 1, 2, ... for these rows
    lengths: Block  # one row: 1, 2, 3, ... up to the longest token
    text: Block
    owners: Block  # the row of the typed character that each symbol came from
    roles: Block
    inside: Block  # 1 for a word's first symbol, 2 for its second, ...
    first: Block  # the row of the word's first symbol
    size: Block  # of the word
    searched: Block  # 1 in a word that is to be cut into pieces
    added_words: Block | None  # the id of the added word that starts here, if there are any such

    @property
    def is_added(self) -> Expr:
        return self.roles.equals(ADDED)


def _cut_words(scope: TextScope, pieces: Pieces, normal: Normalized, numbers: Expr) -> WordSplit:
    size = scope.max_bytes
    row = numbers[:size]
    bare = Axis("tok_symbol", size, first=0, real=f"{scope.side}_in_use")
    symbols = scope.texts("symbol", MID(normal.text, row + 1, 1), bare)
    rows = Axis("tok_symbol", size, symbols.name, real=bare.real)
    used = scope.workings.numbers("in_use", indicator(filled(symbols)), bare)
    # A ▁ belongs to the word behind it. Past a limit there is none, and LOOKUP finds no row for 0.
    blank = EXACT(symbols, WORD_START)
    at = row + blank + 1 - used if pieces.scores else row
    owners = scope.numbers("owners", used * last_of(at, normal.before, row), bare)
    kind = last_of(at, normal.before, normal.kinds)
    if pieces.scores:
        kind = where(blank, BLANK, where(kind.equals(ADDED), ADDED, PART))
    word_ids = word_left = None
    if pieces.words:
        word_ids, word_left = _added_words(scope, pieces, normal.text, bare, numbers)
        kind = where(word_left > 0, ADDED_WORD, kind)
    roles = scope.texts("roles", where(used > 0, kind, ""), bare)

    inside = scope.start("inside", bare, style="integer")
    above = scope.extend(inside, row[0] + 1)
    for number in range(1, size):
        goes_on = roles[number].equals(PART)
        if not pieces.scores:
            goes_on = goes_on * roles[number - 1].equals(PART)
        if word_left:
            goes_on = goes_on + (word_left[number - 1] > 1)
        above = scope.extend(inside, above * goes_on + 1)
    first = scope.workings.numbers("word_first", row + 1 - inside, bare)
    span = scope.numbers("word_size", last_of(first, first, inside), bare)
    in_word = span > 1 if pieces.scores else used * CONTAINS(PART + ALONE, roles)
    searched = scope.workings.numbers("searched", indicator(in_word), bare)
    is_added = roles.equals(ADDED) + (word_left > 0) if word_left else roles.equals(ADDED)
    shown = inside.equals(1) * (searched + is_added)
    scope.texts("words", MID(normal.text, row + 1, shown * span), bare)

    longest = Axis("tok_length", min(pieces.longest, size))
    lengths = scope.workings.table("lengths", range(1, longest.size + 1), ONE, longest, "integer")
    return WordSplit(
        rows, row, lengths, normal.text, owners, roles, inside, first, span, searched, word_ids
    )


def _added_words(
    scope: TextScope, pieces: Pieces, text: Expr, rows: Axis, numbers: Expr
) -> tuple[Block, Block]:
    """The id of the longest added word that starts in each row, and what is left of one taken."""
    words, ids = scope.added_tables("new_words", "new_word_ids", _longest_last(pieces.words))
    last = below([_longest_at(text, row + 1, words, numbers) for row in range(rows.size)])
    found = scope.workings.numbers("new_word_row", last, rows)
    starting = scope.workings.numbers("new_word", IF(found > 0, Lookup(ids, found - 1), ""), rows)
    return starting, _left_of(scope.workings, "new_word_left", found, words)


def _cut_wordpiece(scope: TextScope, pieces: Pieces, words: WordSplit, index: Block) -> Block:
    """1 for each symbol that begins a token. A word with a dead end is one unknown token."""
    scope = scope.on("tok_longest")
    rows = words.rows
    lengths = words.lengths
    taken = scope.start("taken", rows, style="integer")
    failed = scope.start("failed", rows, style="integer")
    longest = scope.workings.start("longest", rows, style="integer")
    left = scope.workings.start("piece_left", rows, style="integer")
    stuck = scope.workings.start("stuck", rows, style="integer")
    begins = scope.workings.start("begins", rows, style="integer")
    matches = scope.start("known_pieces", rows, lengths.cols)

    fits = (lengths <= words.size - words.inside + 1) * words.searched
    piece = MID(words.text, words.numbers + 1 + 0 * lengths, fits * lengths)
    prefix = REPT(CONTINUES, fits * (words.inside > 1))
    candidates, cells = add_candidates(scope, index, prefix & piece, rows)
    scope.extend(matches, where(is_listed(candidates, cells), candidates, ""))
    scope.extend(longest, row_max(filled(matches) * lengths))

    count_down(scope, left, (longest[row] for row in range(rows.size)))
    dead_end = words.searched * left.equals(0)
    above = scope.extend(stuck, dead_end[0])
    for row in range(1, rows.size):
        above = scope.extend(stuck, dead_end[row] + above * (words.inside[row] > 1))
    most = scope.workings.table("longest_word", [pieces.longest_word], style="integer")
    ends_stuck = last_of(words.first, words.first, stuck)  # at the word's last symbol
    scope.extend(failed, indicator(ends_stuck + (words.size > most) > 0))
    scope.extend(taken, (ahead(left, -1) <= 1) * (1 - failed) * longest)
    is_whole = failed + words.roles.equals(ADDED_WORD) if words.added_words else failed
    scope.extend(begins, (taken > 0) + is_whole * words.inside.equals(1) + words.is_added)
    return begins


def _cut_unigram(scope: TextScope, pieces: Pieces, words: WordSplit, index: Block) -> Block:
    """1 for each symbol that begins a token, by Viterbi's search and a walk back along its path."""
    rows = words.rows
    lengths = words.lengths
    by_id = Axis("vocabulary", len(pieces.scores), first=0)
    listed = scope.on("tok_index", "appendix").table("scores", pieces.scores, by_id, style="number")
    scope = scope.on("tok_scores")
    floor = scope.start("unknown_score", Axis("one", 1), style="number")
    scope.extend(floor, Lowest(listed) - _PENALTY)
    fits = (lengths <= words.inside) * words.searched
    ending_here = MID(words.text, words.numbers + 1 - fits * (lengths - 1), fits * lengths)
    candidates, cells = add_candidates(scope, index, ending_here, rows)
    scores = scope.start("piece_scores", rows, lengths.cols, "number")
    unlisted = where(fits * lengths.equals(1), floor, "")
    scope.extend(scores, score_of(candidates, cells, unlisted))

    scope = scope.on("tok_viterbi")
    piece = scope.start("path", rows)
    taken = scope.start("taken", rows, style="integer")
    last = scope.start("last_length", rows, style="integer")
    best = scope.start("best", rows, style="number")
    totals = scope.start("totals", rows, lengths.cols, "number")
    for row in range(rows.size):
        total = PLUS(scores[row], _before(words, best, row)) if row else scores[0]
        scope.extend(best, Highest(scope.extend(totals, total)))
    scope.extend(last, row_max(totals.equals(best) * lengths))  # the longest wins a tie

    back = scope.on("tok_path")
    stops = back.start("stops", Axis("tok_step", rows.size), style="integer")
    stop = scope.extend(stops, LEN(words.text))
    for _ in range(1, rows.size):
        stop = scope.extend(stops, IF(stop > 0, stop - MAX(Lookup(last, stop - 1), 1), 0))
    scope.extend(taken, (Match(stops, words.numbers + 1, -1) >= 0) * last)
    scope.extend(piece, MID(words.text, words.numbers + 2 - taken, taken))

    # Unknown pieces that follow each other are one token. So is the unknown token's own text.
    unknown_text = pieces.spelled[pieces.unknown]
    is_own = EXACT(piece, unknown_text)
    is_single = taken.equals(1) * scores[:, 0].equals(floor)
    unknown = back.numbers("no_piece", indicator(is_own + is_single > 0), rows)
    starts_unknown = unknown * taken.equals(1) + ahead(indicator(is_own), len(unknown_text) - 1) > 0
    goes_on = (words.inside > 1) * ((ahead(taken, -1) <= 0) + ahead(unknown, -1) * starts_unknown)
    return back.numbers("begins", words.searched * (1 - goes_on) + words.is_added, rows)


def _before(words: WordSplit, best: Block, row: int) -> Expr:
    """For each length, the best score of the word up to the piece that ends in this row."""
    above = slice(max(row - words.lengths.cols.size, 0), row)
    ends = row - words.lengths
    if above.start == 0:
        ends = ends * (words.lengths <= row)
    earlier = Step(ends, words.numbers[above], best[above]) if row > 1 else best[0]
    return (words.lengths < words.inside[row]) * earlier


def _list_tokens(
    scope: TextScope,
    pieces: Pieces,
    normal: Normalized,
    words: WordSplit,
    begins: Block,
    index: Block,
) -> Listed:
    so_far = scope.workings.numbers("tokens_so_far", running_sum(begins), words.rows)
    count = scope.numbers("piece_total", Total(begins))
    rows = Axis("token", scope.max_tokens, first=0, real=f"{scope.side}_width")
    number = Index(rows)
    first = scope.workings.numbers("piece_first", Match(so_far, number + 1, 0), rows)
    word_end = Lookup(words.first, first) + Lookup(words.size, first)
    stop = MIN(last_of(number + 1, so_far, words.numbers) + 1, word_end)
    width = scope.numbers("width", IF(number < count, stop - first, 0), rows)
    continues = scope.numbers("goes_on", (width > 0) * (Lookup(words.inside, first) > 1), rows)
    spelled = MID(words.text, first + 1, width)
    if not pieces.scores:
        spelled = REPT(CONTINUES, continues) & spelled
    spelled = scope.texts("piece", spelled, rows)

    starts = scope.numbers("piece_starts", IF(width > 0, Lookup(words.owners, first), 0), rows)
    last = Lookup(words.owners, first + width - 1)
    end = last + MAX(Lookup(normal.added_left, last), 1)
    ends = scope.numbers("piece_ends", IF(width > 0, end, 0), rows)
    buckets = scope.workings.numbers("buckets", bucket_of(spelled, index.rows.size), rows)
    unknown = scope.workings.table("unknown_id", [pieces.unknown], style="integer")
    added = Lookup(normal.added_ids, Lookup(normal.found, starts) - 1)
    is_added = Lookup(words.roles, first).equals(ADDED)
    found = IF(is_added, added, rank_of(spelled, buckets, index, unknown))
    if words.added_words:
        is_word = Lookup(words.roles, first).equals(ADDED_WORD)
        found = IF(is_word, Lookup(words.added_words, first), found)
    ids = IF(width > 0, found, "")
    return Listed(count, scope.numbers("piece_ids", ids, rows), starts, ends, continues)
