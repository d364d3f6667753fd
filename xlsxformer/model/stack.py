"""An encoder or a decoder: layers of sublayers, each wrapped in a residual connection."""

from dataclasses import dataclass, replace

from xlsxformer.graph.blocks import Stage
from xlsxformer.graph.expr import Expr
from xlsxformer.model.attention import View, attention
from xlsxformer.model.feed_forward import feed_forward
from xlsxformer.model.norm import norm
from xlsxformer.model.site import Site
from xlsxformer.spec.keys import Stack


@dataclass(frozen=True)
class Encoded:
    """The encoder's output, and the view that a decoder has of it."""

    out: Expr
    view: View


def run_stack(s: Site, x: Expr, view: View, encoded: Encoded | None = None) -> Expr:
    stack: Stack = "enc" if s.taught == "enc" else "dec"
    stepping = s.growing is not None

    def sublayer(s: Site, x: Expr) -> Expr:
        if s.stage.sublayer == "ffn":
            return feed_forward(s, x)
        if s.stage.sublayer == "cross" and encoded:
            return attention(s, x, None if stepping else encoded.out, encoded.view)
        return attention(s, x, x, view)

    for layer in range(1, s.spec.layers_in(stack) + 1):
        layer_input = x
        for name in s.spec.sublayers_in(stack):
            stage = Stage("step" if stepping else "add", s.prefix, layer, name)
            here = replace(s.under(f"{layer}_{name}"), stage=stage)
            seen = layer_input if s.spec.parallel_residual else x
            if s.spec.norm == "before":
                seen = norm(here.on("norm"), seen)
            x = _add(here, x, sublayer(here, seen), first=x is layer_input)

    s = replace(s, stage=Stage("stack_out", s.prefix))
    if s.spec.norm == "before":
        x = norm(s, x)
    return s.block("out", "", x, kind="stack_out")


def _add(s: Site, x: Expr, change: Expr, first: bool) -> Expr:
    """The residual connection, and the norm after it if there is one."""
    # Parallel sublayers share one connection, so the switch acts on the first of them only.
    kept = s.switch("use_residual") * x if first or not s.spec.parallel_residual else x
    equation = "X′ = X + F" if s.stage.sublayer == "ffn" else "X′ = X + A"
    if s.spec.norm != "after":
        return s.block("add", equation, kept + change)
    s = s.on("add_norm")
    return norm(s, s.block("add", equation, kept + change))
