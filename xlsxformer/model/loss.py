"""Cross-entropy: how surprised the model is by the tokens that it should have predicted."""

from dataclasses import dataclass

from xlsxformer.graph.blocks import Block
from xlsxformer.graph.expr import Expr
from xlsxformer.graph.functions import EXP, IF, LN, MAX, MIN, indicator
from xlsxformer.graph.joins import below
from xlsxformer.graph.lookups import Lookup, Pick
from xlsxformer.graph.reductions import Total
from xlsxformer.model.sequences import Sequence, special_id
from xlsxformer.model.site import Site
from xlsxformer.model.tokens import Tokens

_LARGEST_EXPONENT = 700  # EXP overflows soon after


@dataclass(frozen=True)
class Answers:
    ids: Expr  # the token that each row should predict
    scored: Expr  # 1 where the row counts in the loss


def next_tokens(sequence: Sequence) -> Answers:
    """A text is its own target: each row predicts the next, and the last has nothing to."""
    rows = sequence.rows.size
    ids = below([*([sequence.ids[1:]] if rows > 1 else []), 0 * sequence.ids[rows - 1]])
    return Answers(ids, indicator(sequence.position + 1 < sequence.length))


def target_tokens(s: Site, target: Tokens, sequence: Sequence | None) -> Answers:
    typed = target.count > 0
    if sequence is None:
        return Answers(target.rows[0], indicator(typed))
    within = sequence.position < target.count
    if not s.spec.shifted:
        return Answers(target.rows, sequence.real * within)
    # Behind the start token there is one row more than the target has: it predicts the end.
    end = special_id(s, "end" if s.spec.end_token else "start")
    ids = IF(within, below([target.rows, end]), end)
    last = sequence.length - 1
    return Answers(
        ids, sequence.real * typed if s.spec.end_token else indicator(sequence.position < last)
    )


def cross_entropy(s: Site, answers: Answers, vocabulary: Block) -> None:
    logits, largest, total = (s.graph[s.name(part)] for part in ("logits", "max", "sum"))
    ids = s.block("labels", "y", answers.ids, style="integer", rows=logits.rows)
    s.block("label_tokens", "", Lookup(vocabulary, ids), style="text")
    scored = s.block("scored", "", answers.scored, style="integer", rows=logits.rows)
    right = s.block("label_logit", "L_y", Pick(logits, ids))
    # LN of the probability itself would fail once that is too small for a cell to hold.
    surprise = scored * (LN(total) + largest - right)
    per_token = s.block("token_loss", "ℓ = −ln p_y = ln s + m − L_y", surprise)
    count = s.block("scored_count", "n = Σ scored", MAX(Total(scored), 1), style="integer")
    loss = s.block("loss", "loss = Σ ℓ / n", Total(per_token) / count)
    s.block("perplexity", "exp(loss)", EXP(MIN(loss, _LARGEST_EXPONENT)))
    size = s.constant("vocabulary_size", vocabulary.rows.size)
    s.block("uniform_loss", "−ln(1 / V) = ln V", LN(size))
