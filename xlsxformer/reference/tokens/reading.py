"""From an input cell to rows of the embedding."""

from xlsxformer.reference.record import Record
from xlsxformer.reference.tokens.plain import read_plain
from xlsxformer.reference.tokens.side import Side, Tokens
from xlsxformer.spec import Spec


def read_text(record: Record, spec: Spec, side: str) -> Tokens:
    """Note every block of the text ("tok"), the target ("tgt") or a second text ("other")."""
    reader = Side(record, spec, side)
    if reader.kind in ("chars", "words", "prose"):
        return read_plain(reader)
    from xlsxformer.reference.tokens import subword  # its libraries are slow to import

    read = subword.read_stored if record.has(f"{side}_made_from") else subword.read_live
    return read(reader)
