"""A frozen matrix with an adapter, the same as one merged matrix, and one update."""

from typing import cast

import numpy as np

from xlsxformer.graph.blocks import Between, Graph, Stage
from xlsxformer.graph.expr import below
from xlsxformer.graph.reductions import Total
from xlsxformer.labs.lora.spec import LARGEST_RATE, Spec
from xlsxformer.labs.model import SUMMARY, LabScope
from xlsxformer.labs.spec import LARGEST
from xlsxformer.source import BaseSource


def build_graph(source: BaseSource) -> Graph:
    scope = LabScope.start(source)
    spec = cast(Spec, source.spec)
    tokens = scope.numbered("token", spec.tokens)
    ins = scope.numbered("in", spec.d_in)
    outs = scope.numbered("out", spec.d_out)
    ranks = scope.numbered("rank", spec.rank)

    weights = scope.step("", "adapter")
    adapter = scope.step("adapter", "adapter")
    x = adapter.seeded_input("x", "X", tokens, ins)
    w = weights.weight("base", ins, outs, "w_base", "W")
    a = weights.weight("a", ins, ranks, "w_a", "A")
    b = weights.weight("b", ranks, outs, "w_b", "B")
    frozen = adapter.block("frozen", "F = X·W", x @ w)
    h = adapter.block("h", "H = X·A", x @ a)
    d = adapter.block("d", "D = H·B", h @ b)
    scale = adapter.number_input("alpha", "α", spec.alpha, Between(0, LARGEST)) / spec.rank
    y = scope.step("out", "adapter").block("y", "Y = F + (α/r) × D", frozen + scale * d)

    start = scope.step("start", Stage("start", "plain"))
    zeros = start.constant("b", np.zeros(b.shape), ranks, outs, kind="zero_b", symbol="B_0")
    nothing = start.block("d", "D_0 = H·B_0", h @ zeros)
    start.block("y", "Y_0 = F + (α/r) × D_0", frozen + scale * nothing, kind="start_y", view=True)

    merged = scope.step("merged", Stage("merged", "plain", beside="start"))
    change = merged.block("change", "ΔW = A·B", a @ b)
    merged_w = merged.block("w", "W′ = W + (α/r) × ΔW", w + scale * change)
    merged_y = merged.block("y", "Y = X·W′", x @ merged_w)

    error = scope.step("error", "error")
    target = error.seeded_input("target", "T", tokens, outs)
    e = error.block("e", "E = Y − T", y - target)
    g = error.block("g", "G = (α/r) × E", scale * e)
    loss = error.block("loss", "L = Σ E² / 2", Total(e * e) / 2)
    rate = error.number_input("learning_rate", "η", spec.learning_rate, Between(0, LARGEST_RATE))

    of_b = scope.step("b", "update_b")
    gradient = of_b.block("gradient", "∇B = Hᵀ·G", h.T @ g)
    new_b = of_b.block("new", "B′ = B − η × ∇B", b - rate * gradient)

    of_a = scope.step("a", "update_a")
    back = of_a.block("back", "∇H = G·Bᵀ", g @ b.T)
    gradient = of_a.block("gradient", "∇A = Xᵀ·∇H", x.T @ back)
    new_a = of_a.block("new", "A′ = A − η × ∇A", a - rate * gradient)

    again = scope.step("again", Stage("again", "plain"))
    h = again.block("h", "H′ = X·A′", x @ new_a)
    d = again.block("d", "D′ = H′·B′", h @ new_b)
    e = again.block("e", "E′ = F + (α/r) × D′ − T", frozen + scale * d - target)
    new_loss = again.block("loss", "L′ = Σ E′² / 2", Total(e * e) / 2)

    summary = scope.step("out", SUMMARY)
    summary.compare(merged_y, y)
    trained = [ins.size * outs.size, ranks.size * (ins.size + outs.size)]
    summary.constant("trained", trained, scope.named("way", "full", "lora"), view=True)
    times = scope.named("time", "before", "after")
    summary.block("losses", "", below([loss, new_loss]), rows=times, view=True)
    return scope.finish()
