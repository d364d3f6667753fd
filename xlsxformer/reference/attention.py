"""Attention(Q, K, V) = softmax(Q·Kᵀ / √d + M)·V, once for each head."""

from typing import NamedTuple, get_args

import numpy as np

from xlsxformer.reference.functions import exponentials
from xlsxformer.reference.positions import Positions, rotate
from xlsxformer.reference.probe import Probe
from xlsxformer.reference.record import Array
from xlsxformer.spec.keys import Scoring

_PROJECTS_KEYS = ("concat", "additive")


class View(NamedTuple):
    """What the queries can see."""

    mask: Array  # [n or 1, keys]
    positions: Positions = Positions()


def attention(at: Probe, x: Array, memory: Array | None, view: View) -> Array:
    """Queries from x [n, d]; keys and values from memory [m, d], or with None the earlier ones."""
    spec, (mask, positions) = at.spec, view
    queries = _heads(at, "q", x, spec.heads, positions.angles)
    if memory is not None:
        keys = _heads(at, "k", memory, spec.key_heads, positions.angles)
        _heads(at, "v", memory, spec.key_heads)
        for h, k in enumerate(keys, 1):
            _prepare_keys(at / f"h{h}", at, spec.scoring, k)
    key = "k" if positions.angles is None else "k_turned"
    key = "score_k" if spec.scoring in _PROJECTS_KEYS else key

    mixed = []
    for h, q in enumerate(queries):
        head, group = at / f"h{h + 1}", at / f"h{h * spec.key_heads // spec.heads + 1}"
        k, v = _so_far(group, key), _so_far(group, "v")  # [keys so far, d_head]
        if spec.scoring not in _PROJECTS_KEYS and not at.generating:
            k = head.note("kt", k.T).T
        scores = _scores(head, at, spec.scoring, q, k)
        to_come = np.zeros((len(q), mask.shape[1] - len(k)))  # tokens not yet generated
        bias = positions.biases[h] if positions.biases else 0
        weights = _pattern(head, np.hstack([scores, to_come]), "attn", mask, bias)
        mixed.append(head.note("z", weights[:, : len(v)] @ v))  # [n, d_head]

    on = at.record.numbers(f"in_{at.taught.prefix}_heads", spec.heads)[0]
    concat = at.note("concat", np.hstack([flag * z for flag, z in zip(on, mixed, strict=True)]))
    return at.note("out", at.linear("o", concat, spec.attention_bias))  # [n, d]


def _heads(at: Probe, part: str, x: Array, count: int, angles: Array | None = None) -> list[Array]:
    whole = at.note(part, at.linear(part, x, at.spec.attention_bias))  # [n, count · d_head]
    heads = [at.note(f"h{h}_{part}", cut) for h, cut in enumerate(np.hsplit(whole, count), 1)]
    if angles is None:
        return heads
    return [at.note(f"h{h}_{part}_turned", rotate(cut, angles)) for h, cut in enumerate(heads, 1)]


def _so_far(head: Probe, suffix: str) -> Array:
    """A head's keys or values. Generation keeps those of the encoder, the prompt and itself."""
    if not head.generating or "_cross_" in head.prefix:
        return head.taught.noted(suffix)
    prompt = [head.taught.noted(suffix)] if head.spec.architecture == "decoder-only" else []
    return np.vstack([*prompt, head.noted(suffix)])


def _prepare_keys(head: Probe, owner: Probe, scoring: Scoring, k: Array) -> Array:
    return head.note("score_k", k @ owner.weight("score_k")) if scoring in _PROJECTS_KEYS else k


def _scores(head: Probe, owner: Probe, scoring: Scoring, q: Array, k: Array) -> Array:
    """Each query against each prepared key (Luong et al. 2015, Bahdanau et al. 2015): [n, m]."""
    if scoring != "dot":
        q = head.note("score_q", q @ owner.weight("score_q"))
    if scoring == "concat":  # [q ; k]·w = q·w_q + k·w_k
        return np.asarray(q + k.T)
    if scoring == "additive":
        return np.asarray(np.tanh(q[:, None] + k[None, :]) @ owner.weight("score_v")[:, 0])
    return np.asarray(q @ k.T)


def note_divisor(at: Probe, width: int) -> None:
    divisor = at.spec.score_divisor or np.sqrt(width)
    at.note("divisor", divisor if at.switch("scaling") else 1)


def _pattern(head: Probe, scores: Array, scale: str, mask: Array, bias: Array | int = 0) -> Array:
    scaled = head.note("scaled", head.note("scores", scores) / head.at(scale).noted("divisor"))
    exp, total = exponentials(head, head.note("masked", scaled + bias + mask))
    return head.note("pattern", exp / total)


def single_head(first: Probe, mask: Array) -> None:
    """A lesson that feeds nothing: the first attention before its split, as one wide head."""
    at, (q, k, v) = first.at("single"), map(first.noted, "qkv")
    note_divisor(at, q.shape[1])
    at.note("z", _pattern(at, q @ at.note("kt", k.T), "single", mask) @ v)


def compare_scoring(first: Probe, mask: Array) -> None:
    """A lesson that feeds nothing: the first head's queries and keys, scored in every way."""
    for scoring in get_args(Scoring):
        at = first.at(f"compare_{scoring}")
        k = _prepare_keys(at, at, scoring, first.noted("h1_k"))
        _pattern(at, _scores(at, at, scoring, first.noted("h1_q"), k), "attn", mask)
