"""How a trained model does on the held-out examples, beside guesses that need no model."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from xlsxformer.train.corpus import Corpus
from xlsxformer.train.examples import Example, prompt_and_answer
from xlsxformer.train.network import Network, Scores, scored_tokens
from xlsxformer.transformer.source import Source
from xlsxformer.transformer.spec import Spec

SAMPLES = 5
_FIGURES = {"loss": ".4f", "next token right": ".1%", "exact match": ".1%", "chrF": ".1f"}
# A model has learned little unless it beats the baseline by these margins.
_LOSS_SHARE = 0.9
_CHRF_POINTS = 5
_MISSES_SHARE = 0.5


class Sample(NamedTuple):
    text: str
    expected: str
    answer: str


@dataclass(frozen=True)
class Assessment:
    model: Scores
    baseline: Scores
    samples: tuple[Sample, ...]

    @property
    def learned_little(self) -> bool:
        model = self.model
        baseline = self.baseline
        if 1 - model.exact_match < _MISSES_SHARE * (1 - baseline.exact_match):
            return False
        if model.chrf is not None and model.chrf < (baseline.chrf or 0) + _CHRF_POINTS:
            return True
        return model.loss > _LOSS_SHARE * baseline.loss

    def figures(self) -> str:
        told = (
            f"{label} {model:{form}} (baseline {baseline:{form}})"
            for (label, form), model, baseline in zip(
                _FIGURES.items(), self.model, self.baseline, strict=True
            )
            if model is not None
        )
        return f"Held-out {', '.join(told)}."


def assess(
    source: Source,
    corpus: Corpus,
    training: Sequence[Example],
    held_out: Sequence[Example],
    network: Network,
) -> Assessment:
    """Score the weights of `source`, and pick samples from short to long."""
    decode = source.output_tokenizer.decode
    scores = network.score(source.weights, held_out)
    baseline = _baseline(source, training, held_out)
    whole = [example for example in held_out if not example.leftover] or held_out
    shown = sorted(whole, key=lambda example: example.length)[len(whole) // (2 * SAMPLES) :]
    shown = shown[:: max(len(whole) // SAMPLES, 1)][:SAMPLES]
    if not source.spec.has_target:
        asked = [prompt_and_answer(example, source.spec) for example in shown]
        answers = network.answers(source.weights, [prompt for prompt, _ in asked])
        samples = (
            Sample(decode(prompt), decode([x for x in rest if x != network.end]), decode(answer))
            for (prompt, rest), answer in zip(asked, answers, strict=True)
        )
        return Assessment(scores, baseline, tuple(samples))

    lines = {line.number: line for line in corpus.lines}
    answers = network.answers(source.weights, [example.text for example in held_out])
    answered = {
        example: Sample(*lines[example.line][1:], decode(answer))
        for example, answer in zip(held_out, answers, strict=True)
    }
    texts, expected, written = zip(*answered.values(), strict=True)
    commonest = Counter(lines[example.line].target for example in training).most_common(1)[0][0]
    trivial = max(_chrf(guesses, expected) for guesses in (texts, [commonest] * len(texts)))
    return Assessment(
        scores._replace(chrf=_chrf(written, expected)),
        baseline._replace(chrf=trivial),
        tuple(answered[example] for example in shown),
    )


def _chrf(answers: Sequence[str], expected: Sequence[str]) -> float:
    from sacrebleu.metrics.chrf import CHRF  # slow to import

    return float(CHRF().corpus_score(answers, [expected]).score)


def _baseline(source: Source, training: Sequence[Example], held_out: Sequence[Example]) -> Scores:
    """The scores of a unigram model that also knows how likely a text is to end at each place."""
    spec = source.spec
    tokenizer = source.output_tokenizer
    end = tokenizer.vocabulary.index(spec.end_token) if spec.end_token else -1
    seen, unseen = (
        [(place, row) for x in examples for place, row in enumerate(scored_tokens(x, spec, end))]
        for examples in (training, held_out)
    )
    reached = Counter(place for place, _ in seen)
    ended = Counter(place for place, row in seen if row == end)
    tokens = Counter(row for _, row in seen if row != end)
    total = tokens.total() + len(tokenizer.vocabulary)

    def probability(place: int, row: int) -> float:  # with one added to each count
        stop = (ended[place] + 1) / (reached[place] + 2) if spec.end_token else 0
        return stop if row == end else (1 - stop) * (tokens[row] + 1) / total

    commonest = max(tokens.keys() - {tokenizer.unknown_row}, key=tokens.__getitem__, default=end)
    guess = [max((commonest, end), key=lambda row: probability(place, row)) for place, _ in unseen]
    usual_answers = _answers(training, spec)
    usual = max(usual_answers, key=usual_answers.__getitem__, default=())
    expected = _answers(held_out, spec)
    matches = 0 if tokenizer.unknown_row in usual else expected[usual]
    return Scores(
        loss=-fmean(math.log(probability(*token)) for token in unseen),
        token_accuracy=fmean(x == row for x, (_, row) in zip(guess, unseen, strict=True)),
        exact_match=matches / (expected.total() or 1),
    )


def _answers(examples: Sequence[Example], spec: Spec) -> Counter[tuple[int, ...]]:
    return Counter(
        prompt_and_answer(example, spec)[1] for example in examples if not example.leftover
    )
