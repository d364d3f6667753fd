"""What the formulas of every tokenizer share: the scope that adds their blocks, and helpers."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from xlsxformer.address import Address
from xlsxformer.features.tokens.tokenizers import Tokenizer
from xlsxformer.features.tokens.tokenizers.base import MARKS, OPEN
from xlsxformer.features.tokens.tokenizers.plain import WHITE_SPACE
from xlsxformer.graph.blocks import FRONT, Block, Caption, Graph, Role, Stage, Style
from xlsxformer.graph.expr import ONE, Axis, Expr, Operand, as_expr, below, broadcast
from xlsxformer.graph.functions import IF, indicator
from xlsxformer.graph.lookups import Index, Match, Step
from xlsxformer.graph.reductions import Total
from xlsxformer.graph.scope import Scope
from xlsxformer.graph.text import (
    CONTAINS,
    EXACT,
    LEFT,
    LEN,
    MID,
    RIGHT,
    SUBSTITUTE,
    TYPED,
    character,
    filled,
    where,
)
from xlsxformer.model.status import Check, first_of
from xlsxformer.texts import text
from xlsxformer.transformer.spec import Spec

Side = Literal["tok", "tgt", "other"]  # the text, the target, and a second text
NO_ID = "?"
HALF_A_CELL = 16_000  # characters; far past `max_bytes`
_KEYS = {"tok": "text", "tgt": "target", "other": "other_text"}  # the spec's keys
# These blocks explain a step, or serve only some models. No formula need read them.
_VIEWS = {"fits", "rule", "pieces", "part_of", "back_text", "added_ids", "unknown"}
_VIEWS |= {"words", "segments", "in_second", "starts", "ends", "continues"}
_VIEWS |= {"piece_tokens", "leading_space"}
_TOKENS = Stage("tokens", "tokens")


@dataclass(frozen=True)
class Spans:
    """Where each token stands in what was typed. Special tokens and padding have 0 to 0."""

    starts: Block  # how many characters of its text stand before it. An emoji is one,
    # and in byte-pair encoding so is an added token.
    ends: Block
    continues: Block  # 1 if it is not the first of its word
    special: Block  # 1 if the template put it there
    second: Block  # 1 in the second text of a pair, and in the special tokens after it
    # What was typed from the token in one row to that in another, both included. MID with the
    # numbers above would slip where an engine counts an emoji as two.
    excerpt: Callable[[Expr, Expr], Expr]


@dataclass(frozen=True)
class Tokens:
    """A tokenized text. `rows`, `labels` and `segments` are [max_tokens, 1], the rest one cell."""

    count: Block  # also past `max_tokens`; 0 for a text that could not be read at all
    rows: Block  # always a row of the embedding; 0 for padding
    labels: Block  # "" for padding
    problem: Block  # "", or what is wrong and what to do. An empty text is no problem here.
    fits: Block  # 0 past a limit, else 1
    segments: Block | None = None  # token type ids; only where there is a template
    spans: Spans | None = None  # likewise


@dataclass(frozen=True)
class TextScope:
    """Adds the blocks that tokenize one input text to a stage. Their names start with `side`."""

    graph: Graph
    spec: Spec
    side: Side
    stage: Stage = _TOKENS
    paired: bool = False  # the second text is read with it

    @property
    def cell(self) -> str:
        return f"in_{_KEYS[self.side]}"

    @property
    def text(self) -> str:
        return str(getattr(self.spec, _KEYS[self.side]))

    @property
    def max_tokens(self) -> int:
        """The room for tokens. A text has more than a target, for what is put around it."""
        return self.spec.max_tokens if self.side == "tgt" else self.spec.text_rows

    @property
    def max_bytes(self) -> int:
        return self.spec.max_bytes if self.side == "tgt" else self.spec.text_bytes

    @property
    def slots(self) -> Axis:
        return Axis("token", self.max_tokens, first=0)

    def typed(self) -> Expr:
        """Add the input cell, and return what is typed in it as a text."""
        inputs = Scope(self.graph, FRONT, Address(aspect="in"))
        return TYPED(inputs.constant(_KEYS[self.side], [self.text], kind=self.cell, style="text"))

    def with_seams(self, typed: Expr) -> Expr:
        """The typed text between those bits of a template that may share a token with it."""
        before, after = ("", "") if self.side == "tgt" else self.spec.seams
        typed = MID(typed, 1, HALF_A_CELL) if before or after else typed
        typed = literal_text(before) & typed if before else typed
        return typed & literal_text(after) if after else typed

    def on(self, kind: str, stack: str = "tokens") -> "TextScope":
        return replace(self, stage=Stage(kind, stack))

    @property
    def workings(self) -> "TextScope":
        """This scope on the sheet for the tokenizer's helper columns."""
        if self.spec.tokenizer == "bpe":
            return self.on("tok_lookups")
        return self.on("tok_search", "appendix")

    def vocabulary(self, tokenizer: Tokenizer) -> Block:
        rows = Axis("vocabulary", len(tokenizer.vocabulary), first=0)
        return self.on("vocabulary").table("vocab", tokenizer.vocabulary, rows)

    def columns(self, *names: str) -> Axis:
        labels = tuple(text(self.spec.lang, f"tok_column.{name}") for name in names)
        return Axis("tok_column", len(names), labels)

    def start(self, suffix: str, rows: Axis, cols: Axis = ONE, style: Style = "text") -> Block:
        """Add an empty block. `extend` gives it formulas, which may read its rows above."""
        caption = Caption(f"tok_{suffix}", "", style, {"cell": self.cell}, view=suffix in _VIEWS)
        return self.graph.add(Block(Address(suffix, self.side), rows, cols, self.stage, caption))

    def extend(self, block: Block, expr: Expr) -> Expr:
        return self.graph.extend(block, expr)

    def texts(self, suffix: str, expr: Expr, rows: Axis | None = None, cols: Axis = ONE) -> Block:
        block = self.start(suffix, rows or expr.rows, cols)
        self.graph.extend(block, expr)
        return block

    def numbers(self, suffix: str, expr: Expr, rows: Axis | None = None, cols: Axis = ONE) -> Block:
        block = self.start(suffix, rows or expr.rows, cols, "integer")
        self.graph.extend(block, expr)
        return block

    def table(
        self,
        suffix: str,
        cells: ArrayLike,
        rows: Axis = ONE,
        cols: Axis = ONE,
        style: Style = "text",
        role: Role = "table",
    ) -> Block:
        """Add a block of constants, or return the first text's if it holds the same."""
        array = np.array(cells, object).reshape(rows.size, cols.size)
        shared = self.graph.blocks.get(f"tok_{suffix}")
        if role == "table" and shared and np.array_equal(shared.value(), array):
            return shared
        scope = Scope(self.graph, self.stage, Address("", self.side))
        caption: dict[str, Any] = {"kind": f"tok_{suffix}", "style": style, "cell": self.cell}
        return scope.constant(
            suffix, cells, rows, cols, role=role, view=suffix in _VIEWS, **caption
        )

    def range_table(self, stage: str, suffix: str, entries: Sequence[Any], *columns: str) -> Block:
        """Add a table for `Step` to the appendix. Each row starts with its range's first key."""
        rows = Axis("tok_range", len(entries))
        cells = np.array(entries, object)
        return self.on(stage, "appendix").table(suffix, cells, rows, self.columns(*columns))

    def added_tables(self, name: str, ids_name: str, ids: Mapping[str, int]) -> tuple[Block, Block]:
        """Add a table of the tokens that were added to a vocabulary, and one of their ids."""
        appendix = self.on("tok_added", "appendix")
        rows = Axis("tok_added", len(ids))
        tokens = appendix.table(name, [*ids], rows)
        return tokens, appendix.table(ids_name, [*ids.values()], rows, style="integer")

    def message(self, key: str, **values: Expr | int | str) -> Expr:
        """The formula for the message `tok_problem.KEY`, with the values joined into it."""
        holes = {name: f"\0{name}\0" if isinstance(x, Expr) else x for name, x in values.items()}
        cell = f"{self.cell} + in_other_text" if self.paired else self.cell
        sentence = text(self.spec.lang, f"tok_problem.{key}", cell=cell, **holes)
        first, *rest = sentence.split("\0")
        joined = as_expr(first)
        for name, words in zip(rest[::2], rest[1::2], strict=True):
            joined = joined & values[name] & words
        return joined

    def conclude(
        self,
        count: Block,
        rows: Block,
        labels: Block,
        limits: Sequence[Check] = (),
        others: Sequence[Check] = (),
    ) -> Tokens:
        """Add the blocks `fits` and `problem`. The limit of `max_tokens` joins the `limits`."""
        limits = [*limits, self._too_long(count)]
        if self.side != "tgt":
            limits += self._library_limits(labels)
        fits = self.numbers("fits", within(limits))
        problem = self.texts("problem", first_of([*limits, *others], ""))
        return Tokens(count, rows, labels, problem, fits)

    def _too_long(self, count: Block) -> Check:
        """Where the library cuts a text no later than the room ends, more room is no remedy."""
        longest = self.spec.longest_text
        if 0 < longest <= self.max_tokens:
            return count > longest, self.message("cut", limit=longest)
        spare = self.max_tokens - self.spec.max_tokens
        own = count - spare if spare else count
        message = self.message("too_long", count=own, limit=self.spec.max_tokens)
        return count > self.max_tokens, message

    def _library_limits(self, labels: Block) -> list[Check]:
        """The texts that the checkpoint's library would trim or number in its own way."""
        spec = self.spec
        limits: list[Check] = []
        if spec.trims_text:
            typed = self.typed()
            blanks = literal_text("".join(WHITE_SPACE))
            ends = CONTAINS(blanks, LEFT(typed, 1)) + CONTAINS(blanks, RIGHT(typed, 1))
            limits.append((filled(typed) * ends > 0, self.message("untrimmed")))
        if spec.refused_token:
            is_there = Total(indicator(EXACT(labels, spec.refused_token))) > 0
            limits.append((is_there, self.message("refused_token", token=spec.refused_token)))
        return limits


def literal_text(text: str) -> Expr:
    """A text as a formula can hold it: in short pieces, with each control character by its code."""
    parts = re.findall(r"(?s)[!-~]{1,200}|.", text)
    return reduce(and_, (character(part) for part in parts))


def vocabulary(graph: Graph, spec: Spec, tokenizer: Tokenizer, side: Side) -> Block:
    """The token of each row of the embedding, added if it is not there yet."""
    return TextScope(graph, spec, side).vocabulary(tokenizer)


def within(limits: Sequence[Check]) -> Expr:
    """1 if none of the limits is exceeded, else 0."""
    return first_of([(exceeded, 0) for exceeded, _ in limits], 1)


def check_ids(scope: TextScope, ids: Block, checked: Expr, count: Expr) -> Check:
    """Add the block `wrong`, which marks an invalid id and a blank among the first `count`."""
    gap = (Index(ids.rows) < count) * (1 - filled(checked))
    wrong = scope.numbers("wrong", EXACT(checked, NO_ID) + gap)
    return Total(wrong) > 0, scope.message("no_id", ids=ids.name, row=Match(wrong, 1, 0))


def or_zero(ids: Expr) -> Expr:
    """Ids, with 0 for padding and for `NO_ID`."""
    return where(filled(ids) * (1 - EXACT(ids, NO_ID)), ids, 0)


def place_after(chars: Expr, row: int) -> Expr:
    """Where in a text the character of this row starts, however the engine counts an emoji."""
    return Total(LEN(chars[:row])) + 1 if row else as_expr(1)


def running_sum(column: Expr) -> Expr:
    return below([Total(column[: row + 1]) for row in range(column.rows.size)])


def sum_above(column: Expr) -> Expr:
    return running_sum(column) - column


def last_of(keys: Expr, edges: Expr, results: Expr) -> Expr:
    """A `Step` that takes the last of equal whole edges. `formulas` would take the first."""
    return Step(keys + 0.5, edges, results)


def resized(column: Expr, size: int, padding: Operand, skip: int = 0) -> Expr:
    """`size` rows of a column, from row `skip` on, with padding outside the column."""
    rows = range(column.rows.size)
    above = min(max(-skip, 0), size)
    kept = rows[max(skip, 0) : max(skip + size, 0)]
    parts = [
        broadcast(as_expr(padding), Axis("one", above), ONE),
        column[kept.start : kept.stop],
        broadcast(as_expr(padding), Axis("one", size - above - len(kept)), ONE),
    ]
    return below([part for part in parts if part.rows.size])


def ahead(column: Expr, rows: int = 1, padding: Operand = 0) -> Expr:
    """The column shifted up, so that each row holds the cell `rows` below. Negative shifts down."""
    return resized(column, column.rows.size, padding, rows)


def utf8_sizes(chars: Expr, codes: Expr) -> Expr:
    return filled(chars) + (codes > 0x7F) + (codes > 0x7FF) + (codes > 0xFFFF)


def count_down(scope: TextScope, left: Block, lengths: Iterable[Expr]) -> None:
    """Cut rows into pieces, given the length of a piece that would start in each row.

    `left` gets the rows that remain of the current piece: 3, 2, 1, 2, 1 for pieces of 3 and 2.
    """
    above = None
    for length in lengths:
        above = scope.extend(left, IF(above > 1, above - 1, length) if above else length)


def marked(texts: Expr) -> Expr:
    """Texts with visible marks, such as ␣, in place of white space."""
    for blank, mark in MARKS.items():
        texts = SUBSTITUTE(texts, character(blank), mark)
    return texts


def unmarked(labels: Expr, blanks: Iterable[str] = MARKS) -> Expr:
    for blank in blanks:
        labels = SUBSTITUTE(labels, MARKS[blank], character(blank))
    return labels


def lists_bytes(labels: Expr) -> Expr:
    """Whether each label is in hexadecimal, as ‹E9 BA› is."""
    return EXACT(LEFT(labels, 1), OPEN)
