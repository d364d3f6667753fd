"""Attention with all scores at once, and by tiles as in Algorithm 1 of FlashAttention-2."""

from typing import cast

from xlsxformer.graph.blocks import Graph, Stage
from xlsxformer.graph.functions import EXP, MAX, SQRT, row_max
from xlsxformer.graph.reductions import row_sum
from xlsxformer.labs.flash.spec import Spec
from xlsxformer.labs.model import SUMMARY, LabScope, softmax
from xlsxformer.source import BaseSource


def build_graph(source: BaseSource) -> Graph:
    scope = LabScope.start(source)
    spec = cast(Spec, source.spec)
    queries = scope.numbered("query", spec.queries)
    keys = scope.numbered("key", spec.tokens)
    dims = scope.numbered("dim", spec.d_head)

    given = scope.step("scaled", "given")
    unscaled = given.seeded_input("q", "Q", queries, dims)
    q = given.block("q", f"Q′ = Q / √{dims.size}", unscaled / SQRT(dims.size))
    k = given.seeded_input("k", "K", keys, dims)
    v = given.seeded_input("v", "V", keys, dims)

    plain = scope.step("plain", Stage("plain", "plain"))
    scores = plain.block("scores", "S = Q′·Kᵀ", q @ k.T, kind="all_scores")
    attention = plain.block("attention", "A = softmax(S)", softmax(scores), style="heat")
    plain_z = plain.block("z", "Z = A·V", attention @ v)

    first = scope.step("tile1", Stage("first_tile", "model"))
    scores = first.block("scores", "S = Q′·K_1ᵀ", q @ k[: spec.tile].T)
    maximum = first.block("max", "m_1 = max S", row_max(scores))
    p = first.block("p", "P = exp(S − m_1)", EXP(scores - maximum))
    output = first.block("o", "O_1 = P·V_1", p @ v[: spec.tile])
    total = first.block("sum", "L_1 = Σ P", row_sum(p))

    for new, start in enumerate(range(spec.tile, spec.tokens, spec.tile), 2):
        old = new - 1
        tile = scope.step(f"tile{new}", Stage("tile", "model", new))
        part = slice(start, start + spec.tile)
        scores = tile.block("scores", f"S = Q′·K_{new}ᵀ", q @ k[part].T)
        raised = tile.block("max", f"m_{new} = max(m_{old}, S)", MAX(maximum, row_max(scores)))
        factor = tile.block("factor", f"c = exp(m_{old} − m_{new})", EXP(maximum - raised))
        p = tile.block("p", f"P = exp(S − m_{new})", EXP(scores - raised))
        share = tile.block("share", f"U = P·V_{new}", p @ v[part])
        output = tile.block("o", f"O_{new} = c × O_{old} + U", factor * output + share)
        total = tile.block("sum", f"L_{new} = c × L_{old} + Σ P", factor * total + row_sum(p))
        maximum = raised

    z = scope.step("out", "divide").block("z", f"Z = O_{new} / L_{new}", output / total)

    summary = scope.step("out", SUMMARY)
    summary.compare(plain_z, z)
    held = [[queries.size * keys.size, 0], [queries.size * spec.tile, 2 * queries.size]]
    ways = scope.named("way", "plain", "tiled")
    summary.constant("held", held, ways, scope.named("held", "scores", "running"), view=True)
    return scope.finish()
