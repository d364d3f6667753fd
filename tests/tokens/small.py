"""A small WordPiece and a small Unigram, set up as BERT's and T5's are."""

import json
import string

from tokenizers import Tokenizer, decoders, models, normalizers, processors
from tokenizers import pre_tokenizers as pre

from tests.tokens.folders import FIXTURES

LETTERS = [*string.ascii_lowercase, *string.digits, *"TAXéα海南😀𠮷"]
SIGNS = [*".,!?*~'\"#<>/“→"]
WORDS = [
    "the",
    "The",
    "sub",
    "token",
    "un",
    "aa",
    "aaa",
    "ab",
    "abab",
    "cafe",
    "café",
    "007",
    "😀😀",
]
ENDINGS = ["word", "ization", "believ", "able", "aa", "ab", "ba", "qλ", "ll"]


def word_piece(lowercase=True):
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[MASK]2"]
    endings = [f"##{piece}" for piece in (*ENDINGS, *LETTERS[1:])]  # no ##a: a dead end
    tokens = [*specials, "[unused1]", *SIGNS, *LETTERS, *WORDS, *endings]
    vocabulary = {token: id_ for id_, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, max_input_chars_per_word=14))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=lowercase)
    tokenizer.pre_tokenizer, tokenizer.decoder = pre.BertPreTokenizer(), decoders.WordPiece()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.add_special_tokens(specials)
    return tokenizer


def unigram():
    """Its scores are few, so that many ways to cut a word tie."""
    specials = ["<pad>", "</s>", "<unk>"]
    pieces = ["▁", *(f"▁{word}" for word in WORDS), *ENDINGS, *SIGNS, *LETTERS]
    scored = [(piece, -2 - at % 3 / 2) for at, piece in enumerate(pieces)]
    tokenizer = Tokenizer(models.Unigram([*((token, 0.0) for token in specials), *scored], 2))
    tokenizer.normalizer = normalizers.Precompiled((FIXTURES / "charsmap.bin").read_bytes())
    tokenizer.pre_tokenizer = pre.Sequence([pre.WhitespaceSplit(), pre.Metaspace()])
    tokenizer.decoder = decoders.Metaspace()
    template = "$A </s>", "$A </s> $B </s>", [("</s>", 1)]
    tokenizer.post_processor = processors.TemplateProcessing(*template)
    tokenizer.add_special_tokens([*specials, "[MASK]"])
    return tokenizer


KINDS = {"uncased": word_piece, "cased": lambda: word_piece(False), "unigram": unigram}


def saved(tokenizer, folder, change=lambda description: None):
    description = json.loads(tokenizer.to_str())
    change(description)
    (folder / "tokenizer.json").write_text(json.dumps(description))
    (folder / "config.json").write_text(json.dumps({"vocab_size": tokenizer.get_vocab_size() + 2}))
    return folder
