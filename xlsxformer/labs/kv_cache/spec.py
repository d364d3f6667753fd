"""The sizes of the lab, and its numbers."""

import numpy as np
from pydantic import Field

from xlsxformer.labs.spec import LabSpec, Numbers, are_varied
from xlsxformer.spec.weights import Shapes


class Spec(LabSpec):
    prompt: int = Field(2, ge=1, le=3)  # the tokens that the first step reads
    steps: int = Field(3, ge=2, le=3)
    d_model: int = Field(3, ge=2, le=4)
    d_head: int = Field(4, ge=2, le=4)

    # Students work out the second step with the cache.
    usual_blocks = ("cached2_*",)

    @property
    def tokens(self) -> int:
        return self.prompt + self.steps - 1

    def weight_shapes(self) -> Shapes:
        return dict.fromkeys(("w_q", "w_k", "w_v"), (self.d_model, self.d_head))

    def draw(self, random: np.random.Generator) -> Numbers:
        weights = {name: random.integers(-1, 2, x) for name, x in self.weight_shapes().items()}
        return {"in_x": random.integers(-1, 3, (self.tokens, self.d_model)), **weights}

    def makes_its_point(self, numbers: Numbers) -> bool:
        """Each token has its own key and value, and gets a share of attention, but not the same."""
        q, k, v = (numbers["in_x"] @ numbers[name] for name in self.weight_shapes())
        scores = q[self.prompt - 1 :] @ k.T / np.sqrt(self.d_head)
        spread = min(np.ptp(row[: max(2, self.prompt + step)]) for step, row in enumerate(scores))
        return bool(spread > 0 and np.abs(scores).max() <= 3 and are_varied(q, k, v))
