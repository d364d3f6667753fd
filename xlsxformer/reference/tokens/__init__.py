"""Text to rows of the embedding and back, in plain Python, from the tables in a workbook."""

from xlsxformer.reference.tokens.reading import read_pair, read_text
from xlsxformer.reference.tokens.side import Spans, Tokens
from xlsxformer.reference.tokens.writing import write_text

__all__ = ["Spans", "Tokens", "read_pair", "read_text", "write_text"]
