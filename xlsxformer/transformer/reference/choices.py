"""Discrete choices, and what to do when rounding could tip one.

Where the workbook chose otherwise in a near tie, both are right, so the reference follows the
workbook from there on. It follows nothing else.
"""

from collections.abc import Callable

import numpy as np

from xlsxformer.address import GENERATION
from xlsxformer.reference.record import Array, tied
from xlsxformer.transformer.reference.probe import Probe

TOP_TOKENS = 10


def choose(at: Probe, suffix: str, own: Array, as_good: Callable[[Array], Array]) -> Array:
    """Note a matrix of ids: ours, but the workbook's wherever they are `as_good`."""
    other = at.calculated(suffix, own)
    other = np.where((other >= 0) & (other < 2**31) & (other % 1 == 0), other, own).astype(int)
    return at(suffix, np.where(as_good(other), other, own)).astype(int)


def choose_by_score(at: Probe, suffix: str, own: Array, scores: Array) -> Array:
    """Note a matrix of ids: ours, but the workbook's wherever their scores tie with ours."""

    def score(ids: Array) -> Array:  # NaN for an id past the last
        found = np.take_along_axis(scores, np.minimum(ids, scores.shape[1] - 1), axis=1)
        return np.where(ids < scores.shape[1], found, np.nan)

    return choose(at, suffix, own, lambda other: tied(score(other), score(own)))


def best_of(at: Probe, suffix: str, logits: Array) -> Array:  # [n, m] -> [n]
    """Note the argmax of each row."""
    return choose_by_score(at, suffix, logits.argmax(axis=1, keepdims=True), logits)[:, 0]


def likeliest(at: Probe, logits: Array, count: int) -> int:
    """List the best tokens of logits [1, vocabulary], and return the winner."""
    order = np.argsort(-logits[0], kind="stable")[:count]
    own = order[None, :] if at.address.run == GENERATION else order[:, None]  # a step is a row
    best = at("logits", logits[0, own])
    ids = choose_by_score(at, "ids", own, logits)
    at("tokens", at.vocabulary[ids])
    total = at("sum", np.exp(logits - best.max()).sum())
    at("probs", np.exp(best - best.max()) / total)
    return int(ids[0, 0])
