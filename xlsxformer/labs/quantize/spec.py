"""The sizes of the lab, and its numbers."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from xlsxformer.labs.spec import LARGEST, Array, LabSpec, Numbers, are_varied
from xlsxformer.spec.keys import Use
from xlsxformer.spec.weights import Shapes

BITS = (8, 4, 2)
FULL_BITS = 16  # of a weight that is not quantized, and of a scale


class Spec(LabSpec):
    groups: int = Field(3, ge=2, le=6)  # each is a row
    group_size: int = Field(4, ge=3, le=6)
    bits: Annotated[int, Use.RUN, Use.CELL] = 4
    outlier: Annotated[float, Use.RUN, Use.CELL] = Field(45, ge=-LARGEST, le=LARGEST)

    # Students quantize the weights by group, and those with the outlier by one scale.
    usual_blocks = (
        "group_scale",
        "group_q",
        "group_restored",
        "group_error",
        "outlier_whole_q",
        "outlier_whole_restored",
    )

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.bits not in BITS:
            yield f"bits: {self.bits} is not one of 8, 4, 2. Use one of those."

    def weight_shapes(self) -> Shapes:
        return {"w_matrix": (self.groups, self.group_size)}

    def draw(self, random: np.random.Generator) -> Numbers:
        """Groups differ in size. An odd maximum puts no weight halfway between two levels."""
        largest = random.choice([3, 5, 9], (self.groups, 1))
        w = random.integers(-largest, largest + 1, (self.groups, self.group_size))
        places = random.integers(1, self.group_size, (self.groups, 1))  # not the outlier's
        np.put_along_axis(w, places, largest * random.choice([-1, 1], largest.shape), axis=1)
        return {"w_matrix": w}

    def makes_its_point(self, numbers: Numbers) -> bool:
        """Scales by group beat one scale, and the outlier does most harm to one scale."""

        def error(w: Array, axis: int | None) -> float:
            scale = np.abs(w).max(axis, keepdims=True) / (2 ** (self.bits - 1) - 1)
            return float(np.abs(np.round(w / scale) * scale - w).mean())

        w = numbers["w_matrix"]
        spoiled = w.copy()
        spoiled[0, 0] = self.outlier
        is_better = error(w, 1) < 0.8 * error(w, None)
        is_hurt = error(spoiled, None) > 1.3 * max(error(w, None), error(spoiled, 1))
        return is_better and is_hurt and are_varied(w)
