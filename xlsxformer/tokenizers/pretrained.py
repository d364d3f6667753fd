"""The tokenizer of a Hugging Face checkpoint. Their `tokenizers` package does the encoding."""

import json
import re
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import tokenizers
from tokenizers.implementations.bert_wordpiece import BertWordPieceTokenizer
from tokenizers.implementations.byte_level_bpe import ByteLevelBPETokenizer

from xlsxformer.errors import XlsxformerError
from xlsxformer.tokenizers.bytelevel import find_merges, steps_of, token_bytes
from xlsxformer.tokenizers.labels import UNUSED, label
from xlsxformer.tokenizers.subword import Joining, Merges, Subword


class Pretrained(Subword):
    def __init__(self, folder: Path, rows: int) -> None:
        self._backend = _load(folder)
        self._backend.no_padding()
        self._backend.no_truncation()
        self._description = json.loads(self._backend.to_str())
        self.joining = _joining(self._description)
        added = {token["id"] for token in self._description["added_tokens"]}
        labels = {id_: self._label(t, id_ in added) for t, id_ in self._backend.get_vocab().items()}
        if max(labels, default=0) >= rows:
            raise XlsxformerError(
                f"the tokenizer has ids up to {max(labels)}, and the embedding has only "
                f"{rows} rows. Use the tokenizer files that came with these weights."
            )
        self.vocabulary = [labels.get(row, UNUSED) for row in range(rows)]

    def _label(self, token: str, added: bool) -> str:
        if self.joining == "wordpiece":
            return token
        if self.joining == "bpe" and not added:
            return label(token_bytes(token))
        byte = re.fullmatch("<0x([0-9A-F]{2})>", token)  # how SentencePiece falls back on bytes
        return label(bytes.fromhex(byte[1]) if byte else token.encode())

    @cached_property
    def merges(self) -> Merges | None:
        if self.joining != "bpe" or self.encode(""):  # it puts tokens around every text
            return None
        return find_merges(self._description, self._backend.model.tokenize)

    def encode(self, text: str) -> list[int]:
        return list(self._backend.encode(text).ids)

    def encode_target(self, text: str) -> list[int]:
        return list(self._backend.encode(text, add_special_tokens=False).ids)


def _joining(description: dict[str, Any]) -> Joining:
    steps = steps_of(description["decoder"])
    kinds = {step["type"] for step in steps}
    if "ByteLevel" in kinds:
        return "bpe"
    if "WordPiece" in kinds and all(step.get("prefix") == "##" for step in steps):
        return "wordpiece"
    if any("▁" in (s.get("replacement"), s.get("pattern", {}).get("String")) for s in steps):
        return "sentencepiece"
    raise XlsxformerError(
        f"tokenizer.json: its decoder is {', '.join(sorted(kinds)) or 'missing'}, which is not "
        "supported. Use a checkpoint with byte-level BPE, SentencePiece or WordPiece."
    )


def _load(folder: Path) -> Any:
    """The tokenizer, from the newest of the three layouts that the folder has."""
    layouts: dict[tuple[str, ...], Callable[..., Any]] = {
        ("tokenizer.json",): tokenizers.Tokenizer.from_file,
        ("vocab.json", "merges.txt"): partial(_byte_level, folder),
        ("vocab.txt",): partial(_word_piece, folder),
    }
    for names, read in layouts.items():
        if all((folder / name).is_file() for name in names):
            try:
                return read(*(str(folder / name) for name in names))
            except XlsxformerError:
                raise
            except Exception as error:  # the package raises nothing more specific
                raise _unreadable(" or ".join(names), error) from None
    raise XlsxformerError(
        "there is no tokenizer. Add the checkpoint's tokenizer.json, "
        "or its vocab.json and merges.txt, or its vocab.txt."
    )


def _unreadable(file: str, error: Exception) -> XlsxformerError:
    return XlsxformerError(
        f"{file}: the tokenizer cannot be read ({error}). Download the checkpoint again."
    )


def _settings(folder: Path) -> dict[str, Any]:
    """What the older layouts keep beside their vocabulary."""

    def read(name: str) -> Any:
        try:
            return json.loads((folder / name).read_bytes()) if (folder / name).is_file() else {}
        except ValueError as error:
            raise _unreadable(name, error) from None

    settings = read("special_tokens_map.json") | read("tokenizer_config.json")
    listed = settings.get("added_tokens_decoder", {})
    added = read("added_tokens.json") | {token["content"]: int(n) for n, token in listed.items()}
    return dict(settings, added=sorted(added, key=added.get))


def _special(settings: dict[str, Any], role: str, default: str) -> str:
    token = settings.get(f"{role}_token") or default
    return str(token["content"] if isinstance(token, dict) else token)


def _byte_level(folder: Path, vocabulary: str, merges: str) -> Any:
    settings = _settings(folder)
    spaced = bool(settings.get("add_prefix_space"))
    backend = ByteLevelBPETokenizer(vocabulary, merges, add_prefix_space=spaced)
    backend.add_tokens(settings["added"])
    start, end, unknown = (_special(settings, r, "<|endoftext|>") for r in ("bos", "eos", "unk"))
    backend.add_special_tokens([start, end, unknown])
    if settings.get("add_bos_token"):
        backend.post_processor = tokenizers.processors.TemplateProcessing(
            [start, "$A"], special_tokens=[(start, backend.token_to_id(start))]
        )
    return backend


def _word_piece(folder: Path, vocabulary: str) -> Any:
    settings = _settings(folder)
    roles = ("unk", "sep", "cls", "pad", "mask")
    specials: dict[str, Any] = {
        f"{r}_token": _special(settings, r, f"[{r.upper()}]") for r in roles
    }
    backend = BertWordPieceTokenizer(
        vocabulary,
        **specials,
        lowercase=settings.get("do_lower_case", True),
        strip_accents=settings.get("strip_accents"),
        handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
    )
    backend.add_tokens(settings["added"])
    return backend
