"""The reference for byte-pair encoding, and for stored ids.

A regular-expression engine runs the workbook's split rule, and the ids come from tiktoken's own
encoder, set up with the workbook's rank table.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise, takewhile

import regex
import tiktoken

from xlsxformer.address import Address
from xlsxformer.features.tokens.reference.common import (
    HALF_A_CELL,
    TextReader,
    Tokens,
    as_text,
    bucket,
    count_down,
    label_bytes,
    lists_bytes,
    padded,
    shown,
    symbols,
)
from xlsxformer.features.tokens.reference.decoding import CHECKPOINT_KINDS, decode, most_units
from xlsxformer.features.tokens.reference.template import Token, fill_template, join_pair
from xlsxformer.reference.record import UnusableError


@dataclass(frozen=True)
class Char:
    text: str  # one character, or a whole added token
    kind: str  # Letter, Number, Space, Punctuation and the rest, added Token, or X: unsupported

    @property
    def code(self) -> int:
        return ord(self.text[0])

    @property
    def utf8(self) -> bytes:
        """An added token takes the room of its first byte."""
        return self.text[0].encode(errors="surrogatepass")

    @property
    def stand_in(self) -> str:
        """A character that any version of Unicode puts in the class that the table gives."""
        if self.text in " \r\n'ſ" or (self.text.isascii() and self.text.isalpha()):
            return self.text
        return {"L": "é", "N": "0", "S": "\t"}.get(self.kind, "!")


def added_tokens(reader: TextReader) -> dict[str, int]:
    if reader.kind != "bpe" or not reader.has("added"):
        return {}
    texts = [label_bytes(label).decode(errors="replace") for label in reader.texts("added")]
    return dict(zip(texts, reader.numbers("added_ids"), strict=True))


def read_characters(reader: TextReader, rest: str) -> tuple[list[Char], str]:
    """The first `max_bytes` characters, and the message of an exceeded limit, if any."""
    size = reader.max_bytes
    added = added_tokens(reader)
    starts = reader.numbers("ranges")
    names = reader.texts("ranges")[1::2]
    reader.note("text", [rest])
    chars = []
    for row in range(size):
        token = max(filter(rest.startswith, added), key=len, default="")
        text = token or rest[:1]
        if added:
            reader.note("added_length", [len(token)], row)
        reader.note("chars", [text], row)
        if text:
            chars.append(Char(text, "T" if token else names[bisect_right(starts, ord(text)) - 1]))
        rest = rest[len(text) :]
    reader.by_byte("shown", (shown(char.text) for char in chars), "")
    reader.by_byte("codes", (char.code for char in chars))
    reader.by_byte("classes", (char.kind for char in chars), "")
    reader.by_byte("sizes", (len(char.utf8) for char in chars))
    reader.fixed("places", range(1, size + 1))

    has_loose_space = _has_loose_space(reader, chars, added)
    if rest or sum(len(char.utf8) for char in chars) > size:
        return chars, reader.message("too_many_bytes", limit=reader.spec.max_bytes)
    unsupported = [char.code for char in chars if char.kind == "X"]
    if unsupported:
        return chars, reader.message("unsupported", code=unsupported[0])
    return chars, reader.message("loose_space") if has_loose_space else ""


def _has_loose_space(reader: TextReader, chars: list[Char], added: dict[str, int]) -> bool:
    """Whether the library would take white space from before an added token, or put it behind."""
    if not reader.record.has(f"{reader.name}_loose_space"):
        return False
    takers = _takers(added)
    adds_space = reader.has("leading_space")
    doubts = []
    for char, after in pairwise(chars):
        is_taken = char.kind == "S" and after.kind == "T" and (adds_space or after.text in takers)
        is_added = adds_space and char.kind == "T" and after.kind != "T" and after.text != " "
        doubts.append(int(is_taken or is_added))
    reader.by_byte("loose_space", doubts)
    return any(doubts)


def _takers(added: dict[str, int]) -> set[str]:
    """The added tokens that are listed both with and without a space before them."""
    bare = {token for token, id_ in added.items() if added.get(" " + token) == id_}
    return bare | {" " + token for token in bare}


def split(reader: TextReader, chars: list[Char]) -> tuple[list[list[Char]], str]:
    """The pre-tokens, and a message if one of them is too long."""
    size = reader.max_bytes
    rule = reader.texts("rule")
    _note_runs(reader, chars, breaks=any(r"[\r\n]" in pattern for pattern in rule))
    try:
        patterns = [regex.compile(pattern) for pattern in rule]
    except regex.error as error:
        problem = f"is no regular expression: {error}"
        raise UnusableError(reader.table_name("rule"), problem) from None
    matches: list[list[int]] = []
    for is_unmatched, group in groupby(chars, key=lambda char: char.kind in "TX"):
        stretch = "".join(char.stand_in[0] for char in group)
        for at in range(len(stretch)):
            found = [None if is_unmatched else pattern.match(stretch, at) for pattern in patterns]
            matches.append([len(match[0]) if match else 0 for match in found])
    first = [next(filter(None, lengths), 1) for lengths in matches]
    reader.by_byte("matches", matches, [0] * len(rule))
    reader.by_byte("first_match", first)

    pieces = {at: chars[at : at + first[at]] for at in count_down(first)[0]}
    reader.by_byte("left", (n for piece in pieces.values() for n in range(len(piece), 0, -1)))
    by_row = [pieces.get(row, []) for row in range(size)]
    reader.note("pieces", [shown("".join(char.text for char in piece)) for piece in by_row])
    sizes = [sum(len(char.utf8) for char in piece) for piece in by_row]
    most = reader.spec.max_piece_bytes
    if most < size:
        reader.note("piece_sizes", sizes)
    return [*pieces.values()], reader.message("long_piece", limit=most) if max(sizes) > most else ""


def _note_runs(reader: TextReader, chars: list[Char], breaks: bool) -> None:
    """Note how far the run of each character's class goes on, and what follows it."""
    kinds = [char.kind for char in chars]
    runs = [n for _, run in groupby(kinds) for n in range(len([*run]), 0, -1)]
    reader.by_byte("runs", runs)
    after = [*kinds, ""]
    reader.by_byte("follower", (after[row + run] for row, run in enumerate(runs)), "")
    if breaks:
        is_break = [int(char.text in ("\r", "\n")) for char in chars]
        reader.by_byte("breaks", is_break)
        longer = [run + sum(takewhile(bool, is_break[row + run :])) for row, run in enumerate(runs)]
        reader.by_byte(
            "with_breaks", (n if kinds[row] == "P" else 0 for row, n in enumerate(longer))
        )


@dataclass(frozen=True)
class Part:
    """A byte, or the token that several have merged into."""

    data: bytes
    spelled: str
    char: str  # that its last byte belongs to
    ends_piece: bool

    def joined(self, right: "Part") -> "Part":
        spelled = self.spelled + right.spelled
        return Part(self.data + right.data, spelled, right.char, right.ends_piece)


def to_bytes(reader: TextReader, chars: list[Char], pieces: list[list[Char]]) -> list[Part]:
    sizes = padded((len(char.utf8) for char in chars), reader.max_bytes, 0)
    reader.by_byte("bytes_before", accumulate(sizes, initial=0))
    parts = []
    places = []
    for piece in pieces:
        own = [(char, place) for char in piece for place in range(len(char.utf8))]
        for count, (char, place) in enumerate(own, 1):
            byte = char.utf8[place : place + 1]
            spelled = f"⟦{shown(char.text)}⟧" if char.kind == "T" else symbols(byte)
            parts.append(Part(byte, spelled, shown(char.text), count == len(own)))
        places += own
    reader.note("byte_count", [len(parts)])
    reader.by_byte("byte_chars", (part.char for part in parts), "")
    reader.by_byte("byte_codes", (char.code for char, _ in places))
    reader.by_byte("byte_sizes", (len(char.utf8) for char, _ in places))
    reader.by_byte("byte_places", (place + 1 for _, place in places))
    reader.by_byte("bytes", (part.data[0] for part in parts))
    reader.by_byte("symbols", (part.spelled for part in parts), "")
    reader.by_byte("byte_ends", (int(part.ends_piece) for part in parts))
    return parts


def merge(reader: TextReader, parts: list[Part], ranks: Mapping[bytes, int]) -> list[Part]:
    """Merge one pair a round. Ranks come from the rank table, so they check the index."""
    size = reader.max_bytes
    buckets = len(reader.table("index"))
    last_round = size - math.ceil(size / reader.spec.max_piece_bytes)
    reader.fixed("columns", [range(1, size + 1)])

    def pair(row: list[Part], at: int) -> tuple[str, int, int | str]:
        """The spelling, bucket and rank of a part with the next."""
        if not row or at >= len(row):
            return "", 0, ""
        if at < 0 or row[at].ends_piece:
            return "|", bucket("|", buckets), "|"
        both = row[at].joined(row[at + 1])
        return both.spelled, bucket(both.spelled, buckets), ranks.get(both.data, "–")

    firsts = zip(*(pair(parts, at) for at in range(size)), strict=True)
    for suffix, column in zip(("first_pairs", "first_buckets", "first_ranks"), firsts, strict=True):
        reader.note(suffix, column)

    row = parts
    start = len(parts)
    for number in range(last_round + 1):
        ranked = [pair(row, at)[2] for at in range(len(row))]
        reader.note("merges", [padded((part.spelled for part in row), size)], number)
        reader.note("pair_ranks", [padded(ranked, size)], number)
        best = min((rank for rank in ranked if isinstance(rank, int)), default="")
        at = -1 if best == "" else ranked.index(best)
        if at < 0:
            row = []
        else:
            parts = row = [*row[:at], row[at].joined(row[at + 1]), *row[at + 2 :]]
        reader.note("merge_rank", [best], number)
        reader.note("merge_at", [at + 1], number)
        reader.note("merge_token", [row[at].spelled if row else ""], number)
        if number < last_round:
            news = zip(pair(row, at - 1), pair(row, at), strict=True)
            for suffix, both in zip(("new_pairs", "new_buckets", "new_ranks"), news, strict=True):
                reader.note(suffix, [both], number)
    reader.note("rounds", [start - len(parts)])
    return parts


def read_live(reader: TextReader) -> Tokens:
    size = reader.max_tokens
    added = added_tokens(reader)
    table = "vocab" if reader.kind in CHECKPOINT_KINDS else "ranks"
    labels = reader.texts(table)
    taken = set(added.values())
    is_reordered = reader.has("rank_ids")
    by_rank = reader.numbers("rank_ids") if is_reordered else [*range(len(labels))]
    if is_reordered and sorted(by_rank) != [*range(len(labels))]:
        raise UnusableError(reader.table_name("rank_ids"), "does not list each id once", None)
    ranks = {label_bytes(labels[id_]): rank for rank, id_ in enumerate(by_rank) if id_ not in taken}

    text = first = _spaced(reader, reader.with_seams)
    if reader.paired:
        reader.note("first_text", [first])
        text = join_pair(reader, first, _separator(reader, added), _spaced(reader, reader.second))
    chars, passed = read_characters(reader, text)
    pieces, long_piece = split(reader, chars)
    limit = passed or long_piece
    reader.note("readable", [int(not limit)])
    parts = merge(reader, to_bytes(reader, chars, [] if limit else pieces), ranks)
    reader.by_token("spelled", (part.spelled for part in parts), "")
    buckets = len(reader.table("index"))
    reader.by_token("buckets", (bucket(part.spelled, buckets) for part in parts))

    ranked = [] if limit else _encode(reader, chars, ranks, reader.table_name(table))
    ids = [by_rank[rank] for rank in ranked]
    if is_reordered:
        reader.by_token("token_ranks", ranked, "")
    has_template = reader.record.has(f"{reader.name}_entry_sizes")
    own = "piece_" if has_template else ""
    shown_ids = reader.by_token(f"{own}ids", ids, "")
    tokens = reader.by_token(f"{own}tokens", (labels[id_] for id_ in ids), "")
    reader.by_token("token_sizes", (len(part.data) for part in parts))
    pairs = zip(parts, tokens, strict=False)
    reader.by_token("part_of", (part.char if lists_bytes(x) else "" for part, x in pairs), "")
    if has_template:
        listed = _place_tokens(reader, chars, parts, ids)
        result = _in_template(reader, [char.text for char in chars], listed, first, limit)
    else:
        rows, problem = _rows(reader, shown_ids)
        reader.note("count", [len(ids)])
        result = reader.conclude(len(ids), rows, tokens, limit, problem)

    units = min(reader.max_bytes, size * most_units(labels))
    reader.note("back_text", [decode(reader.record, Address("back", reader.name), tokens, units)])
    return result


def _spaced(reader: TextReader, text: str) -> str:
    if not reader.has("leading_space"):
        return text
    reader.fixed("leading_space", [1])
    return " " + text[:HALF_A_CELL] if text and text[0] != " " else text[:HALF_A_CELL]


def _separator(reader: TextReader, added: dict[str, int]) -> str:
    """The first added token that the template has for a second text."""
    entries = zip(reader.numbers("template", 0), reader.numbers("template", 1), strict=True)
    ids = {id_ for id_, is_second in entries if is_second}
    return next((x for x in added if added[x] in ids and x not in _takers(added)), "")


def _place_tokens(
    reader: TextReader, chars: list[Char], parts: list[Part], ids: list[int]
) -> list[Token]:
    """Where each token stands among the characters, and whether it continues a word."""
    owners = [row for row, char in enumerate(chars) for _ in char.utf8]
    edges = [*accumulate((len(part.data) for part in parts), initial=0)]
    tokens = []
    for number, (id_, (start, stop)) in enumerate(zip(ids, pairwise(edges), strict=False)):
        row = owners[start]
        is_space = chars[row].text == " "
        if reader.spec.task_head.marks_span:
            continues = number > 0 and not parts[number - 1].ends_piece
        else:
            continues = row > 0 and not is_space and chars[row - 1].text != " "
        tokens.append(Token(id_, row + is_space, owners[stop - 1] + 1, int(continues)))
    reader.note("piece_total", [len(ids)])
    reader.by_token("piece_first", edges, edges[-1])
    reader.by_token("piece_character", (owners[start] for start in edges[:-1]))
    reader.by_token("piece_starts", (token.start for token in tokens))
    reader.by_token("piece_ends", (token.end for token in tokens))
    reader.by_token("goes_on", (token.continues for token in tokens))
    return tokens


def _in_template(
    reader: TextReader, chars: list[str], listed: list[Token], first: str, limit: str
) -> Tokens:
    reader.fixed("numbers", range(len(reader.numbers("template"))))
    if not reader.paired:
        return fill_template(reader, [] if limit else [listed], (chars, ""), limit)
    starts = [*accumulate(map(len, chars), initial=0)][:-1]
    inside = [int(start < len(first)) for start in starts]
    shift = sum(inside) + 1
    count = sum(token.end < shift for token in listed[: reader.max_tokens])
    reader.by_byte("in_first", inside)
    reader.note("second_start", [shift])
    reader.note("first_count", [count])
    seconds = [x._replace(start=x.start - shift, end=x.end - shift) for x in listed[count + 1 :]]
    parts = [listed[:count], seconds] if reader.second else [listed[:count]]
    return fill_template(reader, [] if limit else parts, (chars, chars[shift:]), limit, between=1)


def _encode(reader: TextReader, chars: list[Char], ranks: dict[bytes, int], name: str) -> list[int]:
    """The ids by tiktoken's encoder. `name` is that of the rank table."""
    pattern = "|".join(reader.texts("rule"))
    encoder = tiktoken.Encoding(name, pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    ids: list[int] = []
    for is_added, group in groupby(chars, key=lambda char: char.kind == "T"):
        texts = [char.text for char in group]
        if is_added:
            ids += map(added_tokens(reader).__getitem__, texts)
            continue
        for byte in "".join(texts).encode():
            if bytes([byte]) not in ranks:
                raise UnusableError(name, f"has lost the token for the byte {byte:02X}")
        ids += encoder.encode_ordinary("".join(texts))
    return ids


def read_stored(reader: TextReader) -> Tokens:
    vocabulary = reader.texts("vocab")
    limit = len(vocabulary) if reader.kind in CHECKPOINT_KINDS else 10**9
    checked: list[int | str] = []
    for cell in map(as_text, reader.table("ids")):
        if re.fullmatch("0|[1-9][0-9]*", cell) and int(cell) < limit:
            checked.append(int(cell))
        else:
            checked.append("?" if cell else "")
    reader.note("checked", checked)
    ids = padded(checked, reader.max_tokens)
    rows, problem = _rows(reader, ids)
    tokens = ["" if id_ == "" else vocabulary[row] for id_, row in zip(ids, rows, strict=True)]
    count = len(checked) - checked.count("")
    wrong = [int(id_ == "?" or (id_ == "" and row < count)) for row, id_ in enumerate(checked)]
    reader.note("tokens", tokens)
    reader.note("count", [count])
    reader.note("wrong", wrong)
    if reader.typed != reader.texts("made_from")[0]:
        problem = reader.message("stale", source=f"{reader.name}_made_from")
    elif any(wrong):
        problem = reader.message("no_id", ids=f"{reader.name}_ids", row=wrong.index(1))
    return reader.conclude(count, rows, tokens, other=problem)


def _rows(reader: TextReader, ids: Sequence[int | str]) -> tuple[list[int], str]:
    """The embedding's row for each id, and what is wrong if one has none."""
    if reader.kind in CHECKPOINT_KINDS:
        rows = [id_ if isinstance(id_, int) else 0 for id_ in ids]
        reader.note("rows", rows)
        return rows, ""
    known = reader.table("row_ids")
    fallback = reader.unknown_row
    row_of = {id_: row for row, id_ in reversed([*enumerate(known)])} | {"": 0}
    rows = [row_of.get(id_, fallback or 0) for id_ in ids]
    unknown = [int(id_ not in row_of) for id_ in ids]
    reader.note("rows", rows)
    reader.note("unknown", unknown)
    if fallback is None and any(unknown):
        return rows, reader.message("no_row", id=ids[unknown.index(1)])
    return rows, ""
