"""The workbook's own graph, run on batches: gradients to learn from, and scores to judge by."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from xlsxformer.features.tokens.tokenizers.plain import Words
from xlsxformer.graph.expr import Array
from xlsxformer.train.examples import Example, Ids, context_length, in_batches, prompt_and_answer
from xlsxformer.train.program import Program
from xlsxformer.transformer.model.main import build_graph
from xlsxformer.transformer.source import Source
from xlsxformer.transformer.spec import Spec

_SCORED_AT_ONCE = 32
_SCORES = ("out_token_loss", "out_scored", "out_ids", "out_labels")


class Scores(NamedTuple):
    loss: float  # the mean cross-entropy of a token
    token_accuracy: float  # the share of tokens predicted, given the right ones before them
    exact_match: float  # the share of answers that greedy generation gives whole
    chrf: float | None = None  # of the answers to sentence pairs, from 0 to 100


class Network:
    """A Transformer of text, run on token ids. It builds one graph for each length of batch."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._program = cache(self._compile)
        token = source.spec.end_token
        self.end = source.output_tokenizer.vocabulary.index(token) if token else -1

    def gradients(
        self, weights: Mapping[str, Array], batch: Sequence[Example]
    ) -> tuple[float, dict[str, Array]]:
        """The mean loss of a batch's tokens, and its gradient for each weight that has one."""
        values = self._run(weights, batch, backward=True)
        count = max(float(values.pop("out_scored").sum()), 1)
        loss = float(values.pop("out_token_loss").sum()) / count
        return loss, {name: grad / count for name, grad in values.items()}

    def loss(self, weights: Mapping[str, Array], examples: Sequence[Example]) -> float:
        return self.score(weights, examples).loss

    def score(self, weights: Mapping[str, Array], examples: Sequence[Example]) -> Scores:
        loss = tokens = right_tokens = right_answers = 0.0
        for batch in in_batches(examples, _SCORED_AT_ONCE):
            values = self._run(weights, batch, backward=False)
            losses, scored, likeliest, labels = (values[name][..., 0] for name in _SCORES)
            right = (likeliest == labels) & (labels != self._source.output_tokenizer.unknown_row)
            loss += float(losses.sum())
            tokens += float(scored.sum())
            right_tokens += float((right * scored).sum())
            for example, hits, counted in zip(batch, right, scored, strict=True):
                if not example.leftover:
                    right_answers += self._is_generated(example, hits[counted > 0])
        answers = sum(not example.leftover for example in examples) or 1
        return Scores(loss / tokens, right_tokens / tokens, right_answers / answers)

    def answers(self, weights: Mapping[str, Array], texts: Sequence[Ids]) -> list[Ids]:
        """What greedy generation writes for each text, without the end token."""
        spec = self._source.spec
        written: list[Ids] = [()] * len(texts)
        running = list(range(len(texts)))
        most = spec.max_tokens + 1 if spec.has_target else spec.steps or 1
        for step in range(min(spec.steps or most, most)):
            unfinished = [
                Example(n, texts[n], written[n])
                if spec.has_target
                else Example(n, texts[n] + written[n])
                for n in running
            ]
            for batch in in_batches(unfinished, _SCORED_AT_ONCE):
                likeliest = self._run(weights, batch, backward=False)["out_ids"][..., 0]
                for example, rows in zip(batch, likeliest, strict=True):
                    last = step if spec.has_target else len(example.text) - _unscored(spec)
                    row = int(rows[last])
                    if row == self.end:
                        running.remove(example.line)
                    else:
                        written[example.line] += (row,)
        return written

    def _is_generated(self, example: Example, hits: Array) -> bool:
        """Whether greedy generation gives the whole answer, and stops there.

        It does just when each token is the likeliest after the right ones before it: a decoder's
        row sees only the rows above, and until a first miss those are the ones that it was fed.
        """
        spec = self._source.spec
        if spec.has_target:
            return bool(hits.all()) and not (spec.generates and len(example.target) > spec.steps)
        prompt, _ = prompt_and_answer(example, spec)
        return bool(hits[len(prompt) - _unscored(spec) :][: spec.steps or 1].all())

    def _run(
        self, weights: Mapping[str, Array], batch: Sequence[Example], backward: bool
    ) -> dict[str, Array]:
        rows = self._rows_for(max(example.length for example in batch))
        given = {**weights, **_padded("tok", [example.text for example in batch], rows)}
        if self._source.spec.has_target:
            given |= _padded("tgt", [example.target for example in batch], rows)
        # Each example's loss is then its sum, so that a batch weighs all its tokens alike.
        given["out_scored_count"] = np.ones((1, 1))
        return self._program(rows, backward, tuple(given)).run(given)

    def _rows_for(self, length: int) -> int:
        """The length rounded up to one of 8 sizes for each doubling, so that few graphs serve."""
        spec = self._source.spec
        grain = 1 << max(length.bit_length() - 4, 0)
        most = spec.max_tokens if spec.has_target else context_length(spec)
        return min(math.ceil(length / grain) * grain, most)

    def _compile(self, rows: int, backward: bool, given: tuple[str, ...]) -> Program:
        source = self._source
        changes = {
            "max_tokens": rows,
            "max_positions": source.spec.position_rows,
            "steps": 0,
            "updates": 0,
            "backward": backward,
            "mask_value": -1e9,  # a spec's own may be too large for float32
        }
        # Only the vocabularies matter here, and the sheets of a subword tokenizer are large.
        text, output = (Words(x.vocabulary) for x in (source.tokenizer, source.output_tokenizer))
        spec = source.spec.model_copy(update=changes)
        graph = build_graph(Source(spec, text, output, weights=source.weights))
        read = [name for name in given if name in graph]
        if not backward:
            return Program(graph, read, _SCORES, dtype=np.float64)
        weights = (name for name in source.shapes if name in graph)
        names = {name: graph[name].address.derived("grad").name for name in weights}
        gradients = {weight: name for weight, name in names.items() if name in graph}
        return Program(graph, read, _SCORES[:2], gradients)


def scored_tokens(example: Example, spec: Spec, end: int) -> Ids:
    """The tokens that the loss scores."""
    if spec.has_target:
        return (*example.target, end) if spec.end_token else example.target
    return example.text[_unscored(spec) :]


def _unscored(spec: Spec) -> int:
    """Nothing predicts the first token of a plain text, unless a start token stands before it."""
    return 0 if spec.text_shifted else 1


def _padded(side: str, texts: Sequence[Sequence[int]], rows: int) -> dict[str, Array]:
    """What the tokenizer's sheets would hold for each text."""
    ids = np.array([[*text, *[0] * (rows - len(text))] for text in texts])
    counts = np.array([len(text) for text in texts])
    return {f"{side}_rows": ids[:, :, None], f"{side}_count": counts[:, None, None]}
