"""A place in one run of the reference: its weights and switches, and a hook on what it makes.

Rounding can tip a discrete choice. Where the workbook chose otherwise in a near tie, both are
right, so the reference follows the workbook from there on. It follows nothing else.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from xlsxformer.address import GENERATION, Address
from xlsxformer.reference.probe import BaseProbe
from xlsxformer.reference.record import Array, UnusableError, as_matrix, tied
from xlsxformer.transformer.spec import Spec

TOP_TOKENS = 10


@dataclass(frozen=True)
class Probe(BaseProbe):
    """A place in one run of the Transformer: a stack, a layer, a sublayer or a head."""

    spec: Spec
    real: Array | int = 1  # [n, 1]: 0 in the rows that products with weights leave out

    def __call__(self, part: str, values: ArrayLike, basis: Array | None = None) -> Array:
        if self.spec.inlines(self.address, part):
            return as_matrix(values)
        return super().__call__(part, values, basis)

    def ranks(self, scores: Array) -> Array:
        """Note each score's rank in its row, from 1. In a near tie, the workbook's order holds."""
        ranks = (-scores).argsort(kind="stable").argsort() + 1.0
        seen = self.calculated("rank", ranks)
        as_seen = np.take_along_axis(scores, seen.argsort(), axis=1)
        as_good = tied(as_seen, -np.sort(-scores)) & (np.sort(seen) == np.sort(ranks))
        ranks = np.where(as_good.all(axis=1, keepdims=True), seen, ranks)
        return self.record.note(self.address / "rank", ranks, self.row)

    def enter(self, stack: str, layer: int | None = None, sublayer: str = "") -> "Probe":
        """A stack of this run, or one of its sublayers."""
        return self._at(Address("", stack, layer, sublayer, run=self.address.run))

    def head(self, index: int) -> "Probe":
        return self._at(self.address._replace(head=index + 1))

    def _at(self, address: Address) -> Self:
        return type(self)(self.record, self.spec, address, self.row, self.patch, self.real)

    @property
    def shows_transpose(self) -> bool:
        return self.address.run != GENERATION and self.address.stack != "compare"

    def switch(self, part: str) -> float:
        """1, or 0 if the user has turned this part of the model off."""
        return float(self.record.choices(f"in_use_{part}", 1, (0, 1))[0, 0])

    def switches(self, part: str, count: int) -> Array:
        return self.record.choices((self.place / part)._replace(aspect="in").name, count, (0, 1))

    def divisor(self, section: str = "attn", width: int = 0) -> Array:
        """What scores are divided by. All runs share it."""
        divisor = self.spec.score_divisor or np.sqrt(width or self.spec.head_size)
        used = divisor if self.switch("scaling") else 1
        return self.record.once(Address("divisor", section), used)

    @property
    def vocabulary(self) -> Array:
        """The text of each token that the model can put out."""
        return self.record.given(output_vocabulary(self.record.has("tgt_vocab")))[:, 0]

    def special_id(self, which: str) -> int:
        """The id of the "start" or the "end" token."""
        token = self.spec.start_token if which == "start" else self.spec.end_token
        return int(self.section("dec").table(f"{which}_id", self.token_id(token, which))[0, 0])

    def token_id(self, token: str, which: str = "end") -> int:
        tokens = self.vocabulary.tolist()
        if token not in tokens:
            name = output_vocabulary(self.record.has("tgt_vocab"))
            raise UnusableError(name, f"has lost the {which} token, {token}")
        return int(tokens.index(token))


def output_vocabulary(has_own: bool) -> str:
    return "tgt_vocab" if has_own else "tok_vocab"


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
