"""One run of the model: stacks of layers, each sublayer wrapped in a residual connection."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from xlsxformer.address import Address
from xlsxformer.graph.expr import ONE, Expr
from xlsxformer.transformer.model.attention import Attention, AttentionContext, attention
from xlsxformer.transformer.model.embedding import embed
from xlsxformer.transformer.model.feed_forward import feed_forward, mixture
from xlsxformer.transformer.model.norm import norm
from xlsxformer.transformer.model.positions import relative_biases
from xlsxformer.transformer.model.scope import LayerScope
from xlsxformer.transformer.model.sequences import Rows, Sequence


class Pass(NamedTuple):
    """The results of one forward pass through every stack."""

    scope: LayerScope  # to go on from, with the same weights
    out: Expr  # of the last stack
    attentions: dict[Address, Attention]  # by place


def forward(
    run: LayerScope, inputs: Iterable[Rows], cache: Mapping[Address, Attention] = {}
) -> Pass:
    """Run a stack on each of the inputs.

    A sublayer in the cache also sees the keys and values that it made there. With those of
    cross-attention, the decoder can run without the encoder.
    """
    attentions: dict[Address, Attention] = {}
    encoded: tuple[Rows, Expr] | None = None
    for rows in inputs:
        scope = run.enter(rows.stack, "embedding")
        if run.spec.skips_padding and isinstance(rows, Sequence):
            scope = replace(scope, real=rows.real)
        out = _stack(scope, rows, encoded, cache, attentions)
        encoded = rows, out
    return Pass(run, out, attentions)


def _stack(
    scope: LayerScope,
    rows: Rows,
    encoded: tuple[Rows, Expr] | None,  # the encoder's input and output
    cache: Mapping[Address, Attention],
    made: dict[Address, Attention],
) -> Expr:
    spec = scope.spec
    stack = rows.stack
    x = embed(scope, rows)
    biases = relative_biases(scope, rows.positions)

    def sublayer(scope: LayerScope, x: Expr) -> Expr:
        place = scope.address.place
        if place.sublayer == "ffn":
            out = mixture(scope, x) if spec.experts else feed_forward(scope, x)
            return scope.switches("network", ONE) * out if spec.has_ffn_switches else out
        if place.sublayer == "attn":
            mask = rows.window_mask if place.layer in spec.windowed else None
            own = AttentionContext(rows.keys, mask or rows.mask, rows.positions.turn, biases)
            made[place] = attention(scope, x, x, own, cache.get(place))
        elif encoded:
            text, source = encoded
            across = AttentionContext(text.keys, rows.cross_mask or text.mask)
            made[place] = attention(scope, x, source, across)
        else:
            made[place] = attention(scope, x, None, cache[place].context, cache[place])
        return made[place].out

    for layer in range(1, spec.layers_in(stack) + 1):
        layer_input = x
        for name in spec.sublayers_in(stack):
            here = scope.enter(stack, "add", layer, name)
            seen = layer_input if spec.parallel_residual else x
            if spec.norm == "before":
                seen = norm(here.on_stage("norm"), seen)
            x = add_residual(here, x, sublayer(here, seen))

    scope = scope.on_stage("stack_out")
    normed = norm(scope, x) if spec.ends_in_norm else x
    return scope.block("out", f"X_{stack}", normed, kind="stack_out")


def add_residual(scope: LayerScope, x: Expr, change: Expr) -> Expr:
    """The residual connection, and the norm after it if there is one."""
    sublayer = scope.address.sublayer
    # Parallel sublayers share one connection, so the switch acts on the first of them only.
    if sublayer == "attn" or not scope.spec.parallel_residual:
        x = scope.switch("use_residual") * x
    equation = "X′ = X + F" if sublayer == "ffn" else "X′ = X + A"
    scope = scope.on_stage("add_norm" if scope.spec.norm == "after" else "add")
    total = scope.block("add", equation, x + change)
    return norm(scope, total) if scope.spec.norm == "after" else total
