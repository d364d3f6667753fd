"""Tokenization as live formulas: from the typed text to rows of the embedding, and back."""

from xlsxformer.model.tokens.common import Side, Spans, Tokens, vocabulary
from xlsxformer.model.tokens.reading import read_pair, read_text
from xlsxformer.model.tokens.writing import write_text

__all__ = ["Side", "Spans", "Tokens", "read_pair", "read_text", "vocabulary", "write_text"]
