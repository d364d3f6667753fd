"""The tables with which formulas follow a checkpoint's WordPiece or Unigram.

The alphabet says what the checkpoint's normalizer and split do to each character. It is found by
running them on all of Unicode.
"""

import base64
import json
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np

from xlsxformer.features.tokens.tokenizers.frames import Entry, template_of
from xlsxformer.features.tokens.tokenizers.rules import CODE_POINTS, SURROGATES, UNSUPPORTED

# The kinds of character: part of a word, a word by itself, white space, dropped, and a mark that
# SentencePiece normalizes together with the character before it.
PART, ALONE, BLANK, DROPPED, MARK = "LPSDM"
SAME = "→"  # in the table: the character stays as it is
WORD_START = "▁"
ADDED_SYMBOL = "◆"  # stands for an added token in the normalized text
PAIR = 2**21  # the key of a character with a mark is its code point times this, plus the mark's
SHORT = 6  # SentencePiece's table sees a character with its marks only below this many bytes

# Characters that an engine may count as two, or that have a job in the formulas.
_RESERVED = re.compile("[→\ufffd\ue000-\uf8ff\U00010000-\U0010ffff]")
_PRIVATE = range(0xE000, 0xF900)
_FOREIGN = "\ufffd"
# Unicode has assigned nothing else but private use. The rest is refused.
_ASSIGNED = (0, SURROGATES.start), (SURROGATES.stop, 0x33480), (0xE0000, 0xE0200)
# BERT goes by Unicode's blocks here, which start at multiples of 16: one of each 16 speaks for all.
_IDEOGRAPHS = (0x3400, 0x4DC0), (0x4E00, 0xA000), (0x20000, 0x2F800), (0x30000, 0x33480)
_BETWEEN = "☃"  # no normalizer changes it or makes it
_MARKS = r"[\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}]"
_BEFORE_MARKS = r"\p{GCB=Prepend}"  # these pull the next character to them
# Scores are whole multiples of this, as single-precision numbers are. So their sums are exact in
# every engine, and two ways to cut a word tie in the sheet just where they tie in the library.
SCORE_UNIT = 2.0**-26
LOWEST_SCORE = -1000
CONTINUES = "##"
_AT_WORD_STARTS = [
    {"type": "WhitespaceSplit"},
    {"type": "Metaspace", "replacement": WORD_START, "prepend_scheme": "always", "split": True},
]


@dataclass(frozen=True)
class Alphabet:
    ranges: Sequence[tuple[int, str, str]]  # the first code point, the kind, and what it becomes
    accents: Mapping[int, str]  # what a character with a mark becomes, by its key

    def spell(self, text: str) -> str:
        """A text as the formulas normalize it, or "" if that could stand for another text too."""
        starts = [start for start, _, _ in self.ranges]
        spelled = ""
        for char in text:
            _, kind, becomes = self.ranges[bisect_right(starts, ord(char)) - 1]
            if kind == UNSUPPORTED or _RESERVED.match(char) or char in ADDED_SYMBOL + "␣":
                return ""
            spelled += "" if kind == DROPPED else becomes.replace(SAME, char)
        return spelled


def stand_ins(tokens: Iterable[str]) -> dict[int, int]:
    """A private-use character for each reserved one that the tokens hold."""
    reserved = sorted({*_RESERVED.findall("".join(tokens))})
    return dict(zip(map(ord, reserved), _PRIVATE, strict=False))


@cache
def _alphabet(normalizer: str, reserved: str, bert: bool) -> Alphabet:
    """The alphabet for a normalizer's JSON, with stand-ins for the `reserved` characters.

    The split is BERT's, at white space and punctuation, or else SentencePiece's, at ▁.
    """
    kinds, changed, accents = _probe(normalizer, bert)
    spare = stand_ins([reserved])

    def safe(text: str) -> str:
        return _RESERVED.sub(lambda char: chr(spare.get(ord(char[0]), ord(_FOREIGN))), text)

    becomes = np.empty(len(kinds), object)
    becomes[:] = SAME
    becomes[0x10000:] = becomes[_PRIVATE.start : _PRIVATE.stop] = becomes[ord(SAME)] = _FOREIGN
    for code, text in ({code: chr(code) for code in spare} | changed).items():
        becomes[code] = safe(text)
    becomes[(kinds == DROPPED) | (kinds == UNSUPPORTED)] = SAME
    differs = (kinds[1:] != kinds[:-1]) | (becomes[1:] != becomes[:-1])
    starts = np.flatnonzero(np.r_[True, differs])
    ranges = zip(starts.tolist(), kinds[starts].tolist(), becomes[starts], strict=True)
    return Alphabet([*ranges], {key: safe(text) for key, text in accents.items()})


@cache
def _probe(normalizer: str, bert: bool) -> tuple[Any, dict[int, str], dict[int, str]]:
    """The kind of each code point, the texts of those that change, and those of the accents."""
    from tokenizers import Tokenizer

    described = json.loads(normalizer)
    holder = {"model": {"type": "BPE", "vocab": {}, "merges": []}, "normalizer": described}
    step = Tokenizer.from_str(json.dumps(holder)).normalizer
    normalize = step.normalize_str if step else str
    chars, blanks, alone = _probe_split(bert)
    results = zip(chars, normalize(_BETWEEN.join(chars)).split(_BETWEEN), strict=True)
    changed = {char: text for char, text in results if text != char}

    kinds = np.full(CODE_POINTS, UNSUPPORTED)
    kinds[_codes(_ASSIGNED)] = PART
    if bert:
        # Taking accents off also sorts the marks that stay, which no table of characters can do.
        sorts = normalize("\U0001d16d\U0001d165") != "\U0001d16d\U0001d165"
        risky = {*filter(unicodedata.combining, chars)} if sorts else set()
        found = {
            char: _for_bert(changed.get(char, char), blanks, alone, risky)
            for char in {*changed, *blanks, *alone, *risky}
        }
        accents: dict[int, str] = {}
    else:
        found, accents = _for_sentencepiece(described, normalize, chars, changed, blanks)
    for char, (kind, _) in found.items():
        kinds[ord(char)] = kind
    alike = _codes(_IDEOGRAPHS if bert else ())
    kinds[alike] = kinds[alike - alike % 16]
    return kinds, {ord(char): text for char, (_, text) in found.items() if text != char}, accents


@cache
def _probe_split(bert: bool) -> tuple[str, str, set[str]]:
    """The characters to try; and of these the blanks, and those that are a word by themselves."""
    from tokenizers.pre_tokenizers import BertPreTokenizer, WhitespaceSplit

    alike = _codes(_IDEOGRAPHS if bert else ())
    asked = np.setdiff1d(_codes(_ASSIGNED), alike[alike % 16 > 0], assume_unique=True)
    chars = asked.astype("<u4").tobytes().decode("utf-32-le").replace(_BETWEEN, "")
    split = BertPreTokenizer() if bert else WhitespaceSplit()
    words = [word for word, _ in split.pre_tokenize_str("a".join(f"a{chars}a"))]
    blanks = "".join({*chars}.difference(*words))
    return chars, blanks, {word for word in words if "a" not in word}


def _codes(spans: Iterable[tuple[int, int]]) -> Any:
    return np.concatenate([np.arange(*span) for span in (*spans, (0, 0))])


def _for_bert(text: str, blanks: str, alone: set[str], risky: set[str]) -> tuple[str, str]:
    """The kind of a character that BERT normalizes to `text`, and what the sheet writes for it."""
    core = text.strip(blanks)
    if not core:
        return (BLANK, "␣") if text else (DROPPED, "")
    if not risky.isdisjoint(core):
        return UNSUPPORTED, ""
    if len(core) == 1 and (core in alone or core == text[1:-1]):
        return ALONE, core
    is_whole = alone.isdisjoint(text) and {*text}.isdisjoint(blanks)
    return (PART, text) if is_whole else (UNSUPPORTED, "")


def _for_sentencepiece(
    described: Any, normalize: Any, chars: str, changed: dict[str, str], blanks: str
) -> tuple[dict[str, tuple[str, str]], dict[int, str]]:
    """The kind and the text of each character that is not ordinary, and the table of accents."""
    import regex  # slow to load, and most builds do without it

    starts = str.maketrans(dict.fromkeys(blanks, WORD_START))
    marks = {*regex.findall(_MARKS, chars)} if described else set()
    found = {}
    for char in {*changed, *blanks, *marks, WORD_START}:
        text = changed.get(char, char)
        if WORD_START in text or (char in marks and not text):
            found[char] = UNSUPPORTED, ""
        elif char in marks:
            found[char] = MARK, text.translate(starts)
        else:
            found[char] = PART if text else DROPPED, text.translate(starts)
    if not described:
        return found, {}
    found |= dict.fromkeys(regex.findall(_BEFORE_MARKS, chars), (UNSUPPORTED, ""))
    pairs = (key for key in _short_keys(described["precompiled_charsmap"]) if len(key) == 2)
    return found, {
        ord(base) * PAIR + ord(mark): normalize(base + mark).translate(starts)
        for base, mark in sorted((key[0], key[1]) for key in pairs)
        if base not in changed and normalize(base + mark) != base + changed.get(mark, mark)
    }


def _short_keys(charsmap: str) -> Iterator[str]:
    """The short texts that SentencePiece's table replaces. It is a double-array trie of bytes."""
    data = base64.b64decode(charsmap)
    units = np.frombuffer(data, "<u4", int.from_bytes(data[:4], "little") // 4, 4).astype(int)
    offsets = (units >> 10) << ((units & 512) >> 6)
    nodes = np.zeros(1, int)
    keys = [b""]
    byte = np.arange(1, 256)
    for _ in range(SHORT - 1):
        children = (nodes ^ offsets[nodes])[:, None] ^ byte
        parents, columns = np.nonzero(units[children] & 0x800000FF == byte)
        nodes = children[parents, columns]
        keys = [keys[p] + bytes([c + 1]) for p, c in zip(parents, columns, strict=True)]
        yield from (
            key.decode() for key, unit in zip(keys, units[nodes], strict=True) if unit & 256
        )


@dataclass(frozen=True)
class Pieces:
    """All that formulas need to follow a WordPiece, or a Unigram if it has `scores`."""

    alphabet: Alphabet
    tokens: Sequence[str]  # by id; "" for an id that no piece of a word can have
    unknown: int
    added: Mapping[str, int]  # found in the text before anything else
    template: Sequence[Entry]
    scores: Sequence[float] = ()  # Unigram's, by id
    longest_word: int = 0  # WordPiece's: any longer word is unknown
    words: Mapping[str, int] = field(default_factory=dict)  # added, and found once normalized

    @cached_property
    def spelled(self) -> list[str]:
        """The tokens in the characters that the formulas work with."""
        table = stand_ins(self.tokens)
        return [token.translate(table) for token in self.tokens]

    @property
    def longest(self) -> int:
        prefix = "" if self.scores else CONTINUES
        return max(2, *(len(token.removeprefix(prefix)) for token in self.tokens))


def find_pieces(backend: Any, description: Mapping[str, Any]) -> Pieces | None:
    """The tables for a backend and its JSON, or None if it does something that formulas do not."""
    model, normalizer, added = (description[key] for key in ("model", "normalizer", "added_tokens"))
    steps = (normalizer or {}).get("normalizers") or [normalizer or {}]
    kind = model["type"], " ".join(step.get("type", "") for step in steps)
    words = []
    split = description["pre_tokenizer"] or {}
    if kind[0] == "WordPiece" and kind[1] in ("", "BertNormalizer", "Lowercase BertNormalizer"):
        by_id = {id_: token for token, id_ in model["vocab"].items()}
        by_id |= {token["id"]: "" for token in added}
        tokens = [by_id.get(id_, "") for id_ in range(max(by_id) + 1)]
        unknown = model["vocab"].get(model["unk_token"])
        own: dict[str, Any] = {"longest_word": model["max_input_chars_per_word"]}
        fits = split.get("type") == "BertPreTokenizer"
        fits = fits and model["continuing_subword_prefix"] == CONTINUES
        fits = fits and max(map(len, tokens)) <= own["longest_word"]
        words = [token for token in added if token["normalized"] and not token["single_word"]]
        added = [token for token in added if token not in words]
        # No piece of a word can then be mistaken for an added token.
        listed = [token["content"] for token in added if token["content"] in model["vocab"]]
        fits = fits and all(re.match(r"(?!##)(?=..).*[\W_]", token) for token in listed)
        fits = fits and not any(token["content"].startswith(CONTINUES) for token in words)
    elif kind in (("Unigram", "Precompiled"), ("Unigram", "")):
        tokens, scores = map(list, zip(*model["vocab"], strict=True))
        unknown = model["unk_id"]
        own = {"scores": scores}
        fits = split.get("pretokenizers") == _AT_WORD_STARTS and not model["byte_fallback"]
        fits = fits and all(LOWEST_SCORE < s <= 0 and s % SCORE_UNIT == 0 for s in scores)
    else:
        return None
    if not (fits and added and all(map(_is_found_simply, added))) or unknown is None:
        return None
    template = template_of(backend, added[0]["content"])
    if not template:
        return None
    reserved = "".join(map(chr, stand_ins(tokens)))
    alphabet = _alphabet(json.dumps(normalizer), reserved, bert="longest_word" in own)
    ids = {token["content"]: token["id"] for token in added}
    spelled = {alphabet.spell(token["content"]): token["id"] for token in words}
    if len(spelled) < len(words) or any(not x or x != x.strip("␣") for x in spelled):
        return None
    return Pieces(alphabet, tokens, unknown, ids, template, words=spelled, **own)


def _is_found_simply(token: Mapping[str, Any]) -> bool:
    """Whether an added token is found by comparing the typed characters with its own."""
    visible = all("!" <= char <= "~" for char in token["content"])
    return visible and not token["normalized"] and not token["single_word"]
