"""What the keys of the labs have in common: small whole numbers that follow from the seed."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from xlsxformer.spec.keys import BaseSpec, Use
from xlsxformer.spec.weights import Shapes, Weights

LARGEST = 1000  # of a number in an input matrix, whatever its sign
_DRAWS = 2000

Array = NDArray[Any]
Numbers = dict[str, Array]  # a lab's input matrices and weights, by their defined names


class LabSpec(BaseSpec):
    """A lab draws its numbers again and again, until they make its point.

    The template and each student's handout get theirs in this same way, from different seeds.
    """

    layout: Annotated[Literal["sheets", "compact"], Use.RUN] = "compact"

    usual_blocks: ClassVar[tuple[str, ...]]  # names or patterns of those that students fill in

    def draw(self, random: np.random.Generator) -> Numbers:
        """Whole numbers for each input matrix and each weight."""
        raise NotImplementedError

    def makes_its_point(self, numbers: Numbers) -> bool:
        """Whether these numbers show what the lesson is about, and are easy to work with."""
        raise NotImplementedError

    def numbers(self) -> Numbers:
        """Some keys rule the point out, as a learning rate of 0 does. Then any numbers will do."""
        random = np.random.default_rng(self.seed)
        for _ in range(_DRAWS):
            numbers = {name: x.astype(float) for name, x in self.draw(random).items()}
            if self.makes_its_point(numbers):
                break
        return numbers

    def seeded_inputs(self) -> Weights:
        return {name: x for name, x in self.numbers().items() if name.startswith("in_")}

    def seeded_weights(self, shapes: Shapes) -> Weights:
        return {name: x for name, x in self.numbers().items() if name in shapes}

    @property
    def checked_weights(self) -> tuple[str, ...]:
        return tuple(self.weight_shapes())

    def conflicts(self) -> Iterator[str]:
        if self.backward:
            yield "backward: this lab already shows all of its steps. Leave out --backward."


def are_varied(*matrices: Array) -> bool:
    """Whether none of them has a row or a column of zeros, or the same row twice."""
    for x in matrices:
        if not (x.any(axis=0).all() and x.any(axis=1).all()):
            return False
        if x.shape[1] > 1 and len(set(map(tuple, x.tolist()))) < len(x):
            return False
    return True
