"""Text to rows of the embedding and back, in plain Python, from the tables in a workbook."""

from xlsxformer.features.tokens.reference.common import Spans, TextReader, Tokens
from xlsxformer.features.tokens.reference.decoding import write_text
from xlsxformer.features.tokens.reference.pieces import read_pieces
from xlsxformer.features.tokens.reference.plain import read_plain
from xlsxformer.reference.record import Record
from xlsxformer.transformer.spec import Spec

__all__ = ["Spans", "Tokens", "read_pair", "read_text", "write_text"]


def read_text(record: Record, spec: Spec, side: str, paired: bool = False) -> Tokens:
    """Note every block of the text ("tok"), the target ("tgt") or a second text ("other")."""
    reader = TextReader(record, spec, side, paired)
    if reader.kind in ("chars", "words", "prose"):
        return read_plain(reader)
    if record.has("tok_alphabet"):
        return read_pieces(reader)

    from xlsxformer.features.tokens.reference import bpe  # its libraries are slow to import

    if record.has(f"{side}_made_from"):
        return bpe.read_stored(reader)
    return bpe.read_live(reader)


def read_pair(record: Record, spec: Spec) -> Tokens:
    """Note every block from `in_text` and `in_other_text` to their one sequence."""
    return read_text(record, spec, "tok", paired=True)
