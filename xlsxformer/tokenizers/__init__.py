"""Text to ids, and ids to text."""

from xlsxformer.tokenizers.base import Tokenizer
from xlsxformer.tokenizers.kinds import make_tokenizer, split_text

__all__ = ["Tokenizer", "make_tokenizer", "split_text"]
