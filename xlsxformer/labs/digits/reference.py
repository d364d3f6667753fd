"""The vision Transformer in plain NumPy. n is the number of patches, and d is d_model."""

from dataclasses import replace

import numpy as np

from xlsxformer.address import Address
from xlsxformer.labs.digits.spec import DIGITS, SIDE, Spec, cells_of
from xlsxformer.reference.gradients import Loss, backward
from xlsxformer.reference.passes import status
from xlsxformer.reference.record import Array, Record, UnusableError
from xlsxformer.texts import text as say
from xlsxformer.transformer.reference import core
from xlsxformer.transformer.reference.probe import Probe


def run_reference(record: Record, spec: Spec, gradients: bool) -> Loss:
    model = Probe(record, spec.encoder)
    ink, problems = read_image(model, spec)
    patches = cut(model.enter("enc"), ink, spec)
    out = model.enter("out")
    logits = forward(model, patches)
    largest, exp, total = core.exponentials(out, logits)
    probs = out("probs", exp / total)
    out("loss", cross_entropy(out, logits, largest, total))

    def loss(run: Probe) -> Array:
        run = replace(run, spec=spec.encoder)
        logits = forward(run, patches)
        largest, _, total = core.exponentials(run.enter("out"), logits)
        return cross_entropy(run.enter("out"), logits, largest, total)

    if spec.backward:
        backward(model, loss, gradients)
    status(model, problems)

    is_ok = out.noted("status").item() == "OK"
    answer(out, logits, probs, is_ok)
    look(model, spec, is_ok)
    model.section("image")("dots", np.select([ink >= 0.5, ink > 0], ["●", "·"], ""))
    return loss


def read_image(model: Probe, spec: Spec) -> tuple[Array, list[str]]:  # -> [8, 8]
    """The ink of the drawing or of the picked example, and what is wrong with it."""
    record = model.record
    cells = record.given("in_image")
    if cells.shape != (SIDE, SIDE):
        raise UnusableError("in_image", f"should be {SIDE}×{SIDE}", None)
    image = model.section("image")
    chosen = image("drawn", as_ink(cells))

    if spec.examples:
        store = model.section("example")
        examples = as_ink(np.array([cells_of(x) for x in spec.examples], object))
        store.table("names", spec.choices)
        store.table("ink", np.vstack(list(examples)))
        picked = record.given("in_example")[0, 0]
        record.faults["in_example"] = picked not in ("", *spec.choices)
        number = spec.choices.index(picked) if picked in spec.choices else 0
        store("number", number)
        store("notice", say(spec.lang, "digits.notice") if number else "")
        chosen = image("chosen", examples[number - 1] if number else chosen)

    ink = image("ink", chosen.clip(0, 1))
    problems = []
    if (ink != chosen).any():
        problems.append(say(spec.lang, "digits.status.range"))
    if not ink.any():
        problems.append(say(spec.lang, "digits.status.empty"))
    return ink, problems


def as_ink(cells: Array) -> Array:
    ink = np.ones(cells.shape)
    for place, cell in np.ndenumerate(cells):
        if isinstance(cell, float):
            ink[place] = cell
        elif isinstance(cell, str) and set(cell) <= {" ", "\u3000"}:
            ink[place] = 0
    return ink


def cut(at: Probe, ink: Array, spec: Spec) -> Array:  # [8, 8] -> [n, patch²]
    squares = ink.reshape(spec.across, spec.patch, spec.across, spec.patch).swapaxes(1, 2)
    return at("patches", squares.reshape(-1, spec.patch**2))


def forward(run: Probe, patches: Array) -> Array:  # [n, patch²] -> [1, 10]
    """Equations 1 to 4 of the paper, with ReLU for its GELU."""
    at = run.enter("enc")
    x = at("embed", core.linear(at, "patch", patches, bias=True))  # [n, d]
    x = at("sequence", np.vstack([at.w("class"), x]))  # [1 + n, d]
    x = at("in", x + at.switch("positions") * at.w(Address("pos")))
    mask = run.section("enc").table("mask", np.zeros((1, len(x))))
    kept = at.switch("residual")
    for layer in range(1, run.spec.layers + 1):
        here = run.enter("enc", layer, "attn")
        seen = core.norm(here, x)
        x = here("add", kept * x + core.attention(here, seen, seen, mask).out)
        here = run.enter("enc", layer, "ffn")
        x = here("add", kept * x + core.feed_forward(here, core.norm(here, x)))
    x = at("out", core.norm(at, x))
    out = run.enter("out")
    return out("logits", core.linear(out, "", out("class", x[:1]), bias=True))


def cross_entropy(out: Probe, logits: Array, largest: Array, total: Array) -> Array:  # -> [1, 1]
    digit = out.record.setting("in_digit", 0, DIGITS - 1, whole=True)
    right = out("label_logit", logits[:, [int(np.clip(digit, 0, DIGITS - 1))]])
    return np.asarray(-(right - largest - np.log(total)))


def answer(out: Probe, logits: Array, probs: Array, is_ok: bool) -> None:
    best = int(out("ids", logits.argmax()).item())
    out.table("digits", np.arange(DIGITS))
    out("bars", probs.T * is_ok)
    out("text", str(best) if is_ok else "")


def look(model: Probe, spec: Spec, is_ok: bool) -> None:
    """The class token's attention, averaged over the last layer's heads, for each cell."""
    out = model.enter("out")
    last = model.enter("enc", spec.layers, "attn")
    rows = [last.head(h).noted("pattern")[0] for h in range(spec.heads)]
    mean = out("class_mean", out("class_rows", rows).mean(axis=0, keepdims=True))
    of_patches = mean[0, 1:].reshape(spec.across, spec.across)
    out("look", np.kron(of_patches, np.ones((spec.patch, spec.patch))) * is_ok)
