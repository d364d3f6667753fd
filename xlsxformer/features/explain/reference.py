"""Why a generated token came out: a lens, credits, a patch, and a token's neighbours."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xlsxformer.address import GENERATION, Address
from xlsxformer.features.sampling.reference import all_rows
from xlsxformer.features.sampling.reference.pick import picked_row
from xlsxformer.features.tokens.reference import Tokens, read_text
from xlsxformer.features.tokens.reference.common import as_text, shown
from xlsxformer.reference.record import Array
from xlsxformer.texts import text as say
from xlsxformer.transformer.keys import Stack
from xlsxformer.transformer.reference import core
from xlsxformer.transformer.reference.core import Rows, forward
from xlsxformer.transformer.reference.inputs import Sequence, shift_right, with_positions
from xlsxformer.transformer.reference.main import MainRun
from xlsxformer.transformer.reference.probe import Probe, best_of, choose_by_score
from xlsxformer.transformer.spec import Spec

LEAST_GAP = 0.001
NEIGHBOUR_COUNT = 10
ROUNDS = 12
MARGIN = 1.2
TINY = 1e-12


def text_problem(model: Probe) -> str:
    if not model.spec.explain:
        return ""
    no_watch = _note_token(model, "watch")
    no_neighbour = _note_token(model, "neighbour")
    other = read_text(model.record, model.spec, "other")
    return no_watch or no_neighbour or other.problem


def after_forward(main: MainRun) -> str:
    """Note every block behind the sheet Why. Returns any problem with the patch."""
    model, _, inputs, _ = main
    if not model.spec.explain:
        return ""
    watched = watch(model, inputs)
    logit = lens(model, watched)
    credit(model.section("credit"), watched)
    problem = patch(model, inputs, watched, logit)
    typed = int(model.section("why").noted("neighbour_id").item())
    neighbours(model.section("near"), watched.id if typed < 0 else typed)
    return problem


class Watched(NamedTuple):
    id: int
    vector: Array  # [1, d]: its logit is this times the decoder's output,
    bias: float  # plus this
    run: Probe  # which gave the token,
    row: int  # in this row

    def seen(self, place: Address) -> Array:  # -> [1, columns]
        return self.run.record.noted(place._replace(run=self.run.address.run).name)[[self.row]]

    def logit(self, x: Array) -> Array:  # [n, d] -> [n, 1]
        return np.asarray(x @ self.vector.T + self.bias)


def _note_token(model: Probe, part: str) -> str:
    """Note the id of the token in a cell, or −1. Returns any problem."""
    typed = as_text(model.record.given(f"in_{part}")[0, 0])
    tokens = [*map(as_text, model.vocabulary)]
    label = _label(model.spec.output_tokenizer, typed)
    found = tokens.index(label) if typed and label in tokens else -1
    model.section("why")(f"{part}_id", found)
    problem = say(model.spec.lang, "why.no_token", cell=f"in_{part}")
    return problem if typed and found < 0 else ""


def _label(tokenizer: str, typed: str) -> str:
    if tokenizer in ("chars", "prose"):
        return typed
    if tokenizer == "words":
        return typed.strip(" ")
    return shown(typed.replace(" ", "▁") if tokenizer == "sentencepiece" else typed)


def watch(model: Probe, inputs: list[Sequence]) -> Watched:
    at = model.section("why")
    spec = model.spec
    generated = model.rerun(GENERATION)
    step = picked_row(model)
    typed = at.noted("watch_id").item()
    token = int(at("id", generated.noted("ids")[step, 0] if typed < 0 else typed).item())
    at("token", model.vocabulary[[token]])
    at("logit", generated.noted("logits")[step, token])
    out = Address("", "out")
    table = at.w(spec.embedding_of("dec")) if spec.tied_embeddings else at.w(out).T
    vector = at("vector", table[[token]] / (np.sqrt(spec.d_model) if spec.scale_output else 1))
    bias = at("bias", at.w(out / "bias")[0, token]).item() if spec.output_bias else 0
    row = step if spec.has_two_stacks else step - 1  # a prompt's last row gives the first token
    if not spec.has_two_stacks:
        at("last", np.eye(len(inputs[0].labels))[[inputs[0].length - 1]] * (step == 0))
    if model.record.version >= 3 and generated.name("step") in model.record.addresses:
        at("step", row == generated.noted("step").T)
    if row < 0:
        return Watched(token, vector, bias, model, inputs[0].length - 1)
    return Watched(token, vector, bias, generated, row)


def stream_places(spec: Spec, stack: Stack, in_detail: bool = False) -> list[Address]:
    """The blocks that hold a stack's input, and what each layer or each sublayer hands on."""
    part = "norm" if spec.norm == "after" else "add"
    layers = range(1, spec.layers_in(stack) + 1)
    sublayers = spec.sublayers_in(stack) if in_detail else ["ffn"]
    ends = [Address(part, stack, layer, sublayer) for layer in layers for sublayer in sublayers]
    return [Address("in", stack), *ends]


def lens(model: Probe, watched: Watched) -> float:
    """The logit lens (nostalgebraist 2020). Returns the watched logit after the last layer."""
    at = model.section("lens")
    places = stream_places(at.spec, "dec", at.spec.has_sublayer_lens and at.record.version >= 3)
    x = at("streams", np.vstack([watched.seen(place) for place in places]))
    if at.spec.ends_in_norm:
        x = core.norm(model.rerun("lens").enter("dec"), x)
    logits = core.logits(at, x)
    best = at("best", logits.max(axis=1))
    ids = best_of(at, "ids", logits)
    exp = np.exp(logits - best)
    total = at("sum", exp.sum(axis=1))
    at("top", at.vocabulary[ids])
    logit = at("watch", logits[:, watched.id])
    at("prob", exp[:, [watched.id]] / total)
    return float(logit[-1, 0])


def credit(at: Probe, watched: Watched) -> None:
    """Direct logit attribution (Elhage et al. 2021), with each norm's divisor held at its value."""
    spec = at.spec
    decoder = at.enter("dec")
    layers = at.spec.layers_in("dec")
    u = watched.vector
    biases = [[watched.bias] if spec.output_bias else []]  # logit = u · stream + biases
    if spec.ends_in_norm:
        divisor = at("divisor", _divisor(decoder, watched))
        u = at("direction", _before_norm(decoder, u, divisor, biases))

    reach = []
    divisors = []
    terms: dict[str, list[Array]] = {sublayer: [] for sublayer in spec.sublayers_in("dec")}
    for layer in range(layers, 0, -1):
        for sublayer in reversed(terms):
            here = at.enter("dec", layer, sublayer)
            biases.append([])
            if spec.norm == "after":
                divisors.append(_divisor(here, watched))
                u = _before_norm(here, u, divisors[-1], biases)
            if sublayer == "ffn":
                own = here.switches("network", 1) * watched.seen(here.place / "out") * u
            else:
                own = watched.seen(here.place / "concat") * (u @ here.w("o").T)
                if spec.biases_attention_output:
                    biases[-1].append((u * here.w("o_bias")).sum())
            terms[sublayer].insert(0, own)
            reach.append(u)
            if sublayer == "attn" or not spec.parallel_residual:
                u = at.switch("residual") * u
    if divisors:
        at("divisors", np.vstack(divisors))
    at("reach", np.vstack(reach))

    parts = [u * watched.seen(Address("in", "dec"))]
    for sublayer, rows in terms.items():
        name = sublayer.replace("attn", "heads")
        count = 1 if sublayer == "ffn" else spec.heads
        by_dimension = at(f"{name}_terms", np.vstack(rows))
        parts.append(at(name, by_dimension.reshape(layers, count, -1).sum(axis=2)))
    if any(biases):
        parts.append(at("biases", [sum(place) for place in biases if place]))
    sums = at("parts", [part.sum() for part in parts])
    at("total", sums.sum(), basis=at.section("why").noted("logit"))


def _divisor(at: Probe, watched: Watched) -> Array:
    spread = "norm_square" if at.spec.norm_kind == "rms" else "norm_variance"
    return np.asarray(np.sqrt(watched.seen(at.place / spread) + at.spec.norm_eps))


def _before_norm(at: Probe, u: Array, divisor: Array, biases: list[list[float]]) -> Array:
    """u · norm(x) = u′ · x + u · β. Returns u′, and adds u · β to the last place's biases."""
    scaled = u * at.w("norm_gain") / divisor
    if at.spec.norm_kind == "layer":
        biases[-1].append((u * at.w("norm_bias")).sum())
        scaled -= scaled.mean()
    return np.asarray(scaled)


def patch(model: Probe, inputs: list[Sequence], watched: Watched, own: float) -> str:
    """Activation patching (Meng et al. 2022). Returns any problem."""
    at = model.section("patch")
    other = read_text(model.record, model.spec, "other")
    read = inputs[0].rows
    stack = read.stack
    places = stream_places(at.spec, stack)
    layer = _chosen(at, "layer", len(places))
    position = _chosen(at, "position", len(read.ids))
    here = at("row", read.position == position)

    run = model.rerun("other")
    other_rows = read._replace(ids=_other_ids(run.enter(stack), other))
    if at.record.version >= 3:
        steps = all_rows(model, inputs[-1])
    else:  # only the first token was explained
        steps = _start_row(run.enter("dec")) if at.spec.has_two_stacks else None
    theirs = _predicting_row(run, other_rows, steps, watched)

    def borrow(place: Address, x: Array) -> Array:
        if place not in places:
            return x
        depth = places.index(place)
        if depth == layer:
            x = np.where(here, at.record.noted(place._replace(run="other").name), x)
        return at.record.note(Address("stream", stack, depth or None, run="patched"), x)

    patched = _predicting_row(model.rerun("patched", borrow), read, steps, watched)

    typed = as_text(at.record.given("in_other_text")[0, 0])
    problem = ""
    if typed and other.count != at.section("tok").noted("count").item():
        problem = say(at.spec.lang, "why.lengths")
    elif typed and position >= inputs[0].length:
        problem = say(at.spec.lang, "why.past_end")
    ready = at("ready", bool(typed) and not problem and not other.problem).item()
    ends = at("ends", [theirs, patched])
    second, third = at("logits", watched.logit(ends))[:, 0]
    model.section("out")("other_logit", second if ready else "")
    model.section("out")("patched_logit", third if ready else "")
    at("share", (third - own) / (second - own) if ready and abs(second - own) > LEAST_GAP else "")
    examples = at.record.given("patch_examples").flat if at.record.has("patch_examples") else ()
    return "" if typed in map(as_text, examples) else problem


def _predicting_row(run: Probe, text: Rows, steps: Rows | None, watched: Watched) -> Array:
    """The decoder's output [d] at the watched place, when the generated tokens follow this text."""
    if steps and run.spec.has_two_stacks:
        return np.asarray(forward(run, [text, steps]).out[watched.row])
    made = forward(run, [text])
    if steps:
        onward = replace(run, patch=None).rerun(f"{run.address.run}_next")
        later = forward(onward, [steps], made.attentions)
        made = later if watched.run.address.run == GENERATION else made
    return np.asarray(made.out[watched.row])


def _chosen(at: Probe, part: str, count: int) -> float:
    at.table(f"{part}s", np.arange(count))
    return at.record.setting(f"in_patch_{part}", 0, count - 1, whole=True)


def _other_ids(at: Probe, other: Tokens) -> Array:
    ids, labels = shift_right(at, other, at.spec.text_shifted)
    at("tokens", np.array(labels, object))
    at("ids", ids)
    return ids


def _start_row(at: Probe) -> Rows:
    position = at.table("position", 0)[0].astype(int)
    mask = np.zeros((1, 1))
    rows = Rows("dec", np.array([at.special_id("start")]), position, mask, mask)
    return with_positions(at, rows, position)


def neighbours(at: Probe, token: int) -> None:
    """A token's nearest neighbours by cosine, and their first two principal coordinates."""
    table = at.w(at.spec.embedding_of("dec"))
    at("id", token)
    lengths = at("lengths", np.sqrt(np.einsum("ij,ij->i", table, table) + TINY))
    cosines = at("all", table @ at("unit", table[[token]] / lengths[token]).T / lengths)[:, 0]
    order = np.argsort(-cosines, kind="stable")[:NEIGHBOUR_COUNT, None]
    at("cosines", cosines[order])
    ids = choose_by_score(at, "ids", order, cosines[None])
    at("tokens", at.vocabulary[ids])

    units = at("units", table[ids[:, 0]] / lengths[ids[:, 0]])
    centred = units - at("centre", units.mean(axis=0, keepdims=True))
    gram = at("gram", centred @ centred.T)
    x = _principal(at / "x", gram)
    y = _principal(at / "y", at("rest", gram - np.outer(x, x)))
    at("points", np.vstack([x, y]).T)
    if at.record.version >= 3:  # the lines from the points to their labels
        rank = at.ranks(y)[0]
        reach = at("reach", np.abs([x, y]).max()).item()
        at("lines_x", np.column_stack([x[0], np.full(len(rank), MARGIN * reach)]))
        at("lines_y", np.column_stack([y[0], reach * (len(rank) + 1 - 2 * rank) / len(rank)]))


def _principal(at: Probe, gram: Array) -> Array:  # [k, k] -> [1, k]
    """The first principal coordinates, by as many rounds of the power method as the sheet has."""
    rounds = [gram[0]]
    for _ in range(ROUNDS):
        rounds.append(gram @ rounds[-1] / np.sqrt(rounds[-1] @ rounds[-1] + TINY))
    v = at("search", rounds[1:])[-1]
    return at("", [gram @ v / np.sqrt(v @ gram @ v + TINY)])
