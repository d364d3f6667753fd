"""A corpus's lines as token ids: which are held out, and how they are dealt into batches."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import regex

from xlsxformer.errors import XlsxformerError
from xlsxformer.features.tokens.tokenizers import split_text
from xlsxformer.train.corpus import Corpus
from xlsxformer.transformer.source import Source
from xlsxformer.transformer.spec import Spec

Ids = tuple[int, ...]  # rows of the embedding

MUCH_UNKNOWN = 0.02  # the share of unknown tokens that gets a warning
HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 500
_POOL = 4  # batches that are drawn together and sorted by length, so that less is padding


class Example(NamedTuple):
    line: int
    text: Ids
    target: Ids = ()  # none for plain text, which is its own target
    leftover: bool = False  # the short end of a line that was cut, which is too easy to match

    @property
    def length(self) -> int:
        return max(len(self.text), len(self.target))


def context_length(spec: Spec) -> int:
    """The most tokens of plain text that one example holds: a prompt and what is generated."""
    return max(spec.max_positions - spec.text_shifted, spec.max_tokens + spec.steps, 2)


def prompt_and_answer(example: Example, spec: Spec) -> tuple[Ids, Ids]:
    """What the model is given, and what it should generate. A plain text gives up to half."""
    if spec.has_target:
        return example.text, example.target
    given = min(len(example.text) // 2, spec.max_tokens)
    return example.text[:given], example.text[given:][: spec.steps or 1]


def make_examples(corpus: Corpus, source: Source) -> list[Example]:
    """One example for each pair or line. A line too long for the model is cut into several."""
    read = source.tokenizer.rows
    read_target = source.output_tokenizer.rows
    if corpus.kind == "pairs":
        return [Example(n, tuple(read(x)), tuple(read_target(y))) for n, x, y in corpus.lines]

    spec = source.spec
    examples = []
    cut = []
    end = [source.tokenizer.vocabulary.index(spec.end_token)] if spec.end_token else []
    size = context_length(spec)
    for number, text, _ in corpus.lines:
        rows = (*read(text), *end)
        # A piece starts with the last token of the one before, so that every token is predicted.
        starts = range(0, len(rows) - 1, size - 1)
        examples += [
            Example(number, rows[start : start + size], leftover=start > max(len(rows) - size, 0))
            for start in starts
        ]
        if len(starts) > 1:
            cut.append(number)
    if cut:
        corpus.notes.append(
            f"Lines longer than the model's {size} tokens are cut into pieces: {len(cut):,} of "
            f"them, first line {cut[0]}."
        )
    return examples


def unknown_tokens(corpus: Corpus, source: Source, examples: Sequence[Example]) -> Iterator[str]:
    """A note for each side of the corpus that has tokens outside its vocabulary."""
    spec = source.spec
    for side, kind, tokenizer in (
        ("text", spec.tokenizer, source.tokenizer),
        ("target", spec.output_tokenizer, source.output_tokenizer),
    ):
        rows = [row for example in examples for row in getattr(example, side)]
        share = rows.count(tokenizer.unknown_row) / (len(rows) or 1)
        if not share:
            continue
        distinct = count_tokens(kind, [getattr(line, side) for line in corpus.lines])
        note = (
            f"The {side} has {len(distinct):,} distinct tokens, and {share:.2%} of it becomes "
            f"the unknown token, {spec.unknown_token}."
        )
        other_remedy = ", or --set tokenizer=prose" if kind == "words" else ""
        warning = f"Warning: {note} Raise --vocabulary-size{other_remedy}."
        yield note if share < MUCH_UNKNOWN else warning


def count_tokens(kind: str, texts: Sequence[str]) -> Counter[str]:
    counts = Counter(token for text in texts for token in split_text(kind, text))
    if kind == "chars" and is_unspaced(texts):
        del counts[" "]  # so that 我 爱 苹果 reads like 我爱苹果
    return counts


def is_unspaced(texts: Sequence[str]) -> bool:
    """Whether the texts are Chinese or Japanese, which put no spaces between words."""
    sample = "".join(texts[:: len(texts) // 1000 + 1])[:100_000]
    return 3 * len(regex.findall("[\u3040-\u30ff\u3400-\u9fff]", sample)) > len(sample)


def hold_out(examples: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """The examples to train on, and those held out. No text is on both sides.

    A text that the corpus repeats is the last to be held out, because its author means it.
    """
    times = Counter(example.text for example in examples)
    if len(times) < 2:
        raise XlsxformerError(
            "The corpus has only one distinct text, and training needs another to hold out. "
            "Add more lines, or raise --vocabulary-size if they differ only in unknown tokens."
        )
    texts = list(times)
    shuffled = [texts[index] for index in np.random.default_rng(seed).permutation(len(texts))]
    count = min(max(round(len(texts) * HELD_OUT_SHARE), 1), MOST_HELD_OUT)
    held = set(sorted(shuffled, key=lambda text: times[text] > 1)[:count])
    held_out = {example.text: example for example in examples if example.text in held}
    return [example for example in examples if example.text not in held], list(held_out.values())


def in_batches(examples: Sequence[Example], size: int) -> list[list[Example]]:
    """Each example once, beside others of about its length."""
    ordered = sorted(examples, key=lambda example: example.length)
    return [ordered[start : start + size] for start in range(0, len(ordered), size)]


def endless_batches(examples: Sequence[Example], size: int, seed: int) -> Iterator[list[Example]]:
    """Epoch after epoch, each in a new order."""
    rng = np.random.default_rng(seed)
    pool: list[Example] = []
    while True:
        for index in rng.permutation(len(examples)):
            pool.append(examples[index])
            if len(pool) == size * _POOL:
                batches = in_batches(pool, size)
                pool = []
                yield from (batches[turn] for turn in rng.permutation(_POOL))
