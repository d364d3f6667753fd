"""The backward pass, checked without any rule of differentiation.

The derivative of the loss along a direction v is the finite difference
Im L(x + i·h·v) / h: the complex step (Squire and Trapp 1998). It subtracts nothing, so h can be
tiny and the result is good to the last digits. One run along a random direction tests all the
cells of all the gradients at once; halving a range that fails leads to its first wrong cell.
"""

from collections.abc import Callable, Iterator
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from xlsxformer.reference.record import Array, Record, UnusableError, as_matrix
from xlsxformer.reference.tolerance import tied, tolerance

STEP = 1e-60
DIRECTIONS = 2

Forward = Callable[[Record], None]
Change = Callable[[str, Array], Array]


class Rerun(Record):
    """A fresh sheet for the forward pass, on which each weight and block can be changed."""

    def __init__(self, record: Record, forward: Forward, change: Change) -> None:
        super().__init__(record.givens)
        self._change = change
        self.weights: dict[str, Array] = {}  # those that the pass read
        forward(self)

    def given(self, name: str) -> Array:
        if not name.startswith("w_"):
            return super().given(name)
        if name not in self.weights:
            self.weights[name] = self._change(name, super().given(name))
        return self.weights[name]

    def note(self, name: str, values: ArrayLike, row: int = 0) -> Array:
        return super().note(name, self._change(name, as_matrix(values)), row)


def backward(record: Record, forward: Forward) -> None:
    """Note the gradients, one step of descent, and the forward pass after it.

    Gradients that pass are noted as the workbook has them. The first wrong cell is noted with
    its right value, and nothing after its block is noted.
    """
    # Complex weights leave their trace in every block that they move.
    traced = Rerun(record, forward, lambda name, x: x + 0j if name.startswith("w_") else x)
    moved = [name for name in traced.names if np.iscomplexobj(traced.noted(name))]
    shapes = {name: traced.noted(name).shape for name in reversed(moved) if name != "out_loss"}
    shapes |= {name: weight.shape for name, weight in traced.weights.items()}

    claims = Claims(record, forward, shapes)
    wrong = claims.correct_first_error()
    for name, span in claims.spans.items():
        record.note(f"grad_{name}", claims.cells[span].reshape(shapes[name]))
        if wrong < span.stop:
            return

    rate = record.number("in_learning_rate")
    new = {
        name: record.note(f"new_{name}", record.given(name) - rate * record.noted(f"grad_{name}"))
        for name in traced.weights
    }
    after = Rerun(record, forward, lambda name, x: new.get(name, x))
    for name in moved:
        record.note("out_loss_after" if name == "out_loss" else f"after_{name}", after.noted(name))


class Claims:
    """The workbook's gradients, laid end to end in the order of computation."""

    def __init__(
        self, record: Record, forward: Forward, shapes: dict[str, tuple[int, ...]]
    ) -> None:
        self.record, self.forward = record, forward
        blocks = [self._claim(f"grad_{name}", shape) for name, shape in shapes.items()]
        self.cells = np.concatenate(blocks)
        ends = accumulate(map(len, blocks))
        self.spans = {
            name: slice(end - len(block), end)
            for name, block, end in zip(shapes, blocks, ends, strict=True)
        }
        self._random = np.random.default_rng(0)

    def _claim(self, name: str, shape: tuple[int, ...]) -> Array:
        block = self.record.calculated(name, shape[1])
        if block is None or block.shape != shape:
            raise UnusableError(name, f"should be {shape[0]}×{shape[1]}", None)
        return np.nan_to_num(block).ravel()  # a cell without a number fails whatever is expected

    def correct_first_error(self) -> int:
        """Returns the index of that cell, or the number of cells if all are right."""
        for index, slope in self._errors(0, self.cells.size):
            self.cells[index] = slope
            return index
        return self.cells.size

    def _errors(self, start: int, stop: int) -> Iterator[tuple[int, float]]:
        """Each wrong cell of a range, in order: its index and its right value."""
        if stop - start == 1:
            slope = self._slope(start, np.ones(1))
            if not tied(self.cells[start], slope):
                yield start, slope
        elif not all(self._agree(start, stop) for _ in range(DIRECTIONS)):
            yield from self._errors(start, middle := (start + stop) // 2)
            yield from self._errors(middle, stop)

    def _agree(self, start: int, stop: int) -> bool:
        """In units of each cell's own tolerance, so that no large gradient hides a small one."""
        claimed, random = self.cells[start:stop], self._random
        signs = random.choice([-1, 1], claimed.size)
        direction = signs * random.uniform(1, 2, claimed.size) / tolerance(claimed)
        return bool(abs(claimed @ direction - self._slope(start, direction)) <= 1)

    def _slope(self, start: int, direction: Array) -> float:
        step = np.zeros(self.cells.size)
        step[start : start + direction.size] = STEP * direction

        def nudge(name: str, x: Array) -> Array:
            if name not in self.spans:
                return x
            if name.endswith(("_ffn_up", "_ffn_gate")):
                x = self._same_side_of_zero(name, x)
            return np.asarray(x + 1j * step[self.spans[name]].reshape(x.shape))

        return float(Rerun(self.record, self.forward, nudge).noted("out_loss").imag.item() / STEP)

    def _same_side_of_zero(self, name: str, x: Array) -> Array:
        """ReLU's slope is 0 or 1 by the sign of its input: at zero, a near tie like any other."""
        seen = self.record.calculated(name, x.shape[1])
        if seen is None or seen.shape != x.shape:
            return x
        return np.where(tied(x.real, 0) & tied(seen, 0), seen + 1j * x.imag, x)
