"""A place in the model, such as `dec_1_attn`, from which blocks and weights take their names."""

from dataclasses import dataclass, replace

from numpy.typing import ArrayLike

from xlsxformer.reference.record import Array, Record, UnusableError
from xlsxformer.spec import Spec


@dataclass(frozen=True)
class Probe:
    record: Record
    spec: Spec
    prefix: str = ""
    row: int = 0  # generation fills its blocks one row at a time

    def __truediv__(self, part: str) -> "Probe":
        return replace(self, prefix=self.name(part))

    def at(self, prefix: str) -> "Probe":
        return replace(self, prefix=prefix, row=0)

    def name(self, suffix: str) -> str:
        return "_".join(filter(None, (self.prefix, suffix)))

    @property
    def generating(self) -> bool:
        return self.prefix.startswith("gen")

    @property
    def taught(self) -> "Probe":
        """The same place in the teacher-forced pass: generation runs the decoder again."""
        return self.at("dec" + self.prefix.removeprefix("gen")) if self.generating else self

    def note(self, suffix: str, values: ArrayLike) -> Array:
        return self.record.note(self.name(suffix), values, self.row)

    def noted(self, suffix: str) -> Array:
        return self.record.noted(self.name(suffix))

    def weight(self, suffix: str) -> Array:
        return self.record.given(f"w_{self.taught.name(suffix)}")

    def linear(self, suffix: str, x: Array, bias: bool) -> Array:
        product: Array = x @ self.weight(suffix)
        return product + (self / suffix).weight("bias") if bias else product

    def switch(self, part: str) -> float:
        """1, or 0 if the user has turned this part of the model off."""
        return self.record.number(f"in_use_{part}")

    @property
    def vocabulary(self) -> Array:
        """The text of each token that the model can put out."""
        return self.record.given(output_vocabulary(self.record.has("tgt_vocab")))[:, 0]

    def special_id(self, which: str) -> int:
        """The id of the "start" or the "end" token."""
        token = self.spec.start_token if which == "start" else self.spec.end_token
        tokens = self.vocabulary.tolist()
        if token not in tokens:
            name = output_vocabulary(self.record.has("tgt_vocab"))
            raise UnusableError(name, f"has lost the {which} token, {token}")
        return int(self.record.table(f"dec_{which}_id", tokens.index(token))[0, 0])


def output_vocabulary(has_own: bool) -> str:
    return "tgt_vocab" if has_own else "tok_vocab"
