"""Whether formulas can do exactly what a checkpoint's byte-level BPE does.

Hugging Face lists the pairs that merge, in order. The formulas, like tiktoken, merge any pair whose
bytes are a token, lowest rank first. The two agree on every text if ranks rise in the order of the
list, and the listed pairs merge each token's own bytes into that token. For were the formulas to
merge a pair that is not listed, Hugging Face would be stuck at that pair for the token it makes.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sized
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tokenizers.pre_tokenizers import Digits

from xlsxformer.features.tokens.tokenizers.base import Merges
from xlsxformer.features.tokens.tokenizers.rules import (
    CODE_POINTS,
    DIGIT,
    GPT2,
    GPT2_SINGLE_DIGITS,
    QWEN,
    QWEN_PATTERN,
    SURROGATES,
    Rule,
    class_of_each,
)

Json = Mapping[str, Any]

# GPT-2's files write a visible byte as its Latin-1 character, and the others from U+0100 up.
_HIDDEN = [byte for byte in range(256) if byte == 32 or not chr(byte).isprintable()]
_LONGEST_ADDED = 255  # characters: the formulas fetch an added token with LOOKUP
# Every rule cuts between a letter and a digit or a sign, as in RoBERTa's madeupword0000.
_IN_NO_PRE_TOKEN = re.compile("[A-Za-z][!-@]|[A-Za-z][{-~]")
_TO_LATIN_1 = dict(enumerate(_HIDDEN, 256))
# Past these are only ideographs, tags and private use: no digits, and nothing that NFC changes.
_SCRIPTS = [*range(SURROGATES.start), *range(SURROGATES.stop, 0x30000)]


def token_bytes(token: str) -> bytes:
    try:
        return token.translate(_TO_LATIN_1).encode("latin-1")
    except UnicodeEncodeError:  # put into the vocabulary as plain text
        return token.encode()


def steps_of(part: Json | None) -> list[Json]:
    """A normalizer, pre-tokenizer or decoder of `tokenizer.json` as a list of steps."""
    if part is None or part["type"] != "Sequence":
        return [part] if part else []
    steps = part.get("normalizers") or part.get("pretokenizers") or part.get("decoders") or []
    return [inner for step in steps for inner in steps_of(step)]


def find_merges(description: Json, tokenize: Callable[[str], Sized], rows: int) -> Merges | None:
    """The merges of a `tokenizer.json`, unless it does something that formulas do not.

    `tokenize` runs its merges on one pre-token. `rows` are those of the embedding.
    """
    model = description["model"]
    steps = steps_of(description["pre_tokenizer"])
    rule = _rule(steps)
    normalizers = [step["type"] for step in steps_of(description["normalizer"])]
    options = ("dropout", "continuing_subword_prefix", "end_of_word_suffix", "ignore_merges")
    if model["type"] != "BPE" or any(map(model.get, options)) or normalizers not in ([], ["NFC"]):
        return None
    if rule is None or not _are_found_simply(description["added_tokens"]):
        return None
    added = {token["content"]: token["id"] for token in description["added_tokens"]}
    ids = {token: id_ for token, id_ in model["vocab"].items() if token not in added}
    merged = [left + right for left, right in model["merges"]]
    never_merged = {token for token in ids if len(token) > 1} - {*merged}
    if not all(map(_IN_NO_PRE_TOKEN.search, never_merged)) or not ids.keys() >= {*merged}:
        return None
    if len({*merged}) < len(merged) or any(len(tokenize(token)) > 1 for token in merged):
        return None
    # The merged tokens swap their ids among themselves, to get ranks that rise with the list.
    rank_of = ids | dict(zip(merged, sorted(map(ids.__getitem__, merged)), strict=True))
    ranks = {token_bytes(token): rank for token, rank in rank_of.items()}
    id_of = {rank: ids[token] for token, rank in rank_of.items()}
    by_rank = [] if rank_of == ids else [id_of.get(rank, rank) for rank in range(rows)]
    added |= {f" {x['content']}": x["id"] for x in description["added_tokens"] if x["lstrip"]}
    unsupported = _lacking_a_byte(ranks)
    if normalizers:
        unsupported += _moved_by_nfc()
    if rule is GPT2_SINGLE_DIGITS:
        unsupported += _disputed_digits()
    space = steps[-1]["add_prefix_space"]
    return Merges(rule, ranks, added, unsupported, by_rank, leading_space=space)


def character_merges(description: Json, encode: Callable[[str], list[int]]) -> Merges | None:
    """A tokenizer of characters as a BPE that never merges, for those characters of one byte."""
    if description["normalizer"] or not _are_found_simply(description["added_tokens"]):
        return None
    added = {token["content"]: token["id"] for token in description["added_tokens"]}
    vocabulary = description["model"]["vocab"]
    ids = {char: id_ for char, id_ in vocabulary.items() if char.isascii() and char not in added}
    pairs = [*product(ids, repeat=2)]
    expected = [ids[char] for pair in pairs for char in pair]
    strips = any(token["lstrip"] for token in description["added_tokens"])
    if strips or encode("".join(map("".join, pairs))) != expected:
        return None
    ranks = {char.encode(): id_ for char, id_ in ids.items()}
    return Merges(GPT2, ranks, added, _lacking_a_byte(ranks))


def _rule(steps: list[Json]) -> Rule | None:
    *before, last = steps or [{"type": None}]
    if last["type"] != "ByteLevel" or (before and last["add_prefix_space"]):
        return None
    if not last["use_regex"]:
        split = {"type": "Split", "pattern": {"Regex": QWEN_PATTERN}, "behavior": "Isolated"}
        return QWEN if before == [split | {"invert": False}] else None
    if before == [{"type": "Digits", "individual_digits": True}]:
        return GPT2_SINGLE_DIGITS
    return None if before else GPT2


def _are_found_simply(added: list[Json]) -> bool:
    """Whether taking the longest added token at each place in the text finds them all.

    Hugging Face finds some before normalizing and the rest after, so the two must not overlap.
    """
    early, late = (
        [token["content"] for token in added if token["normalized"] is flag]
        for flag in (False, True)
    )
    strips = any(token["rstrip"] or token["single_word"] for token in added)
    is_ascii = all(" " <= char <= "~" for char in "".join(early + late))
    are_short = all(len(token) < _LONGEST_ADDED for token in early + late)
    overlap = any(_runs_into(a, b) or _runs_into(b, a) for a, b in product(early, late))
    takes_spaces = any(token["lstrip"] for token in added)
    shares_spaces = takes_spaces and " " in "".join(early + late)
    return is_ascii and are_short and not (strips or overlap or shares_spaces)


def _runs_into(first: str, second: str) -> bool:
    """Whether the second token can start inside the first."""
    return second in first or any(second.startswith(first[at:]) for at in range(len(first)))


def _lacking_a_byte(ranks: Mapping[bytes, int]) -> tuple[range, ...]:
    """Code points with a byte that is no token. Hugging Face drops such a byte without a word."""
    return _with_any_of(bytes(byte for byte in range(256) if bytes([byte]) not in ranks))


@cache
def _with_any_of(missing: bytes) -> tuple[range, ...]:
    codes = np.delete(np.arange(CODE_POINTS, dtype="<u4"), SURROGATES)
    utf8 = np.frombuffer(codes.tobytes().decode("utf-32-le").encode(), np.uint8)
    starts = np.flatnonzero(utf8 >> 6 != 0b10)  # all bytes but a character's first start with 10
    places = np.flatnonzero(np.isin(utf8, [*missing]))
    return _as_ranges(codes[starts.searchsorted(places, "right") - 1])


def _as_ranges(codes: ArrayLike) -> tuple[range, ...]:
    is_listed = np.zeros(CODE_POINTS, int)
    is_listed[np.asarray(codes, int)] = 1
    edges = np.flatnonzero(np.diff(is_listed, prepend=0, append=0)).tolist()
    return tuple(map(range, edges[::2], edges[1::2]))


@cache
def _moved_by_nfc() -> tuple[range, ...]:
    """Code points that NFC may replace, reorder, or join to the character before them."""
    moved: set[str] = set()
    for char in map(chr, _SCRIPTS):
        moved.update(unicodedata.normalize("NFD", char)[1:])
        if unicodedata.combining(char) or not unicodedata.is_normalized("NFC", char):
            moved.add(char)
    return _as_ranges([*map(ord, moved)])


@cache
def _disputed_digits() -> tuple[range, ...]:
    """Digits so new that the step that cuts them out and the split rule may disagree on them."""
    known = {*np.flatnonzero(class_of_each() == DIGIT).tolist()}
    pieces = Digits(individual_digits=True).pre_tokenize_str("a".join(map(chr, _SCRIPTS)))
    return _as_ranges([*known ^ {ord(piece) for piece, _ in pieces if "a" not in piece}])
