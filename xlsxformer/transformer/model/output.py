"""From the last stack's output to logits, tokens and the loss, or to one vector for the text."""

from typing import Any, NamedTuple

from xlsxformer.address import Address
from xlsxformer.features.tokens.model import Tokens
from xlsxformer.graph.blocks import Block, GradientRule, Style
from xlsxformer.graph.expr import ONE, Axis, Expr, below
from xlsxformer.graph.functions import (
    EXP,
    IF,
    LN,
    MAX,
    MIN,
    SQRT,
    TANH,
    indicator,
    only_where,
    row_argmax,
    row_max,
    row_sum_of_squares,
)
from xlsxformer.graph.lookups import Index, Largest, Locate, Lookup, Pick
from xlsxformer.graph.notation import Named
from xlsxformer.graph.reductions import Total, row_sum
from xlsxformer.transformer.keys import LARGE_VOCABULARY
from xlsxformer.transformer.model.embedding import embedding_table, entries
from xlsxformer.transformer.model.scope import LayerScope, plus_bias
from xlsxformer.transformer.model.sequences import Sequence, output_vocabulary, special_id

TOP_TOKENS = 10
_LARGEST_EXPONENT = 700  # EXP overflows soon after


class Odds(NamedTuple):
    """The terms of a softmax over the vocabulary."""

    logits: Expr
    largest: Expr
    exp: Expr
    total: Expr


def output_weight(scope: LayerScope, vocabulary: Block) -> Expr:
    """The output layer's matrix, [d_model, vocabulary]."""
    if scope.spec.tied_embeddings:
        return embedding_table(scope, scope.spec.stacks[-1], vocabulary).T
    return scope.weight(Address("", "out"), scope.features, entries(vocabulary), "w_out")


def output_bias(scope: LayerScope, vocabulary: Block) -> Expr:
    return scope.weight(Address("bias", "out"), ONE, entries(vocabulary), "w_bias")


def logits(scope: LayerScope, x: Expr, vocabulary: Block) -> Expr:
    spec = scope.spec
    tokens = entries(vocabulary)
    product = x @ output_weight(scope, vocabulary)
    equation = "logits = X·W_embedᵀ" if spec.tied_embeddings else "logits = X·W_out"
    if spec.scale_output:
        product = product / SQRT(spec.d_model)
        equation = f"{equation} / √d_model"
    if spec.output_bias:
        product = product + output_bias(scope, vocabulary)
    if scope.real:
        product = only_where(scope.real, product)
    return scope.block("logits", plus_bias(equation, spec.output_bias), product, cols=tokens)


def exponentials(scope: LayerScope, logits: Expr) -> Odds:
    scope = scope.on_stage("probs")
    largest = scope.block("max", "mᵢ = maxⱼ logitsᵢⱼ", row_max(logits))
    exp = EXP(logits - largest)
    symbol = "exp(logitsᵢⱼ − mᵢ)"
    if logits.cols.size <= LARGE_VOCABULARY:
        exp = scope.block("exp", f"eᵢⱼ = {symbol}", exp, kind="out_exp")
        symbol = "eᵢⱼ"
    return Odds(logits, largest, exp, scope.block("sum", f"sᵢ = Σⱼ {symbol}", row_sum(exp)))


def probabilities(scope: LayerScope, odds: Odds) -> Expr:
    equation = f"Pᵢⱼ = {'eᵢⱼ' if isinstance(odds.exp, Block) else 'exp(logitsᵢⱼ − mᵢ)'} / sᵢ"
    shares = odds.exp / odds.total
    return scope.on_stage("probs").block("probs", equation, shares, style="probability", view=True)


def predictions(scope: LayerScope, logits: Expr, vocabulary: Block) -> Expr:
    best = row_argmax(logits)
    ids = scope.block("ids", "argmaxⱼ logitsᵢⱼ", best, kind="predicted_ids", style="integer")
    tokens = Lookup(vocabulary, ids)
    scope.block("tokens", "", tokens, kind="predicted_tokens", style="text", view=True)
    return ids


def likeliest(scope: LayerScope, logits: Expr, vocabulary: Block, count: int) -> None:
    """List the best tokens of one row of logits."""
    ranks = Axis("rank", min(count, logits.cols.size))

    def ranked(suffix: str, equation: str, row: Expr, style: Style) -> Expr:
        how: dict[str, Any] = {"kind": f"best_{suffix}", "view": style in ("text", "probability")}
        if scope.growing:
            return scope.block(suffix, equation, row, style=style, cols=ranks, **how)
        # A single list reads best as a column.
        return scope.block(suffix, equation, row.T, style=style, rows=ranks, **how).T

    best = ranked("logits", "", Largest(logits, Index(ranks, first=1).T), "number")
    ids = ranked("ids", "", Locate(logits, best), "integer")
    ranked("tokens", "", Lookup(vocabulary, ids), "text")
    total = row_sum(EXP(logits - best[:, 0]))
    total = scope.block("sum", "s = Σ exp(logits − best)", total, kind="best_sum", rows=ONE)
    ranked("probs", "P = exp(logits − best) / s", EXP(best - best[:, 0]) / total, "probability")


def pool(scope: LayerScope, x: Expr, sequence: Sequence) -> Expr:
    """One vector for the whole text: [1, d_model], unless it is projected or truncated."""
    spec = scope.spec
    vector, equation = _pooled(scope, x, sequence)
    for number, (width, activation, bias) in enumerate(spec.projections, 1):
        part = f"layer{number}"
        vector = scope.block(f"{part}_in", equation, vector, kind="projection_in", rows=ONE)
        layer = scope.section("pool")
        product = layer.linear(part, vector, Axis("feature", width), "w_projection", bias)
        vector = scope.block(part, plus_bias("U = v·W", bias), product, kind="projected", rows=ONE)
        equation = "v = U"
        if activation == "tanh":
            vector = TANH(vector)
            equation = "v = tanh(U)"
        elif activation == "relu":
            vector = vector * (vector > 0)
            equation = "v = max(0, U)"
    if spec.unit_length:
        pooled = scope.block("pooled", equation, vector, rows=ONE)
        length = scope.block("length", "‖v‖ = √Σ v²", SQRT(row_sum_of_squares(pooled)), kind="size")
        vector = pooled / MAX(length, 1e-12)
        equation = "v / ‖v‖"
    kind = "sentence_vector"
    if 0 < spec.truncate_dim < vector.cols.size:
        whole = scope.block("whole_vector", equation, vector, kind=kind, rows=ONE, view=True)
        vector = whole[:, : spec.truncate_dim]
        equation = f"v₁ … v_{spec.truncate_dim}"
        kind = "truncated_vector"
    return scope.block("vector", equation, vector, kind=kind, rows=ONE, view=True)


def _pooled(scope: LayerScope, x: Expr, sequence: Sequence) -> tuple[Expr, str]:
    """The tokens' vectors made into one, and the equation for that."""
    match scope.spec.pooling:
        case "mean":
            return sequence.real.T @ x / sequence.length, "v = Σ real · X / length"
        case "max":
            kept = sequence.real * x + (1 - sequence.real) * x[0]
            kept = scope.block("unpadded", "X′ = real · X + (1 − real) · X₀", kept)
            return row_max(kept.T).T, "v = max X′, in each column"
        case "last":
            return sequence.last.T @ x, "v = X[length − 1]"
        case "first":
            return x[0], "v = X₀"
    dense = scope.section("pool").linear("", x[0], scope.features, "w_pool", bias=True)
    if scope.spec.pooling == "dense":
        return TANH(dense), "v = tanh(X₀·W + b)"
    dense = scope.block("dense", "U = X₀·W + b", dense, kind="pool_dense", rows=ONE)
    return dense * (dense > 0), "v = max(0, U)"


class Answers(NamedTuple):
    ids: Expr  # the token that each row should predict
    scored: Expr  # 1 where the row counts in the loss
    divisor: Expr  # how many do


def right_answers(
    scope: LayerScope, sequence: Sequence | None, target: Tokens | None, rows: Axis
) -> Answers:
    scope = scope.enter("out", "loss")
    ids, scored = _of_target(scope, target, sequence) if target else _next_tokens(sequence)
    return show_answers(scope, ids, scored, rows)


def show_answers(scope: LayerScope, ids: Expr, scored: Expr, rows: Axis) -> Answers:
    ids = scope.block("labels", "y", ids, style="integer", rows=rows)
    scope.block("label_tokens", "", Lookup(output_vocabulary(scope), ids), style="text", view=True)
    scored = scope.block("scored", "", scored, style="integer", rows=rows)
    count = scope.block("scored_count", "n = Σ scored", MAX(Total(scored), 1), style="integer")
    return Answers(ids, scored, count)


def _next_tokens(sequence: Sequence | None) -> tuple[Expr, Expr]:
    """A text is its own target: each row predicts the next, and the last has nothing to."""
    assert sequence
    nothing = 0 * sequence.ids[-1]
    ids = below([sequence.ids[1:], nothing]) if sequence.keys.size > 1 else nothing
    return ids, indicator(sequence.position + 1 < sequence.length)


def _of_target(scope: LayerScope, target: Tokens, sequence: Sequence | None) -> tuple[Expr, Expr]:
    typed = target.count > 0
    if sequence is None:
        return target.rows[0], indicator(typed)
    within = sequence.position < target.count
    if not scope.spec.shifted:
        return target.rows, sequence.real * within
    # Behind the start token there is one row more than the target has: it predicts the end.
    end = special_id(scope, "end" if scope.spec.end_token else "start")
    ids = IF(within, below([target.rows, end]), end)
    if scope.spec.end_token:
        return ids, sequence.real * typed
    return ids, indicator(sequence.position < sequence.length - 1)


def cross_entropy(
    scope: LayerScope, odds: Odds, answers: Answers, probs: Expr | None = None
) -> Expr:
    """The mean loss, which the caller shows. Its gradient reads `probs`, if they are shown."""
    scope = scope.on_stage("loss")
    right = scope.block("label_logit", "logit_y", Pick(odds.logits, answers.ids))
    # LN of the probability itself would fail once that is too small for a cell to hold.
    surprise = answers.scored * (LN(odds.total) + odds.largest - right)
    each = scope.block("token_loss", "ℓ = −ln P_y = ln s + m − logit_y", surprise)

    wanted = Named("Y", indicator(answers.ids.equals(Index(odds.logits.cols).T)))
    error = answers.scored * ((probs or Named("P", odds.exp / odds.total)) - wanted)
    steps = odds.largest, odds.exp, odds.total, right
    scope.graph.rules[each] = GradientRule(
        "logits", odds.logits, steps, lambda _: error / answers.divisor
    )
    return Total(each) / answers.divisor


def loss_of(run: LayerScope, x: Expr, answers: Answers) -> Expr:
    """From the last stack's output to the mean loss, with nothing shown that it does not need."""
    scope = run.enter("out", "linear")
    odds = exponentials(scope, logits(scope, x, output_vocabulary(scope)))
    return cross_entropy(scope, odds, answers)


def measures(scope: LayerScope, mean: Expr) -> Block:
    """Show the loss, its perplexity, and the loss of a model that guesses."""
    scope = scope.on_stage("loss")
    loss = scope.block("loss", "L = Σ ℓ / n", mean)
    scope.block("perplexity", "exp(L)", EXP(MIN(loss, _LARGEST_EXPONENT)), view=True)
    size = scope.constant("vocabulary_size", output_vocabulary(scope).rows.size)
    scope.block("uniform_loss", "ln(size) = −ln(1 / size)", LN(size), view=True)
    assert isinstance(loss, Block)
    return loss
