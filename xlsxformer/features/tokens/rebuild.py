"""A workbook's tokenizers, made again from its tables. Nothing is downloaded for that.

To carry over another kind of live tokenizer, give `Rebuilt` the property that the model asks a
`Subword` for, and read it from the tables that the model writes, as `merges` does.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise, takewhile
from typing import Any, cast, get_args

from xlsxformer.errors import XlsxformerError
from xlsxformer.features.tokens.tokenizers import Tokenizer, is_plain, make_tokenizer, rules
from xlsxformer.features.tokens.tokenizers.base import (
    UNUSED,
    Joining,
    Merges,
    Subword,
    bytes_of,
    is_label,
)
from xlsxformer.features.tokens.tokenizers.frames import TEXTS_ALONE, Entry
from xlsxformer.features.tokens.tokenizers.pieces import SCORE_UNIT, Alphabet, Pieces, stand_ins
from xlsxformer.rebuild.current_values import CurrentValues
from xlsxformer.transformer.spec import Spec
from xlsxformer.xlsx.read import Values

# The spec's key for the text that each side reads.
TEXT_KEYS = {"tok": "text", "tgt": "target", "other": "other_text"}


def is_pretrained(spec: Spec) -> bool:
    return spec.tokenizer in get_args(Joining)


def rebuild_tokenizers(contents: CurrentValues, spec: Spec) -> tuple[Tokenizer, Tokenizer]:
    """The tokenizers of the text and the output. They are one object where they share tables."""
    output = _rebuild(contents, spec, "tgt" if spec.has_target else "tok", spec.output_tokenizer)
    parted = "tgt_vocab" in contents or spec.tokenizer != spec.output_tokenizer
    ends = [spec.start_token] if spec.shifted else []
    if spec.generates:
        ends += [spec.end_token, *spec.other_end_tokens]
    for token in filter(None, ends):
        if token not in output.vocabulary:
            raise XlsxformerError(f"the vocabulary has lost the token {token}. Type it in again.")
    if spec.stacks and parted:
        return _rebuild(contents, spec, "tok", spec.tokenizer), output
    return output, output


def _rebuild(contents: CurrentValues, spec: Spec, side: str, kind: str) -> Tokenizer:
    if not is_plain(kind):
        return Rebuilt(contents, spec, side, kind)
    tokens = contents.texts(_table(contents, side, "vocab"))
    ends = (spec.start_token, spec.end_token, *spec.other_end_tokens)
    specials = [token for token in ends if token in tokens]
    unknown = spec.unknown_token if spec.unknown_token in tokens else ""
    return make_tokenizer(kind, tokens, specials=specials, unknown=unknown, texts=())


def _table(contents: CurrentValues, side: str, suffix: str) -> str:
    """The name of a side's table, or of the first text's where it has none of its own."""
    return f"{side}_{suffix}" if f"{side}_{suffix}" in contents else f"tok_{suffix}"


class Rebuilt(Subword):
    """A subword tokenizer as far as a workbook's tables describe it."""

    def __init__(self, contents: CurrentValues, spec: Spec, side: str, kind: str) -> None:
        self._contents = contents
        self._side = side
        self._kind = kind
        self._pretrained = kind in get_args(Joining)
        self.joining = cast(Joining, kind) if self._pretrained else "bpe"
        self.vocabulary = self._labels("vocab")
        if not self._pretrained:
            self.row_ids = [int(x) if x.isdecimal() else None for x in self._texts("row_ids")]
        if spec.unknown_token and spec.unknown_token in self.vocabulary:
            self.unknown_row = self.vocabulary.index(spec.unknown_token)

    @cached_property
    def merges(self) -> Merges | None:
        if not self._has("rule"):
            return None
        added = {}
        if self._has("added"):
            texts = (bytes_of(label).decode(errors="replace") for label in self._labels("added"))
            added = dict(zip(texts, self._integers("added_ids"), strict=False))
        labels = self.vocabulary if self._pretrained else self._labels("ranks")
        by_rank = self._integers("rank_ids") if self._has("rank_ids") else []
        if by_rank and sorted(by_rank) != [*range(len(labels))]:
            raise self._contents.unfit(self._name("rank_ids"), 0, 0, "a list of each id once")
        labels = [labels[id_] for id_ in by_rank] or labels
        taken = set(added.values())
        ordinary = [id_ for id_, label in enumerate(labels) if label != UNUSED and id_ not in taken]
        ranks = {bytes_of(labels[id_]): id_ for id_ in ordinary}
        ranks = ranks if self._pretrained else dict(sorted(ranks.items()))  # as tiktoken lists them
        template = self._template() if self._has("template") else TEXTS_ALONE
        space = self._has("leading_space")
        rule = self._rule()
        unsupported = self._unsupported()
        return Merges(rule, ranks, added, unsupported, by_rank, template, space, stays_live=True)

    @cached_property
    def pieces(self) -> Pieces | None:
        if "tok_alphabet" not in self._contents:
            return None
        added = dict(zip(self._texts("added"), self._integers("added_ids"), strict=False))
        if self.joining == "wordpiece":
            words = {}
            if self._has("new_words"):
                ids = self._integers("new_word_ids")
                words = dict(zip(self._texts("new_words"), ids, strict=False))
            whole = {*added.values(), *words.values()}
            labels = enumerate(self.vocabulary)
            tokens = ["" if x == UNUSED or id_ in whole else x for id_, x in labels]
            longest = self._integers("longest_word")[0]
            own: dict[str, Any] = {"longest_word": longest, "words": words}
        else:  # an application may have saved only 15 digits of a score
            scores = self._numbers("scores").ravel() / SCORE_UNIT
            own = {"scores": (scores.round() * SCORE_UNIT).tolist()}
            tokens = [bytes_of(x).decode(errors="replace") for x in self.vocabulary[: len(scores)]]
        # The index has each stand-in that the alphabet was made with, and its own arrow.
        if len(stand_ins(tokens)) != len(stand_ins(self._texts("index"))) - 1:
            raise XlsxformerError(
                "the vocabulary has gained or lost an emoji, → or a private-use character, and "
                "the Alphabet sheet cannot follow that. Undo the change, and build again."
            )
        cells = self._texts("alphabet")
        accents = {}
        ranges = [*zip(self._integers("alphabet"), cells[1::3], cells[2::3], strict=True)]
        if "tok_accents" in self._contents:
            keys = self._integers("accents")[1:]
            accents = dict(zip(keys, self._texts("accents")[3::2], strict=True))
        unknown = self._integers("unknown_id")[0]
        return Pieces(Alphabet(ranges, accents), tokens, unknown, added, self._template(), **own)

    def encode(self, text: str) -> list[int]:
        return self._encode(text, "tok", "other")

    def encode_target(self, text: str) -> list[int]:
        return self._encode(text, "tgt")

    def _encode(self, text: str, *sides: str) -> list[int]:
        contents = self._contents
        for side in sides:
            if stored_text(contents, side) == text:
                cells = contents[f"{side}_ids"]
                blanks = len([*takewhile(lambda cell: cell == "", cells[::-1, 0])])
                ids = contents.numbers(f"{side}_ids", cells[: len(cells) - blanks])
                return [int(id_) for id_ in ids.flat]
        if self._pretrained:
            raise XlsxformerError(
                f"the workbook holds the ids of its own text and no tokenizer, so it cannot read "
                f"{text!r}. Keep its text, or build from the checkpoint."
            )
        from xlsxformer.features.tokens.tokenizers.encodings import load_encoding

        return load_encoding(self._kind).encode_ordinary(text)

    def _rule(self) -> rules.Rule:
        known = {x.pattern: x for x in vars(rules).values() if isinstance(x, rules.Alternative)}
        patterns = self._texts("rule")
        for row, pattern in enumerate(patterns):
            if pattern not in known:
                wanted = "the pattern as it was built"
                raise self._contents.unfit(self._name("rule"), row, 0, wanted)
        return tuple(known[pattern] for pattern in patterns)

    def _unsupported(self) -> list[range]:
        spans = pairwise([*self._integers("ranges"), rules.CODE_POINTS])
        named = zip(spans, self._texts("ranges")[1::2], strict=True)
        return [range(*span) for span, name in named if name == rules.UNSUPPORTED]

    def _template(self) -> list[Entry]:
        return [Entry(*map(int, row)) for row in self._numbers("template")]

    def _has(self, suffix: str) -> bool:
        return self._name(suffix) in self._contents

    def _name(self, suffix: str) -> str:
        return _table(self._contents, self._side, suffix)

    def _texts(self, suffix: str) -> list[str]:
        return self._contents.texts(self._name(suffix))

    def _labels(self, suffix: str) -> Sequence[str]:
        labels = self._texts(suffix)
        for row, label in enumerate(labels):
            if self.joining != "wordpiece" and not is_label(label):
                raise self._contents.unfit(self._name(suffix), row, 0, "a token")
        return labels

    def _numbers(self, suffix: str) -> Values:
        return self._contents.numbers(self._name(suffix), self._contents[self._name(suffix)])

    def _integers(self, suffix: str) -> list[int]:
        """The first column of a table."""
        name = self._name(suffix)
        return [int(x) for x in self._contents.numbers(name, self._contents[name][:, :1]).flat]


def stored_text(contents: CurrentValues, side: str) -> str | None:
    """The text that a side's ids were made from, where they are stored and not live."""
    name = f"{side}_made_from"
    return contents.texts(name)[0] if name in contents and "tok_alphabet" not in contents else None
