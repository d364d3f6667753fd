"""Steps of generation in one head of attention: without a cache, and beside it with one."""

from typing import cast

import numpy as np

from xlsxformer.graph.blocks import Graph, Stage, multiplications
from xlsxformer.graph.expr import Expr, below
from xlsxformer.graph.functions import SQRT
from xlsxformer.labs.kv_cache.spec import Spec
from xlsxformer.labs.model import SUMMARY, LabScope, softmax
from xlsxformer.source import BaseSource


def build_graph(source: BaseSource) -> Graph:
    scope = LabScope.start(source)
    spec = cast(Spec, source.spec)
    tokens = scope.numbered("token", spec.tokens)
    features = scope.numbered("feature", spec.d_model)
    dims = scope.numbered("dim", spec.d_head)

    given = scope.step("", "given")
    x = given.seeded_input("x", "X", tokens, features)
    w_q = given.weight("q", features, dims, "w_q", "W_Q")
    queries = scope.step("all", "given").block("queries", "Q = X·W_Q", x @ w_q)
    w_k = given.weight("k", features, dims, "w_k", "W_K")
    w_v = given.weight("v", features, dims, "w_v", "W_V")

    def attend(step: LabScope, q: Expr, keys: Expr, values: Expr) -> Expr:
        scores = step.block("scores", f"s = q·Kᵀ / √{dims.size}", q @ keys.T / SQRT(dims.size))
        attention = step.block("attention", "a = softmax(s)", softmax(scores), style="heat")
        return step.block("z", "z = a·V", attention @ values)

    plain_outputs = []
    cached_outputs = []
    costs = []  # for each step: the products of both ways, then the cells that both keep
    for number in range(1, spec.steps + 1):
        seen = x[: spec.prompt + number - 1]
        newest = seen[-1]
        q = queries[seen.rows.size - 1]

        plain = scope.step(f"plain{number}", Stage("plain", "plain", number))
        all_keys = plain.block("k", "K = X·W_K", seen @ w_k)
        all_values = plain.block("v", "V = X·W_V", seen @ w_v)
        plain_outputs.append(attend(plain, q, all_keys, all_values))

        kind = "prefill" if number == 1 else "cached"
        cached = scope.step(f"cached{number}", Stage(kind, "model", number, beside="plain"))
        if number == 1:
            keys = cached.block("k", "K = X·W_K", seen @ w_k, kind="k_cache")
            values = cached.block("v", "V = X·W_V", seen @ w_v, kind="v_cache")
        else:
            key = cached.block("new_k", "k = x·W_K", newest @ w_k)
            value = cached.block("new_v", "v = x·W_V", newest @ w_v)
            keys = below([keys, key])
            values = below([values, value])
            keys = cached.block("k", "K ← [K ; k]", keys, kind="k_cache", rows=seen.rows)
            values = cached.block("v", "V ← [V ; v]", values, kind="v_cache", rows=seen.rows)
        cached_outputs.append(attend(cached, q, keys, values))

        both = [scope.graph.stages[way.stage] for way in (plain, cached)]
        products = [sum(multiplications(x) for block in way for x in block.bands) for way in both]
        costs.append([*products, 0, keys.rows.size * (keys.cols.size + values.cols.size)])

    steps = scope.numbered("step", spec.steps)
    ways = scope.named("way", "plain", "cached")
    summary = scope.step("out", SUMMARY)
    summary.compare(below(plain_outputs), below(cached_outputs), "z", rows=steps)
    table = np.transpose(costs)
    summary.constant("products", table[:2], ways, steps, view=True)
    summary.constant("stored", table[2:], ways, steps, view=True)
    return scope.finish()
