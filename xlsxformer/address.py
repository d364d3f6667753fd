"""Where a block belongs. Its defined name is made from that here, and is never taken apart."""

from typing import NamedTuple

GENERATION = "gen"  # the run that generates


class Address(NamedTuple):
    """`Address("q", "enc", 1, "attn", 2)` is the block `enc_1_attn_h2_q`."""

    part: str = ""
    # "enc" or "dec"; around the stacks, a topic such as "tok", "out" or "trace".
    stack: str = ""
    layer: int | None = None
    sublayer: str = ""  # "attn", "cross" or "ffn"
    head: int | None = None
    run: str = ""  # which pass of the model computes it; the teacher-forced one has no name
    # What it is to that place: "w" for a weight, "in" for an input, "grad", "grad_w" or "new_w".
    aspect: str = ""

    @property
    def name(self) -> str:
        # Generation runs only the decoder and the output layer, so its names leave those out.
        stack = "" if self.run == GENERATION else self.stack
        head = self.head and f"h{self.head}"
        words = (self.aspect, self.run, stack, self.layer, self.sublayer, head, self.part)
        return "_".join([str(word) for word in words if word])

    def __str__(self) -> str:
        return self.name

    @property
    def place(self) -> "Address":
        """The same address in the teacher-forced pass."""
        return self._replace(run="")

    def weight(self, part: str = "") -> "Address":
        """Every run and every head at a place has the same weights."""
        return Address((self / part).part, self.stack, self.layer, self.sublayer, aspect="w")

    def __truediv__(self, part: str) -> "Address":
        """A part of this one: `norm` / "gain" is `norm_gain`."""
        return Address(
            f"{self.part}_{part}" if self.part and part else self.part or part, *self[1:]
        )

    def derived(self, aspect: str) -> "Address":
        """The address of this block's gradient ("grad") or of its next value ("new")."""
        return self._replace(aspect="_".join(filter(None, (aspect, self.aspect))))


def update_run(number: int) -> str:
    """The run of the batch from which this update is made. They count from 1."""
    return f"update{number}"
