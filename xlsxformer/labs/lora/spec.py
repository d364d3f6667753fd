"""The sizes of the lab, and its numbers."""

from typing import Annotated

import numpy as np
from pydantic import Field

from xlsxformer.labs.spec import LARGEST, LabSpec, Numbers
from xlsxformer.spec.keys import Use
from xlsxformer.spec.weights import Shapes

LARGEST_RATE = 10


class Spec(LabSpec):
    tokens: int = Field(3, ge=1, le=4)
    d_in: int = Field(4, ge=3, le=5)
    d_out: int = Field(4, ge=3, le=5)
    rank: int = Field(1, ge=1, le=3)
    alpha: Annotated[float, Use.RUN, Use.CELL] = Field(2, ge=0, le=LARGEST)
    learning_rate: Annotated[float, Use.RUN, Use.PROSE] = Field(0.01, ge=0, le=LARGEST_RATE)

    # Students work out the way through the adapter, and the update of B.
    usual_blocks = ("adapter_h", "adapter_d", "out_y", "error_e", "error_g", "b_gradient", "b_new")

    def weight_shapes(self) -> Shapes:
        return {
            "w_base": (self.d_in, self.d_out),
            "w_a": (self.d_in, self.rank),
            "w_b": (self.rank, self.d_out),
        }

    def draw(self, random: np.random.Generator) -> Numbers:
        numbers = {name: random.integers(-1, 2, x) for name, x in self.weight_shapes().items()}
        x = random.integers(-1, 3, (self.tokens, self.d_in))
        y = x @ (numbers["w_base"] + self.alpha / self.rank * numbers["w_a"] @ numbers["w_b"])
        target = (y.round() + random.integers(-1, 2, y.shape)).clip(-LARGEST, LARGEST)
        return {"in_x": x, "in_target": target, **numbers}

    def makes_its_point(self, numbers: Numbers) -> bool:
        """The adapter changes every token's output, and the update of both lowers the loss."""
        x = numbers["in_x"]
        a = numbers["w_a"]
        b = numbers["w_b"]
        scale = self.alpha / self.rank
        wanted = numbers["in_target"] - x @ numbers["w_base"]
        error = scale * x @ a @ b - wanted
        step = self.learning_rate * scale * x.T @ error
        new_a = a - step @ b.T
        new_b = b - a.T @ step
        after = scale * x @ new_a @ new_b - wanted
        both_move = np.mean(new_a != a) > 0.5 and np.mean(new_b != b) > 0.5
        h = x @ a
        has_effect = np.mean(a != 0) > 0.5 and (h @ b).any(axis=1).all()
        is_easy = np.abs(h).max() <= 3 and (self.tokens == 1 or np.ptp(h) > 0)
        return bool(both_move and has_effect and is_easy and np.sum(after**2) < np.sum(error**2))
