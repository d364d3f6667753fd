"""The first head's queries and keys, scored in each of the four ways. It feeds nothing."""

from dataclasses import replace
from typing import get_args

from xlsxformer.graph.blocks import Stage
from xlsxformer.model.attention import View, pattern
from xlsxformer.model.scoring import Scorer
from xlsxformer.model.site import Site
from xlsxformer.spec.keys import Scoring


def compare_scoring(s: Site, view: View) -> None:
    q, k = (s.graph[f"{s.spec.attentions[0]}_h1_{part}"] for part in "qk")
    s = s.at("compare", Stage("compare_inputs", "explore"))
    for scoring in get_args(Scoring):
        way = s.under(scoring)
        scorer = Scorer(scoring, way)
        pairs = scorer.pairs(scorer.queries(way, q), scorer.keys(way, k))
        way = replace(way.on("compare"), head=f"scoring.{scoring}")
        raw = way.block(
            "scores", scorer.equation, pairs, kind="compared", rows=q.rows, cols=view.keys
        )
        pattern(way, raw, s.graph["attn_divisor"], view.mask)
