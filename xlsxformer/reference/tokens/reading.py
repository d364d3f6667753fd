"""From an input cell to rows of the embedding."""

from xlsxformer.reference.tokens.plain import read_plain
from xlsxformer.reference.tokens.side import Sheet, Side, Tokens
from xlsxformer.spec import Spec


def read_text(sheet: Sheet, spec: Spec, side: str) -> Tokens:
    """Note every block of the text ("tok") or of the target ("tgt")."""
    return read_plain(Side(sheet, spec, side))
