"""The tokenizer of a Hugging Face checkpoint, as Transformers loads it.

Transformers puts the checkpoint's files together into one object of the `tokenizers` package, the
backend. All that follows reads only the backend.
"""

import json
import logging
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import tokenizers
from tokenizers.normalizers import BertNormalizer, Lowercase

from xlsxformer.errors import XlsxformerError
from xlsxformer.features.tokens.tokenizers.base import UNUSED, Joining, Merges, Subword, label
from xlsxformer.features.tokens.tokenizers.bytelevel import (
    character_merges,
    find_merges,
    steps_of,
    token_bytes,
)
from xlsxformer.features.tokens.tokenizers.frames import (
    TEXTS_ALONE,
    Frame,
    find_frame,
    template_around,
)
from xlsxformer.features.tokens.tokenizers.pieces import Pieces, find_pieces
from xlsxformer.features.tokens.tokenizers.pruning import cut_down

_CONFIG = "tokenizer_config.json"
_LAYOUTS = (["tokenizer.json"], ["vocab.json", "merges.txt"], ["vocab.txt"])
# The classes whose backend does all their work. Transformers would load any class of its own that
# a checkpoint names, even one that reads a pickle.
_CLASSES = """
    BertTokenizer DistilBertTokenizer GPT2Tokenizer GPTNeoXTokenizer LlamaTokenizer Qwen2Tokenizer
    RobertaTokenizer T5Tokenizer PreTrainedTokenizer PythonBackend TokenizersBackend
"""
# These call for the repository's code, for other files, or for rules that formulas do not follow.
_REFUSED_KEYS = """
    auto_map fast_tokenizer_files gguf_file init_inputs vocab merges post_processor
    split_special_tokens sanitize_control_tokens
    clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output
"""


class Pretrained(Subword):
    """`loaded` is Transformers' tokenizer, and `backend` its own or one with fewer tokens."""

    def __init__(self, loaded: Any, backend: tokenizers.Tokenizer, rows: int) -> None:
        self._loaded = loaded
        self._backend = backend
        self._wrap: Callable[[str], str] = str
        self._has_specials = True
        self._frame: Frame | None = Frame([], ("", ""), [], trims=False)
        self.mask_token: str = loaded.special_tokens_map.get("mask_token", "")
        self.gives_segments = "token_type_ids" in loaded.model_input_names
        self.has_chat_template = bool(loaded.chat_template)
        self.longest_text = int(loaded.model_max_length)

        description = self._description = json.loads(backend.to_str())
        added = {token["id"] for token in description["added_tokens"]}
        tokens = {id_: token for token, id_ in backend.get_vocab().items()}
        # A token that was added to the tokenizer alone does no harm until a text has it.
        highest = max([*(tokens.keys() - added), *backend.encode("", "").ids], default=0)
        if highest >= rows:
            raise XlsxformerError(
                f"the tokenizer has ids up to {highest}, and the embedding has only "
                f"{rows} rows. Use the tokenizer files that came with these weights."
            )
        description["added_tokens"] = [x for x in description["added_tokens"] if x["id"] < rows]
        is_plain = {step["type"] for step in steps_of(description["decoder"])} <= {"Fuse"}
        self._by_character = is_plain and all(len(tokens[x]) == 1 for x in tokens.keys() - added)
        self.joining = "bpe" if self._by_character else _joining(description)
        labels = {id_: self._label(token, id_ in added) for id_, token in tokens.items()}
        self.vocabulary = [labels.get(row, UNUSED) for row in range(rows)]

    def _label(self, token: str, added: bool) -> str:
        if self.joining == "wordpiece":
            return token
        if self.joining == "bpe" and not (added or self._by_character):
            return label(token_bytes(token))
        byte = re.fullmatch("<0x([0-9A-F]{2})>", token)  # how SentencePiece falls back on bytes
        return label(bytes.fromhex(byte[1]) if byte else token.encode())

    @property
    def cleans_up_spaces(self) -> bool:
        """Whether Transformers takes the space from before punctuation in a decoded text."""
        is_bpe = self._description["model"]["type"] == "BPE"
        return bool(self._loaded.clean_up_tokenization_spaces) and not is_bpe

    @cached_property
    def _bare_merges(self) -> Merges | None:
        if self._by_character:
            return character_merges(self._description, self.encode_target)
        if self.joining != "bpe":
            return None
        return find_merges(self._description, self._backend.model.tokenize, len(self.vocabulary))

    @cached_property
    def _bare_pieces(self) -> Pieces | None:
        return find_pieces(self._backend, self._description)

    @property
    def merges(self) -> Merges | None:
        merges = self._bare_merges
        if not (merges and self._frame and merges.cover("".join(self._frame.seams))):
            return None
        if self._has_specials and self._backend.encode("").ids:
            template = template_around(self._backend, next(iter(merges.added), ""))
        else:
            template = [*TEXTS_ALONE]
        return replace(merges, template=self._frame.put_into(template)) if template else None

    @property
    def pieces(self) -> Pieces | None:
        pieces = self._bare_pieces
        if not (pieces and self._frame):
            return None
        template = pieces.template if self._has_specials else TEXTS_ALONE
        return replace(pieces, template=self._frame.put_into(template))

    def put_around(self, wrap: Callable[[str], str], specials: bool) -> dict[str, object]:
        """From now on, read each text as `wrap` makes it. Returns the spec's keys for that.

        `specials` says whether the tokenizer still adds its own special tokens.
        """
        self._wrap = wrap
        self._has_specials = specials
        added = [token["content"] for token in self._description["added_tokens"]]
        frame = self._frame = find_frame(wrap, self.encode_target, added)
        if not (frame and (self.merges or self.pieces)):
            return {"frame_tokens": len(self.encode_target(wrap("")))}
        in_seams = sum(len(self.encode_target(seam)) for seam in frame.seams)
        room = len(frame.before) + in_seams + len(frame.after)
        return {"frame_tokens": room, "seams": frame.seams, "trims_text": frame.trims}

    def chat(self, system: str, message: str, answers: bool) -> str:
        """A user's message in the chat template, and if the model `answers`, the start of that."""
        messages = [{"role": "user", "content": message}]
        if system:
            messages.insert(0, {"role": "system", "content": system})
        try:
            with _silenced():
                options = {"tokenize": False, "add_generation_prompt": answers}
                return str(self._loaded.apply_chat_template(messages, **options))
        except Exception as error:  # a template can raise whatever it likes
            remedy = "Leave out system" if system else "Use --set chat=false"
            raise XlsxformerError(f"its chat template fails ({_cause(error)}). {remedy}.") from None

    def commonest(self, count: int, needed: Collection[int]) -> tuple["Pretrained", list[int]]:
        """A tokenizer with only `count` common tokens, and the old id of each of its tokens."""
        needed = [*needed, *self._backend.encode("", "").ids]
        backend, kept = cut_down(self._backend, count, needed, len(self.vocabulary))
        return Pretrained(self._loaded, backend, len(kept)), kept

    def encode(self, text: str) -> list[int]:
        return self._ids(self._wrap(text), self._has_specials)

    def encode_target(self, text: str) -> list[int]:
        return self._ids(text, specials=False)

    def _ids(self, text: str, specials: bool) -> list[int]:
        try:
            ids = list(self._backend.encode(text, add_special_tokens=specials).ids)
        except Exception as error:  # the package has no type of its own for this
            raise XlsxformerError(
                f"the tokenizer cannot read {text[:40]!r} ({_cause(error)}). Give another --text."
            ) from None
        for id_ in ids:
            if id_ >= len(self.vocabulary):
                raise XlsxformerError(
                    f"the token {self._backend.id_to_token(id_)} has no row in the embedding. "
                    "Give a text without it, or resize the model's embedding and save it again."
                )
        return ids


def load_pretrained(
    folder: Path, rows: int, arguments: Mapping[str, object] = {}, lower_case: bool = False
) -> Pretrained:
    """The tokenizer in a checkpoint's folder, for an embedding of so many rows.

    Sentence Transformers may give it `arguments`, and may put every text in `lower_case` first.
    """
    _check_settings(folder)
    if not any(_has_files(folder, layout) for layout in _LAYOUTS):
        raise XlsxformerError(
            "there is no tokenizer. Add the checkpoint's tokenizer.json, "
            "or its vocab.json and merges.txt, or its vocab.txt."
        )
    with _silenced():
        from transformers import AutoTokenizer  # takes over a second

        try:
            loaded: Any = AutoTokenizer.from_pretrained(
                folder, local_files_only=True, trust_remote_code=False, **arguments
            )
            backend = loaded.backend_tokenizer
        except Exception as error:  # damaged files raise errors of every type
            raise _unreadable("the tokenizer's files or config.json", error) from None
    _check_vocabulary(folder, loaded)
    backend.no_padding()
    backend.no_truncation()
    lowers = isinstance(backend.normalizer, BertNormalizer) and backend.normalizer.lowercase
    if lower_case and not lowers:
        own = [backend.normalizer] if backend.normalizer else []
        backend.normalizer = tokenizers.normalizers.Sequence([Lowercase(), *own])
    return Pretrained(loaded, backend, rows)


def _check_settings(folder: Path) -> None:
    for file in (_CONFIG, "special_tokens_map.json", "config.json"):
        if not (folder / file).is_file():
            continue
        try:
            keys = dict(json.loads((folder / file).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise _unreadable(file, error) from None
        for key in filter(keys.get, _REFUSED_KEYS.split()):
            raise XlsxformerError(
                f"{file}: {key} changes the ids in a way that is not supported. "
                "Choose another checkpoint, or remove the key from a copy of this one."
            )
        name = keys.get("tokenizer_class")
        if name and str(name).removesuffix("Fast") not in _CLASSES.split():
            raise XlsxformerError(
                f'{file}: tokenizer_class "{name}" is not supported. If tokenizer.json alone '
                'gives the right ids, change it to "TokenizersBackend" in a copy of the checkpoint.'
            )


def _check_vocabulary(folder: Path, loaded: Any) -> None:
    """Transformers accepts both of these faults, and then gives wrong ids or fails on a text."""
    files = [file for file in loaded.vocab_files_names.values() if file != "tokenizer.json"]
    if not (_has_files(folder, ["tokenizer.json"]) or _has_files(folder, files)):
        raise XlsxformerError(
            f"there is no vocabulary for {type(loaded).__name__}. "
            "Add the checkpoint's tokenizer.json."
        )
    model = loaded.backend_tokenizer.model
    is_wordpiece = isinstance(model, tokenizers.models.WordPiece)
    if is_wordpiece and model.token_to_id(model.unk_token) is None:
        raise XlsxformerError(
            f'{_CONFIG}: unk_token "{model.unk_token}" is not in the vocabulary, and WordPiece '
            "needs it. Use the tokenizer files that came with these weights."
        )


def _has_files(folder: Path, files: list[str]) -> bool:
    return all((folder / file).is_file() for file in files)


def _unreadable(file: str, error: Exception) -> XlsxformerError:
    return XlsxformerError(
        f"{file} cannot be read ({_cause(error)}). Download the checkpoint again."
    )


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


@contextmanager
def _silenced() -> Iterator[None]:
    """Keep Transformers' advice, such as that PyTorch is missing, off the terminal."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)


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
        "supported. Use a checkpoint with byte-level BPE, SentencePiece, WordPiece "
        "or characters."
    )
