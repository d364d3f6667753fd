"""A place in the model, from which its blocks, weights and switches take their names."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from xlsxformer.graph.axes import ONE, Axis
from xlsxformer.graph.blocks import FRONT, Between, Block, Caption, OneOf, Stage
from xlsxformer.graph.expr import Expr
from xlsxformer.graph.formula import GraphError
from xlsxformer.graph.scope import Scope
from xlsxformer.source import Source
from xlsxformer.spec import Spec

SWITCHES = Stage("switches", "explore")
# These repeat what other sheets explain step by step, so each keeps its blocks on one sheet.
_KEPT_TOGETHER = ("step", "step_input", "single", "compare")


@dataclass(frozen=True, kw_only=True)
class Site(Scope):
    source: Source

    @property
    def spec(self) -> Spec:
        return self.source.spec

    @cached_property
    def features(self) -> Axis:
        return Axis("feature", self.spec.d_model)

    @property
    def taught(self) -> str:
        """This place's prefix in the teacher-forced pass: generation runs the decoder again."""
        return "dec" + self.prefix[3:] if self.prefix.startswith("gen") else self.prefix

    def at(self, prefix: str, stage: Stage | None = None) -> Self:
        """A fresh start under another prefix, on this stage or another."""
        return replace(self, prefix=prefix, stage=stage or self.stage, head=None, growing=None)

    def on(self, kind: str) -> Self:
        return self if self.stage.kind in _KEPT_TOGETHER else super().on(kind)

    def for_head(self, head: int) -> Self:
        return replace(self.under(f"h{head}"), head=head)

    def weight(self, suffix: str, rows: Axis, cols: Axis, kind: str) -> Block:
        return self.weight_named(f"w_{self.taught}_{suffix}".rstrip("_"), rows, cols, kind)

    def weight_named(self, name: str, rows: Axis, cols: Axis, kind: str) -> Block:
        """The weight of this name. It is shown on the stage that first asks for it."""
        if name not in self.graph:
            if self.source.shapes[name] != (rows.size, cols.size):
                raise GraphError(f"{name} is used as {rows.size}×{cols.size}")
            weights = self.source.weights
            self.graph.add(
                Block(name, rows, cols, self.stage, Caption(kind), "weight", lambda: weights[name])
            )
        return self.graph[name]

    def linear(self, suffix: str, x: Expr, cols: Axis, kind: str, bias: bool) -> Expr:
        """x·W + b"""
        product = x @ self.weight(suffix, x.cols, cols, kind)
        if not bias:
            return product
        return product + self.weight(f"{suffix}_bias".lstrip("_"), ONE, cols, "w_bias")

    def switch(self, name: str) -> Block:
        """A cell that holds 1, or 0 to turn a part of the model off."""
        return self.at("in", SWITCHES).constant(name, 1, role="input", accepts=OneOf((1, 0)))

    def head_switches(self) -> Block:
        heads = Axis("head", self.spec.heads)
        return self.at("in", SWITCHES).constant(
            f"{self.taught}_heads",
            np.ones(heads.size),
            cols=heads,
            role="input",
            kind="use_heads",
            accepts=OneOf((1, 0)),
            of=self.taught,
        )

    def setting(self, name: str, value: float, accepts: Between, stage: Stage = FRONT) -> Block:
        """A number that the user may change, as `in_<name>`."""
        return self.at("in", stage).constant(
            name,
            value,
            role="input",
            style="integer" if accepts.whole else "number",
            accepts=accepts,
        )


def plus_bias(equation: str, bias: bool) -> str:
    return f"{equation} + b" if bias else equation
