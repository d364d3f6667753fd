"""Text to ids, and ids to text."""

from xlsxformer.tokenizers.base import Tokenizer
from xlsxformer.tokenizers.kinds import from_checkpoint, make_tokenizer, split_text

__all__ = ["Tokenizer", "from_checkpoint", "make_tokenizer", "split_text"]
