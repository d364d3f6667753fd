"""From an input cell to rows of the embedding, by whichever tokenizer the model has."""

from xlsxformer.graph.blocks import Graph
from xlsxformer.graph.text import TYPED
from xlsxformer.model.tokens.common import Reading, Side, Tokens
from xlsxformer.model.tokens.plain import read_plain
from xlsxformer.model.tokens.subword import read_live, read_stored
from xlsxformer.spec import Spec
from xlsxformer.tokenizers import Tokenizer
from xlsxformer.tokenizers.plain import Plain
from xlsxformer.tokenizers.subword import Subword


def read_text(graph: Graph, spec: Spec, tokenizer: Tokenizer, side: Side) -> Tokens:
    """Add the side's input cell, and every block from there to the embedding's rows."""
    r = Reading(graph, spec, side)
    typed = TYPED(r.typed())
    if isinstance(tokenizer, Plain):
        return read_plain(r, tokenizer, typed)
    assert isinstance(tokenizer, Subword)
    if (merges := tokenizer.merges) and merges.cover(r.text):
        return read_live(r, tokenizer, merges, typed)
    return read_stored(r, tokenizer, typed)
