"""The drop-downs. Whatever they hold, they choose a head that exists and two real tokens."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import prod

import numpy as np

from xlsxformer.graph.axes import ONE, Axis
from xlsxformer.graph.blocks import Block, Caption, OneOf, Stage, Style
from xlsxformer.graph.evaluate import needed, run
from xlsxformer.graph.expr import Array, Expr, as_expr
from xlsxformer.graph.functions import IF, MIN, MOD, indicator
from xlsxformer.graph.joins import below
from xlsxformer.graph.lookups import Lookup
from xlsxformer.graph.reductions import Total
from xlsxformer.graph.search import Find
from xlsxformer.graph.text import FIRST_WORD, filled
from xlsxformer.model.site import Site
from xlsxformer.spec import Spec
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
    return s.block(suffix, equation, expr, kind=s.name(suffix), style=style, rows=rows, cols=cols)


def choose(s: Site) -> Choice:
    spec, tables = s.spec, s.at("trace", TABLES)
    names = [_in_words(spec, attention) for attention in spec.attentions]
    attention = _place_in_list(tables, "attention", names, "text")
    head = _place_in_list(tables, "head", list(range(1, spec.heads + 1)), "integer")

    axis = Axis("position", max(map(spec.rows_in, spec.stacks)), first=0)
    positions = tables.constant("positions", range(axis.size), axis, kind="trace_positions")
    lists = [_numbered_tokens(s, stack, axis.size) for stack in spec.stacks]
    queries = keys = lists[0]
    if spec.architecture == "encoder-decoder":
        # After the encoder's layers, self-attention and cross-attention take turns.
        in_decoder = attention >= spec.layers
        queries = IF(in_decoder, lists[1], lists[0])
        keys = IF(in_decoder * MOD(attention - spec.layers, 2).equals(0), lists[1], lists[0])
    queries = add(tables, "query_list", "", queries, "text", axis)
    keys = add(tables, "key_list", "", keys, "text", axis)

    @cache
    def as_built() -> Array:
        entries = run(needed(s.graph, ["trace_key_list"]), {})["trace_key_list"]
        return np.asarray(entries[entries != ""])

    @cache
    def best_key() -> int:
        """The other token that the last one attends to most: most weights would show as 0."""
        last = len(as_built()) - 1
        if not last or sum(map(prod, s.source.shapes.values())) > _MOST_WEIGHTS:
            return 0
        name = f"{spec.attentions[0]}_h1_pattern"
        return int(run(needed(s.graph, [name]), {})[name][last, :last].round(6).argmax())

    def token(suffix: str, entries: Expr, start: Callable[[], int]) -> Expr:
        typed = _drop_down(s, suffix, "text", lambda: as_built()[start()])
        last = Total(indicator(filled(entries))) - 1
        place = add(tables, suffix, "", MIN(_place(positions, FIRST_WORD(typed)), last), "integer")
        add(s.at("trace", STEPS), f"{suffix}_token", "", Lookup(entries, place), "text")
        return place

    return Choice(
        attention, head, token("query", queries, lambda: -1), token("key", keys, best_key)
    )


def _place_in_list(tables: Site, suffix: str, entries: list[str] | list[int], style: Style) -> Expr:
    typed = _drop_down(tables, suffix, style, lambda: entries[0])
    axis, name = Axis(suffix, len(entries), first=0), f"{suffix}_list"
    listed = tables.constant(name, entries, axis, kind=tables.name(name), style=style)
    return add(tables, suffix, "", _place(listed, typed), "integer")


def _place(entries: Expr, typed: Expr) -> Expr:
    """LibreOffice's EXACT finds no number in an array, so the entries are made texts."""
    return Find(entries & "", typed, 0)


def _drop_down(s: Site, suffix: str, style: Style, start: Callable[[], object]) -> Block:
    def load() -> Array:
        return np.array([[start()]], object if style == "text" else float)

    name, entries = f"in_trace_{suffix}", OneOf(f"trace_{suffix}_list")
    caption = Caption(name, style=style)
    return s.graph.add(Block(name, ONE, ONE, STEPS, caption, "input", load, entries))


def _in_words(spec: Spec, attention: str) -> str:
    stack, layer, sublayer = attention.split("_")
    return text(spec.lang, f"trace.{stack}_{sublayer}", layer=layer)


def _numbered_tokens(s: Site, stack: str, size: int) -> Expr:
    """As in "2 · cat". The number tells repeats apart, and still means something in a new text."""
    position, tokens, real = (s.graph[f"{stack}_{x}"] for x in ("position", "tokens", "real"))
    entries = IF(real, position & " · " & tokens, "")
    # An encoder has one row fewer than a decoder with a start token.
    return below([entries, *[as_expr("")] * (size - entries.rows.size)])
