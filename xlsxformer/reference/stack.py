"""An encoder or a decoder: from token ids, through the layers, to one vector for each token."""

from typing import NamedTuple

import numpy as np

from xlsxformer.reference.attention import View, attention
from xlsxformer.reference.functions import ACTIVATIONS, norm
from xlsxformer.reference.probe import Probe
from xlsxformer.reference.record import Array
from xlsxformer.spec.keys import Stack


class Encoded(NamedTuple):
    out: Array | None  # [m, d]; None once the decoder has made its keys and values of it
    mask: Array  # [1, m]


def run_stack(at: Probe, ids: Array, view: View, encoded: Encoded | None = None) -> Array:
    """ids [n] -> [n, d]"""
    spec = at.spec
    stack: Stack = "enc" if at.prefix == "enc" else "dec"
    x = _embed(at, at.record.given(spec.embedding_of(stack))[ids], view.positions.added)
    residual = at.switch("residual")

    for layer in range(1, spec.layers_in(stack) + 1):
        layer_input = x
        for sublayer in spec.sublayers_in(stack):
            here = at / f"{layer}_{sublayer}"
            # Side by side, y = x + attention(x) + ffn(x) has one residual connection in all.
            beside = spec.parallel_residual and sublayer != "attn"
            seen = layer_input if beside else x
            seen = norm(here, seen) if spec.norm == "before" else seen
            if sublayer == "ffn":
                change = _feed_forward(here, seen)
            elif sublayer == "cross" and encoded:
                change = attention(here, seen, encoded.out, View(encoded.mask))
            else:
                change = attention(here, seen, seen, view)
            x = here.note("add", (x if beside else residual * x) + change)
            x = norm(here, x) if spec.norm == "after" else x

    return at.note("out", norm(at, x) if spec.norm == "before" else x)


def _embed(at: Probe, vectors: Array, positions: Array | None) -> Array:  # [n, d]
    spec, x = at.spec, at.note("embed", vectors)
    if spec.scale_embeddings:
        x = at.note("embed_scaled", x * np.sqrt(spec.d_model))
    if positions is not None:
        x = x + at.switch("positions") * positions
    if spec.segment_embedding:
        x = x + at.record.given("w_segment")
    if spec.embedding_norm:
        x = norm(at / "embed", at.note("embed_sum", x))
    return at.note("in", x)


def _feed_forward(at: Probe, x: Array) -> Array:  # [n, d] -> [n, d]
    spec, activate, bias = at.spec, ACTIVATIONS[at.spec.activation], at.spec.ffn_bias
    if spec.ffn == "single":
        up = at.linear("", x, bias)
        return at.note("out", up if spec.activation == "none" else activate(at.note("up", up)))
    up = at.note("up", at.linear("up", x, bias))  # [n, d_ff]
    if spec.ffn == "gated":  # Shazeer 2020
        hidden = at.note("open", activate(at.note("gate", at.linear("gate", x, bias)))) * up
    else:
        hidden = activate(up)
    return at.note("out", at.linear("down", at.note("hidden", hidden), bias))
