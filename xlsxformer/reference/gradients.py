"""The backward pass, checked without any rule of differentiation.

The derivative of the loss along a direction v is the finite difference
Im L(x + i·h·v) / h: the complex step (Squire and Trapp 1998). It subtracts nothing, so h can be
tiny and the result is good to the last digits. One run along a random direction tests all the
cells of all the gradients at once; halving a range that fails leads to its first wrong cell.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from xlsxformer.address import Address
from xlsxformer.reference.probe import BaseProbe, Patch
from xlsxformer.reference.record import Array, Record, UnusableError, tied, tolerance

STEP = 1e-60
DIRECTIONS = 2

Loss = Callable[[Any], Array]  # runs the model on a probe of its own kind


def slope(model: BaseProbe, loss: Loss, direction: Mapping[Address, Array]) -> float:
    """How fast the loss grows as weights and blocks move in this direction."""

    def nudge(place: Address, x: Array) -> Array:
        return x + 1j * STEP * direction[place].reshape(x.shape) if place in direction else x

    return float(_unrecorded(model, loss, nudge).imag.item() / STEP)


def _unrecorded(model: BaseProbe, loss: Loss, patch: Patch) -> Array:
    scratch = Record(model.record.givens, model.record.calculated, model.record.version)
    return loss(replace(model, record=scratch, patch=patch))


def visited(model: BaseProbe, loss: Loss) -> dict[Address, Array]:
    """Each weight and block on the way to the loss, by its place."""
    met: dict[Address, Array] = {}
    _unrecorded(model, loss, met.setdefault)
    return met


def check_gradients(
    record: Record, run: BaseProbe, loss: Loss, met: Mapping[Address, Array]
) -> dict[Address, Array] | None:
    """Note the gradients of these weights and blocks in one run. Returns them if all are right.

    Gradients that pass are noted as the workbook has them. The first wrong cell is noted with
    its right value, and nothing after its block is noted.
    """
    weights = {place: x for place, x in met.items() if place.aspect == "w"}
    blocks = {place: x for place, x in reversed([*met.items()]) if place not in weights}
    claims = Claims(run, loss, blocks | weights)
    gradients = {}
    wrong = claims.correct_first_error()
    for place, span in claims.spans.items():
        cells = claims.cells[span].reshape(met[place].shape)
        gradients[place] = record.note(_gradient(run, place), cells)
        if wrong < span.stop:
            return None
    return gradients


def note_sizes(run: BaseProbe, gradients: Mapping[Address, Array]) -> None:
    for place, gradient in gradients.items():
        run.record.note(_gradient(run, place).derived("size"), np.linalg.norm(gradient))


def _gradient(run: BaseProbe, place: Address) -> Address:
    return place._replace(run=run.address.run).derived("grad")


def backward(model: BaseProbe, loss: Loss, is_wanted: bool, has_dead_ends: bool = False) -> None:
    """Note the gradients, one step of descent, and the forward pass after it.

    A model `has_dead_ends` if it makes blocks that its loss does not need, and so have no gradient.
    """
    record = model.record
    rate = record.setting("in_learning_rate", 0)  # which the status tests in any case
    if not is_wanted:
        return
    met = visited(model, loss)
    if has_dead_ends:
        met = {at: x for at, x in met.items() if record.has(at.derived("grad").name)}
    if gradients := check_gradients(record, model, loss, met):
        if record.version >= 2:
            note_sizes(model, gradients)
        new = {
            at: record.note(at.derived("new"), w - rate * gradients[at])
            for at, w in met.items()
            if at.aspect == "w"
        }
        model.section("out")("loss_after", loss(model.rerun("after", new.get)))


class Claims:
    """The workbook's gradients, laid end to end in the order of computation."""

    def __init__(self, model: BaseProbe, loss: Loss, moved: Mapping[Address, Array]) -> None:
        self.model = model
        self.loss = loss
        blocks = [self._claim(_gradient(model, place).name, x.shape) for place, x in moved.items()]
        self.cells = np.concatenate(blocks)
        ends = accumulate(map(len, blocks))
        self.spans = {
            place: slice(end - len(block), end)
            for place, block, end in zip(moved, blocks, ends, strict=True)
        }
        self._random = np.random.default_rng(0)

    def _claim(self, name: str, shape: tuple[int, ...]) -> Array:
        block = self.model.record.calculated(name, shape[1])
        if block is None or block.shape != shape:
            raise UnusableError(name, f"should be {shape[0]}×{shape[1]}", None)
        return np.nan_to_num(block).ravel()  # a cell without a number fails whatever is expected

    def correct_first_error(self) -> int:
        """Returns the index of that cell, or the number of cells if all are right."""
        for index, right in self._errors(0, self.cells.size):
            self.cells[index] = right
            return index
        return self.cells.size

    def _errors(self, start: int, stop: int) -> Iterator[tuple[int, float]]:
        """Each wrong cell of a range, in order: its index and its right value."""
        if stop - start == 1:
            right = self._slope(start, np.ones(1))
            if not tied(self.cells[start], right):
                yield start, right
        elif not all(self._agree(start, stop) for _ in range(DIRECTIONS)):
            yield from self._errors(start, middle := (start + stop) // 2)
            yield from self._errors(middle, stop)

    def _agree(self, start: int, stop: int) -> bool:
        """In units of each cell's own tolerance, so that no large gradient hides a small one."""
        claimed = self.cells[start:stop]
        signs = self._random.choice([-1, 1], claimed.size)
        direction = signs * self._random.uniform(1, 2, claimed.size) / tolerance(claimed)
        return bool(abs(claimed @ direction - self._slope(start, direction)) <= 1)

    def _slope(self, start: int, direction: Array) -> float:
        step = np.zeros(self.cells.size)
        step[start : start + direction.size] = direction
        return slope(self.model, self.loss, {at: step[span] for at, span in self.spans.items()})
