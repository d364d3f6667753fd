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
from xlsxformer.model.lessons.trace.choice import TABLES, Choice, add
from xlsxformer.model.site import Site


class Tables:
    def __init__(self, s: Site, choice: Choice) -> None:
        self.s = s = s.at("trace", TABLES)
        self.spec, self.graph, self.choice = s.spec, s.graph, choice
        self.line = add(s, "line", "", choice.attention * s.spec.heads + choice.head, "integer")
        positions = s.graph["trace_positions"]
        self.positions = positions.rows
        self.query, self.key = (
            add(s, name, "", indicator(positions.T.equals(place)), "integer", cols=positions.rows)
            for name, place in (("query_pick", choice.query), ("key_pick", choice.key))
        )

    def vector(self, side: str, suffix: str) -> Expr:
        """The row of the query (`side` is "q") or of the key ("k") in its head's block."""
        pick = self.query if side == "q" else self.key
        sharing = 1 if side == "q" else self.spec.heads // self.spec.key_heads

        def line(attention: str, head: int) -> Expr:
            name = f"{attention}_h{head // sharing + 1}_{suffix}"
            return _row(pick, self.graph.blocks.get(f"{name}_turned") or self.graph[name])

        return self._by_head(side, line)

    def largest(self) -> Expr:
        return self._by_head("max", lambda x, h: _row(self.query, self.graph[f"{x}_h{h + 1}_max"]))

    def over_keys(self, suffix: str) -> Expr:
        """The query's row of a block with a column for each key. Zeros fill a short one up."""

        def line(attention: str, head: int) -> Expr:
            row = _row(self.query, self.graph[f"{attention}_h{head + 1}_{suffix}"])
            known = row.cols.size
            return beside([row, 0 * self.key[:, known:]]) if known < self.positions.size else row

        return self._by_head(suffix, line, self.positions)

    def bias(self) -> Expr:
        def line(attention: str, head: int) -> Expr:
            stack, _, sublayer = attention.split("_")
            if sublayer == "cross":  # it knows nothing of positions
                return 0 * self.key[:, 0]
            return self._cell(self.graph[f"{stack}_h{head + 1}_bias"])

        return self._by_head("bias", line)

    def mask(self) -> Expr:
        def line(attention: str) -> Expr:
            if attention.startswith("dec") and attention.endswith("attn"):
                return self._cell(self.graph["dec_mask"])
            return _row(self.key, self.graph["enc_mask"].T)

        return self._by_attention("mask", line, "masked")

    def weights(self, *suffixes: str) -> Expr:
        """Columns of weights that the heads share, laid end to end in one row."""
        return self._by_attention(
            "w", lambda x: beside([self.graph[f"w_{x}_{suffix}"].T for suffix in suffixes])
        )

    def _cell(self, block: Expr) -> Expr:
        return _row(self.key, _row(self.query, block).T)

    def _by_head(
        self, suffix: str, line: Callable[[str, int], Expr], cols: Axis | None = None
    ) -> Expr:
        lines = [line(x, head) for x in self.spec.attentions for head in range(self.spec.heads)]
        return Lookup(self._table(suffix, lines, "head", cols), self.line)

    def _by_attention(
        self, suffix: str, line: Callable[[str], Expr], style: Style = "number"
    ) -> Expr:
        lines = [line(attention) for attention in self.spec.attentions]
        return Lookup(self._table(suffix, lines, "attention", None, style), self.choice.attention)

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
