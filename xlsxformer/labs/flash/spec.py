"""The sizes of the lab, and its numbers."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from xlsxformer.labs.spec import LabSpec, Numbers, are_varied
from xlsxformer.spec.keys import Use


class Spec(LabSpec):
    queries: int = Field(3, ge=1, le=4)
    tokens: int = Field(6, ge=2, le=8)  # each has a key and a value
    tile: Annotated[int, Use.RUN] = Field(2, ge=1, le=4)  # keys in each but the last
    d_head: int = Field(4, ge=2, le=4)

    # Students work out the second tile, the first that rescales, and the result.
    usual_blocks = ("tile2_*", "out_z")

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if not self.tile < self.tokens <= 4 * self.tile:
            yield (
                f"tile: the lab shows 2 to 4 tiles, and tiles of {self.tile} take "
                f"{self.tile + 1} to {4 * self.tile} tokens, not {self.tokens}. "
                "Change tile or tokens."
            )

    def draw(self, random: np.random.Generator) -> Numbers:
        return {
            "in_q": 2 * random.integers(-1, 2, (self.queries, self.d_head)),  # to be halved
            "in_k": random.integers(-1, 3, (self.tokens, self.d_head)),
            "in_v": random.integers(0, 5, (self.tokens, self.d_head)),
        }

    def makes_its_point(self, numbers: Numbers) -> bool:
        """The second tile raises the first query's maximum, and leaves another query's alone."""
        scores = numbers["in_q"] @ numbers["in_k"].T / np.sqrt(self.d_head)
        rises = scores[:, : 2 * self.tile].max(axis=1) > scores[:, : self.tile].max(axis=1)
        is_mixed = rises[0] and (self.queries == 1 or not rises.all())
        is_easy = np.abs(scores).max() <= 12 / self.d_head  # narrow keys have less choice
        return bool(is_mixed and is_easy and are_varied(*numbers.values()))
