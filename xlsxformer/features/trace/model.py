"""Trace one number: one attention weight, worked out again from its query and its key."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from xlsxformer.address import Address
from xlsxformer.graph.blocks import Block, Caption, OneOf, Stage, Style, blocks_in, is_large
from xlsxformer.graph.evaluate import needed, run
from xlsxformer.graph.expr import ONE, Array, Axis, Expr, as_expr, below, beside
from xlsxformer.graph.functions import EXP, IF, MIN, MOD, TANH, indicator
from xlsxformer.graph.lookups import Find, Lookup, Pick
from xlsxformer.graph.reductions import Total, row_sum
from xlsxformer.graph.text import FIRST_WORD, filled
from xlsxformer.texts import text
from xlsxformer.transformer.model.attention import Attention, Head, KVCache, divisor, scoring_weight
from xlsxformer.transformer.model.main import MainRun
from xlsxformer.transformer.model.scope import LayerScope
from xlsxformer.transformer.model.sequences import Sequence

STEPS = Stage("trace", "explore")
TABLES = Stage("trace_tables", "explore")


class Choice(NamedTuple):
    """What the four drop-downs hold, each as an index from 0."""

    attention: Expr
    head: Expr
    query: Expr
    key: Expr
    positions: Expr


class Tables:
    """Fetches numbers from the chosen head.

    CHOOSE takes 254 arguments, and a real model has more heads than that. So one formula for each
    head fetches the chosen token's row into a table, in which the trace looks up its head's line.
    """

    def __init__(self, scope: LayerScope, choice: Choice, attentions: list[Attention]) -> None:
        self.scope = scope.section("trace", TABLES)
        self.choice = choice
        self.attentions = attentions
        self.heads = [head for attention in attentions for head in attention.heads]
        self.positions = choice.positions.rows
        line = choice.attention * scope.spec.heads + choice.head
        self.line = add(self.scope, "line", "", line, "integer")
        self.query = self._one_hot("query_pick", choice.query)
        self.key = self._one_hot("key_pick", choice.key)

    def of_query(self, table: str, part: Callable[[Head], Expr]) -> Expr:
        """The query's row of one of its head's blocks."""
        return self._fetch(table, "head", [_row(self.query, part(x)) for x in self.heads])

    def of_key(self, table: str, part: Callable[[KVCache], Expr]) -> Expr:
        return self._fetch(table, "head", [_row(self.key, part(x.cached)) for x in self.heads])

    def over_keys(self, table: str, part: Callable[[Head], Expr]) -> Expr:
        """The query's row of a block with a column for each key. Zeros fill a short one up."""
        lines = []
        for head in self.heads:
            row = _row(self.query, part(head))
            is_short = row.cols.size < self.positions.size
            lines.append(beside([row, 0 * self.key[:, row.cols.size :]]) if is_short else row)
        return self._fetch(table, "head", lines, self.positions)

    def bias(self) -> Expr:
        """The relative position's bias, which is 0 in cross-attention."""
        lines = [self._cell(x.bias) if x.bias else 0 * self.key[:, 0] for x in self.heads]
        return self._fetch("bias", "head", lines)

    def mask(self) -> Expr:
        """A mask that hides only padding has one row, which serves every query."""
        masks = [attention.context.mask for attention in self.attentions]
        lines = [self._cell(x) if x.rows.size > 1 else _row(self.key, x.T) for x in masks]
        return self._fetch("mask", "attention", lines, style="masked")

    def weights(self, *parts: str) -> Expr:
        """Columns of weights that the heads share, laid end to end in one row."""
        spec = self.scope.spec
        lines = []
        for place in spec.attentions:
            at = replace(self.scope, address=place)
            lines.append(beside([scoring_weight(at, spec.scoring, part).T for part in parts]))
        return self._fetch("w", "attention", lines)

    def _one_hot(self, part: str, position: Expr) -> Expr:
        row = indicator(self.choice.positions.T.equals(position))
        return self.scope.named_block(part, "", row, style="integer", rows=ONE, cols=self.positions)

    def _cell(self, block: Expr) -> Expr:
        return _row(self.key, _row(self.query, block).T)

    def _fetch(
        self,
        name: str,
        by: str,
        lines: list[Expr],
        cols: Axis | None = None,
        style: Style = "number",
    ) -> Expr:
        """Add a table with a line for each "head" or each "attention". Returns the chosen line."""
        rows = Axis(by, len(lines), first=0)
        cols = cols or along(lines[0])
        table = self.scope.named_block(
            f"all_{name}", "", below(lines), style=style, rows=rows, cols=cols
        )
        return Lookup(table, self.line if by == "head" else self.choice.attention)


def after_forward(main: MainRun) -> None:
    attentions = list(main.teacher_forced.attentions.values())
    if not attentions:
        return
    choice = choose(main, attentions[0].heads[0].softmax.weights)
    tables = Tables(main.scope, choice, attentions)
    scope = main.scope.section("trace", STEPS)
    score = add(scope, "score", "S", row_sum(_products(scope, tables)))
    by = add(scope, "divisor", "d", divisor(scope, "attn", scope.spec.head_size))
    total = add(scope, "scaled", "S′ = S / d", score / by)
    equation = "S″ = S′ + M"
    if scope.spec.positions == "relative":
        total = total + add(scope, "bias", "B", tables.bias())
        equation = "S″ = S′ + B + M"
    mask = add(scope, "mask", "M", tables.mask(), "masked")
    masked = add(scope, "masked", equation, total + mask, "masked")
    largest = add(scope, "max", "m", tables.of_query("max", lambda head: head.softmax.largest))
    exp = add(scope, "exp", "e = exp(S″ − m)", EXP(masked - largest))

    keys = Axis("key", tables.positions.size, "trace_key_list")
    exps = tables.over_keys("exp", lambda head: head.softmax.exp)
    exps = scope.named_block("exps", "e", exps, rows=ONE, cols=keys, view=True)
    row = tables.over_keys("pattern", lambda head: head.softmax.weights)
    weights = scope.named_block("weights", "α", row, style="heat", rows=ONE, cols=keys, view=True)
    row_total = add(scope, "sum", "s = Σ e", row_sum(exps))
    add(scope, "weight", "α = e / s", exp / row_total)
    add(scope, "cell", "α", Pick(weights, choice.key))


def _products(scope: LayerScope, tables: Tables) -> Expr:
    """Show the two rows whose dot product is the score, and return their products."""

    def show(suffix: str, kind: str, symbol: str, row: Expr) -> Expr:
        return scope.block(suffix, symbol, row, kind=f"trace_{kind}", cols=along(row), view=True)

    scoring = scope.spec.scoring
    turn = "_turned" if scope.spec.positions == "rotary" else ""
    q = tables.of_query("q", lambda head: head.q if scoring == "concat" else head.prepared)
    k = tables.of_key("k", lambda cached: cached.k if scoring == "concat" else cached.prepared)
    match scoring:
        case "dot":
            left = show("q", f"q{turn}", "q", q)
            right = show("k", f"k{turn}", "k", k)
        case "bilinear":
            left = show("q", "projected_q", "q_a = q·W_a", q)
            right = show("k", f"k{turn}", "k", k)
        case "concat":
            left = show("pair", "joined", "[q ; k]", beside([q, k]))
            right = show("w", "w", "[W_a ; W_b]", tables.weights("score_q", "score_k"))
        case "additive":
            a = show("q", "projected_q", "q_a = q·W_a", q)
            b = show("k", "projected_k", "k_b = k·W_b", k)
            left = show("pair", "squashed", "tanh(q_a + k_b)", TANH(a + b))
            right = show("w", "w", "W_c", tables.weights("score_v"))
    return show("products", "products", "", left * right)


def add(scope: LayerScope, part: str, equation: str, expr: Expr, style: Style = "number") -> Expr:
    """Show a single cell."""
    view = scope.stage == STEPS
    return scope.named_block(part, equation, expr, style=style, rows=ONE, cols=ONE, view=view)


def choose(main: MainRun, first_pattern: Expr) -> Choice:
    """Add the drop-downs. Whatever they hold, they choose a real head and two real tokens."""
    scope = main.scope
    spec = scope.spec
    tables = scope.section("trace", TABLES)

    def place(cell: Block, entries: Expr, typed: Expr) -> Expr:
        """LibreOffice's EXACT finds no number in an array, so the entries are made texts."""
        main.faults[cell] = indicator(Find(entries & "", typed, -1) < 0)
        return Find(entries & "", typed, 0)

    def listed(part: str, entries: list[str] | list[int], style: Style) -> Expr:
        cell = _drop_down(scope, part, style, lambda: entries[0])
        axis = Axis(part, len(entries), first=0)
        name = f"{part}_list"
        offered = tables.constant(name, entries, axis, kind=tables.name(name), style=style)
        return add(tables, part, "", place(cell, offered, cell), "integer")

    places = spec.attentions
    names = [text(spec.lang, f"where.{x.stack}_{x.sublayer}", layer=x.layer) for x in places]
    attention = listed("attention", names, "text")
    head = listed("head", list(range(1, spec.heads + 1)), "integer")

    axis = Axis("position", main.inputs[-1].keys.size, first=0)
    positions = tables.constant("positions", range(axis.size), axis, kind="trace_positions")
    lists = [_numbered_tokens(sequence, axis.size) for sequence in main.inputs]
    queries = keys = lists[0]
    if spec.has_two_stacks:
        # After the encoder's layers, self-attention and cross-attention take turns.
        in_decoder = attention >= spec.layers
        queries = IF(in_decoder, lists[1], lists[0])
        keys = IF(in_decoder * MOD(attention - spec.layers, 2).equals(0), lists[1], lists[0])
    queries = tables.named_block("query_list", "", queries, style="text", rows=axis, cols=ONE)
    keys = tables.named_block("key_list", "", keys, style="text", rows=axis, cols=ONE)

    @cache
    def as_built(block: Expr) -> Array:
        name = blocks_in(block)[0].name
        return run(needed(scope.graph, [name]), {})[name]

    def best_key() -> int:
        """The other token that the last one attends to most: most weights would show as 0."""
        last = int((as_built(keys) != "").sum()) - 1
        if not last or is_large(scope.graph):  # which is not loaded just for this
            return 0
        return int(as_built(first_pattern)[last, :last].round(6).argmax())

    def token(part: str, entries: Expr, start: Callable[[], int]) -> Expr:
        cell = _drop_down(
            scope, part, "text", lambda: [*filter(None, as_built(keys).flat)][start()]
        )
        last = Total(indicator(filled(entries))) - 1
        at = add(tables, part, "", MIN(place(cell, positions, FIRST_WORD(cell)), last), "integer")
        add(scope.section("trace", STEPS), f"{part}_token", "", Lookup(entries, at), "text")
        return at

    query = token("query", queries, lambda: -1)
    key = token("key", keys, best_key)
    return Choice(attention, head, query, key, positions)


def _drop_down(scope: LayerScope, suffix: str, style: Style, start: Callable[[], object]) -> Block:
    def load() -> Array:
        return np.array([[start()]], object if style == "text" else float)

    address = Address(suffix, "trace", aspect="in")
    entries = OneOf(f"trace_{suffix}_list")
    caption = Caption(address.name, style=style)
    return scope.graph.add(Block(address, ONE, ONE, STEPS, caption, "input", load, entries))


def _numbered_tokens(sequence: Sequence, size: int) -> Expr:
    """As in "2 · cat". The number tells repeats apart, and still means something in a new text."""
    entries = IF(sequence.real, sequence.position & " · " & sequence.labels, "")
    # An encoder has one row fewer than a decoder with a start token.
    return below([entries, *[as_expr("")] * (size - entries.rows.size)])


def along(row: Expr) -> Axis:
    """The dimensions of a vector, numbered from 1 whichever head it is of."""
    return Axis("head_feature", row.cols.size) if row.cols.size > 1 else ONE


def _row(pick: Expr, block: Expr) -> Expr:
    """The row at which `pick` has its 1. Unlike INDEX, a product is safe past the last row."""
    return pick[:, : block.rows.size] @ block
