"""Tokenization as live formulas: from the typed text to rows of the embedding, and back."""

from xlsxformer.errors import XlsxformerError
from xlsxformer.features.tokens.model.bpe import read_live, read_stored, separator_of
from xlsxformer.features.tokens.model.common import Side, Spans, TextScope, Tokens, vocabulary
from xlsxformer.features.tokens.model.decoding import write_text
from xlsxformer.features.tokens.model.pieces import read_pieces
from xlsxformer.features.tokens.model.plain import read_plain
from xlsxformer.features.tokens.tokenizers import Tokenizer
from xlsxformer.features.tokens.tokenizers.base import Subword
from xlsxformer.features.tokens.tokenizers.plain import Plain
from xlsxformer.graph.blocks import Graph
from xlsxformer.transformer.spec import Spec

__all__ = ["Side", "Spans", "Tokens", "read_pair", "read_text", "vocabulary", "write_text"]


def read_text(graph: Graph, spec: Spec, tokenizer: Tokenizer, side: Side) -> Tokens:
    """Add a text's input cell, and every block from there to its rows of the embedding."""
    scope = TextScope(graph, spec, side)
    typed = scope.typed()
    if isinstance(tokenizer, Plain):
        return read_plain(scope, tokenizer, typed)
    assert isinstance(tokenizer, Subword)
    if tokenizer.pieces:
        return read_pieces(scope, tokenizer, tokenizer.pieces, typed)
    merges = tokenizer.merges
    if merges and (merges.stays_live or merges.cover(scope.text)):
        return read_live(scope, tokenizer, merges, typed)
    return read_stored(scope, tokenizer, typed)


def can_read_pair(tokenizer: Tokenizer) -> bool:
    if not isinstance(tokenizer, Subword):
        return False
    return bool(tokenizer.pieces or (tokenizer.merges and separator_of(tokenizer.merges)))


def read_pair(graph: Graph, spec: Spec, tokenizer: Tokenizer) -> Tokens:
    """`in_text` and `in_other_text` as one sequence. An empty second text gives the single form."""
    if not (isinstance(tokenizer, Subword) and can_read_pair(tokenizer)):
        raise XlsxformerError(
            "task: a pair of texts needs a tokenizer that formulas can follow, and this model "
            "has another. Choose another task or checkpoint."
        )
    scope = TextScope(graph, spec, "tok", paired=True)
    texts = scope.typed(), TextScope(graph, spec, "other").typed()
    if tokenizer.merges:
        return read_live(scope, tokenizer, tokenizer.merges, *texts)
    assert tokenizer.pieces
    return read_pieces(scope, tokenizer, tokenizer.pieces, *texts)
