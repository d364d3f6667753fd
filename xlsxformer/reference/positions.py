"""The ways to tell a model where each token stands."""

from typing import NamedTuple

import numpy as np

from xlsxformer.reference.probe import Probe
from xlsxformer.reference.record import Array


class Positions(NamedTuple):
    added: Array | None = None  # [n, d_model], to the embeddings
    angles: Array | None = None  # [n, rotary_size / 2], by which queries and keys turn
    biases: list[Array] | None = None  # for each head [n, keys], added to its scores


def encode_positions(at: Probe, position: Array, key_position: Array) -> Positions:
    """`position` [n, 1] is where the queries stand, and `key_position` [1, keys] the keys."""
    match at.spec.positions:
        case "sinusoidal":
            return Positions(added=_sinusoids(at, position))
        case "learned":
            table = at.record.given("w_pos")
            return Positions(added=at.note("pos", table[position[:, 0].astype(int)]))
        case "rotary":
            return Positions(angles=_angles(at, position))
        case "relative":
            return Positions(biases=_biases(at, key_position - position))
    return Positions()


def _frequencies(at: Probe, pair: Array, width: int) -> Array:
    at.record.table("pos_pair", [pair])
    frequency: Array = at.spec.position_base ** (-2 * pair / width)
    if not at.generating:
        at.record.note("pos_frequency", [frequency])
    return frequency


def _sinusoids(at: Probe, position: Array) -> Array:
    """Vaswani et al. 2017: sines in the even dimensions, cosines in the odd ones."""
    pair, odd = np.divmod(np.arange(at.spec.d_model), 2)
    at.record.table("pos_sine", [odd == 0])
    angle = at.note("angle", position * _frequencies(at, pair, at.spec.d_model))
    return at.note("pos", np.where(odd, np.cos(angle), np.sin(angle)))


def _angles(at: Probe, position: Array) -> Array:
    """Su et al. 2021. As in transformers, dimension i pairs with i + half."""
    size, half = at.spec.head_size, at.spec.rotary_size // 2
    turns = at.record.table("pos_turns", [np.arange(size) < 2 * half])
    quarter_turn = rotate(np.eye(size), np.full(half, np.pi / 2)).round()
    at.record.table("pos_swap", quarter_turn * turns)
    frequency = _frequencies(at, np.arange(size) % half, 2 * half)
    angle = at.note("angle", at.switch("positions") * position * frequency * turns)
    at.note("cos", np.cos(angle))
    at.note("sin", np.sin(angle))
    return angle[:, :half]


def rotate(x: Array, angles: Array) -> Array:  # [n, d_head] -> [n, d_head]
    half, cos, sin = angles.shape[-1], np.cos(angles), np.sin(angles)
    first, second, still = np.split(x, [half, 2 * half], axis=1)
    return np.hstack([first * cos - second * sin, second * cos + first * sin, still])


def _biases(at: Probe, offset: Array) -> list[Array]:
    spec, table = at.spec, at.weight("relative")  # [buckets, heads]
    at.note("offset", offset)
    offsets, where = np.unique(offset.astype(int), return_inverse=True)
    limits = at.prefix == "enc", spec.relative_buckets, spec.relative_distance
    buckets = np.array([bucket(key_less_query, *limits) for key_less_query in offsets.tolist()])
    buckets = buckets[where].reshape(offset.shape)
    at.note("bucket", buckets)
    on = at.switch("positions")
    return [at.note(f"h{h + 1}_bias", on * table[buckets, h]) for h in range(spec.heads)]


def bucket(offset: int, both_ways: bool, buckets: int, farthest: int) -> int:
    """Raffel et al. 2020: near keys have a bucket each, far ones share buckets that widen."""
    if both_ways:
        half = buckets // 2
        return half * (offset > 0) + bucket(-abs(offset), False, half, farthest)
    distance, near = max(-offset, 0), buckets // 2
    if distance < near:
        return distance
    # floor(wide · log(distance / near) / log(farthest / near)), in whole numbers to be exact
    wide = buckets - near
    return near + sum(distance**wide >= farthest**k * near ** (wide - k) for k in range(1, wide))
