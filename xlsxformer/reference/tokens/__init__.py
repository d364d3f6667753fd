"""Text to rows of the embedding and back, in plain Python, from the tables in a workbook."""

from xlsxformer.reference.tokens.reading import read_text
from xlsxformer.reference.tokens.side import Tokens
from xlsxformer.reference.tokens.writing import write_text

__all__ = ["Tokens", "read_text", "write_text"]
