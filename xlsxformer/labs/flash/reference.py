"""Attention in plain NumPy: whole, and by the online softmax."""

import numpy as np

from xlsxformer.labs.flash.spec import Spec
from xlsxformer.labs.reference import compare, read_matrix, softmax
from xlsxformer.reference.passes import status
from xlsxformer.reference.probe import BaseProbe
from xlsxformer.reference.record import Array, Record


def run_reference(record: Record, spec: Spec, gradients: bool) -> None:
    probe = BaseProbe(record, spec)
    q = read_matrix(probe, "in_q", spec.queries, spec.d_head)
    k = read_matrix(probe, "in_k", spec.tokens, spec.d_head)
    v = read_matrix(probe, "in_v", spec.tokens, spec.d_head)
    q = probe.step("scaled")("q", q / np.sqrt(spec.d_head))

    plain = probe.step("plain")
    attention = plain("attention", softmax(plain("scores", q @ k.T)))
    plain_z = plain("z", attention @ v)

    # As in the paper, the first tile starts from −∞ and 0.
    maximum: Array = np.full((spec.queries, 1), -np.inf)
    total: Array = np.zeros((spec.queries, 1))
    output: Array = np.zeros(q.shape)
    for number, start in enumerate(range(0, spec.tokens, spec.tile), 1):
        tile = probe.step(f"tile{number}")
        part = slice(start, start + spec.tile)
        scores = tile("scores", q @ k[part].T)  # [queries, tile]
        raised = tile("max", np.maximum(maximum, scores.max(axis=1, keepdims=True)))
        factor = np.exp(maximum - raised)
        if number > 1:
            factor = tile("factor", factor)
        p = tile("p", np.exp(scores - raised))
        share = p @ v[part]
        if number > 1:
            share = tile("share", share)
        output = tile("o", factor * output + share)
        total = tile("sum", factor * total + p.sum(axis=1, keepdims=True))
        maximum = raised

    out = probe.step("out")
    compare(out, plain_z, out("z", output / total))
    largest_tile = record.noted("tile1_scores")
    out.table("held", [[attention.size, 0], [largest_tile.size, maximum.size + total.size]])
    status(probe, [])
