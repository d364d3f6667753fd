"""From a spec's `tokenizer` and `vocabulary` to a tokenizer."""

from collections import Counter
from collections.abc import Sequence

from xlsxformer.errors import XlsxformerError, nearest
from xlsxformer.tokenizers.base import Tokenizer
from xlsxformer.tokenizers.plain import Chars, Plain, Words

_PLAIN: dict[str, type[Plain]] = {"chars": Chars, "words": Words}


def make_tokenizer(
    kind: str,
    vocabulary: Sequence[str],
    *,
    specials: Sequence[str],
    unknown: str,
    texts: Sequence[str],
) -> Tokenizer:
    """Without a vocabulary, the tokens of the texts make one. Missing specials go at its end."""
    for token, times in Counter(vocabulary).items():
        if times > 1:
            raise XlsxformerError(f"vocabulary: {token!r} is listed {times} times. Keep one.")
    listed = vocabulary or [token for text in texts for token in split_text(kind, text)]
    reserved = [token for token in (*specials, unknown) if token]
    tokens = list(dict.fromkeys([*listed, *reserved]))
    if not tokens:
        raise XlsxformerError("vocabulary: it is empty. List its tokens, or give a text.")
    if kind not in _PLAIN:
        raise XlsxformerError(
            f"tokenizer: {kind!r} is unknown. The nearest is {nearest(kind, _PLAIN)}."
        )
    for token in tokens:
        if token not in reserved:
            _PLAIN[kind].check(token)
    return _PLAIN[kind](tokens, unknown)


def split_text(kind: str, text: str) -> list[str]:
    """The tokens of a text, as a vocabulary would list them."""
    return _PLAIN.get(kind, Words).split(text)
