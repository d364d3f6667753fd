"""Where a reference stands in one run: it reads weights there, and notes the blocks it expects."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from xlsxformer.address import Address
from xlsxformer.reference.record import Array, Record, tied
from xlsxformer.spec.keys import BaseSpec

# Is given the place and the value of each weight and block, and returns what the run goes on with.
Patch = Callable[[Address, Array], Array]


@dataclass(frozen=True)
class BaseProbe:
    """`probe("z", values)` notes what the block `z` of this place must hold, and returns it."""

    record: Record
    spec: BaseSpec
    address: Address = Address()  # noqa: RUF009 (it is a tuple)
    row: int = 0  # generation fills its blocks one row at a time
    patch: Patch | None = None

    def __call__(self, part: str, values: ArrayLike, basis: Array | None = None) -> Array:
        """Note a block. `basis` is what it was made from, for the lessons that look back."""
        address = self.address / part
        block = self.record.note(address, values, self.row, basis)
        return self.patch(address.place, block) if self.patch else block

    def calculated(self, part: str, own: Array) -> Array:
        """What the workbook has in the place of `own`, or `own` if it has nothing of that shape."""
        block = self.record.calculated(self.name(part), own.shape[1])
        rows = own if block is None else block[self.row : self.row + len(own)]
        return rows if rows.shape == own.shape else own

    def kinked(self, part: str, values: Array) -> Array:
        """Note the input of an activation. At 0, ReLU's slope is a near tie like any other."""
        block = self(part, values)
        if not self.patch:
            return block
        seen = self.calculated(part, block.real)
        return np.where(tied(block.real, 0) & tied(seen, 0), block - block.real + seen, block)

    def decision(self, part: str, margin: Array) -> Array:
        """Note 1 where the margin is above 0. In a near tie, the workbook's choice holds."""
        own = (margin.real > 0) * 1.0
        seen = self.calculated(part, own)
        return self(part, np.where(tied(margin.real, 0) & np.isin(seen, (0, 1)), seen, own))

    def __truediv__(self, part: str) -> Self:
        return self._at(self.address / part)

    def rerun(self, run: str, patch: Patch | None = None) -> Self:
        return replace(self, address=Address(run=run), patch=patch or self.patch)

    def section(self, prefix: str) -> Self:
        """A place outside every run. Its blocks are `<prefix>_<part>`."""
        return type(self)(self.record, self.spec, Address("", prefix))

    @property
    def place(self) -> Address:
        return self.address.place

    def name(self, part: str) -> str:
        return (self.address / part).name

    def noted(self, part: str) -> Array:
        return self.record.noted(self.name(part))

    def table(self, part: str, values: ArrayLike) -> Array:
        return self.record.table(self.address / part, values)

    def w(self, part: str | Address) -> Array:
        """A weight of this place, or any other."""
        address = part.weight() if isinstance(part, Address) else self.address.weight(part)
        weight = self.record.learned.get(address.name, self.record.given(address.name))
        return self.patch(address, weight) if self.patch else weight

    def step(self, prefix: str) -> Self:
        """The next step of this run. Its blocks are `<prefix>_<part>`."""
        return self._at(Address("", prefix, run=self.address.run))

    def _at(self, address: Address) -> Self:
        return replace(self, address=address)
