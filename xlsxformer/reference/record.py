"""The reference's worksheet: what a workbook gives it, and what it expects of each block."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Two-dimensional: numbers, or dtype object where there is text, with "" for a blank.
Array = NDArray[Any]
# What a workbook made of the block of this name and number of columns, with NaN for non-numbers.
Calculated = Callable[[str, int], Array | None]


class Note(NamedTuple):
    """The expected values of a block, or of its rows from `row` on."""

    name: str
    row: int
    values: Array


class UnusableError(Exception):
    """A block that the reference reads is unfit: at one cell, or with None, in its shape."""

    def __init__(self, name: str, problem: str, cell: tuple[int, int] | None = (0, 0)) -> None:
        super().__init__(problem)
        self.name, self.problem, self.cell = name, problem, cell


def as_matrix(values: ArrayLike) -> Array:
    """One value is one cell, and a flat list is a column. Mix texts and numbers as dtype object."""
    block = np.asarray(values)
    if block.dtype.kind in "biuU":
        block = block.astype(object if block.dtype.kind == "U" else float)
    return block if block.ndim == 2 else block.reshape(-1, 1)


class Record:
    def __init__(
        self, given: Mapping[str, Array], calculated: Calculated = lambda name, columns: None
    ) -> None:
        self.givens, self.calculated = given, calculated
        self._blocks: dict[str, dict[int, Array]] = {}
        self.notes: list[Note] = []  # in the order of computation
        self.tables: set[str] = set()  # noted blocks that hold constants

    def has(self, name: str) -> bool:
        """Whether the workbook has a block of this name."""
        return name in self.givens

    def given(self, name: str) -> Array:
        """An input, a table or a weight, as the workbook has it."""
        return self.givens[name]

    def numbers(self, name: str, count: int) -> Array:
        """An input of one row of numbers. A blank counts as 0, as it does in a formula."""
        cells = self.given(name)
        if cells.shape != (1, count):
            raise UnusableError(name, f"should be 1×{count}", None)
        for col, cell in enumerate(cells[0]):
            if cell != "" and not isinstance(cell, float):
                raise UnusableError(name, f"holds {str(cell)!r} where a number belongs", (0, col))
        return np.array([[cell or 0.0 for cell in cells[0]]])

    def number(self, name: str) -> float:
        """An input of one number."""
        return float(self.numbers(name, 1)[0, 0])

    def note(self, name: str, values: ArrayLike, row: int = 0) -> Array:
        """Expect these values of a block from `row` on, and return them `as_matrix`."""
        block = as_matrix(values)
        self._blocks.setdefault(name, {})[row] = block
        self.notes.append(Note(name, row, block))
        return block

    def table(self, name: str, values: ArrayLike) -> Array:
        """Like `note`, for a table that the spec fixes: its cells hold constants."""
        self.tables.add(name)
        return self.noted(name) if name in self._blocks else self.note(name, values)

    def noted(self, name: str) -> Array:
        """All the rows of a block that were noted so far."""
        bands = [band for _, band in sorted(self._blocks[name].items())]
        return bands[0] if len(bands) == 1 else np.concatenate(bands)

    @property
    def names(self) -> list[str]:
        """The noted blocks, in the order of their first rows."""
        return list(self._blocks)
