"""Where a model's code stands while it adds blocks, with the model's weights at hand."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from numpy.typing import ArrayLike

from xlsxformer.address import Address
from xlsxformer.graph.blocks import FRONT, Between, Block, Caption, OneOf, Stage, Style
from xlsxformer.graph.expr import Axis, Expr
from xlsxformer.graph.formula import GraphError
from xlsxformer.graph.scope import Scope
from xlsxformer.source import BaseSource
from xlsxformer.spec.keys import BaseSpec


@dataclass(frozen=True, kw_only=True)
class ModelScope(Scope):
    """A place in one run of a model. New blocks and weights take their names from it."""

    source: BaseSource
    weights: Mapping[Address, Expr] = field(default_factory=dict)  # in place of the workbook's
    # A run that repeats what other sheets explain step by step keeps its blocks on fewer sheets.
    fold: Callable[[Stage], Stage] | None = None

    @property
    def spec(self) -> BaseSpec:
        return self.source.spec

    @property
    def home(self) -> Stage:
        return self.fold(self.stage) if self.fold else self.stage

    def step(self, prefix: str, stage: str | Stage) -> Self:
        """The next step of this run, on a stage of its own. Its blocks are `<prefix>_<part>`."""
        address = Address("", prefix, run=self.address.run)
        home = Stage(stage, "model") if isinstance(stage, str) else stage
        return replace(self, address=address, stage=home)

    def rerun(self, run: str, kind: str, group: str) -> Self:
        """Another run of the model, on one sheet a layer: stages of this kind, in this group."""

        def fold(stage: Stage) -> Stage:
            whole = Stage("layer" if stage.layer else "ends", stage.stack, stage.layer)
            return Stage(kind, group, mirrors=whole)

        return replace(self, address=Address(run=run), fold=fold)

    def section(self, prefix: str, stage: Stage | None = None) -> Self:
        """A place outside every run, on this stage or another. Its blocks are `<prefix>_<part>`."""
        return type(self)(self.graph, stage or self.home, Address("", prefix), source=self.source)

    def inputs(self, stage: Stage = FRONT) -> Scope:
        """Where the cells that users type in are made, as `in_<part>`."""
        return Scope(self.graph, stage, Address(aspect="in"))

    def matrix_input(
        self,
        part: str,
        symbol: str,
        cells: ArrayLike,
        rows: Axis,
        cols: Axis,
        accepts: Between | OneOf | None = None,
    ) -> Block:
        """A matrix of numbers that the user may change, on this stage."""
        inputs = self.inputs(self.home)
        return inputs.constant(
            part,
            cells,
            rows,
            cols,
            kind=f"in_{part}",
            style="number",
            accepts=accepts,
            symbol=symbol,
        )

    def setting(self, part: str, value: float, accepts: Between, stage: Stage = FRONT) -> Block:
        """A number that the user may change."""
        style: Style = "integer" if accepts.whole else "number"
        return self.inputs(stage).constant(part, value, style=style, accepts=accepts)

    def shared_block(self, part: str, equation: str, expr: Expr) -> Expr:
        """A block that all runs share. It is shown on the stage that first asks for it."""
        return self.graph.blocks.get(self.name(part)) or self.block(part, equation, expr)

    def weight(
        self, part: str | Address, rows: Axis, cols: Axis, kind: str, symbol: str = ""
    ) -> Expr:
        """A weight of this place, or any other. It is shown on the stage that first asks for it."""
        address = part.weight() if isinstance(part, Address) else self.address.weight(part)
        name = address.name
        learned = self.graph.blocks.get(address.derived("chosen").name)  # by `in_update`
        if made := self.weights.get(address) or learned or self.graph.blocks.get(name):
            return made
        if self.source.shapes[name] != (rows.size, cols.size):
            raise GraphError(f"{name} is used as {rows.size}×{cols.size}")
        values = self.source.weights
        caption = Caption(kind, symbol)
        return self.graph.add(
            Block(address, rows, cols, self.home, caption, "weight", lambda: values[name])
        )
