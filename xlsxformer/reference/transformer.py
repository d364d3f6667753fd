"""Everything that a workbook computes, in an order that computes it."""

import numpy as np

from xlsxformer.reference.attention import compare_scoring, single_head
from xlsxformer.reference.choices import likeliest, predict
from xlsxformer.reference.forward import forward
from xlsxformer.reference.generation import generate, last_real_row
from xlsxformer.reference.gradients import backward
from xlsxformer.reference.lessons import note_lessons
from xlsxformer.reference.probe import Probe
from xlsxformer.reference.record import Array, Record, UnusableError
from xlsxformer.reference.tokens import Tokens, read_text, write_text
from xlsxformer.spec import Spec
from xlsxformer.texts import text as say

TOP_TOKENS = 10
MOST_POINTS = 64  # a larger vocabulary is not plotted whole
LARGEST_EXPONENT = 700  # where the perplexity stops, short of overflow


@np.errstate(all="ignore")  # an overflow is a mismatch to report, not a warning to print
def run_reference(record: Record, spec: Spec) -> None:
    """Note on the sheet what each computed block must hold."""
    model, out = Probe(record, spec), Probe(record, spec, "out")
    text = read_text(record, spec, "tok") if spec.stacks else None
    target = read_text(record, spec, "tgt") if spec.has_target else None
    out.note("status", _status(spec, text, target))

    forward(model, text, target)
    if spec.has_logits:
        _measures(out)
        _answer(out, ready=bool(text and text.count and text.fits))
    else:
        _pool(out, model.noted("enc_out"), int(model.noted("enc_length").item()))
    if spec.stacks:
        _asides(model)
    if spec.backward:
        backward(record, lambda rerun: forward(Probe(rerun, spec), text, target))
    note_lessons(record, spec)


def _status(spec: Spec, text: Tokens | None, target: Tokens | None) -> str:
    if text and text.fits and not text.count:
        return say(spec.lang, "status.no_text")
    if text and text.problem:
        return text.problem
    if target and not target.count and not spec.generates:
        return say(spec.lang, "status.no_target")
    return (target and target.problem) or "OK"


def _measures(out: Probe) -> None:
    logits, size = out.noted("logits"), len(out.vocabulary)
    out.note("probs", np.exp(logits - out.noted("max")) / out.noted("sum"))
    out.note("label_tokens", out.vocabulary[out.noted("labels").astype(int)])
    out.note("perplexity", np.exp(np.minimum(out.noted("loss"), LARGEST_EXPONENT)))
    out.record.table("out_vocabulary_size", size)
    out.note("uniform_loss", -np.log(1 / size))


def _answer(out: Probe, ready: bool) -> None:
    """The model's text, and the likeliest tokens to come first."""
    spec, gen, logits = out.spec, out.at("gen"), out.noted("logits")
    ids = predict(out, logits)
    if spec.generates:
        generate(gen, ready)
        ids, shown, logits = gen.noted("ids"), gen.noted("alive"), gen.noted("logits")
    else:
        shown = out.noted("scored") if spec.stacks else np.ones(1)
        if spec.architecture == "decoder-only":
            logits = last_real_row(out.at("dec"), logits)
    out.note("text", np.array([write_text(out.record, spec, "out", ids, shown)], object))
    likeliest(out / "top", out.note("next_logits", logits[0]).T, TOP_TOKENS)


def _pool(out: Probe, x: Array, length: int) -> None:  # [n, d] -> [1, d]
    spec = out.spec
    vector = x[:length].mean(axis=0, keepdims=True) if spec.pooling == "mean" else x[:1]
    if spec.pooling == "dense":
        vector = np.tanh(out.at("pool").linear("", vector, bias=True))
    if spec.unit_length:
        size = out.note("length", np.linalg.norm(out.note("pooled", vector)))
        vector = vector / np.maximum(size, 1e-12)  # as torch.nn.functional.normalize
    out.note("vector", vector)


def _asides(model: Probe) -> None:
    """The lessons that feed nothing."""
    spec, stack = model.spec, model.spec.stacks[0]
    first, mask = model / spec.attentions[0], model.noted(f"{stack}_mask")
    if spec.single_head:
        single_head(first, mask)
    if spec.compare_scoring:
        compare_scoring(first, mask)
    vectors = model.record.given(spec.embedding_of(stack))
    if len(vectors) > MOST_POINTS:
        vectors = model.noted(f"{stack}_embed")
    model.note("plot_points", vectors[:, [_dimension(model, f"in_plot_{axis}") for axis in "xy"]])


def _dimension(model: Probe, name: str) -> int:
    chosen, last = model.record.number(name), model.spec.d_model
    if not 1 <= int(chosen) <= last:
        raise UnusableError(name, f"holds {chosen:g} where a dimension from 1 to {last} belongs")
    return int(chosen) - 1
