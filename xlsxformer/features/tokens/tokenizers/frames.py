"""What stands around a text: a template of special tokens, and a frame of fixed text.

A frame is a chat template, a prefix or a prompt. Most of it has the same tokens whatever is typed,
so their ids go into the template. Only its two seams, the bits that touch the typed text and may
share a token with it, are joined to that text and tokenized live.
"""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

TEXT = -1  # in a template, in place of an id: the tokens of a text
_STAND_IN = "Qzq7zQ"
# Every split rule starts a new pre-token here, whatever comes before and after.
_CUT = re.compile(r"(?<=[^\W_])(?=[ \r\n])|(?<=\S)(?= )")
# A frame is followed live only if its parts give the library's ids for each of these.
_PROBES = ("a", "It is.", "", "'s 1", "12", "?!", "é", "l\n\nx", " a ", "\n.\n", "  a  ")


class Entry(NamedTuple):
    """A special token or a text in the template for a pair. A single text uses those of text 0."""

    id: int
    text: int  # 0 for the first and 1 for the second
    segment: int


TEXTS_ALONE = (Entry(TEXT, 0, 0), Entry(TEXT, 1, 1))


def _entries(backend: Any, *texts: str) -> list[tuple[int, int]]:
    """The id or `TEXT`, and the segment, of each token that the backend makes of these texts."""
    made = backend.encode(*texts)
    rows = zip(made.ids, made.special_tokens_mask, made.type_ids, strict=True)
    return [(id_ if special else TEXT, segment) for id_, special, segment in rows]


def template_of(backend: Any, one_token: str) -> list[Entry]:
    """The template for a pair, or nothing if it does not start with that for a single text."""
    single = _entries(backend, one_token)
    pair = _entries(backend, one_token, one_token)
    if pair[: len(single)] != single or [id_ for id_, _ in pair].count(TEXT) != 2:
        return []
    return [Entry(id_, int(at >= len(single)), segment) for at, (id_, segment) in enumerate(pair)]


def template_around(backend: Any, one_token: str) -> list[Entry]:
    """The special tokens around a BPE's text. A second text needs a template that extends them."""
    single = [Entry(id_, 0, 0) for id_, _ in _entries(backend, one_token)]
    if [entry.id for entry in single].count(TEXT) != 1:
        return []
    return template_of(backend, one_token) or [*single, TEXTS_ALONE[1]]


class Frame(NamedTuple):
    before: list[int]  # the ids of the fixed tokens
    seams: tuple[str, str]
    after: list[int]
    trims: bool  # it drops the white space at the ends of the typed text

    def put_into(self, template: Sequence[Entry]) -> list[Entry]:
        """The template with the frame's fixed tokens around the first text."""
        at = [entry.id for entry in template].index(TEXT)
        framed = [template[at]._replace(id=id_) for id_ in (*self.before, TEXT, *self.after)]
        return [*template[:at], *framed, *template[at + 1 :]]


def find_frame(
    wrap: Callable[[str], str], encode: Callable[[str], list[int]], added: Collection[str]
) -> Frame | None:
    """The parts of what `wrap` puts around a text, or None if they depend on that text.

    `encode` must add no special tokens. `added` are the tokens at which it cuts a text first.
    """
    head, found, tail = wrap(_STAND_IN).partition(_STAND_IN)
    if not found:
        return None
    start = max([0, *_cuts(head, added)])
    stop = min([len(tail), *_cuts(tail, added)])
    seams = head[start:], tail[:stop]
    trims = wrap(f" {_STAND_IN} ") == wrap(_STAND_IN)
    frame = Frame(encode(head[:start]), seams, encode(tail[stop:]), trims)
    for probe in _PROBES:
        text = probe.strip() if trims else probe
        if encode(wrap(text)) != [*frame.before, *encode(text.join(seams)), *frame.after]:
            return None
    return frame


def _cuts(text: str, added: Collection[str]) -> list[int]:
    """The places at which the text can be cut without changing a token."""
    places = [match.start() for match in _CUT.finditer(text)]
    for token in added:
        if token == token.strip():  # white space might run on into what is typed
            places += [at for match in re.finditer(re.escape(token), text) for at in match.span()]
    return places
