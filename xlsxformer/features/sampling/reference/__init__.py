"""Generation: the decoder run on one token at a time, keeping its keys and values."""

from dataclasses import replace

import numpy as np

from xlsxformer.address import GENERATION
from xlsxformer.features.sampling.reference.pick import show_step
from xlsxformer.features.sampling.reference.sampler import penalize, prepare, sample
from xlsxformer.features.tokens.reference import Tokens
from xlsxformer.reference.record import Array, Record
from xlsxformer.texts import text as say
from xlsxformer.transformer.reference.core import Pass, Rows, forward, logits
from xlsxformer.transformer.reference.inputs import Sequence, decoder_masks, with_positions
from xlsxformer.transformer.reference.probe import Probe, likeliest

CANDIDATES = 5


def generate(
    model: Probe, teacher_forced: Pass, last: Sequence, text: Tokens
) -> tuple[Array, Array, Array]:
    """The logits, the id and whether it is part of the answer, with a row for each step.

    The steps after the end token, and those of an unfit text, are not `alive`.
    """
    spec = model.spec
    gen = model.rerun(GENERATION).enter("out")
    prompt = None if spec.has_two_stacks else last
    runs = spec.steps - bool(prompt)  # a prompt's last row predicts the first token already
    if runs:
        position, key_position, mask, narrow = _visibility(gen, runs, prompt)
    states = prepare(gen, len(gen.vocabulary))
    has_penalty = gen.record.version >= 3
    ends = [gen.special_id("end")] if spec.end_token else []
    if others := [gen.token_id(token) for token in spec.other_end_tokens]:
        ends += gen.section("dec").table("other_end_ids", [others])[0].astype(int).tolist()
    cache = {
        at: made
        for at, made in teacher_forced.attentions.items()
        if prompt or at.sublayer == "cross"
    }

    history = prompt.rows.ids[: prompt.length].tolist() if prompt else [gen.special_id("start")]
    token = None if prompt else history[0]
    longest = (len(prompt.labels) if prompt else 1) + spec.steps - 1
    every_score = []
    alive = bool(text.fits and (text.count or spec.text_shifted))
    for step, state in enumerate(states):
        at = replace(gen, row=step)
        row = step - bool(prompt)
        real = int(alive) if step and spec.skips_ended_steps else 1
        if token is None:
            x = teacher_forced.out[[last.length - 1]]
        else:
            reading = replace(gen, row=row)
            reading("input_ids", token)
            reading("input", gen.vocabulary[[token]])
            rows = Rows("dec", np.array([token]), position[[row]], mask[[row]], narrow[[row]])
            rows = with_positions(reading, rows, key_position)._replace(real=real)
            x, _, made = forward(reading, [rows], cache)
            cache = dict(made)
        scores = logits(replace(at, real=real), at("last", x))  # [1, vocabulary]
        best = likeliest(at / "best", scores, CANDIDATES)
        if has_penalty:
            scores = penalize(at, scores, history, longest)
        token = sample(at, scores, best, state)
        history.append(token)
        every_score.append(scores)
        at("tokens", gen.vocabulary[[token]])
        at("running", alive)
        alive = alive and token not in ends
        at("alive", alive)

    if runs and prompt:
        gen("keys", np.array([[*prompt.labels, *gen.noted("input").flat]], object))
    if has_penalty:
        show_step(gen, np.vstack(every_score))
    return gen.noted("logits"), gen.noted("ids"), gen.noted("alive")


def cut_off(out: Probe, unfinished: bool) -> str:
    """Note whether the steps ran out. Returns a problem if more steps would have done."""
    spec = out.spec
    if out.record.version < 2 or not spec.end_token:
        return ""
    out("cut_off", say(spec.lang, "status.cut_off", steps=spec.steps) if unfinished else "")
    if unfinished and spec.steps < spec.answer_steps:
        return say(spec.lang, "status.unfinished")
    return ""


def _visibility(gen: Probe, runs: int, prompt: Sequence | None) -> list[Array]:
    """Where the generated tokens stand, where the keys do, and the masks between them."""
    position = key_position = gen.table("step", np.arange(runs))[:, 0].astype(int)
    visible = np.tri(runs)  # a token sees those generated before it, and itself
    if prompt:
        position = prompt.length + position
        gen("position", position)
        key_position = np.append(prompt.rows.position, position)
        visible = np.hstack([np.tile(prompt.rows.position < prompt.length, (runs, 1)), visible])
    return [position, key_position, *decoder_masks(gen, visible, position[:, None] - key_position)]


def all_rows(model: Probe, last: Sequence) -> Rows | None:
    """What the decoder has read in all its steps, or None if the prompt was enough."""
    if "gen_input_ids" not in model.record.addresses:
        return None
    ids = model.record.noted("gen_input_ids")[:, 0].astype(int)
    unnoted = Record(model.record.givens, version=model.record.version)
    gen = replace(model, record=unnoted).rerun(GENERATION).enter("out")
    prompt = None if model.spec.has_two_stacks else last
    position, key_position, mask, narrow = _visibility(gen, len(ids), prompt)
    return with_positions(gen, Rows("dec", ids, position, mask, narrow), key_position)
