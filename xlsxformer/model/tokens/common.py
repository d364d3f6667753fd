"""What every tokenizer's sheets share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from xlsxformer.graph.axes import ONE, Axis
from xlsxformer.graph.blocks import Block, Caption, Graph, Stage, Style
from xlsxformer.graph.expr import Expr, Operand, Total, as_expr
from xlsxformer.graph.functions import IF
from xlsxformer.graph.scope import Scope
from xlsxformer.graph.text import CHARACTER_AT, LEN
from xlsxformer.spec import Spec
from xlsxformer.texts import text
from xlsxformer.tokenizers import Tokenizer

Side = Literal["tok", "tgt"]  # the text, and the target
Check = tuple[Expr, Operand]  # a condition, and what to tell the user when it holds


@dataclass(frozen=True)
class Tokens:
    count: Block  # also past `max_tokens`; 0 for a text that could not be read at all
    rows: Block  # always a row of the embedding; 0 for padding
    labels: Block  # "" for padding
    problem: Block  # "", or what is wrong and what to do. An empty text is no problem here.
    fits: Block  # 0 past a limit, else 1


@dataclass(frozen=True)
class Reading:
    """Adds the blocks of one side. The target's stand on the same sheets as the text's."""

    graph: Graph
    spec: Spec
    side: Side

    @property
    def cell(self) -> str:
        return "in_text" if self.side == "tok" else "in_target"

    @property
    def slots(self) -> Axis:
        return Axis("token", self.spec.max_tokens)

    def on(self, stage: str) -> Scope:
        return Scope(self.graph, Stage(stage, "tokens"), self.side)

    def start(
        self, stage: str, suffix: str, equation: str, rows: Axis, cols: Axis, style: Style = "text"
    ) -> Block:
        """A block whose rows are added later, by `graph.extend`."""
        caption = Caption(f"tok_{suffix}", equation, style, {"cell": self.cell})
        name = f"{self.side}_{suffix}"
        return self.graph.add(Block(name, rows, cols, Stage(stage, "tokens"), caption))

    def block(
        self,
        stage: str,
        suffix: str,
        equation: str,
        expr: Expr,
        style: Style = "text",
        rows: Axis | None = None,
        cols: Axis = ONE,
    ) -> Block:
        block = self.start(stage, suffix, equation, rows or expr.rows, cols, style)
        self.graph.extend(block, expr)
        return block

    def table(
        self, stage: str, suffix: str, cells: ArrayLike, rows: Axis, style: Style = "text"
    ) -> Block:
        """A table of one column. The target reads the text's where it would be the same."""
        column = np.array(cells, object).reshape(-1, 1)
        shared = self.graph.blocks.get(f"tok_{suffix}")
        if shared and np.array_equal(shared.value(), column):
            return shared
        scope = self.on(stage)
        return scope.constant(
            suffix, cells, rows, kind=f"tok_{suffix}", style=style, cell=self.cell
        )

    def message(self, key: str, **values: Expr | int) -> Expr:
        """A sentence of the catalogue, with live values in it."""
        fixed = {
            name: "\0" + name + "\0" if isinstance(x, Expr) else x for name, x in values.items()
        }
        sentence = text(self.spec.lang, f"tok_problem.{key}", cell=self.cell, **fixed)
        first, *rest = re.split("\0", sentence)
        joined = as_expr(first)
        for name, words in zip(rest[::2], rest[1::2], strict=True):
            joined = joined & values[name] & words
        return joined

    def characters(self, stage: str, typed: Expr, rows: Axis, suffix: str) -> Block:
        """The first characters of a text, one a row."""
        chars = self.start(stage, suffix, "cᵢ = text[i]", rows, ONE)
        self.graph.extend(chars, CHARACTER_AT(typed, 1))
        for row in range(1, rows.size):
            self.graph.extend(chars, CHARACTER_AT(typed, Total(LEN(chars[:row])) + 1))
        return chars

    def conclude(
        self, count: Block, rows: Block, labels: Block, limits: Sequence[Check], *checks: Check
    ) -> Tokens:
        """Add `fits` and `problem`. Every tokenizer has the limit of `max_tokens`."""
        most = self.spec.max_tokens
        limits = [*limits, (count > most, self.message("too_long", count=count, limit=most))]
        fits = self.block("tokens", "fits", "", first_of([(x, 0) for x, _ in limits], 1), "integer")
        problem = self.block("tokens", "problem", "", first_of([*limits, *checks], ""))
        return Tokens(count, rows, labels, problem, fits)


def first_of(cases: Sequence[Check], otherwise: Operand) -> Expr:
    """The value of the first case whose condition holds."""
    result = as_expr(otherwise)
    for condition, value in reversed(cases):
        result = IF(condition, value, result)
    return result


def vocabulary(graph: Graph, spec: Spec, tokenizer: Tokenizer, side: Side) -> Block:
    """The token of each row of the embedding, added if it is not there yet."""
    rows = Axis("vocabulary", len(tokenizer.vocabulary), first=0)
    return Reading(graph, spec, side).table("vocabulary", "vocab", tokenizer.vocabulary, rows)
