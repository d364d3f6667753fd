"""Steps of generation in plain NumPy, with a cache and without."""

import numpy as np

from xlsxformer.labs.kv_cache.spec import Spec
from xlsxformer.labs.reference import compare, read_matrix, softmax
from xlsxformer.reference.passes import status
from xlsxformer.reference.probe import BaseProbe
from xlsxformer.reference.record import Array, Record


def run_reference(record: Record, spec: Spec, gradients: bool) -> None:
    probe = BaseProbe(record, spec)
    x = read_matrix(probe, "in_x", spec.tokens, spec.d_model)
    w_q, w_k, w_v = (probe.step("").w(part) for part in "qkv")  # [d_model, d_head]
    queries = probe.step("all")("queries", x @ w_q)

    def attend(step: BaseProbe, q: Array, keys: Array, values: Array) -> Array:
        scores = step("scores", q @ keys.T / np.sqrt(spec.d_head))
        attention = step("attention", softmax(scores))
        return step("z", attention @ values)

    lengths = np.arange(spec.prompt, spec.tokens + 1)  # the tokens so far, at each step
    plain_outputs = []
    cached_outputs = []
    for number, length in enumerate(lengths, 1):
        seen = x[:length]
        newest = seen[-1:]
        q = queries[length - 1 : length]
        plain = probe.step(f"plain{number}")
        plain_outputs.append(attend(plain, q, plain("k", seen @ w_k), plain("v", seen @ w_v)))

        cached = probe.step(f"cached{number}")
        if number == 1:
            keys = cached("k", seen @ w_k)
            values = cached("v", seen @ w_v)
        else:
            key = cached("new_k", newest @ w_k)
            value = cached("new_v", newest @ w_v)
            keys = cached("k", np.vstack([keys, key]))
            values = cached("v", np.vstack([values, value]))
        cached_outputs.append(attend(cached, q, keys, values))

    summary = probe.step("out")
    compare(summary, np.vstack(plain_outputs), np.vstack(cached_outputs), "z")
    projected = np.array([lengths, np.diff(lengths, prepend=0)])  # tokens, without and with
    summary.table("products", 2 * spec.d_head * (projected * spec.d_model + lengths))
    summary.table("stored", [0 * lengths, 2 * lengths * spec.d_head])
    status(probe, [])
