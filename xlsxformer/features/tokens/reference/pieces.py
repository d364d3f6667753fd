"""The reference for WordPiece and Unigram. It looks in the vocabulary, so it checks the index."""

import re
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from xlsxformer.features.tokens.reference.common import (
    TextReader,
    Tokens,
    as_text,
    bucket,
    count_down,
    label_bytes,
    padded,
)
from xlsxformer.features.tokens.reference.template import Token, fill_template, join_pair
from xlsxformer.reference.record import UnusableError

_PAIR = 2**21  # an accent's key is its letter's code point times this, plus its own
_SHORT = 6  # bytes: SentencePiece replaces only a shorter run of a character and its marks
_GROUP = 256  # a sheet joins so many rows at once
_RESERVED = re.compile("[→\ufffd\ue000-\uf8ff\U00010000-\U0010ffff]")
_SCORE_UNITS = 2**26  # in 1. An application that saves 15 digits must not break a tie.
Cuts = dict[int, list[int]]  # by a word's row: the places in it at which its tokens begin
_PENALTY = 10  # an unknown character scores this much below the rarest token


class Symbol(NamedTuple):
    """A character of the normalized text."""

    char: str
    role: str  # L in a word, P a word by itself, S a blank, T an added token, W in an added word
    owner: int  # the place of the typed character that it came from


@dataclass
class Word:
    row: int  # of its first symbol
    symbols: list[Symbol]

    @property
    def text(self) -> str:
        return "".join(symbol.char for symbol in self.symbols)

    @property
    def is_added(self) -> bool:
        return self.symbols[0].role == "T"

    @property
    def is_new(self) -> bool:
        """Whether it is a word that was added to the vocabulary."""
        return self.symbols[0].role == "W"

    @property
    def is_whole(self) -> bool:
        return self.is_added or self.is_new

    @property
    def is_searched(self) -> bool:
        return any(symbol.role in "LP" for symbol in self.symbols)


def read_pieces(reader: TextReader) -> Tokens:
    text = first = reader.with_seams
    reader.note("made_from", [first])
    if reader.paired:
        text = join_pair(reader, first, "\n", reader.second)
    reader.fixed("numbers", range(len(reader.table("numbers"))))
    unigram = reader.kind == "sentencepiece"
    added = find_added(reader, text)
    symbols, limit = normalize(reader, text, added, unigram)
    words = cut_words(reader, symbols, unigram)

    tokens = _spelled(reader, unigram)
    whole = set() if unigram else {*reader.numbers("added_ids"), *new_words(reader).values()}
    ids = {token: id_ for id_, token in enumerate(tokens) if token and id_ not in whole}
    unknown = reader.numbers("unknown_id")[0]
    if unknown not in range(len(tokens)):
        raise UnusableError(reader.table_name("unknown_id"), "holds no token's id")
    if unigram:
        scores = [round(score * _SCORE_UNITS) / _SCORE_UNITS for score in reader.floats("scores")]
        by_token = {token: scores[id_] for token, id_ in ids.items()}
        cuts = unigram_pieces(reader, words, by_token, min(scores), tokens[unknown])
    else:
        cuts = word_pieces(reader, words, ids)
    listed = _list_tokens(reader, words, cuts, added, ids)

    shift = min(len(first), reader.max_bytes) + 1
    firsts = [token for token in listed if token.start < shift]
    seconds = [t._replace(start=t.start - shift, end=t.end - shift) for t in listed[len(firsts) :]]
    if reader.paired:
        reader.note("second_start", [shift])
        reader.note("first_count", [len(firsts)])
    parts = [firsts, seconds] if reader.second else [firsts]
    return fill_template(reader, [] if limit else parts, (first, reader.second), limit)


def find_added(reader: TextReader, text: str) -> dict[int, str]:
    """The added tokens of the text, by their places."""
    tokens = reader.texts("added")
    rests = [text[at:] for at in range(reader.max_bytes)]
    longest = [max(filter(rest.startswith, tokens), key=len, default="") for rest in rests]
    reader.note("added_row", [tokens.index(token) + 1 if token else 0 for token in longest])
    starts, left = count_down([*map(len, longest)])
    reader.by_byte("added_left", left)
    return {at: longest[at] for at in starts if longest[at]}


def normalize(
    reader: TextReader, text: str, added: dict[int, str], unigram: bool
) -> tuple[list[Symbol], str]:
    """The normalized text's symbols. Past a limit there are none, and the message says why."""
    size = reader.max_bytes
    start = "▁" if unigram else ""
    chars = text[:size]
    table = reader.record.given(reader.table_name("alphabet"))
    edges = reader.numbers("alphabet")
    entries = [table[bisect_right(edges, ord(char)) - 1] for char in chars]
    kinds = [as_text(entry[1]) for entry in entries]
    texts = [as_text(entry[2]).replace("→", chars[at]) for at, entry in enumerate(entries)]
    for at, token in added.items():
        kinds[at : at + len(token)] = "T" + "D" * (len(token) - 1)
        texts[at] = "◆" + start
    texts = ["" if kind in "DX" else own for kind, own in zip(kinds, texts, strict=False)]
    sizes = [len(char.encode(errors="surrogatepass")) for char in chars]
    reader.by_byte("chars", chars, "")
    reader.by_byte("wide", accumulate(padded((int(n == 4) for n in sizes), size, 0)))
    reader.by_byte("codes", map(ord, chars))
    reader.by_byte("sizes", sizes)
    reader.by_byte("kinds", kinds, "")

    refused = [kind == "X" for kind in kinds[:size]]
    if reader.has("accents"):
        reader.by_byte("alone", texts, "")
        for at in _join_accents(reader, chars, kinds, sizes, texts):
            refused[at] = True
    reader.by_byte("normal", texts, "")
    reader.by_byte("refused", map(int, refused))
    reader.by_byte("normal_sizes", map(len, texts))
    lengths = map(len, padded(texts, size))
    reader.by_byte("symbols_before", accumulate(lengths, initial=len(start)))
    reader.note("normal_parts", ["".join(texts[at : at + _GROUP]) for at in range(0, size, _GROUP)])

    limit = ""
    whole = start + "".join(texts)
    if max(len(text), len(whole)) > size:
        limit = reader.message("too_many_characters", limit=reader.spec.max_bytes)
    elif any(refused):
        limit = reader.message("not_followed", code=ord(chars[refused.index(True)]))
    reader.note("within", [int(not limit)])
    reader.note("normal_text", ["" if limit else whole])
    if limit:
        return [], limit
    symbols = [Symbol(char, kinds[at], at) for at, own in enumerate(texts) for char in own]
    return (_for_unigram(symbols, size) if unigram else symbols), ""


def _join_accents(
    reader: TextReader, chars: str, kinds: list[str], sizes: list[int], texts: list[str]
) -> list[int]:
    """Join accents to their letters in `texts`. Returns the places where marks may do more."""
    kinds = [*kinds[: len(chars)], "", ""]
    sizes = [*sizes, 0, 0]
    accents = dict(zip(reader.numbers("accents")[1:], reader.texts("accents")[3::2], strict=True))
    keys = [ord(char) * _PAIR + ord(after) for char, after in pairwise(chars + "\0")]
    joined = [accents.get(key, "") for key in keys]
    reader.by_byte("pair_keys", keys)
    reader.by_byte("accented", joined, "")
    doubts = []
    for at, char in enumerate(chars):
        if kinds[at + 1] == "M" and sum(sizes[at : at + 2]) < _SHORT:
            is_changed = char != " " and texts[at] != char
            has_more = kinds[at + 2] == "M" and (joined[at] or sum(sizes[at : at + 3]) < _SHORT)
            if is_changed or has_more or (joined[at] and kinds[at] != "L"):
                doubts.append(at)
    for at, accented in enumerate(joined):
        if accented:
            texts[at : at + 2] = accented, ""
    return doubts


def _for_unigram(symbols: list[Symbol], size: int) -> list[Symbol]:
    """Give the symbols Unigram's roles. A ▁ starts the text, and each belongs to what follows."""
    owners = [*(symbol.owner for symbol in symbols), size - 1]
    result = []
    for at, (char, role, owner) in enumerate([Symbol("▁", "S", 0), *symbols]):
        if char == "▁":
            result.append(Symbol(char, "S", owners[at]))
        else:
            result.append(Symbol(char, "T" if role == "T" else "L", owner))
    return result


def new_words(reader: TextReader) -> dict[str, int]:
    """The ids of the added words, which are found in the normalized text."""
    if not reader.record.has("tok_new_words"):
        return {}
    return dict(zip(reader.texts("new_words"), reader.numbers("new_word_ids"), strict=True))


def _find_new_words(reader: TextReader, symbols: list[Symbol]) -> list[int]:
    """For each symbol, how much of an added word is left."""
    ids = new_words(reader)
    text = "".join(symbol.char for symbol in symbols)
    rests = [text[at:] for at in range(len(text))]
    longest = [max(filter(rest.startswith, ids), key=len, default="") for rest in rests]
    _, left = count_down([*map(len, longest)])
    if ids:
        reader.by_byte("new_word_row", ([*ids].index(x) + 1 if x else 0 for x in longest))
        reader.by_byte("new_word", (ids.get(word, "") for word in longest), "")
        reader.by_byte("new_word_left", left)
    return left


def cut_words(reader: TextReader, symbols: list[Symbol], unigram: bool) -> list[Word]:
    """Group the symbols into words. A blank by itself is one too, though it gives no token."""
    size = reader.max_bytes
    words: list[Word] = []
    left = _find_new_words(reader, symbols)
    symbols = [x._replace(role="W") if left[row] else x for row, x in enumerate(symbols)]
    for row, symbol in enumerate(symbols):
        goes_on = symbol.role == "L" and (unigram or symbols[row - 1].role == "L")
        if row and (goes_on or left[row - 1] > 1):
            words[-1].symbols.append(symbol)
        else:
            words.append(Word(row, [symbol]))
    rows = [(word, at) for word in words for at in range(len(word.symbols))]
    reader.by_byte("symbol", (symbol.char for symbol in symbols), "")
    reader.by_byte("in_use", [1] * len(symbols))
    reader.by_byte("owners", (symbol.owner for symbol in symbols))
    reader.by_byte("roles", (symbol.role for symbol in symbols), "")
    reader.by_byte("inside", (at + 1 for _, at in rows), 1)
    reader.note("word_first", [*(word.row for word, _ in rows), *range(len(rows), size)])
    reader.by_byte("word_size", (len(word.symbols) for word, _ in rows), 1)
    reader.by_byte("searched", (int(word.is_searched) for word, _ in rows))
    shown = {word.row: word.text for word in words if word.is_searched or word.is_whole}
    reader.note("words", [shown.get(row, "") for row in range(size)])
    return words


def _spelled(reader: TextReader, unigram: bool) -> list[str]:
    """The vocabulary, with a private-use character for each of those that the sheet avoids."""
    tokens = reader.texts("vocab")
    if unigram:
        scored = tokens[: len(reader.table("scores"))]
        tokens = [label_bytes(label).decode(errors="replace") for label in scored]
    reserved = sorted({*_RESERVED.findall("".join(tokens))})
    stand_ins = {ord(char): 0xE000 + at for at, char in enumerate(reserved)}
    return [token.translate(stand_ins) for token in tokens]


def _list_tokens(
    reader: TextReader, words: list[Word], cuts: Cuts, added: dict[int, str], ids: dict[str, int]
) -> list[Token]:
    added_ids = dict(zip(reader.texts("added"), reader.numbers("added_ids"), strict=True))
    unknown = reader.numbers("unknown_id")[0]
    prefix = "##" if reader.kind == "wordpiece" else ""
    tokens = []
    firsts = []
    widths = []
    pieces = []
    for word in words:
        starts = [0] if word.is_whole and word.row not in cuts else cuts.get(word.row, [])
        for at, stop in pairwise([*starts, len(word.symbols)]):
            piece = prefix + word.text[at:stop] if at else word.text[:stop]
            start = word.symbols[at].owner
            last = word.symbols[stop - 1].owner
            id_ = added_ids[added[start]] if word.is_added else ids.get(piece, unknown)
            if word.is_new:
                id_ = new_words(reader)[piece]
            tokens.append(Token(id_, start, last + len(added.get(last, " ")), int(at > 0)))
            firsts.append(word.row + at)
            widths.append(stop - at)
            pieces.append(piece)

    cells = len(reader.table("index"))
    begins = [int(row in firsts) for row in range(reader.max_bytes)]
    reader.note("begins", begins)
    reader.note("tokens_so_far", [*accumulate(begins)])
    reader.note("piece_total", [len(tokens)])
    reader.by_token("piece_first", firsts)
    reader.by_token("width", widths)
    reader.by_token("goes_on", (token.continues for token in tokens))
    reader.by_token("piece", pieces, "")
    reader.by_token("piece_starts", (token.start for token in tokens))
    reader.by_token("piece_ends", (token.end for token in tokens))
    reader.by_token("buckets", (bucket(piece, cells) for piece in pieces))
    reader.by_token("piece_ids", (token.id for token in tokens), "")
    return tokens


def word_pieces(reader: TextReader, words: Sequence[Word], ids: Mapping[str, int]) -> Cuts:
    """From the left, the longest piece that is a token. A word with a dead end stays whole."""

    def piece(word: Word, at: int, length: int) -> str:
        if at + length > len(word.text):
            return ""
        return "##" + word.text[at : at + length] if at else word.text[:length]

    candidates = _candidates(reader, words, piece)
    reader.note("known_pieces", [[own if own in ids else "" for own in row] for row in candidates])
    most = reader.numbers("longest_word")[0]
    cuts = {}
    names = "longest", "piece_left", "stuck", "failed", "taken"
    columns = {name: [0] * reader.max_bytes for name in names}
    for word in filter(lambda word: word.is_searched, words):
        size = len(word.text)
        rows = slice(word.row, word.row + size)
        longest = [
            next((n for n in range(size - at, 0, -1) if piece(word, at, n) in ids), 0)
            for at in range(size)
        ]
        starts, left = count_down(longest)
        failed = size > most or 0 in left
        cuts[word.row] = [0] if failed else starts
        columns["longest"][rows] = longest
        columns["piece_left"][rows] = left
        columns["stuck"][rows] = accumulate(int(n == 0) for n in left)
        columns["failed"][rows] = [int(failed)] * size
        if not failed:
            columns["taken"][rows] = [n if at in starts else 0 for at, n in enumerate(longest)]
    for name, column in columns.items():
        reader.note(name, column)
    return cuts


def unigram_pieces(
    reader: TextReader, words: list[Word], scores: dict[str, float], floor: float, unknown: str
) -> Cuts:
    """Viterbi's search. `floor` is the lowest score, and `unknown` the unknown token's text."""

    def piece(word: Word, at: int, length: int) -> str:
        return word.text[at + 1 - length : at + 1] if length <= at + 1 else ""

    def score(text: str) -> Any:
        return scores.get(text, floor - _PENALTY if len(text) == 1 else "")

    def is_unknown(text: str) -> bool:
        return text == unknown or text not in scores

    candidates = _candidates(reader, words, piece)
    size = reader.max_bytes
    reader.note("unknown_score", [floor - _PENALTY])
    reader.note("piece_scores", [[*map(score, row)] for row in candidates])
    totals: list[dict[int, float]] = [{} for _ in range(size)]  # by the last piece's length
    best = [(0.0, 0)] * size  # the highest total that ends in each row, and that length
    path = [""] * size
    cuts = {}
    for word in filter(lambda word: word.is_searched, words):
        for at, row in enumerate(range(word.row, word.row + len(word.text))):
            for length in range(1, at + 2):
                gain = score(piece(word, at, length))
                if gain != "":
                    before = best[row - length][0] if length <= at else 0.0
                    totals[row][length] = before + gain
            best[row] = max((total, n) for n, total in totals[row].items())  # a tie: the longer
        pieces = {}
        end = len(word.text)
        while end:
            start = end - best[word.row + end - 1][1]
            pieces[start] = path[word.row + end - 1] = word.text[start:end]
            end = start
        # Unknown pieces that follow each other are one token.
        lost = {at + len(text): at for at, text in pieces.items() if is_unknown(text)}
        cuts[word.row] = sorted(at for at in pieces if not (at in lost and at in lost.values()))
    for row in range(size):
        lengths = range(1, len(candidates[row]) + 1)
        reader.note("totals", [[totals[row].get(length, "") for length in lengths]], row)
        reader.note("best", [best[row][0]], row)
    reader.note("last_length", [length for _, length in best])
    ends = [word.row + 1 for word in words if not word.is_searched]
    ends += [row + 1 for row in range(size) if path[row]]
    reader.by_byte("stops", sorted(ends, reverse=True))
    reader.note("taken", [len(text) for text in path])
    reader.note("path", path)
    reader.note("no_piece", [int(text != "" and is_unknown(text)) for text in path])
    return cuts


def _candidates(
    reader: TextReader, words: Sequence[Word], piece: Callable[[Word, int, int], str]
) -> list[list[str]]:
    """For each symbol, the pieces of each length that the sheet looks up."""
    lengths = range(1, len(reader.table("lengths")) + 1)
    cells = len(reader.table("index"))
    reader.fixed("lengths", [lengths])
    rows = [
        [piece(word, at, n) if word.is_searched else "" for n in lengths]
        for word in words
        for at in range(len(word.symbols))
    ]
    rows = padded(rows, reader.max_bytes, [""] * len(lengths))
    reader.note("candidates", rows)
    reader.note("candidate_buckets", [[bucket(own, cells) for own in row] for row in rows])
    return rows
