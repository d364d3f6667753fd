"""The sizes of the lab, and its numbers."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from xlsxformer.labs.spec import LabSpec, Numbers, are_varied
from xlsxformer.spec.keys import Use
from xlsxformer.spec.weights import Shapes


class Spec(LabSpec):
    tokens: int = Field(4, ge=2, le=4)
    d_model: int = Field(4, ge=3, le=5)
    d_latent: int = Field(3, ge=1, le=3)
    heads: int = Field(2, ge=2, le=4)
    d_head: int = Field(2, ge=2, le=3)
    kv_heads: Annotated[int, Use.RUN] = Field(1, ge=1, le=4)  # of the grouped-query cache

    # Students work out the latents, and the first head without keys or values.
    usual_blocks = (
        "latent_c",
        "absorbed1_q",
        "absorbed1_scores",
        "absorbed1_attention",
        "absorbed1_mix",
    )

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.heads % self.kv_heads:
            yield f"kv_heads: {self.kv_heads} does not divide heads = {self.heads}. Use 1."

    def weight_shapes(self) -> Shapes:
        width = self.heads * self.d_head
        return {
            "w_down": (self.d_model, self.d_latent),
            "w_q": (self.d_model, width),
            "w_up_k": (self.d_latent, width),
            "w_up_v": (self.d_latent, width),
        }

    def draw(self, random: np.random.Generator) -> Numbers:
        numbers = {name: random.integers(-1, 2, x) for name, x in self.weight_shapes().items()}
        for weight in numbers.values():  # a column of zeros would leave a dimension empty
            weight[0, ~weight.any(axis=0)] = 1
        return {"in_x": random.integers(-1, 2, (self.tokens, self.d_model)), **numbers}

    def makes_its_point(self, numbers: Numbers) -> bool:
        """Each token has its own latent, and no head looks at all tokens alike."""
        c = numbers["in_x"] @ numbers["w_down"]
        q = numbers["in_x"][-1] @ numbers["w_q"]
        scores = (q * (c @ numbers["w_up_k"])).reshape(self.tokens, self.heads, -1).sum(axis=2)
        return bool(np.ptp(scores, axis=0).all() and np.abs(scores).max() <= 4 and are_varied(c))
