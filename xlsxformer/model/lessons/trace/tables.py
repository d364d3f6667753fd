"""Fetching numbers from the chosen head.

CHOOSE takes 254 arguments, and a real model has more heads than that. So one formula for each
head fetches the chosen token's row into a table, in which the trace looks up its head's line.
"""

from collections.abc import Callable

from xlsxformer.graph.axes import ONE, Axis
from xlsxformer.graph.blocks import Style
from xlsxformer.graph.expr import Expr
from xlsxformer.graph.functions import indicator
from xlsxformer.graph.joins import below, beside
from xlsxformer.graph.lookups import Lookup
from xlsxformer.model.attention import Attention, Head, Memory
from xlsxformer.model.lessons.trace.choice import TABLES, Choice, add
from xlsxformer.model.site import Site


class Tables:
    def __init__(self, s: Site, choice: Choice, attentions: list[Attention]) -> None:
        self.s = s = s.topic("trace", TABLES)
        self.choice, self.attentions = choice, attentions
        self.line = add(s, "line", "", choice.attention * s.spec.heads + choice.head, "integer")
        self.positions = axis = choice.positions.rows
        self.query, self.key = (
            add(s, name, "", indicator(choice.positions.T.equals(place)), "integer", cols=axis)
            for name, place in (("query_pick", choice.query), ("key_pick", choice.key))
        )

    def of_query(self, table: str, part: Callable[[Head], Expr]) -> Expr:
        """The query's row of one of its head's blocks."""
        return self._by_head(table, lambda head: _row(self.query, part(head)))

    def of_key(self, table: str, part: Callable[[Memory], Expr]) -> Expr:
        return self._by_head(table, lambda head: _row(self.key, part(head.memory)))

    def over_keys(self, table: str, part: Callable[[Head], Expr]) -> Expr:
        """The query's row of a block with a column for each key. Zeros fill a short one up."""

        def line(head: Head) -> Expr:
            row = _row(self.query, part(head))
            known = row.cols.size
            return beside([row, 0 * self.key[:, known:]]) if known < self.positions.size else row

        return self._by_head(table, line, self.positions)

    def bias(self) -> Expr:
        """Cross-attention knows nothing of positions, and has none."""
        return self._by_head("bias", lambda x: self._cell(x.bias) if x.bias else 0 * self.key[:, 0])

    def mask(self) -> Expr:
        def line(attention: Attention) -> Expr:
            mask = attention.view.mask  # one row serves every query, where it hides only padding
            return self._cell(mask) if mask.rows.size > 1 else _row(self.key, mask.T)

        return self._by_attention("mask", line, "masked")

    def weights(self, *parts: str) -> Expr:
        """Columns of weights that the heads share, laid end to end in one row."""
        return self._by_attention("w", lambda x: beside([x.scorer.weight(p).T for p in parts]))

    def _cell(self, block: Expr) -> Expr:
        return _row(self.key, _row(self.query, block).T)

    def _by_head(self, table: str, line: Callable[[Head], Expr], cols: Axis | None = None) -> Expr:
        lines = [line(head) for attention in self.attentions for head in attention.heads]
        return Lookup(self._table(table, lines, "head", cols), self.line)

    def _by_attention(
        self, table: str, line: Callable[[Attention], Expr], style: Style = "number"
    ) -> Expr:
        lines = [line(attention) for attention in self.attentions]
        return Lookup(self._table(table, lines, "attention", None, style), self.choice.attention)

    def _table(
        self, suffix: str, lines: list[Expr], axis: str, cols: Axis | None, style: Style = "number"
    ) -> Expr:
        rows = Axis(axis, len(lines), first=0)
        return add(self.s, f"all_{suffix}", "", below(lines), style, rows, cols or along(lines[0]))


def along(row: Expr) -> Axis:
    """The dimensions of a vector, numbered from 1 whichever head it is of."""
    return Axis("head_feature", row.cols.size) if row.cols.size > 1 else ONE


def _row(pick: Expr, block: Expr) -> Expr:
    """The row at which `pick` has its 1. Unlike INDEX, a product is safe past the last row."""
    return pick[:, : block.rows.size] @ block
