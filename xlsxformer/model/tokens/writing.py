"""From generated rows of the embedding to text."""

from xlsxformer.graph.expr import Expr
from xlsxformer.graph.lookups import Lookup
from xlsxformer.graph.scope import Scope
from xlsxformer.graph.text import LONGEST_TEXT, MID, Join, where
from xlsxformer.model.tokens.common import vocabulary
from xlsxformer.spec import Spec
from xlsxformer.tokenizers import Tokenizer
from xlsxformer.tokenizers.plain import Plain


def write_text(scope: Scope, spec: Spec, tokenizer: Tokenizer, rows: Expr, alive: Expr) -> Expr:
    """The text of the rows whose flag in `alive` is 1."""
    vocab = vocabulary(scope.graph, spec, tokenizer, "tgt" if spec.has_target else "tok")
    assert isinstance(tokenizer, Plain)
    token = Lookup(vocab, rows)
    part = where(alive > 0, " " & token if tokenizer.separator else token, "")
    text = Join(scope.block("text_parts", "", part, style="text"))
    return MID(text, 2, LONGEST_TEXT) if tokenizer.separator else text
