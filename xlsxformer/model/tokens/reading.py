"""From an input cell to rows of the embedding, by whichever tokenizer the model has."""

from xlsxformer.graph.blocks import FRONT, Graph
from xlsxformer.graph.scope import Scope
from xlsxformer.graph.text import TYPED
from xlsxformer.model.tokens.common import Reading, Side, Tokens
from xlsxformer.model.tokens.plain import read_plain
from xlsxformer.spec import Spec
from xlsxformer.tokenizers import Tokenizer
from xlsxformer.tokenizers.plain import Plain


def read_text(graph: Graph, spec: Spec, tokenizer: Tokenizer, side: Side) -> Tokens:
    """Add `in_text` or `in_target`, and every block from there to the embedding's rows."""
    reading = Reading(graph, spec, side)
    text = spec.text if side == "tok" else spec.target
    cell = Scope(graph, FRONT).constant(reading.cell, [text], role="input", style="text")
    assert isinstance(tokenizer, Plain)
    return read_plain(reading, tokenizer, TYPED(cell))
