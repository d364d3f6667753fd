"""The newest token attends to all: through keys and values, and through the latents alone."""

from typing import cast

from xlsxformer.graph.blocks import Graph, Stage
from xlsxformer.graph.expr import Axis, Expr, beside
from xlsxformer.graph.functions import SQRT
from xlsxformer.labs.mla.spec import Spec
from xlsxformer.labs.model import SUMMARY, LabScope, softmax
from xlsxformer.source import BaseSource


def build_graph(source: BaseSource) -> Graph:
    scope = LabScope.start(source)
    spec = cast(Spec, source.spec)
    tokens = scope.numbered("token", spec.tokens)
    features = scope.numbered("feature", spec.d_model)
    latents = scope.numbered("latent", spec.d_latent)
    heads = range(1, spec.heads + 1)
    labels = tuple(f"h{head}.{dim + 1}" for head in heads for dim in range(spec.d_head))
    dims = Axis("dim", len(labels), labels)

    latent = scope.step("latent", "latent")
    weights = scope.step("", "latent")
    x = latent.seeded_input("x", "X", tokens, features)
    c = latent.block("c", "C = X·W_D", x @ weights.weight("down", features, latents, "w_down"))
    q = latent.block("q", "q = x·W_Q", x[-1] @ weights.weight("q", features, dims, "w_q"))

    up = scope.step("up", "up")
    up_k = up.weight("k", latents, dims, "w_up_k", "W_UK")
    up_v = up.weight("v", latents, dims, "w_up_v", "W_UV")

    def attend(way: LabScope, scores: Expr) -> Expr:
        shares = softmax(scores / SQRT(spec.d_head))
        return way.block("attention", f"a = softmax(s / √{spec.d_head})", shares, style="heat")

    plain_outputs = []
    absorbed_outputs = []
    for head in heads:
        own = slice((head - 1) * spec.d_head, head * spec.d_head)

        plain = scope.step(f"plain{head}", Stage("plain", "plain", head))
        k = plain.block("k", "K = C·W_UK", c @ up_k[:, own])
        v = plain.block("v", "V = C·W_UV", c @ up_v[:, own])
        attention = attend(plain, plain.block("scores", "s = q·Kᵀ", q[:, own] @ k.T))
        plain_outputs.append(plain.block("z", "z = a·V", attention @ v))

        way = scope.step(f"absorbed{head}", Stage("absorbed", "model", head, beside="plain"))
        absorbed = way.block("q", "q′ = q·W_UKᵀ", q[:, own] @ up_k[:, own].T, kind="absorbed_q")
        attention = attend(way, way.block("scores", "s = q′·Cᵀ", absorbed @ c.T))
        mix = way.block("mix", "u = a·C", attention @ c)
        absorbed_outputs.append(way.block("z", "z = u·W_UV", mix @ up_v[:, own]))

    summary = scope.step("out", SUMMARY)
    summary.compare(beside(plain_outputs), beside(absorbed_outputs), "z", cols=dims)
    cells = [2 * dims.size, 2 * spec.kv_heads * spec.d_head, latents.size]
    table = [[count, count * tokens.size] for count in cells]
    caches = scope.named("cache", "multi_head", "grouped", "latent")
    summary.constant("cache", table, caches, scope.named("count", "each", "all"), view=True)
    return scope.finish()
