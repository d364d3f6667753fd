"""Multi-head attention: Attention(Q, K, V) = softmax(Q·Kᵀ / √d + M)·V, once for each head."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from xlsxformer.graph.axes import Axis
from xlsxformer.graph.expr import Expr
from xlsxformer.graph.functions import EXP, IF, SQRT, row_max
from xlsxformer.graph.joins import add_all, beside
from xlsxformer.graph.reductions import row_sum
from xlsxformer.model.positions import Positions, rotate
from xlsxformer.model.scoring import Scorer
from xlsxformer.model.site import Site, plus_bias
from xlsxformer.spec import Spec


@dataclass(frozen=True)
class View:
    """What the queries of an attention sublayer can see."""

    keys: Axis
    mask: Expr
    positions: Positions = field(default_factory=Positions)

    def row(self, index: int) -> "View":
        return View(self.keys, self.mask[index], self.positions.row(index))


def attention(s: Site, x: Expr, memory: Expr | None, view: View) -> Expr:
    """Queries from `x`, keys and values from `memory`; with None, only those made earlier."""
    spec, scorer = s.spec, Scorer(s.spec.scoring, s.on("scores"))
    q = _project(s, "q", x, spec.heads)
    if memory is not None:
        k = _project(s, "k", memory, spec.key_heads)
        v = _project(s, "v", memory, spec.key_heads)
    if spec.single_head and s.prefix == spec.attentions[0]:
        _single_head(s, q, k, v, view)
    queries = [rotate(head, "q", q_h, view.positions) for head, q_h in _split(s, "q", q)]
    if memory is not None:
        keys = [(head, rotate(head, "k", k_h, view.positions)) for head, k_h in _split(s, "k", k)]
        _split(s, "v", v)
        for head, k_h in keys:
            scorer.keys(head.on("scores"), k_h)

    mixed = []
    for h, q_h in enumerate(queries):
        head = s.for_head(h + 1)
        shared = s.for_head(h // (spec.heads // spec.key_heads) + 1)
        k_parts = _rows_so_far(shared, key_suffix(spec, bool(view.positions.turn)))
        raw = scores(head.on("scores"), scorer, q_h, k_parts, view)
        bias = view.positions.biases[h] if view.positions.biases else None
        weights = pattern(head, raw, divisor(s, "attn", spec.head_size), view.mask, bias)
        mixed.append(weighted_sum(head, weights, _rows_so_far(shared, "v")))

    s, on = s.on("mix"), s.head_switches()
    joined = beside([on[:, h] * z for h, z in enumerate(mixed)])
    concat = s.block("concat", "C = [Z₁ | Z₂ | …]", joined, cols=q.cols)
    out = s.linear("o", concat, s.features, "w_o", spec.attention_bias)
    return s.block("out", plus_bias("A = C·W_O", spec.attention_bias), out, kind="attention_out")


def _single_head(s: Site, q: Expr, k: Expr, v: Expr, view: View) -> None:
    """A first lesson that feeds nothing: attention before the split, as one wide head."""
    s = s.on("single").at("single")
    raw = scores(s, Scorer("dot", s), q, [k], view)
    weighted_sum(s, pattern(s, raw, divisor(s, "single", q.cols.size), view.mask), [v])


def key_suffix(spec: Spec, turned: bool) -> str:
    """The name, within a head, of the keys as they are scored."""
    if spec.scoring in ("concat", "additive"):
        return "score_k"
    return "k_turned" if turned else "k"


def _project(s: Site, part: str, x: Expr, heads: int) -> Expr:
    s, bias = s.on("qkv"), s.spec.attention_bias
    product = s.linear(part, x, Axis("head_feature", heads * s.spec.head_size), f"w_{part}", bias)
    crossed = s.stage.sublayer == "cross" and part != "q"
    equation = f"{part.upper()} = {'X_enc' if crossed else 'X'}·W_{part.upper()}"
    return s.block(
        part, plus_bias(equation, bias), product, kind=f"cross_{part}" if crossed else part
    )


def _split(s: Site, part: str, whole: Expr) -> list[tuple[Site, Expr]]:
    size, symbol, heads = s.spec.head_size, part.upper(), []
    for h, start in enumerate(range(0, whole.cols.size, size), 1):
        head, columns = s.on("heads").for_head(h), whole[:, start : start + size]
        equation = f"{symbol} = [{symbol}₁ | {symbol}₂ | …]"
        heads.append((head, head.block(part, equation, columns, kind=f"head_{part}")))
    return heads


def _rows_so_far(head: Site, suffix: str) -> list[Expr]:
    """A head's keys or values. A step of generation reuses the rows that were made before it."""
    taught = head.graph[f"{head.taught}_{suffix}"]
    if head.growing is None or head.stage.sublayer == "cross":
        return [taught]
    generated = head.graph[head.name(suffix)]
    prompt: list[Expr] = [taught] if head.spec.architecture == "decoder-only" else []
    return [*prompt, generated[: generated.filled]]


def scores(head: Site, scorer: Scorer, q: Expr, keys: Sequence[Expr], view: View) -> Expr:
    queries = scorer.queries(head, q)
    if scorer.multiplies and head.growing is None:
        parts = [queries @ head.block("kt", "Kᵀ", keys[0].T, cols=view.keys)]
    else:
        parts = [scorer.pairs(queries, k) for k in keys]
    known = sum(k.rows.size for k in keys)
    if known < view.keys.size:  # tokens yet to be generated score 0, and the mask hides them
        parts.append(0 * view.mask[:, known:])
    raw, kind = beside(parts), f"scores_{scorer.scoring}"
    return head.block("scores", scorer.equation, raw, kind=kind, rows=q.rows, cols=view.keys)


def divisor(s: Site, prefix: str, width: int) -> Expr:
    """The one cell that scores of this width are divided by."""
    if f"{prefix}_divisor" in s.graph:
        return s.graph[f"{prefix}_divisor"]
    fixed = s.spec.score_divisor
    value = IF(s.switch("use_scaling").equals(0), 1, fixed or SQRT(width))
    equation = f"d = {fixed:g}" if fixed else f"d = √d_head = √{width}"
    return s.on("scale").at(prefix).block("divisor", equation, value)


def pattern(head: Site, raw: Expr, by: Expr, mask: Expr, bias: Expr | None = None) -> Expr:
    """From raw scores to attention weights."""
    head = head.on("scale")
    scaled = head.block("scaled", "S′ = S / d", raw / by)
    if bias is None:
        masked = head.block("masked", "S″ = S′ + M", scaled + mask, style="masked")
    else:
        masked = head.block("masked", "S″ = S′ + B + M", scaled + bias + mask, style="masked")
    head = head.on("softmax")
    largest = head.block("max", "mᵢ = maxⱼ S″ᵢⱼ", row_max(masked))
    exp = head.block("exp", "eᵢⱼ = exp(S″ᵢⱼ − mᵢ)", EXP(masked - largest))
    total = head.block("sum", "sᵢ = Σⱼ eᵢⱼ", row_sum(exp))
    return head.block("pattern", "Pᵢⱼ = eᵢⱼ / sᵢ", exp / total, style="heat")


def weighted_sum(head: Site, weights: Expr, values: Sequence[Expr]) -> Expr:
    spans = pairwise(accumulate((v.rows.size for v in values), initial=0))
    terms = [weights[:, start:stop] @ v for (start, stop), v in zip(spans, values, strict=True)]
    return head.on("mix").block("z", "Z = P·V", add_all(terms))
