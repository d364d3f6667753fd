"""The first steps of byte-pair encoding: a text's characters, and its split into pre-tokens.

No merge crosses the border of a pre-token. The rule for the split is a regular expression, and each
of its alternatives gets a column that says how many characters it would match from each row on.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from xlsxformer.features.tokens.model.common import (
    TextScope,
    ahead,
    count_down,
    literal_text,
    marked,
    place_after,
    unmarked,
    utf8_sizes,
)
from xlsxformer.features.tokens.tokenizers import rules
from xlsxformer.features.tokens.tokenizers.base import Merges, label
from xlsxformer.features.tokens.tokenizers.rules import (
    ADDED,
    DIGIT,
    LETTER,
    OTHER,
    SPACE,
    UNSUPPORTED,
    character_classes,
)
from xlsxformer.graph.blocks import Block
from xlsxformer.graph.expr import Axis, Expr, as_expr, below, beside
from xlsxformer.graph.functions import IF, indicator, row_max
from xlsxformer.graph.lookups import Index, Lookup, Match, Step
from xlsxformer.graph.reductions import Total
from xlsxformer.graph.text import CHARACTER_AT, CODE_POINT, CONTAINS, EXACT, LEN, MID, filled, where
from xlsxformer.model.status import Check


@dataclass(frozen=True)
class Characters:
    """A text with one character a row: [max_bytes, 1]."""

    rows: Axis
    whole: Block  # the text in one cell
    chars: Block
    shown: Block  # with marks for white space
    places: Block  # 1, 2, 3, ...
    codes: Block
    classes: Block
    sizes: Block  # in UTF-8 bytes; 1 for an added token, 0 for padding
    limits: list[Check]

    def place(self, offsets: Expr) -> Expr:
        """The position that MID needs for the character in each of these rows, from 0."""
        each = range(offsets.rows.size)
        return below([Total(LEN(self.chars) * (self.places <= offsets[i])) + 1 for i in each])

    def are(self, name: str) -> Expr:
        return self.classes.equals(name)


def read_characters(scope: TextScope, merges: Merges, typed: Expr) -> Characters:
    size = scope.max_bytes  # no text has more characters than bytes
    text = scope.texts("text", typed)
    chars, added = _cut(scope, merges, text, Axis("tok_character", size))
    shown = scope.texts("shown", marked(chars))
    rows = Axis("tok_character", size, shown.name, real=f"{scope.side}_sizes")
    codes = scope.numbers("codes", filled(chars) * CODE_POINT(chars), rows)

    entries = [*zip(*character_classes(merges.unsupported), strict=True)]
    ranges = scope.range_table("tok_classes", "ranges", entries, "start", "class")
    found = where(filled(chars), Step(codes, ranges[:, 0], ranges[:, 1]), "")
    classes = scope.texts("classes", where(added > 0, ADDED, found) if added else found, rows)
    sizes = scope.numbers("sizes", utf8_sizes(chars, codes), rows)
    appendix = scope.on("tok_rule", "appendix")
    places = appendix.table("places", range(1, size + 1), chars.rows, style="integer")

    unsupported = indicator(classes.equals(UNSUPPORTED))
    too_long = (Total(sizes) > size) + (LEN(text) > Total(LEN(chars))) > 0
    culprit = Lookup(codes, Match(unsupported, 1, 0))
    limits: list[Check] = [
        (too_long, scope.message("too_many_bytes", limit=scope.spec.max_bytes)),
        (Total(unsupported) > 0, scope.message("unsupported", code=culprit)),
    ]
    if merges.stripping or (merges.leading_space and merges.added):
        doubts = scope.numbers("loose_space", _loose_space(merges, shown, codes, classes), rows)
        limits.append((Total(doubts) > 0, scope.message("loose_space")))
    return Characters(rows, text, chars, shown, places, codes, classes, sizes, limits)


def _loose_space(merges: Merges, shown: Expr, codes: Expr, classes: Expr) -> Expr:
    """1 where the library would take white space from before an added token, or put it behind."""
    following = ahead(classes, 1, "")
    before_added = classes.equals(SPACE) * following.equals(ADDED)
    if merges.leading_space:
        unspaced = filled(following) * (1 - following.equals(ADDED)) * (1 - ahead(codes).equals(32))
        return before_added + classes.equals(ADDED) * unspaced
    takers = " ".join(label(token.encode()) for token in merges.stripping)
    return before_added * CONTAINS(literal_text(f" {takers} "), " " & ahead(shown, 1, "") & " ")


def _cut(scope: TextScope, merges: Merges, text: Expr, rows: Axis) -> tuple[Block, Block | None]:
    """The characters, and the length of the added token in each row. Such a token takes one row."""
    chars = scope.start("chars", rows)
    if not merges.added:
        for row in range(rows.size):
            scope.extend(chars, CHARACTER_AT(text, place_after(chars, row)))
        return chars, None

    ids = {label(token.encode()): id_ for token, id_ in merges.added.items()}
    tokens, _ = scope.added_tables("added", "added_ids", ids)
    lengths = scope.start("added_length", rows, style="integer")
    for row in range(rows.size):
        place = place_after(chars, row)
        is_here = EXACT(MID(text, place, LEN(tokens)), unmarked(tokens, " "))
        length = scope.extend(lengths, row_max((is_here * LEN(tokens)).T))
        scope.extend(chars, IF(length > 0, MID(text, place, length), CHARACTER_AT(text, place)))
    return chars, lengths


def split(scope: TextScope, rule: rules.Rule, text: Characters) -> tuple[Block, list[Check]]:
    """For each row, how many characters remain of its pre-token; and the limit on their bytes."""
    names = scope.columns(*(alternative.name for alternative in rule))
    patterns = [alternative.pattern for alternative in rule]
    scope.on("tok_rule", "appendix").table("rule", patterns, names)
    pieces = scope.start("pieces", text.rows)
    left = scope.start("left", text.rows, style="integer")
    first = scope.start("first_match", text.rows, style="integer")
    matches = scope.start("matches", text.rows, names, "integer")
    runs = _Runs(scope, text)
    scope.extend(matches, beside([_LENGTHS[alternative](runs) for alternative in rule]))

    length = indicator(filled(text.classes))  # what no alternative matches stands alone
    for column in reversed(range(names.size)):
        length = where(matches[:, column] > 0, matches[:, column], length)
    scope.extend(first, length)
    count_down(scope, left, (first[row] for row in range(text.rows.size)))

    def total(column: Expr, row: int) -> Expr:
        """The sum over the rest of this row's pre-token."""
        return Total(column[row:] * (text.places[row:] <= left[row] + row))

    rows = range(text.rows.size)
    starts = ahead(left, -1) <= 1
    lengths = [total(LEN(text.chars), row) for row in rows]
    texts = [MID(text.whole, place_after(text.chars, row), lengths[row]) for row in rows]
    scope.extend(pieces, where(starts, marked(below(texts)), ""))
    most = scope.spec.max_piece_bytes
    if most >= scope.max_bytes:
        return left, []
    sizes = below([total(text.sizes, row) for row in rows])
    sizes = scope.numbers("piece_sizes", starts * sizes, text.rows)
    return left, [(row_max(sizes.T) > most, scope.message("long_piece", limit=most))]


class _Runs:
    """Facts about runs of characters of one class. Each block is added when it is first needed."""

    def __init__(self, scope: TextScope, text: Characters) -> None:
        self.scope = scope
        self.text = text

    @cached_property
    def length(self) -> Block:
        """How many characters of one class follow each other from here on."""
        classes = self.text.classes
        size = self.text.rows.size
        differs = [1 - classes[row:].equals(classes[row]) for row in range(size - 1)]
        ends = [Match(column, 1, size - row) for row, column in enumerate(differs)]
        lengths = filled(classes) * below([*ends, as_expr(1)])
        return self.scope.numbers("runs", lengths, self.text.rows)

    @cached_property
    def follower(self) -> Block:
        """The class of the character after the run."""
        after = Index(self.text.rows) + self.length
        found = IF(after < self.text.rows.size, Lookup(self.text.classes, after), "")
        return self.scope.texts("follower", found, self.text.rows)

    @cached_property
    def breaks(self) -> Block:
        codes = self.text.codes
        return self.scope.numbers("breaks", codes.equals(10) + codes.equals(13), self.text.rows)

    @cached_property
    def with_breaks(self) -> Block:
        """The length of the run, and of the line breaks directly after it."""
        size = self.text.rows.size
        ends = [
            Match((self.text.places > self.length[row] + row) * (1 - self.breaks), 1, size) - row
            for row in range(size)
        ]
        return self.scope.numbers("with_breaks", self.text.are(OTHER) * below(ends), self.text.rows)

    def of(self, name: str) -> Expr:
        return self.text.are(name) * self.length

    def prefixed(self, name: str, prefix: Expr | None = None, length: Expr | None = None) -> Expr:
        """A run of a class, behind one optional character: a space, unless given."""
        prefix = prefix or self.text.are(SPACE) * self.text.codes.equals(32)
        length = length or self.length
        behind = prefix * ahead(self.text.classes, 1, "").equals(name)
        return self.text.are(name) * length + behind * (ahead(length) + 1)

    @property
    def ends_text(self) -> Expr:
        """Whether the run is the last of the text, or the last before an added token."""
        return 1 - CONTAINS(f"-{LETTER}-{DIGIT}-{SPACE}-{OTHER}-", "-" & self.follower & "-")


def _contraction(runs: _Runs, single: str, double: str) -> Expr:
    second = ahead(runs.text.shown, 1, "")
    third = ahead(runs.text.shown, 2, "")
    is_two = CONTAINS(f" {single} ", " " & second & " ")
    is_three = CONTAINS(f" {double} ", " " & second & third & " ")
    letters = ahead(runs.of(LETTER))
    apostrophe = runs.text.codes.equals(39) * runs.text.are(OTHER)
    return apostrophe * (2 * is_two * (letters > 0) + 3 * is_three * (letters > 1))


def _lines(runs: _Runs) -> Expr:
    """White space up to its last line break."""
    lengths = []
    for row in range(runs.text.rows.size):
        steps = runs.text.places[row:] - row
        lengths.append(row_max((runs.breaks[row:] * (steps <= runs.length[row]) * steps).T))
    return runs.text.are(SPACE) * below(lengths)


# For each alternative of a rule, the length of its match from every row on.
_LENGTHS: dict[rules.Alternative, Callable[[_Runs], Expr]] = {
    rules.CONTRACTION: lambda runs: _contraction(runs, "s d m t", "ll ve re"),
    # Unicode folds the long s to s.
    rules.CONTRACTION_IN_ANY_CASE: lambda runs: _contraction(
        runs, "s S ſ d D m M t T", "ll lL Ll LL ve vE Ve VE re rE Re RE"
    ),
    rules.WORD: lambda runs: runs.prefixed(LETTER),
    rules.WORD_WITH_ANY_PREFIX: lambda runs: runs.prefixed(
        LETTER, prefix=runs.text.are(OTHER) + runs.text.are(SPACE) - runs.breaks
    ),
    rules.NUMBER: lambda runs: runs.prefixed(DIGIT),
    rules.THREE_DIGITS: lambda runs: runs.text.are(DIGIT) * where(runs.length > 3, 3, runs.length),
    rules.ONE_DIGIT: lambda runs: indicator(runs.text.are(DIGIT)),
    rules.SYMBOLS: lambda runs: runs.prefixed(OTHER),
    rules.SYMBOLS_AND_BREAKS: lambda runs: runs.prefixed(OTHER, length=runs.with_breaks),
    rules.FINAL_SPACES: lambda runs: runs.of(SPACE) * runs.ends_text,
    rules.SPACES_BEFORE_DIGIT: lambda runs: runs.of(SPACE) * runs.follower.equals(DIGIT),
    rules.LINES: _lines,
    rules.SPACES_BUT_ONE: lambda runs: runs.text.are(SPACE) * (runs.length - 1 + runs.ends_text),
    rules.ONE_SPACE: lambda runs: indicator(runs.text.are(SPACE)),
}
