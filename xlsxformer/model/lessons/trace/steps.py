"""From a query and a key to their attention weight, one cell a step."""

from xlsxformer.graph.axes import Axis
from xlsxformer.graph.blocks import Block
from xlsxformer.graph.expr import Expr
from xlsxformer.graph.functions import EXP, TANH
from xlsxformer.graph.joins import beside
from xlsxformer.graph.lookups import Pick
from xlsxformer.graph.reductions import row_sum
from xlsxformer.model.attention import divisor
from xlsxformer.model.forward import Pass
from xlsxformer.model.lessons.trace.choice import STEPS, add, choose
from xlsxformer.model.lessons.trace.tables import Tables, along
from xlsxformer.model.sequences import Sequence
from xlsxformer.model.site import Site


def trace(s: Site, inputs: list[Sequence], taught: Pass) -> dict[Block, Expr]:
    """Returns the tests of its drop-downs."""
    attentions = list(taught.attentions.values())
    choice = choose(s, inputs, attentions[0].heads[0].softmax.weights)
    s, tables = s.topic("trace", STEPS), Tables(s, choice, attentions)
    score = add(s, "score", "S", row_sum(_products(s, tables)))
    by = add(s, "divisor", "d", divisor(s, "attn", s.spec.head_size))
    total, equation = add(s, "scaled", "S′ = S / d", score / by), "S″ = S′ + M"
    if s.spec.positions == "relative":
        total, equation = total + add(s, "bias", "B", tables.bias()), "S″ = S′ + B + M"
    mask = add(s, "mask", "M", tables.mask(), "masked")
    masked = add(s, "masked", equation, total + mask, "masked")
    largest = add(s, "max", "m", tables.of_query("max", lambda head: head.softmax.largest))
    exp = add(s, "exp", "e = exp(S″ − m)", EXP(masked - largest))

    keys = Axis("key", tables.positions.size, "trace_key_list")
    exps = add(s, "exps", "e", tables.over_keys("exp", lambda head: head.softmax.exp), cols=keys)
    row = tables.over_keys("pattern", lambda head: head.softmax.weights)
    weights = add(s, "weights", "α", row, "heat", cols=keys)
    row_total = add(s, "sum", "s = Σ e", row_sum(exps))
    add(s, "weight", "α = e / s", exp / row_total)
    add(s, "cell", "α", Pick(weights, choice.key))
    return choice.faults


def _products(s: Site, tables: Tables) -> Expr:
    """Each way to score ends in a sum of products. These are the two rows that it multiplies."""

    def show(suffix: str, kind: str, symbol: str, row: Expr) -> Expr:
        return s.block(suffix, symbol, row, kind=f"trace_{kind}", cols=along(row), view=True)

    scoring, turn = s.spec.scoring, "_turned" if s.spec.positions == "rotary" else ""
    q = tables.of_query("q", lambda head: head.q if scoring == "concat" else head.prepared)
    k = tables.of_key("k", lambda memory: memory.k if scoring == "concat" else memory.prepared)
    match scoring:
        case "dot":
            left, right = show("q", f"q{turn}", "q", q), show("k", f"k{turn}", "k", k)
        case "bilinear":
            left, right = show("q", "projected_q", "q_a = q·W_a", q), show("k", f"k{turn}", "k", k)
        case "concat":
            left = show("pair", "joined", "[q ; k]", beside([q, k]))
            right = show("w", "w", "[W_a ; W_b]", tables.weights("score_q", "score_k"))
        case "additive":
            a, b = (
                show("q", "projected_q", "q_a = q·W_a", q),
                show("k", "projected_k", "k_b = k·W_b", k),
            )
            left = show("pair", "squashed", "tanh(q_a + k_b)", TANH(a + b))
            right = show("w", "w", "W_c", tables.weights("score_v"))
    return show("products", "products", "", left * right)
