"""How a model's code adds blocks to a graph."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from xlsxformer.graph.axes import ONE, Axis
from xlsxformer.graph.blocks import Between, Block, Caption, Graph, OneOf, Role, Stage, Style
from xlsxformer.graph.expr import Expr


@dataclass(frozen=True)
class Scope:
    """A prefix for names and a stage to put blocks on.

    With `growing`, naming a block again adds rows to it, until it has that axis. This is how
    one row comes to depend on the row above without a circular reference.
    """

    graph: Graph
    stage: Stage
    prefix: str = ""
    head: int | str | None = None
    growing: Axis | None = None

    def name(self, suffix: str) -> str:
        return "_".join(filter(None, (self.prefix, suffix)))

    def under(self, suffix: str) -> Self:
        return replace(self, prefix=self.name(suffix))

    def on(self, kind: str) -> Self:
        """The same scope on the neighbouring stage of another kind."""
        return replace(self, stage=replace(self.stage, kind=kind))

    def block(
        self,
        suffix: str,
        equation: str,
        expr: Expr,
        *,
        kind: str | None = None,
        style: Style = "number",
        rows: Axis | None = None,
        cols: Axis | None = None,
        **values: object,
    ) -> Expr:
        """Name an expression. `kind` is the suffix and the axes are its own, unless given."""
        name = self.name(suffix)
        if self.growing is None or name not in self.graph:
            caption = Caption(kind or suffix, equation, style, values, self.head)
            axes = self.growing or rows or expr.rows, cols or expr.cols
            self.graph.add(Block(name, *axes, self.stage, caption))
        return self.graph.extend(self.graph[name], expr)

    def constant(
        self,
        suffix: str,
        cells: ArrayLike,
        rows: Axis = ONE,
        cols: Axis = ONE,
        *,
        role: Role = "table",
        kind: str | None = None,
        style: Style = "integer",
        accepts: Between | OneOf | None = None,
        **values: object,
    ) -> Block:
        """A table or an input. Asking for the same name again gives the same block.

        Texts, and numbers with blanks ("") among them, need `style="text"` or dtype `object`.
        """
        name = self.name(suffix)
        if name in self.graph:
            return self.graph[name]
        mixed = style == "text" or getattr(cells, "dtype", None) == np.dtype(object)
        array = np.array(cells, object if mixed else float).reshape(rows.size, cols.size)
        caption = Caption(kind or suffix, "", style, values, self.head)
        return self.graph.add(
            Block(name, rows, cols, self.stage, caption, role, lambda: array, accepts)
        )
