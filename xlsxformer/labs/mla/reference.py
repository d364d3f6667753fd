"""Latent attention in plain NumPy, after section 2.1 of the paper on DeepSeek-V2."""

import numpy as np

from xlsxformer.labs.mla.spec import Spec
from xlsxformer.labs.reference import compare, read_matrix, softmax
from xlsxformer.reference.passes import status
from xlsxformer.reference.probe import BaseProbe
from xlsxformer.reference.record import Record


def run_reference(record: Record, spec: Spec, gradients: bool) -> None:
    probe = BaseProbe(record, spec)
    x = read_matrix(probe, "in_x", spec.tokens, spec.d_model)
    w = probe.step("").w
    c = probe.step("latent")("c", x @ w("down"))  # [tokens, d_latent]
    q = probe.step("latent")("q", x[-1:] @ w("q"))  # [1, heads * d_head]
    scale = spec.d_head**-0.5

    plain_outputs = []
    absorbed_outputs = []
    by_head = [np.hsplit(matrix, spec.heads) for matrix in (q, w("up_k"), w("up_v"))]
    for head, (query, up_k, up_v) in enumerate(zip(*by_head, strict=True), 1):
        plain = probe.step(f"plain{head}")
        k = plain("k", c @ up_k)  # [tokens, d_head]
        v = plain("v", c @ up_v)
        attention = plain("attention", softmax(scale * plain("scores", query @ k.T)))
        plain_outputs.append(plain("z", attention @ v))

        absorbed = probe.step(f"absorbed{head}")
        query = absorbed("q", query @ up_k.T)  # [1, d_latent]
        attention = absorbed("attention", softmax(scale * absorbed("scores", query @ c.T)))
        absorbed_outputs.append(absorbed("z", absorbed("mix", attention @ c) @ up_v))

    summary = probe.step("out")
    compare(summary, np.hstack(plain_outputs), np.hstack(absorbed_outputs), "z")
    one_head = k.size + v.size
    cells = np.array([spec.heads * one_head, spec.kv_heads * one_head, c.size])
    summary.table("cache", np.column_stack([cells / spec.tokens, cells]))
    status(probe, [])
