"""A place in one run of the model, from which its blocks, weights and switches take addresses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from xlsxformer.address import Address
from xlsxformer.graph.blocks import Block, OneOf, Stage
from xlsxformer.graph.expr import ONE, Axis, Expr
from xlsxformer.graph.functions import only_where
from xlsxformer.graph.notation import inline, with_inlined
from xlsxformer.graph.scope import Scope
from xlsxformer.model.scope import ModelScope
from xlsxformer.spec.weights import are_many, count_weights
from xlsxformer.transformer.source import Source
from xlsxformer.transformer.spec import Spec

SWITCHES = Stage("switches", "explore")
Patch = Callable[["LayerScope", Expr], Expr]  # from a block to what the run goes on with instead


@dataclass(frozen=True, kw_only=True)
class LayerScope(ModelScope):
    """A place in one run of the Transformer: a stack, a layer, a sublayer or a head."""

    source: Source
    patches: Mapping[Address, Patch] = field(default_factory=dict)  # by place
    real: Expr | None = None  # 0 for the rows whose products are skipped, such as padding

    @property
    def spec(self) -> Spec:
        return self.source.spec

    @property
    def features(self) -> Axis:
        return Axis("feature", self.spec.d_model)

    @property
    def home(self) -> Stage:
        # Each sheet costs LibreOffice 2 MB, so a large model spells out only its first layer.
        is_later = self.stage.stack in self.spec.stacks and (self.stage.layer or 0) > 1
        if is_later and not self.fold and are_many(count_weights(self.source.shapes)):
            return replace(self.stage, kind="sublayer", in_brief=True)
        return super().home

    def enter(self, stack: str, kind: str, layer: int | None = None, sublayer: str = "") -> Self:
        """A stack of this run, or one of its sublayers, on the stage of this kind."""
        address = Address("", stack, layer, sublayer, run=self.address.run)
        return replace(self, address=address, stage=Stage(kind, stack, layer, sublayer or None))

    def for_head(self, head: int) -> Self:
        return replace(self, address=self.address._replace(head=head))

    def block(self, part: str, equation: str, expr: Expr, **how: Any) -> Expr:
        if self.spec.inlines(self.address, part):
            return inline(equation, expr, how.get("rows"), how.get("cols"))
        if self.spec.is_brief:
            equation = with_inlined(equation, expr)
        block = super().block(part, equation, expr, **how)
        patch = self.patches and self.patches.get((self.address / part).place)
        return patch(self, block) if patch else block

    def named_block(self, part: str, equation: str, expr: Expr, **how: Any) -> Expr:
        """A block whose texts are under its full name, as in `block.trace_score.title`."""
        return self.block(part, equation, expr, kind=self.name(part), **how)

    def linear(self, part: str, x: Expr, cols: Axis, kind: str, bias: bool) -> Expr:
        """x·W + b"""
        product = x @ self.weight(part, x.cols, cols, kind)
        if bias:
            product = product + (self / part).weight("bias", ONE, cols, "w_bias")
        return only_where(self.real, product) if self.real else product

    def switch(self, part: str) -> Block:
        """A cell that holds 1, or 0 to turn a part of the model off."""
        return self.inputs(SWITCHES).constant(part, 1, accepts=OneOf((1, 0)))

    def switches(self, part: str, each: Axis) -> Block:
        """A row of such cells for this sublayer, such as one for each of its heads."""
        on = np.ones(each.size)
        cells = Scope(self.graph, SWITCHES, self.address.place._replace(aspect="in"))
        return cells.constant(part, on, ONE, each, kind=f"use_{part}", accepts=OneOf((1, 0)))


def plus_bias(equation: str, bias: bool) -> str:
    return f"{equation} + b" if bias else equation
