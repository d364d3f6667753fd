"""The keys of the lab, and its numbers."""

from typing import Annotated

import numpy as np
from pydantic import Field

from xlsxformer.labs.spec import LabSpec, Numbers
from xlsxformer.spec.keys import Use

LOGPROBS = (-10_000, 0)
BETAS = (0.001, 10)
LARGEST_RATE = 10
MOST_PROBABLE = 1.01  # both answers together, which allows for logarithms that were rounded


class Spec(LabSpec):
    updates: Annotated[int, Use.RUN] = Field(1, ge=1, le=4)
    beta: Annotated[float, Use.RUN, Use.CELL] = Field(0.5, ge=BETAS[0], le=BETAS[1])
    learning_rate: Annotated[float, Use.RUN, Use.PROSE] = Field(2, ge=0, le=LARGEST_RATE)

    # Students work out the rewards, the loss and the first update.
    usual_blocks = ("implicit_*", "out_margin", "out_loss", "update1_push", "update1_logits")

    def draw(self, random: np.random.Generator) -> Numbers:
        return {"in_logprobs": random.integers(-12, 0, (2, 2))}

    def makes_its_point(self, numbers: Numbers) -> bool:
        """The rejected answer starts with the higher reward, so there is something to learn."""
        policy, reference = numbers["in_logprobs"]
        chosen, rejected = policy - reference
        return bool(chosen and rejected and 0 < rejected - chosen <= 5 and abs(chosen) <= 6)
