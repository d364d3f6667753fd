"""Weights as whole numbers and a scale: one for the matrix, and beside it one for each row."""

from typing import cast

from xlsxformer.graph.blocks import Graph, OneOf, Stage
from xlsxformer.graph.expr import ONE, Expr, below, beside
from xlsxformer.graph.functions import ABS, POWER, ROUND, row_max
from xlsxformer.graph.reductions import Count, Maximum, Total
from xlsxformer.labs.model import NUMBER, SUMMARY, LabScope
from xlsxformer.labs.quantize.spec import BITS, FULL_BITS, Spec
from xlsxformer.source import BaseSource


def build_graph(source: BaseSource) -> Graph:
    scope = LabScope.start(source)
    spec = cast(Spec, source.spec)
    groups = scope.numbered("group", spec.groups)
    places = scope.numbered("place", spec.group_size)

    given = scope.step("", "given")
    w = given.weight("matrix", groups, places, "w_matrix", "W")
    bits = given.matrix_input("bits", "b", spec.bits, ONE, ONE, OneOf(BITS))
    top = scope.step("levels", "given").block("top", "n = 2ᵇ⁻¹ − 1", POWER(2, bits - 1) - 1)
    errors = both_ways(scope, "", w, top)

    changed = scope.step("outlier", "outlier")
    outlier = changed.number_input("outlier", "", spec.outlier, NUMBER)
    cells = below([beside([outlier, w[0, 1:]]), w[1:]])
    spoiled = changed.block("w", "W", cells, rows=groups, cols=places)
    errors_with_outlier = both_ways(scope, "outlier_", spoiled, top)

    summary = scope.step("out", SUMMARY)
    summary.block("original", "W", w, view=True)
    summary.block("kept", "Ŵ", scope.graph["group_restored"], view=True)
    ways = scope.named("way", "full", "whole", "group")
    count = Count(w)
    sizes = [count * FULL_BITS, count * bits + FULL_BITS]
    sizes.append(count * bits + groups.size * FULL_BITS)
    summary.block("bits", "", below(sizes), rows=ways, view=True)
    table = beside([errors, errors_with_outlier])
    cases = scope.named("case", "clean", "outlier")
    summary.block("errors", "", table, rows=ways.part(range(1, 3)), cols=cases, view=True)
    return scope.finish()


def both_ways(scope: LabScope, prefix: str, w: Expr, top: Expr) -> Expr:
    """Returns a column of two mean errors: with one scale, and with one for each group."""
    whole = scope.step(f"{prefix}whole", f"{prefix}whole")
    scale = whole.block("scale", "s = max |W| / n", Maximum(ABS(w)) / top)
    whole_error = quantize(whole, w, scale)

    group = scope.step(f"{prefix}group", Stage(f"{prefix}group", "model", beside=whole.stage.kind))
    scales = group.block("scale", "s = max |W| / n", row_max(ABS(w)) / top, kind="scales")
    return below([whole_error, quantize(group, w, scales)])


def quantize(step: LabScope, w: Expr, scale: Expr) -> Expr:
    """Returns the mean error. Weights that are all 0 have the scale 0, and are divided by 1."""
    # Without the first rounding, 3.5 might be 3.4999999999999996 in one application only.
    levels = ROUND(w / (scale + scale.equals(0)), 9)
    q = step.block("q", "Q = round(W / s)", ROUND(levels, 0), rows=w.rows)
    restored = step.block("restored", "Ŵ = s × Q", q * scale)
    error = step.block("error", "E = Ŵ − W", restored - w, style="gradient")
    return step.block("mean", "mean |E|", Total(ABS(error)) / (w.rows.size * w.cols.size))
