"""From a query and a key to their attention weight, one cell a step."""

from xlsxformer.graph.axes import Axis
from xlsxformer.graph.expr import Expr
from xlsxformer.graph.functions import EXP, TANH
from xlsxformer.graph.joins import beside
from xlsxformer.graph.lookups import Pick
from xlsxformer.graph.reductions import row_sum
from xlsxformer.model.lessons.trace.choice import STEPS, add, choose
from xlsxformer.model.lessons.trace.tables import Tables, along
from xlsxformer.model.site import Site


def trace(s: Site) -> None:
    choice = choose(s)
    s, tables = s.at("trace", STEPS), Tables(s, choice)
    score = add(s, "score", "S", row_sum(_products(s, tables)))
    divisor = add(s, "divisor", "d", s.graph["attn_divisor"])
    total, equation = add(s, "scaled", "S′ = S / d", score / divisor), "S″ = S′ + M"
    if s.spec.positions == "relative":
        total, equation = total + add(s, "bias", "B", tables.bias()), "S″ = S′ + B + M"
    mask = add(s, "mask", "M", tables.mask(), "masked")
    masked = add(s, "masked", equation, total + mask, "masked")
    largest = add(s, "max", "m", tables.largest())
    exp = add(s, "exp", "e = exp(S″ − m)", EXP(masked - largest))

    keys = Axis("key", tables.positions.size, "trace_key_list")
    exps = add(s, "exps", "e", tables.over_keys("exp"), cols=keys)
    weights = add(s, "weights", "P", tables.over_keys("pattern"), "heat", cols=keys)
    row_total = add(s, "sum", "s = Σ e", row_sum(exps))
    add(s, "weight", "P = e / s", exp / row_total)
    add(s, "cell", "P", Pick(weights, choice.key))


def _products(s: Site, tables: Tables) -> Expr:
    """Each way to score ends in a sum of products. These are the two rows that it multiplies."""

    def show(suffix: str, kind: str, symbol: str, row: Expr) -> Expr:
        return s.block(suffix, symbol, row, kind=f"trace_{kind}", cols=along(row))

    turn = "_turned" if s.spec.positions == "rotary" else ""
    match s.spec.scoring:
        case "dot":
            left = show("q", f"q{turn}", "q", tables.vector("q", "q"))
            right = show("k", f"k{turn}", "k", tables.vector("k", "k"))
        case "bilinear":
            left = show("q", "projected_q", "a = q·W_a", tables.vector("q", "score_q"))
            right = show("k", f"k{turn}", "k", tables.vector("k", "k"))
        case "concat":
            both = beside([tables.vector("q", "q"), tables.vector("k", "k")])
            left = show("pair", "joined", "[q ; k]", both)
            right = show("w", "w", "w", tables.weights("score_q", "score_k"))
        case "additive":
            a = show("q", "projected_q", "a = q·W_a", tables.vector("q", "score_q"))
            b = show("k", "projected_k", "b = k·W_b", tables.vector("k", "score_k"))
            left = show("pair", "squashed", "tanh(a + b)", TANH(a + b))
            right = show("w", "w", "v", tables.weights("score_v"))
    return show("products", "products", "", left * right)
