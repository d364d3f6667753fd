"""The teacher-forced pass, from the typed tokens to the loss. It notes nothing off that path."""

from collections.abc import Sequence

import numpy as np

from xlsxformer.reference.attention import View, note_divisor
from xlsxformer.reference.functions import exponentials
from xlsxformer.reference.positions import encode_positions
from xlsxformer.reference.probe import Probe
from xlsxformer.reference.record import Array
from xlsxformer.reference.stack import Encoded, run_stack
from xlsxformer.reference.tokens import Tokens
from xlsxformer.spec.keys import LARGE_VOCABULARY


def forward(model: Probe, text: Tokens | None, target: Tokens | None) -> None:
    spec = model.spec
    if text is None:
        x = model.note("dec_out", model.record.numbers("in_vector", spec.d_model))
    else:
        note_divisor(model / "attn", spec.head_size)
        x = _stack(model / spec.stacks[0], text)
        if spec.architecture == "encoder-decoder" and target:
            x = _stack(model / "dec", target, Encoded(x, model.noted("enc_mask")))
    if spec.has_logits:
        _cross_entropy(model / "out", logits(model / "out", x), *_answers(model, target))


def _stack(at: Probe, tokens: Tokens, encoded: Encoded | None = None) -> Array:
    ids, labels = tokens.rows, tokens.labels
    length = min(tokens.count, at.spec.max_tokens)
    if encoded and at.spec.shifted:
        start = at.special_id("start")
        ids, labels, length = np.append(start, ids), [at.vocabulary[start], *labels], length + 1
    position = at.record.table(at.name("position"), np.arange(len(ids)))  # [n, 1]
    length = max(length, 1)  # a softmax over nothing has no value
    at.note("length", length)
    at.note("tokens", np.array(labels, object))
    at.note("ids", ids)
    visible = at.note("real", position < length).T  # [1, n]
    if at.prefix == "dec":
        later = np.triu(np.ones((len(ids), len(ids))), 1)
        visible = visible * at.note("causal", 1 - at.switch("mask") * later)  # [n, n]
    mask = at.note("mask", (1 - visible) * at.spec.mask_value)
    return run_stack(at, ids, View(mask, encode_positions(at, position, position.T)), encoded)


def logits(at: Probe, x: Array) -> Array:  # [n, d] -> [n, vocabulary]
    spec, given = at.spec, at.record.given
    if spec.scale_output:
        x = x / np.sqrt(spec.d_model)
    table = given(spec.embedding_of(spec.stacks[-1])).T if spec.tied_embeddings else given("w_out")
    return at.note("logits", x @ table + (given("w_out_bias") if spec.output_bias else 0))


def _answers(model: Probe, target: Tokens | None) -> tuple[Sequence[int], int]:
    """The token that each row should predict, and how many of the rows count in the loss."""
    spec = model.spec
    if not spec.stacks and target:
        return target.rows[:1].tolist(), min(target.count, 1)
    length = int(model.noted(f"{spec.stacks[-1]}_length")[0, 0])
    if target is None:  # the text is its own target, one token on
        return [*model.noted("dec_ids")[1:, 0].astype(int), 0], length - 1
    if not spec.shifted:
        return target.rows.tolist(), min(length, target.count)
    # The row of the target's last token predicts the end, if the model has a token for that.
    ends = bool(spec.end_token and target.count)
    filler = model.special_id("end" if spec.end_token else "start")
    typed = target.rows[: target.count].tolist()
    return typed + [filler] * (spec.max_tokens + 1 - len(typed)), len(typed) + ends


def _cross_entropy(at: Probe, logits: Array, answers: Sequence[int], count: int) -> None:
    rows = np.arange(len(logits))
    _, total = exponentials(at, logits, shown=logits.shape[1] <= LARGE_VOCABULARY)
    at.note("labels", answers)
    scored = at.note("scored", rows < count)
    right = at.note("label_logit", logits[rows, answers])
    log_probability = right - at.noted("max") - np.log(total)  # [n, 1]
    surprise = at.note("token_loss", -log_probability * scored)
    at.note("loss", surprise.sum() / at.note("scored_count", max(count, 1)))
