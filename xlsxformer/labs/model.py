"""What the blocks of the labs have in common: labelled axes, and a summary of two ways."""

from typing import Self

from xlsxformer.graph.blocks import FRONT, Between, Block, Graph, Stage
from xlsxformer.graph.expr import ONE, Axis, Expr
from xlsxformer.graph.functions import ABS, EXP, ROUND, row_max
from xlsxformer.graph.reductions import row_sum
from xlsxformer.labs.spec import LARGEST
from xlsxformer.model.scope import ModelScope
from xlsxformer.model.status import Check, status
from xlsxformer.source import BaseSource
from xlsxformer.texts import text

SUMMARY = Stage("at_a_glance", "summary")
NUMBER = Between(-LARGEST, LARGEST)


class LabScope(ModelScope):
    """A step of a lab."""

    @classmethod
    def start(cls, source: BaseSource) -> Self:
        return cls(Graph(), FRONT, source=source)

    def finish(self, *problems: Check) -> Graph:
        """Add the status, which reports an unusable input or else the first of these problems."""
        status(self, list(problems), {})
        return self.graph

    def numbered(self, name: str, size: int, first: int = 1) -> Axis:
        """An axis whose labels are its name and a number, as in "token 1"."""
        word = text(self.spec.lang, f"{self.spec.kind}.axis.{name}")
        return Axis(name, size, tuple(f"{word} {number}" for number in range(first, first + size)))

    def named(self, name: str, *labels: str) -> Axis:
        """An axis whose labels are the lab's texts `label.<label>`."""
        words = tuple(text(self.spec.lang, f"{self.spec.kind}.label.{label}") for label in labels)
        return Axis(name, len(words), words)

    def seeded_input(
        self, part: str, symbol: str, rows: Axis, cols: Axis, accepts: Between = NUMBER
    ) -> Block:
        """An input matrix that starts with the numbers that the spec draws for it."""
        cells = self.spec.seeded_inputs()[f"in_{part}"]
        return self.matrix_input(part, symbol, cells, rows, cols, accepts)

    def number_input(self, part: str, symbol: str, value: float, accepts: Between) -> Block:
        """One number that the reader may change, shown in the step that uses it."""
        return self.matrix_input(part, symbol, value, ONE, ONE, accepts)

    def compare(
        self,
        plain: Expr,
        trick: Expr,
        part: str = "trick",
        rows: Axis | None = None,
        cols: Axis | None = None,
    ) -> None:
        """Show the results of both ways and their difference. The trick's is the block `part`."""
        plain = self.block("plain", "", plain, rows=rows, cols=cols)
        trick = self.block(part, "", trick, kind="trick", rows=rows, cols=cols)
        # Rounded, or the last of 16 digits would show as 2E-16.
        self.block("difference", "", ROUND(ABS(plain - trick), 10), view=True)


def softmax(scores: Expr) -> Expr:
    """Of each row. Subtracting the row's maximum changes nothing, and rules out an overflow."""
    exponentials = EXP(scores - row_max(scores))
    return exponentials / row_sum(exponentials)
