"""Multi-head attention: Attention(Q, K, V) = softmax(Q·Kᵀ / √d + M)·V, once for each head."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from xlsxformer.graph.blocks import Stage, softmax_rule
from xlsxformer.graph.expr import ONE, Axis, Expr, add_all, below, beside
from xlsxformer.graph.functions import EXP, IF, SQRT, TANH, row_max
from xlsxformer.graph.reductions import row_sum
from xlsxformer.graph.scope import so_far
from xlsxformer.transformer.keys import Scoring
from xlsxformer.transformer.model.norm import norm
from xlsxformer.transformer.model.positions import Turn, rotate
from xlsxformer.transformer.model.scope import LayerScope, plus_bias

_EQUATIONS: dict[Scoring, str] = {
    "dot": "S = Q·Kᵀ",
    "bilinear": "S = Q·W_a·Kᵀ = Q_a·Kᵀ",
    "concat": "Sᵢⱼ = [qᵢ ; kⱼ]·[W_a ; W_b] = Q_a[i] + K_b[j]",
    "additive": "Sᵢⱼ = tanh(Q_a[i] + K_b[j])·W_c",
}
_PRODUCTS = ("dot", "bilinear")  # these end in a product with the keys as they are


class AttentionContext(NamedTuple):
    """The keys that a sublayer's queries attend to, with their mask and their positions."""

    keys: Axis
    mask: Expr
    turn: Turn | None = None
    biases: Sequence[Expr] = ()  # added to each head's scores


class KVCache(NamedTuple):
    """The keys and values of one key-value head, each [keys, d_head]. Generation reuses them."""

    k: Expr
    prepared: Expr  # k, or its projection where the scoring has one
    v: Expr


class Softmax(NamedTuple):
    largest: Expr
    exp: Expr
    weights: Expr


class Head(NamedTuple):
    q: Expr
    prepared: Expr  # q, or its projection where the scoring has one
    cached: KVCache
    bias: Expr | None
    softmax: Softmax
    z: Expr


class Attention(NamedTuple):
    out: Expr
    heads: list[Head]
    context: AttentionContext
    projections: list[Expr]  # Q, K and V before their split


def attention(
    scope: LayerScope,
    x: Expr,
    source: Expr | None,
    context: AttentionContext,
    cache: Attention | None = None,
) -> Attention:
    """Project the queries from `x`. Keys and values are the cache's, then those of `source`."""
    spec = scope.spec
    projections = [_project(scope, "q", x, spec.heads)]
    if source:
        projections += [_project(scope, part, source, spec.key_heads) for part in ("k", "v")]
    if spec.single_head and scope.address == spec.attentions[0]:
        _single_head(scope, projections, context)
    queries = _split(scope, "q", projections[0], context)
    new = []
    if source:
        keys = _split(scope, "k", projections[1], context)
        values = _split(scope, "v", projections[2], context)
        for h, (k, v) in enumerate(zip(keys, values, strict=True), 1):
            prepared = prepare_keys(scope.for_head(h).on_stage("scores"), spec.scoring, k)
            new.append(KVCache(so_far(k), so_far(prepared), so_far(v)))

    heads = []
    for h, q in enumerate(queries):
        head = scope.for_head(h + 1).on_stage("scores")
        seen = [cache.heads[h].cached] if cache else []
        if source:
            seen.append(new[h * spec.key_heads // spec.heads])
        prepared = prepare_queries(head, spec.scoring, q)
        bias = context.biases[h] if context.biases else None
        raw = scores(head, spec.scoring, prepared, [cached.prepared for cached in seen], context)
        shares = softmax(head, raw, divisor(scope, "attn", spec.head_size), context.mask, bias)
        z = weighted_sum(head, shares.weights, [cached.v for cached in seen])
        heads.append(Head(q, prepared, seen[-1], bias, shares, z))

    scope = scope.on_stage("mix")
    on = scope.switches("heads", Axis("head", spec.heads))
    joined = beside([on[:, h] * head.z for h, head in enumerate(heads)])
    concat = scope.block("concat", "C = [Z₁ | Z₂ | …]", joined, cols=projections[0].cols)
    biased = spec.biases_attention_output
    out = scope.linear("o", concat, scope.features, "w_o", biased)
    out = scope.block("out", plus_bias("A = C·W_O", biased), out, kind="attention_out")
    return Attention(out, heads, context, projections)


def _project(scope: LayerScope, part: str, x: Expr, heads: int) -> Expr:
    crossed = scope.address.sublayer == "cross" and part != "q"  # so the rows are the encoder's
    bias = scope.spec.attention_bias
    scope = replace(scope.on_stage("qkv"), real=None if crossed else scope.real)
    columns = Axis("head_feature", heads * scope.spec.head_size)
    product = scope.linear(part, x, columns, f"w_{part}", bias)
    equation = plus_bias(f"{part.upper()} = {'X_enc' if crossed else 'X'}·W_{part.upper()}", bias)
    return scope.block(part, equation, product, kind=f"cross_{part}" if crossed else part)


def _split(scope: LayerScope, part: str, whole: Expr, context: AttentionContext) -> list[Expr]:
    """Each head's queries, keys or values, ready for use."""
    size = scope.spec.head_size
    symbol = part.upper()
    cuts = []
    for h, start in enumerate(range(0, whole.cols.size, size), 1):
        head = scope.on_stage("heads").for_head(h)
        equation = f"{symbol} = [{symbol}₁ | {symbol}₂ | …]"
        cut = head.block(part, equation, whole[:, start : start + size], kind=f"head_{part}")
        if scope.spec.qk_norm and part != "v":
            cut = norm(head.on_stage("qk_norm") / part, cut)
        if context.turn and part != "v":
            cut = rotate(head, part, cut, context.turn)
        cuts.append(cut)
    return cuts


def _single_head(scope: LayerScope, projections: list[Expr], context: AttentionContext) -> None:
    """A lesson beside the model: attention before the split, as one wide head."""
    stage = scope.on_stage("single").home
    q, k, v = projections
    scope = replace(scope.section("single", stage), fold=lambda _: stage)
    raw = scores(scope, "dot", q, [k], context)
    weights = softmax(scope, raw, divisor(scope, "single", q.cols.size), context.mask).weights
    scope.block("z", "Z = α·V", weights @ v, view=True)


def prepare_queries(head: LayerScope, scoring: Scoring, q: Expr) -> Expr:
    """Each way of scoring prepares queries and keys apart, so that generation can keep the keys."""
    if scoring == "dot":
        return q
    return head.block("score_q", "Q_a = Q·W_a", q @ scoring_weight(head, scoring, "score_q"))


def prepare_keys(head: LayerScope, scoring: Scoring, k: Expr) -> Expr:
    if scoring in _PRODUCTS:
        return k
    return head.block("score_k", "K_b = K·W_b", k @ scoring_weight(head, scoring, "score_k"))


def scoring_weight(scope: LayerScope, scoring: Scoring, part: str) -> Expr:
    """All heads of a sublayer share it."""
    rows = Axis("head_feature", scope.spec.head_size)
    is_column = scoring == "concat" or part == "score_v"
    return scope.weight(part, rows, ONE if is_column else rows, f"w_{part}")


def _score_pairs(head: LayerScope, scoring: Scoring, queries: Expr, keys: Expr) -> Expr:
    if scoring in _PRODUCTS:
        return queries @ keys.T
    if scoring == "concat":
        return queries + keys.T
    v = scoring_weight(head, scoring, "score_v")
    return below([(TANH(queries[i] + keys) @ v).T for i in range(queries.rows.size)])


def scores(
    head: LayerScope, scoring: Scoring, q: Expr, keys: Sequence[Expr], context: AttentionContext
) -> Expr:
    if scoring in _PRODUCTS and head.growing is None:
        turned = beside([k.T for k in keys])
        parts = [q @ head.block("kt", "Kᵀ", turned, cols=context.keys)]
    else:
        parts = [_score_pairs(head, scoring, q, k) for k in keys]
    known = sum(k.rows.size for k in keys)
    if known < context.keys.size:  # tokens yet to be generated score 0, and the mask hides them
        parts.append(0 * context.mask[:, known:])
    raw = beside(parts)
    kind = f"scores_{scoring}"
    return head.block("scores", _EQUATIONS[scoring], raw, kind=kind, rows=q.rows, cols=context.keys)


def divisor(scope: LayerScope, section: str, width: int) -> Expr:
    """The one cell that scores of this width are divided by."""
    fixed = scope.spec.score_divisor
    value = IF(scope.switch("use_scaling").equals(0), 1, fixed or SQRT(width))
    equation = f"d = {fixed:g}" if fixed else f"d = √d_head = √{width}"
    return scope.on_stage("scale").section(section).shared_block("divisor", equation, value)


def softmax(
    head: LayerScope, raw: Expr, by: Expr, mask: Expr, bias: Expr | None = None, shown: bool = False
) -> Softmax:
    """From raw scores to attention weights."""
    head = head.on_stage("scale")
    scaled = head.block("scaled", "S′ = S / d", raw / by)
    equation = "S″ = S′ + B + M" if bias else "S″ = S′ + M"
    biased = scaled + bias if bias else scaled
    masked = head.block("masked", equation, biased + mask, style="masked")
    head = head.on_stage("softmax")
    largest = head.block("max", "mᵢ = maxⱼ S″ᵢⱼ", row_max(masked))
    exp = head.block("exp", "eᵢⱼ = exp(S″ᵢⱼ − mᵢ)", EXP(masked - largest))
    total = head.block("sum", "sᵢ = Σⱼ eᵢⱼ", row_sum(exp))
    weights = head.block("pattern", "αᵢⱼ = eᵢⱼ / sᵢ", exp / total, style="heat", view=shown)
    head.graph.rules[weights] = softmax_rule(masked, (largest, exp, total), weights)
    return Softmax(largest, exp, weights)


def weighted_sum(head: LayerScope, weights: Expr, values: Sequence[Expr]) -> Expr:
    spans = pairwise(accumulate((v.rows.size for v in values), initial=0))
    terms = [weights[:, start:stop] @ v for (start, stop), v in zip(spans, values, strict=True)]
    return head.on_stage("mix").block("z", "Z = α·V", add_all(terms))


def compare_scoring(scope: LayerScope, first: Attention) -> None:
    """A lesson beside the model: the first head's queries and keys, scored in each way."""
    size = scope.spec.head_size
    keys = first.context.keys
    q, k = (whole[:, :size] for whole in first.projections[:2])
    for scoring, equation in _EQUATIONS.items():
        way = scope.section("compare", Stage("compare_inputs", "explore")) / scoring
        queries = prepare_queries(way, scoring, q)
        pairs = _score_pairs(way, scoring, queries, prepare_keys(way, scoring, k))
        way = replace(way, variant=f"scoring.{scoring}", fold=lambda _: Stage("compare", "explore"))
        raw = way.block("scores", equation, pairs, kind="compared", rows=q.rows, cols=keys)
        softmax(way, raw, divisor(scope, "attn", size), first.context.mask, shown=True)
