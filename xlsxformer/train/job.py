"""`train_model`: read a corpus, choose a spec, fit its weights, and save both in a folder."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import tomli_w
from safetensors.numpy import save

from xlsxformer.errors import XlsxformerError
from xlsxformer.files import check_replaceable, replacing
from xlsxformer.spec.parse import tidy_keys
from xlsxformer.spec.templates import SPEC_FILE
from xlsxformer.spec.weights import Weights, count_weights, seeded_weights
from xlsxformer.text_files import UNICODE
from xlsxformer.texts import Language, text
from xlsxformer.train.assessment import Assessment, Sample, assess
from xlsxformer.train.corpus import Kind, read_corpus
from xlsxformer.train.defaults import choose_spec
from xlsxformer.train.examples import (
    Example,
    endless_batches,
    hold_out,
    make_examples,
    prompt_and_answer,
    unknown_tokens,
)
from xlsxformer.train.fit import ENOUGH_TO_JUDGE, Fitted, Schedule, fit
from xlsxformer.train.network import Network, Scores
from xlsxformer.transformer.load import make_tokenizers
from xlsxformer.transformer.source import Source
from xlsxformer.transformer.spec import Spec, parse_spec

MAX_WEIGHTS = 5_000_000
MAX_BATCH_CELLS = 50_000_000  # of logits, attention scores and neurons

FEWEST_STEPS = 400
MOST_STEPS = 3000
EPOCHS = 100
_SAMPLE_TEXTS = 6  # that the workbook offers to try
WEIGHTS_FILE = "weights.safetensors"
_REMEDY = "another folder, or replace the model with --force"
_MODEL_FILES = (SPEC_FILE, WEIGHTS_FILE, "config.json")  # the last marks a checkpoint
# Keys of a spec that sound as if they steered the training.
_LOOKALIKES = {
    "steps": "steps is how many tokens the workbook generates. Training takes --train-steps.",
    "learning_rate": "learning_rate is for the workbook's one update. Training takes --rate.",
}


@dataclass(frozen=True)
class Trained:
    """The figures are those of the saved weights, on the held-out examples."""

    folder: Path
    spec: Spec
    steps: int  # after which the saved weights were reached
    interrupted: bool
    held_out: int  # how many examples
    loss: float
    exact_match: float
    token_accuracy: float
    chrf: float | None = None  # for sentence pairs
    baseline: Scores | None = None  # the same figures, of guesses that need no model
    samples: tuple[Sample, ...] = ()
    learned_little: bool = False


def train_model(
    corpus: str | Path,
    output: str | Path,
    *,
    targets: str | Path | None = None,
    spec: str | Path | None = None,
    settings: Mapping[str, object] | None = None,
    encoding: str = UNICODE,
    read_as: Kind | None = None,
    columns: str | None = None,
    header: bool | None = None,
    skip_bad_lines: bool = False,
    vocabulary_size: int = 4000,
    train_steps: int | None = None,
    batch_size: int = 32,
    rate: float | None = None,
    force: bool = False,
    progress: bool = False,
    say: Callable[[str], object] = lambda line: None,
) -> Trained:
    """Train on a corpus file, and save the model in the folder `output`.

    With `targets`, the corpus holds the texts and that file their targets, line by line.
    `say` is told what was chosen, and then the results. Ctrl-C ends the training early and
    keeps the best weights so far. `docs/training.md` explains each option.
    """
    folder = Path(output)
    settings = tidy_keys(settings or {})
    # Refuse now what would be refused after the training.
    check_replaceable([folder / name for name in _MODEL_FILES], None, force=force, remedy=_REMEDY)
    _check_positive(
        vocabulary_size=vocabulary_size, train_steps=train_steps, batch_size=batch_size, rate=rate
    )
    second = None if targets is None else Path(targets)
    lines = read_corpus(Path(corpus), encoding, read_as, columns, header, skip_bad_lines, second)
    for key in settings:
        if key in _LOOKALIKES:
            say(_LOOKALIKES[key])
    chosen = choose_spec(lines, spec, settings, vocabulary_size)
    source = Source(chosen, *make_tokenizers(chosen), weights={})
    examples = make_examples(lines, source)
    lines.notes += unknown_tokens(lines, source, examples)
    training, held_out = hold_out(examples, chosen.seed)
    _check_size(source, training, batch_size)
    source = replace(source, weights=seeded_weights(source.shapes, chosen.seed))

    steps = min(max(EPOCHS * len(training) // batch_size, FEWEST_STEPS), MOST_STEPS)
    rate = rate or min(0.16 / chosen.d_model, 0.02)  # a wider model takes smaller steps
    schedule = Schedule(train_steps or steps, batch_size, rate, chosen.seed)
    for line in (*lines.notes, *_plan(source, schedule, training, held_out)):
        say(line)

    network = Network(source)
    batches = endless_batches(training, batch_size, chosen.seed)
    fitted = fit(network, source.weights, training, held_out, batches, schedule, progress)
    scores = network.score(fitted.weights, held_out)
    final = _final_spec(source, training, fitted, scores)
    _save_model(folder, final, fitted.weights, force)
    assessment = assess(replace(source, weights=fitted.weights), lines, training, held_out, network)
    for line in _results(fitted, assessment):
        say(line)
    return Trained(
        folder=folder,
        spec=final,
        steps=fitted.step,
        interrupted=fitted.interrupted,
        held_out=len(held_out),
        **assessment.model._asdict(),
        baseline=assessment.baseline,
        samples=assessment.samples,
        learned_little=assessment.learned_little,
    )


def _check_positive(**options: float | None) -> None:
    for name, value in options.items():
        if value is not None and not 0 < value < math.inf:
            raise XlsxformerError(f"--{name.replace('_', '-')} {value}: use a number above 0.")


def _check_size(source: Source, training: Sequence[Example], batch_size: int) -> None:
    source.check_size()  # a model that no workbook can hold is not worth the wait
    count = count_weights(source.shapes)
    if count > MAX_WEIGHTS:
        raise XlsxformerError(
            f"This model has {count:,} weights, and the limit for training is {MAX_WEIGHTS:,}. "
            "Lower d_model, d_ff, layers or --vocabulary-size."
        )
    spec = source.spec
    rows = max(example.length for example in training)
    in_a_sublayer = spec.heads * rows + spec.d_ff + 2 * spec.d_model
    cells = rows * (len(source.output_tokenizer.vocabulary) + len(spec.attentions) * in_a_sublayer)
    if batch_size * cells > MAX_BATCH_CELLS:
        raise XlsxformerError(
            f"--batch-size {batch_size}: a batch would take too much memory. "
            f"Use {max(MAX_BATCH_CELLS // cells, 1)} or fewer, or a smaller model."
        )


def _final_spec(
    source: Source, training: Sequence[Example], fitted: Fitted, scores: Scores
) -> Spec:
    """The trained spec, with what its workbook shows: a description, examples, the loss curve."""
    key = "trained.pairs" if source.spec.has_target else "trained.text"
    figures = {"loss": f"{scores.loss:.3f}", "match": f"{scores.exact_match:.0%}"}
    description = {language: text(language, key, **figures) for language in get_args(Language)}
    asked = source.spec.model_dump(exclude_unset=True)
    shown = _sample_texts(source, training)
    if "text" in asked:  # our target would belong to another text
        shown.pop("target", None)
    return parse_spec({"description": description} | shown | asked | {"history": fitted.history})


def _sample_texts(source: Source, training: Sequence[Example]) -> dict[str, Any]:
    """The spec's `text`, `target` and `examples`: lines of the corpus, from short to long."""
    spec = source.spec
    found = {}
    openings = list({example.line: example for example in reversed(training)}.values())
    for example in openings[:: len(openings) // 1000 + 1]:
        rows, _ = prompt_and_answer(example, spec)
        text = source.tokenizer.decode(rows)
        known = source.tokenizer.unknown_row not in rows
        known &= source.output_tokenizer.unknown_row not in example.target
        # A prompt may end inside a character, if that takes several tokens.
        if known and source.tokenizer.rows(text) == list(rows):
            found[text] = source.output_tokenizer.decode(example.target)
    if not found:
        return {}
    texts = sorted(found, key=len)
    text = texts[len(texts) // 2]
    others = [other for other in texts if other != text]
    examples = others[:: len(others) // _SAMPLE_TEXTS or 1][:_SAMPLE_TEXTS]
    target = {"target": found[text]} if spec.has_target else {}
    return {"text": text, "examples": examples, **target}


def _plan(
    source: Source, schedule: Schedule, training: Sequence[Example], held_out: Sequence[Example]
) -> Iterator[str]:
    spec = source.spec
    yield f"Text: tokenizer {spec.tokenizer}, vocabulary of {len(source.tokenizer.vocabulary):,}."
    if spec.has_target:
        size = len(source.output_tokenizer.vocabulary)
        yield f"Target: tokenizer {spec.output_tokenizer}, vocabulary of {size:,}."
    keys = ("d_model", "heads", "layers", "d_ff", "max_tokens", "steps")
    sizes = ", ".join(f"{key} {getattr(spec, key)}" for key in keys)
    yield f"Model: {spec.architecture}, {sizes}; {count_weights(source.shapes):,} weights."
    yield (
        f"Training: {schedule.steps:,} steps of Adam on batches of {schedule.batch_size}, rate "
        f"{schedule.rate:.3g}, seed {schedule.seed}; {len(training):,} examples, and "
        f"{len(held_out):,} held out."
    )
    if len(held_out) < ENOUGH_TO_JUDGE:
        numbers = ", ".join(map(str, sorted({example.line for example in held_out})))
        yield (
            "The corpus is small, so the model may only learn it by heart, and the held-out "
            f"figures say little. Held-out lines: {numbers}."
        )


def _results(fitted: Fitted, assessment: Assessment) -> Iterator[str]:
    yield "Held-out examples:"
    for sample in assessment.samples:
        yield "  text    {}\n  corpus  {}\n  model   {}\n".format(*sample)
    last = fitted.history[-1][0]
    if fitted.interrupted:
        yield f"Interrupted after step {last:,}."
    if fitted.step and (fitted.interrupted or fitted.step < last):
        yield f"Kept the best weights, those of step {fitted.step:,}."
    if not fitted.step:
        yield (
            "Warning: no step beat the seeded weights, so those are kept: the model has learned "
            "nothing. Try a lower --rate, or more --train-steps."
        )
    elif assessment.learned_little:
        yield (
            "Warning: the model has learned little, as it hardly beats the trivial baseline. Check "
            "how the corpus was read, and try more text or more --train-steps."
        )
    yield assessment.figures()


def _save_model(folder: Path, spec: Spec, weights: Weights, force: bool) -> None:
    keys = spec.model_dump(exclude_unset=True, exclude_none=True)
    # The long lists go last, so that the keys that people edit are at the top.
    ordered = dict(sorted(keys.items(), key=lambda item: isinstance(item[1], tuple)))
    paths = [folder / WEIGHTS_FILE, folder / SPEC_FILE]
    with replacing(paths, None, force=force, remedy=_REMEDY) as (weights_draft, spec_draft):
        weights_draft.write_bytes(save(dict(weights)))
        spec_draft.write_bytes(tomli_w.dumps({"weights": WEIGHTS_FILE} | ordered).encode())
