"""Everything that a workbook computes, in an order that computes it."""

from typing import NamedTuple, get_args

import numpy as np

from xlsxformer.features.sampling.reference import cut_off, generate
from xlsxformer.features.tokens.reference import Tokens, read_pair, read_text, write_text
from xlsxformer.reference.gradients import Loss, backward
from xlsxformer.reference.passes import status
from xlsxformer.reference.record import Array, Record, UnusableError
from xlsxformer.texts import text as say
from xlsxformer.transformer.keys import Scoring
from xlsxformer.transformer.reference import core
from xlsxformer.transformer.reference.inputs import Sequence, arrange, right_answers
from xlsxformer.transformer.reference.probe import TOP_TOKENS, Probe, best_of, likeliest
from xlsxformer.transformer.spec import Spec, from_features

MOST_POINTS = 64  # a larger vocabulary is not plotted whole
LARGEST_EXPONENT = 700  # where the perplexity stops, short of overflow


class MainRun(NamedTuple):
    """The model's run on `in_text`. A feature's `after_forward` reads it, and returns a problem."""

    model: Probe
    text: Tokens | None  # None in an output-only model, which reads a vector
    inputs: list[Sequence]  # one for each stack
    teacher_forced: core.Pass


def run_reference(record: Record, spec: Spec, gradients: bool = True) -> Loss | None:
    """Note what each computed block must hold. Returns the loss as a function, if there is one."""
    record.mask_value = spec.mask_value
    model = Probe(record, spec)
    text, target, problem = read_texts(record, spec)
    problems = [problem]
    for before_forward in from_features("reference", "before_forward"):
        before_forward(model)

    inputs = arrange(model, text, target) if text else []
    main = MainRun(model, text, inputs, _forward(model, inputs))
    loss = None
    if spec.has_loss:
        loss = _loss(main, target)
    if spec.has_logits:
        problems.append(_answer(main))
    elif not spec.has_task:
        core.pool(model.enter("out"), main.teacher_forced.out, inputs[0].length)
    if inputs:
        _asides(model, inputs[0].rows)
    if loss and spec.has_gradient_step:
        backward(model, loss, gradients)

    for after_forward in from_features("reference", "after_forward"):
        problems.append(after_forward(main))
    status(model, problems, ["tok_problem", "tgt_problem", "other_problem"])
    return loss


def read_texts(record: Record, spec: Spec) -> tuple[Tokens | None, Tokens | None, str]:
    """The text, the target, and the first thing that is wrong with any text that is typed."""
    text = target = None
    problems = []
    if spec.stacks:
        text = read_pair(record, spec) if spec.reads_pair else read_text(record, spec, "tok")
        problems.append(text.problem)
        if text.fits and not text.count and not spec.text_shifted:
            problems.append(say(spec.lang, "status.no_text"))
    if spec.has_target:
        target = read_text(record, spec, "tgt")
        problems.append(target.problem)
        if not target.count and not spec.generates:
            problems.append(say(spec.lang, "status.no_target"))
    for text_problem in from_features("reference", "text_problem"):
        problems.append(text_problem(Probe(record, spec)))
    return text, target, next(filter(None, problems), "")


def _forward(run: Probe, inputs: list[Sequence]) -> core.Pass:
    if inputs:
        return core.forward(run, [sequence.rows for sequence in inputs])
    typed = run.record.numbers("in_vector", run.spec.d_model)
    return core.Pass(run.record.once(run.section("dec").address / "out", typed), [], {})


def _loss(main: MainRun, target: Tokens | None) -> Loss:
    """Note the logits and the loss, and return the function that runs the model to the loss."""
    model, _, inputs, teacher_forced = main
    out = model.enter("out")
    size = len(model.vocabulary)
    logits = core.logits(out, teacher_forced.out)
    answers = right_answers(out, inputs[-1] if inputs else None, target)
    mean = out("loss", core.cross_entropy(out, logits, *answers))
    is_shown = out.name("exp") in model.record.addresses
    exp = out.noted("exp") if is_shown else np.exp(logits - out.noted("max"))
    out("probs", exp / out.noted("sum"))
    out("perplexity", np.exp(np.minimum(mean, LARGEST_EXPONENT)))
    out.table("vocabulary_size", size)
    out("uniform_loss", -np.log(1 / size))

    def loss(run: Probe) -> Array:
        out = run.enter("out")
        return core.cross_entropy(out, core.logits(out, _forward(run, inputs).out), *answers)

    return loss


def _answer(main: MainRun) -> str:
    """The model's text, and the likeliest tokens to come first. Returns any problem."""
    model, text, inputs, teacher_forced = main
    spec = model.spec
    out = model.enter("out")
    problem = ""
    if spec.has_loss:
        logits = out.noted("logits")
        ids = best_of(out, "ids", logits)
        out("tokens", out.vocabulary[ids])
    if spec.generates and text:
        logits, ids, shown = generate(model, teacher_forced, inputs[-1], text)
        problem = cut_off(out, unfinished=bool(shown[-1, 0]))
    else:
        shown = out.noted("scored") if inputs else np.ones(1)
        if spec.architecture == "decoder-only":
            logits = logits[[inputs[0].length - 1]]
    out("text", np.array([write_text(out.record, spec, out.address, ids, shown)], object))
    likeliest(out / "top", out("next_logits", logits[0]).T, TOP_TOKENS)
    return problem


def _asides(model: Probe, rows: core.Rows) -> None:
    """Note the lessons that the answer does not depend on: one head, four scorings, the plot."""
    spec = model.spec
    first = model.enter(rows.stack, 1, "attn")
    q, k, v = map(first.noted, "qkv")
    mask = rows.window_mask if 1 in spec.windowed else rows.mask
    if spec.single_head:  # the first attention before its split, as one wide head
        at = model.section("single")
        divisor = at.divisor("single", q.shape[1])
        at("z", core.attend(at, core.scores(at, "dot", q, k), divisor, mask) @ v)
    if spec.compare_scoring:  # the first head, scored in every way
        for scoring in get_args(Scoring):
            at = model.section("compare") / scoring
            keys = k[:, : spec.head_size]
            if scoring in ("concat", "additive"):
                keys = at("score_k", keys @ at.w("score_k"))
            raw = core.scores(at, scoring, q[:, : spec.head_size], keys)
            core.attend(at, raw, at.divisor(), mask)
    if spec.exercise and not model.record.has("in_plot_x"):
        return  # a handout has no plot
    table = model.w(spec.embedding_of(rows.stack))
    vectors = table[rows.ids] if len(table) > MOST_POINTS else table
    model.section("plot")("points", vectors[:, [_dimension(model, f"in_plot_{x}") for x in "xy"]])


def _dimension(model: Probe, name: str) -> int:
    last = model.spec.d_model
    chosen = model.record.setting(name, 1, last, whole=True)
    if not 1 <= int(chosen) <= last:
        raise UnusableError(name, f"holds {chosen:g} where a dimension from 1 to {last} belongs")
    return int(chosen) - 1
