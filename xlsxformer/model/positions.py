"""The ways to tell a model where each token stands."""

from dataclasses import dataclass

import numpy as np

from xlsxformer.graph.axes import Axis
from xlsxformer.graph.expr import Expr
from xlsxformer.graph.functions import ABS, COS, IF, INT, LN, MAX, MIN, POWER, SIN
from xlsxformer.graph.lookups import Lookup
from xlsxformer.model.site import Site


@dataclass(frozen=True)
class Positions:
    """What a stack knows of its positions. Each kind of encoding fills one field."""

    added: Expr | None = None  # to the embeddings
    turn: tuple[Expr, ...] = ()  # the cosines and sines that rotate queries and keys
    biases: tuple[Expr, ...] = ()  # added to each head's scores

    def row(self, index: int) -> "Positions":
        return Positions(
            None if self.added is None else self.added[index],
            tuple(x[index] for x in self.turn),
            tuple(x[index] for x in self.biases),
        )


def encode_positions(s: Site, position: Expr, key_position: Expr, keys: Axis) -> Positions:
    """`position` is a column, for the queries; `key_position` is a row."""
    match s.spec.positions:
        case "sinusoidal":
            return Positions(added=_sinusoids(s, position))
        case "learned":
            return Positions(added=_learned(s, position))
        case "rotary":
            return Positions(turn=_rotations(s, position))
        case "relative":
            return Positions(biases=_relative_biases(s, key_position - position, keys))
    return Positions()


def rotate(head: Site, suffix: str, x: Expr, positions: Positions) -> Expr:
    """Turn each pair of a query's or a key's dimensions by its position's angle."""
    if not positions.turn:
        return x
    cos, sin = positions.turn
    turned = x * cos + x @ head.graph["pos_swap"] * sin
    symbol = suffix.upper()
    equation = f"{symbol}′ = {symbol} ⊙ cos θ + ({symbol}·R) ⊙ sin θ"
    return head.on("rotate").block(f"{suffix}_turned", equation, turned)


def _sinusoids(s: Site, position: Expr) -> Expr:
    dimensions, shared = np.arange(s.spec.d_model), s.at("pos")
    pair = shared.constant("pair", dimensions // 2, cols=s.features)
    sine = shared.constant("sine", dimensions % 2 == 0, cols=s.features)
    angle = s.block("angle", "θ = position · ω", position * _frequency(s, pair, s.spec.d_model))
    wave = sine * SIN(angle) + (1 - sine) * COS(angle)
    return s.block("pos", "P(pos, 2i) = sin θ,  P(pos, 2i+1) = cos θ", wave, kind="sinusoids")


def _frequency(s: Site, pair: Expr, width: int) -> Expr:
    if "pos_frequency" in s.graph:
        return s.graph["pos_frequency"]
    base = s.spec.position_base
    equation = f"ω = 1 / {base:g}^(2i / {width})"
    return s.at("pos").block("frequency", equation, 1 / POWER(base, 2 * pair / width))


def _learned(s: Site, position: Expr) -> Expr:
    rows = Axis("position", s.spec.position_rows, first=0)
    table = s.weight_named("w_pos", rows, s.features, "w_pos")
    return s.block("pos", "P = W_pos[position]", Lookup(table, position))


def _rotations(s: Site, position: Expr) -> tuple[Expr, Expr]:
    """Dimension i pairs with i + half, as in transformers. Those past both halves stay still."""
    half, size = s.spec.rotary_size // 2, s.spec.head_size
    dimensions, axis, shared = np.arange(size), Axis("head_feature", size), s.at("pos")
    swap = np.zeros((size, size))
    swap[: 2 * half, : 2 * half] = np.kron([[0, 1], [-1, 0]], np.eye(half))
    pair = shared.constant("pair", dimensions % half, cols=axis)
    turns = shared.constant("turns", dimensions < 2 * half, cols=axis)
    speed = _frequency(s, pair, 2 * half) * turns
    angle = s.block("angle", "θ = position · ω", s.switch("use_positions") * position * speed)
    cos, sin = s.block("cos", "cos θ", COS(angle)), s.block("sin", "sin θ", SIN(angle))
    shared.constant("swap", swap, axis, axis)
    return cos, sin


def _relative_biases(s: Site, offset: Expr, keys: Axis) -> tuple[Expr, ...]:
    """T5's scheme: near distances have a bucket each, and far ones share ever wider buckets."""
    offset = s.block("offset", "δ = j − i", offset, style="integer", cols=keys)
    both_ways = s.taught == "enc"
    buckets = s.spec.relative_buckets // (2 if both_ways else 1)
    distance = ABS(offset) if both_ways else MAX(-offset, 0)
    near = buckets // 2
    # At a bucket's edge this is a whole number, which rounding must not push below itself.
    far = INT(LN(distance / near) / LN(s.spec.relative_distance / near) * (buckets - near) + 1e-9)
    bucket = IF(distance < near, distance, MIN(near + far, buckets - 1))
    if both_ways:
        bucket = bucket + buckets * (offset > 0)
    bucket = s.block("bucket", "b = bucket(δ)", bucket, style="integer")

    rows, heads = Axis("bucket", s.spec.relative_buckets, first=0), Axis("head", s.spec.heads)
    table = s.weight("relative", rows, heads, "w_relative")
    on = s.switch("use_positions")
    return tuple(
        s.for_head(h + 1).block("bias", "B = W_rel[b, head]", on * Lookup(table[:, h], bucket))
        for h in range(heads.size)
    )
