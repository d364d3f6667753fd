"""The drop-downs. Whatever they hold, they choose a head that exists and two real tokens."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import prod

import numpy as np

from xlsxformer.graph.axes import ONE, Axis
from xlsxformer.graph.blocks import Block, Caption, OneOf, Stage, Style, blocks_in
from xlsxformer.graph.evaluate import needed, run
from xlsxformer.graph.expr import Array, Expr, as_expr
from xlsxformer.graph.functions import IF, MIN, MOD, indicator
from xlsxformer.graph.joins import below
from xlsxformer.graph.lookups import Lookup
from xlsxformer.graph.reductions import Total
from xlsxformer.graph.search import Find
from xlsxformer.graph.text import FIRST_WORD, filled
from xlsxformer.model.sequences import Sequence
from xlsxformer.model.site import Site
from xlsxformer.spec.address import Address
from xlsxformer.texts import text

STEPS, TABLES = Stage("trace", "explore"), Stage("trace_tables", "explore")
_MOST_WEIGHTS = 1_000_000  # a larger model is not loaded just to choose where the trace opens


@dataclass(frozen=True)
class Choice:
    """Each is a place in its list, from 0."""

    attention: Expr
    head: Expr
    query: Expr
    key: Expr
    positions: Expr
    faults: dict[Block, Expr]  # for each drop-down: whether it holds something that is not offered


def add(
    s: Site,
    suffix: str,
    equation: str,
    expr: Expr,
    style: Style = "number",
    rows: Axis = ONE,
    cols: Axis = ONE,
) -> Expr:
    """A block whose texts are under its full name."""
    kind, view = s.name(suffix), s.stage == STEPS
    return s.block(suffix, equation, expr, kind=kind, style=style, rows=rows, cols=cols, view=view)


def choose(s: Site, inputs: list[Sequence], first_pattern: Expr) -> Choice:
    spec, tables, faults = s.spec, s.topic("trace", TABLES), {}

    def place(cell: Block, entries: Expr, typed: Expr) -> Expr:
        """LibreOffice's EXACT finds no number in an array, so the entries are made texts."""
        faults[cell] = indicator(Find(entries & "", typed, -1) < 0)
        return Find(entries & "", typed, 0)

    def listed(part: str, entries: list[str] | list[int], style: Style) -> Expr:
        cell = _drop_down(s, part, style, lambda: entries[0])
        axis, name = Axis(part, len(entries), first=0), f"{part}_list"
        offered = tables.constant(name, entries, axis, kind=tables.name(name), style=style)
        return add(tables, part, "", place(cell, offered, cell), "integer")

    names = [
        text(spec.lang, f"trace.{x.stack}_{x.sublayer}", layer=x.layer) for x in spec.attentions
    ]
    attention = listed("attention", names, "text")
    head = listed("head", list(range(1, spec.heads + 1)), "integer")

    axis = Axis("position", inputs[-1].keys.size, first=0)
    positions = tables.constant("positions", range(axis.size), axis, kind="trace_positions")
    lists = [_numbered_tokens(sequence, axis.size) for sequence in inputs]
    queries = keys = lists[0]
    if spec.architecture == "encoder-decoder":
        # After the encoder's layers, self-attention and cross-attention take turns.
        in_decoder = attention >= spec.layers
        queries = IF(in_decoder, lists[1], lists[0])
        keys = IF(in_decoder * MOD(attention - spec.layers, 2).equals(0), lists[1], lists[0])
    queries = add(tables, "query_list", "", queries, "text", axis)
    keys = add(tables, "key_list", "", keys, "text", axis)

    @cache
    def as_built(block: Expr) -> Array:
        name = blocks_in(block)[0].name
        return run(needed(s.graph, [name]), {})[name]

    def best_key() -> int:
        """The other token that the last one attends to most: most weights would show as 0."""
        last = int((as_built(keys) != "").sum()) - 1
        if not last or sum(map(prod, s.source.shapes.values())) > _MOST_WEIGHTS:
            return 0
        return int(as_built(first_pattern)[last, :last].round(6).argmax())

    def token(part: str, entries: Expr, start: Callable[[], int]) -> Expr:
        cell = _drop_down(s, part, "text", lambda: [*filter(None, as_built(keys).flat)][start()])
        last = Total(indicator(filled(entries))) - 1
        at = add(tables, part, "", MIN(place(cell, positions, FIRST_WORD(cell)), last), "integer")
        add(s.topic("trace", STEPS), f"{part}_token", "", Lookup(entries, at), "text")
        return at

    query, key = token("query", queries, lambda: -1), token("key", keys, best_key)
    return Choice(attention, head, query, key, positions, faults)


def _drop_down(s: Site, suffix: str, style: Style, start: Callable[[], object]) -> Block:
    def load() -> Array:
        return np.array([[start()]], object if style == "text" else float)

    address, entries = Address(suffix, "trace", aspect="in"), OneOf(f"trace_{suffix}_list")
    caption = Caption(address.name, style=style)
    return s.graph.add(Block(address, ONE, ONE, STEPS, caption, "input", load, entries))


def _numbered_tokens(sequence: Sequence, size: int) -> Expr:
    """As in "2 · cat". The number tells repeats apart, and still means something in a new text."""
    entries = IF(sequence.real, sequence.position & " · " & sequence.labels, "")
    # An encoder has one row fewer than a decoder with a start token.
    return below([entries, *[as_expr("")] * (size - entries.rows.size)])
