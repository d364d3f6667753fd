"""The spec to train: what the user asked for, and for the rest, what suits the corpus."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import regex

from xlsxformer.errors import XlsxformerError
from xlsxformer.features.tokens.tokenizers import split_text
from xlsxformer.features.tokens.tokenizers.plain import Prose, prose_vocabulary
from xlsxformer.kinds import DEFAULT_KIND
from xlsxformer.spec.keys import Use
from xlsxformer.spec.parse import kind_of
from xlsxformer.spec.templates import find_spec, read_spec_file
from xlsxformer.train.corpus import Corpus
from xlsxformer.train.examples import context_length, count_tokens, is_unspaced
from xlsxformer.transformer.spec import Spec, parse_spec

Keys = dict[str, Any]
Lengths = dict[int, tuple[int, int]]  # the tokens of each line's text and target

LONGEST_SENTENCE = 64  # tokens, unless max_tokens is set
MOST_TOKENS = 512  # that a spec allows, and that `prose` may spell such a sentence with
LONGEST_PROMPT = 16  # tokens of plain text, likewise; as many more are generated
LARGE_CORPUS = 200_000  # tokens

_PUNCTUATED = regex.compile(r"\p{L}\p{Terminal_Punctuation}\p{P}*(?!\S)")
_ARCHITECTURES = {"pairs": "encoder-decoder", "text": "decoder-only"}
_FAMILIES: dict[str, Keys] = {
    "pairs": {"scale_embeddings": True},  # with the spec's defaults, the paper's
    "text": {
        "layers": 2,
        "norm": "before",
        "activation": "gelu",
        "positions": "learned",
        "tied_embeddings": True,
    },
}
_SMALL = {"d_model": 32, "heads": 2, "d_ff": 64}
_LARGE = {"d_model": 64, "heads": 4, "d_ff": 128, "layers": 2}


def choose_spec(
    corpus: Corpus, base: str | Path | None, settings: Keys, vocabulary_size: int
) -> Spec:
    """Settings outrank the base spec, which outranks our choices. Overlong pairs are rejected."""
    written = read_spec_file(find_spec(base)) if base else {}
    if (model_kind := kind_of(written | settings)) != DEFAULT_KIND:
        raise XlsxformerError(
            f"kind: only a Transformer can be trained on a corpus, and this model is of the kind "
            f"{model_kind}. Leave out the kind, or give --spec a template such as gpt."
        )
    asked = (_base_keys(base, written, settings, corpus) if base else {}) | settings
    keys: Keys = {"architecture": _ARCHITECTURES[corpus.kind], "unknown_token": "<unk>"} | asked
    if corpus.kind == "text" and not (base and keys.get("vocabulary")):
        keys.setdefault("shift_text", bool(keys.get("start_token", True)))
    draft = parse_spec(({} if base else _FAMILIES[corpus.kind] | _SMALL) | keys)
    _check_architecture(draft, corpus)
    keys = {key: getattr(draft, key) for key in keys}  # as validated

    for prefix, texts in _sides(corpus, keys).items():
        kind = draft.tokenizer if "tokenizer" in asked else choose_tokenizer(texts, vocabulary_size)
        keys.setdefault(f"{prefix}tokenizer", kind)
    if corpus.kind == "pairs":  # first, so that no vocabulary has the tokens of a skipped line
        _reject_long(corpus, _lengths(corpus, keys), keys.get("max_tokens", LONGEST_SENTENCE))
    for prefix, texts in _sides(corpus, keys).items():
        if not keys.get(f"{prefix}vocabulary"):
            kind = keys[f"{prefix}tokenizer"]
            keys[f"{prefix}vocabulary"] = choose_vocabulary(kind, texts, vocabulary_size)
    lengths = _lengths(corpus, keys, spelled=True)
    keys = _length_keys(corpus, lengths, keys.get("max_tokens", MOST_TOKENS)) | keys
    keys = _byte_limit(corpus, keys) | keys
    tokens = sum(map(sum, lengths.values()))

    if not base:
        keys = _FAMILIES[corpus.kind] | (_LARGE if tokens > LARGE_CORPUS else _SMALL) | keys
    spec = parse_spec(keys)
    if spec.positions != "learned":
        return spec
    rows = spec.position_rows if spec.has_target else context_length(spec) + spec.text_shifted
    return parse_spec(keys | {"max_positions": rows})  # so that the table outlasts a --set


def choose_tokenizer(texts: Sequence[str], size: int) -> str:
    """`chars` for Chinese, numbers and names; `words` for a few bare words; else `prose`."""
    if 2 * sum(" " in text for text in texts) < len(texts) or is_unspaced(texts):
        return "chars"
    punctuated = 20 * sum(bool(_PUNCTUATED.search(text)) for text in texts) > len(texts)
    return "prose" if punctuated or len(count_tokens("words", texts)) > size else "words"


def choose_vocabulary(kind: str, texts: Sequence[str], size: int) -> list[str]:
    counts = count_tokens(kind, texts)
    if kind == "prose":
        return prose_vocabulary(counts, size)
    return [token for token, _ in counts.most_common(size)]


def _base_keys(base: str | Path, keys: Keys, settings: Keys, corpus: Corpus) -> Keys:
    """The keys of --spec, without those that describe its weights or another corpus."""
    stale = {"name", "weights", "history"}
    if "weights" in keys:
        stale.add("description")
    keys = {key: value for key, value in keys.items() if key not in stale}
    if keys.get("vocabulary") and not _covers(parse_spec(keys | settings), corpus):
        corpus.notes.append(f"{base} was written for other text, so only its architecture is used.")
        return {key: value for key, value in keys.items() if key not in Spec.keys_for(Use.CORPUS)}
    return keys


def _covers(spec: Spec, corpus: Corpus) -> bool:
    """Whether a spec's vocabularies have every token of the corpus."""
    texts = count_tokens(spec.tokenizer, [line.text for line in corpus.lines])
    targets = count_tokens(spec.output_tokenizer, [line.target for line in corpus.lines])
    outputs = spec.target_vocabulary or spec.vocabulary
    return texts.keys() <= {*spec.vocabulary} and targets.keys() <= {*outputs}


def _check_architecture(spec: Spec, corpus: Corpus) -> None:
    wanted = _ARCHITECTURES[corpus.kind]
    if spec.architecture != wanted:
        holds = "sentence pairs" if corpus.kind == "pairs" else "plain text"
        raise XlsxformerError(
            f"architecture: it is {spec.architecture}, but {corpus.path} holds {holds}. "
            f"Use --set architecture={wanted}, or another corpus."
        )
    if corpus.kind == "pairs" and not spec.shifted:
        raise XlsxformerError(
            "shift_target: a decoder that is shown each token it should predict learns only to "
            "copy. Use --set shift_target=true."
        )


def _sides(corpus: Corpus, keys: Keys) -> dict[str, list[str]]:
    """The texts behind each vocabulary, by the prefix of its keys."""
    texts = [line.text for line in corpus.lines]
    targets = [line.target for line in corpus.lines]
    if corpus.kind == "text":
        return {"": texts}
    if keys.get("shared_embeddings") or (
        keys.get("vocabulary") and "target_vocabulary" not in keys
    ):
        return {"": texts + targets}
    return {"": texts, "target_": targets}


def _lengths(corpus: Corpus, keys: Keys, spelled: bool = False) -> Lengths:
    """Each line's tokens. Under `prose` they are whole words, or if `spelled`, their pieces."""

    def splitter(prefix: str) -> Callable[[str], list[str]]:
        kind = keys.get(f"{prefix}tokenizer") or keys["tokenizer"]
        if kind != "prose":
            return partial(split_text, kind)
        listed = keys.get(f"{prefix}vocabulary") or keys.get("vocabulary")
        return Prose(listed).tokens if spelled and listed else str.split

    read = splitter("")
    read_target = splitter("target_")
    return {n: (len(read(text)), len(read_target(target))) for n, text, target in corpus.lines}


def _reject_long(corpus: Corpus, lengths: Lengths, limit: int) -> None:
    corpus.reject(
        {
            line: f"it has {max(sides):,} tokens, and the limit is {limit}. Shorten it, raise the "
            "limit with --set max_tokens=N"
            for line, sides in lengths.items()
            if max(sides) > limit
        }
    )


def _length_keys(corpus: Corpus, lengths: Lengths, limit: int) -> Keys:
    """`max_tokens` and `steps` that fit the longest line. Pairs past the limit are rejected."""
    if corpus.kind == "pairs":
        _reject_long(corpus, lengths, limit)
    longest, steps = map(max, zip(*(lengths[line.number] for line in corpus.lines), strict=True))
    if corpus.kind == "text":
        return {
            "max_tokens": min(longest, LONGEST_PROMPT),
            "steps": min(longest + 1, LONGEST_PROMPT),
        }
    return {"max_tokens": max(longest, steps), "steps": min(steps + 1, 256)}


def _byte_limit(corpus: Corpus, keys: Keys) -> Keys:
    """A tight `max_bytes`, since a subword tokenizer's sheets grow with its square."""
    if {keys["tokenizer"], keys.get("target_tokenizer")} <= {"chars", "words", "prose", None}:
        return {}
    longest = max(len(side.encode()) for line in corpus.lines for side in (line.text, line.target))
    return {"max_bytes": min(longest + 16, 8 * keys["max_tokens"], 1024)}
