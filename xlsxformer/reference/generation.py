"""Generation: the decoder run on one token at a time, keeping its keys and values."""

from dataclasses import replace

import numpy as np

from xlsxformer.reference import sampling
from xlsxformer.reference.attention import View
from xlsxformer.reference.choices import likeliest
from xlsxformer.reference.forward import logits
from xlsxformer.reference.positions import encode_positions
from xlsxformer.reference.probe import Probe
from xlsxformer.reference.record import Array
from xlsxformer.reference.stack import Encoded, run_stack

CANDIDATES = 5


def generate(gen: Probe, ready: bool) -> None:
    """Every step is computed. Those after the end token, or of an unfit text, are not `alive`."""
    spec, dec = gen.spec, gen.taught
    prompted = spec.architecture == "decoder-only"
    runs = spec.steps - prompted  # a prompt's last row predicts the first token already
    if runs:
        _note_positions(gen, runs, prompted)
    states = sampling.prepare(gen, len(gen.vocabulary))
    end = gen.special_id("end") if spec.end_token else None

    token, alive = None if prompted else gen.special_id("start"), ready
    for step, state in enumerate(states):
        at = replace(gen, row=step)
        if token is None:
            x = last_real_row(dec, dec.noted("out"))
        else:
            x = _decode(replace(gen, row=step - prompted), token, prompted)
        row = logits(at, at.note("last", x))  # [1, vocabulary]
        token = sampling.sample(at, row, likeliest(at / "best", row, CANDIDATES), state)
        at.note("tokens", gen.vocabulary[[token]])
        at.note("running", alive)
        alive = alive and token != end
        at.note("alive", alive)

    if runs and prompted:
        gen.note("keys", np.vstack([dec.noted("tokens"), gen.noted("input")]).T)


def last_real_row(stack: Probe, rows: Array) -> Array:
    return rows[[int(stack.noted("length").item()) - 1]]


def _note_positions(gen: Probe, runs: int, prompted: bool) -> None:
    step = gen.record.table("gen_step", np.arange(runs))
    visible = np.tri(runs)  # a token sees those generated before it, and itself
    if prompted:
        gen.note("position", gen.taught.noted("length") + step)
        visible = np.hstack([np.tile(gen.taught.noted("real").T, (runs, 1)), visible])
    gen.note("mask", (1 - visible) * gen.spec.mask_value)


def _decode(at: Probe, token: int, prompted: bool) -> Array:  # -> [1, d]
    if prompted:
        own = at.noted("position")
        keys, encoded = np.vstack([at.taught.noted("position"), own]), None
    else:
        own = keys = at.noted("step")
        encoded = Encoded(None, at.record.noted("enc_mask"))
    at.note("input_ids", token)
    at.note("input", at.vocabulary[[token]])
    view = View(at.noted("mask")[[at.row]], encode_positions(at, own[[at.row]], keys.T))
    return run_stack(at, np.array([token]), view, encoded)
