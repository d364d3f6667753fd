"""What the rows or the columns of a matrix stand for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Axis:
    name: str  # `axis.<name>` in the catalogue, such as "token" or "feature"
    size: int
    # The name of the one-row or one-column block that labels the entries, or the labels
    # themselves. Without any, the entries are numbered from `first`.
    labels: str | tuple[str, ...] | None = None
    real: str | None = None  # the name of a block that is 0 for padding and 1 elsewhere
    first: int = 1
    offset: int = 0  # where a part of an axis starts in its labels and numbers

    def part(self, span: range) -> "Axis":
        offset = self.offset + span.start
        return Axis(self.name, len(span), self.labels, self.real, self.first, offset)


ONE = Axis("one", 1)
