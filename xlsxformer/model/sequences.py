"""The rows of a stack: which token each holds, which are padding, and what each may look at."""

from dataclasses import dataclass, replace

from xlsxformer.graph.axes import Axis
from xlsxformer.graph.expr import Expr
from xlsxformer.graph.functions import MAX, MIN, indicator
from xlsxformer.graph.joins import below
from xlsxformer.graph.lookups import Lookup
from xlsxformer.model.site import Site
from xlsxformer.model.tokens import Tokens


@dataclass(frozen=True)
class Sequence:
    rows: Axis
    position: Expr  # 0, 1, 2, ...
    ids: Expr  # rows of the embedding
    length: Expr
    real: Expr  # 1, or 0 for padding

    @property
    def keys(self) -> Axis:
        return replace(self.rows, name="key")

    @property
    def last(self) -> Expr:
        """1 in the last real row, and 0 in the others."""
        return indicator(self.position.equals(self.length - 1))


def as_typed(s: Site, tokens: Tokens) -> Sequence:
    # An empty text keeps one row, because a softmax over nothing has no value.
    length = MAX(MIN(tokens.count, s.spec.max_tokens), 1)
    return _sequence(s, "n = count", length, tokens.rows, tokens.labels)


def behind_start_token(s: Site, tokens: Tokens, vocabulary: Expr) -> Sequence:
    start = special_id(s, "start")
    length = MIN(tokens.count, s.spec.max_tokens) + 1
    labels = below([Lookup(vocabulary, start), tokens.labels])
    return _sequence(s, "n = count + 1", length, below([start, tokens.rows]), labels)


def special_id(s: Site, which: str) -> Expr:
    """The cell that holds the id of the "start" or the "end" token."""
    token = s.spec.start_token if which == "start" else s.spec.end_token
    row = s.source.output_tokenizer.vocabulary.index(token)
    return s.at("dec").constant(f"{which}_id", row)


def _sequence(s: Site, equation: str, length: Expr, ids: Expr, labels: Expr) -> Sequence:
    rows = Axis("token", ids.rows.size, s.name("tokens"), s.name("real"), first=0)
    length = s.block("length", equation, length, style="integer")
    s.block("tokens", "", labels, style="text", rows=replace(rows, labels=None))
    position = s.constant("position", range(rows.size), rows)
    ids = s.block("ids", "", ids, style="integer", rows=rows)
    real = s.block("real", "real = [position < n]", indicator(position < length), style="integer")
    return Sequence(rows, position, ids, length, real)


def padding_mask(s: Site, sequence: Sequence) -> Expr:
    """One row, which every query adds to its scores."""
    mask = (1 - sequence.real.T) * s.spec.mask_value
    equation = "M = (1 − real) · (−∞)"
    return s.block("mask", equation, mask, kind="padding_mask", style="masked", cols=sequence.keys)


def causal_mask(s: Site, sequence: Sequence) -> Expr:
    later = sequence.position < sequence.position.T
    causal = s.block(
        "causal",
        "Cᵢⱼ = [j ≤ i]",
        1 - s.switch("use_mask") * later,
        style="integer",
        cols=sequence.keys,
    )
    mask = (1 - causal * sequence.real.T) * s.spec.mask_value
    return s.block("mask", "M = (1 − C · real) · (−∞)", mask, style="masked")
