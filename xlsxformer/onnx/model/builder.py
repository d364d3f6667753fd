"""What the code for each operator works with: it reads tensors as cells, and adds blocks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any, cast

import numpy as np

from xlsxformer.address import Address
from xlsxformer.graph.blocks import Block, Caption, Stage, Style, blocks_in
from xlsxformer.graph.expr import ONE, Axis, Expr
from xlsxformer.graph.lookups import Lookup, Pick
from xlsxformer.graph.rearranging import Rearranged
from xlsxformer.graph.reductions import RangeCall
from xlsxformer.graph.scope import Scope
from xlsxformer.model.scope import ModelScope
from xlsxformer.onnx import operators
from xlsxformer.onnx.contents import Content, Cut
from xlsxformer.onnx.model.cells import Cells, Layout
from xlsxformer.onnx.names import block_prefix
from xlsxformer.onnx.spec import Array, Node, Shape, Spec
from xlsxformer.transformer.limits import MAX_BLOCKS, MAX_CELLS, MAX_FORMULAS

MASKING = -1e4  # a fixed number at or below this is there to hide something
_LIMITS = {"blocks": MAX_BLOCKS, "computed cells": MAX_CELLS, "formulas": MAX_FORMULAS}
# The equations of the blocks that only copy numbers.
_COPIES = {
    "arranged": "Y = X[…]",
    "concat": "C = [Z₁ | Z₂ | …]",
    "q": "Q = X[…]",
    "kt": "Kᵀ = X[…]ᵀ",
    "v": "V = X[…]",
}
_WEIGHT_ROWS = {"table": "id", "matrix": "feature", "kernel": "patch"}  # by the weight's use
_LONGEST_SIDE = 1_000_000  # of a block; and the other may have up to:
_SHORTEST_SIDE = 16_000


class Builder:
    """One run through the graph. `node` is the one whose blocks are being added."""

    def __init__(self, scope: ModelScope) -> None:
        self.scope = scope
        self.network = cast(Spec, scope.spec).network
        self.cells = Cells(self.table)
        self.tensors: dict[str, Array] = {}  # the ids of their cells
        self.contents: list[Content] = []
        self.origins: dict[Block, Node] = {}
        self.masked: set[str] = set()  # the tensors in which a mask may have hidden something
        self.row_maxima: dict[str, list[Block]] = {}  # by the result of each softmax
        self.never_negative: set[Block] = set()
        self.node = Node(op="Identity", opset=0, inputs=(), outputs=())  # if the graph has none
        self._numbers = {node.outputs: at for at, node in enumerate(self.network.nodes)}
        self._weights = {weight.tensor: weight for weight in self.network.weights}
        self._stage = Stage("module", "model", 0)
        self._parts: Counter[tuple[str, str]] = Counter()
        self._tables: dict[tuple[Shape, bytes], Block] = {}
        self._counts: Counter[str] = Counter()

    def shape(self, name: str) -> Shape:
        return self.network.tensors[name].shape

    def is_fixed(self, name: str) -> bool:
        return self.network.tensors[name].values is not None

    def is_weight(self, name: str) -> bool:
        return name in self._weights

    def sole_reader(self, name: str) -> Node | None:
        """The one node that reads a tensor, if the model does not give it out either."""
        readers = self.network.readers.get(name, [])
        is_output = any(port.tensor == name for port in self.network.outputs)
        return readers[0] if len(readers) == 1 and not is_output else None

    def leads_to(self, name: str, op: str) -> Node | None:
        """The node with this operator that a tensor reaches by moves and elementwise steps."""
        waiting = [name]
        seen = set()
        while waiting:
            for reader in self.network.readers.get(waiting.pop(), ()):
                if reader.op == op:
                    return reader
                is_step = reader.op in operators.MOVES | operators.ELEMENTWISE
                if is_step and reader.outputs not in seen:
                    seen.add(reader.outputs)
                    waiting += reader.outputs
        return None

    def read(self, name: str) -> Array:
        """The ids of a tensor's cells. A weight gets its block when it is first read."""
        if name in self.tensors:
            return self.tensors[name]
        if name not in self._weights:
            values = self.network.constant(name)
            if values.dtype == float and (values <= MASKING).any():
                self.masked.add(name)
            return self.tensors.setdefault(name, self.cells.fixed(values))
        weight = self._weights[name]
        rows, cols = self.network.weight_shape(weight)
        first = 0 if weight.use == "table" else 1
        down = Axis(_WEIGHT_ROWS.get(weight.use, "row"), rows, first=first) if rows > 1 else ONE
        across = Axis("channel" if weight.use == "kernel" else "feature", cols)
        scope = replace(self.scope, stage=self.stage(), fold=None)
        block = scope.weight(Address(weight.block), down, across, f"w_{weight.use}")
        assert isinstance(block, Block)
        self._check_sides(block.shape)
        return self.network.as_tensor(weight, self.cells.ids_of(block))

    def operand(self, place: int) -> Array:
        return self.read(self.node.inputs[place])

    def stage(self) -> Stage:
        """A module gets a new sheet each time that the computation comes back to it."""
        if self._stage.sublayer != self.node.module:
            self._stage = Stage("module", "model", (self._stage.layer or 0) + 1, self.node.module)
        is_rerun = bool(self.scope.address.run)
        return Stage("after", "after", mirrors=self._stage) if is_rerun else self._stage

    def add(
        self,
        part: str,
        equation: str,
        exprs: Sequence[Expr],
        tensor: str,
        cuts: Sequence[Cut],
        *,
        kind: str = "",
        style: Style = "number",
        rows: Axis | None = None,
        cols: Axis | None = None,
        each: str = "head",
        **values: object,
    ) -> list[Block]:
        """Add a block for each expression. They hold these cuts of `tensor`, as a `Content` says.

        `each` is the word for one of several, and the rest is as in `Scope.block`. An expression
        may be shorter than `rows`, if more rows are to follow.
        """
        address = self._address(part)
        blocks = []
        for number, (expr, cut) in enumerate(zip(exprs, cuts, strict=True), 1):
            head = number if len(exprs) > 1 else None
            words = {"each": each, "op": self.node.part_of or self.node.op, "key": "", **values}
            caption = Caption(kind or part, equation, style, words, head, tensor.startswith("view"))
            axes = rows or expr.rows, cols or expr.cols
            block = Block(address._replace(head=head), *axes, self.stage(), caption)
            assert block.shape == cut.shape, (block, cut)
            self._check_sides(block.shape)
            self.count("blocks", 1)
            self.count("computed cells", prod(block.shape))
            self.count("formulas", _formulas(expr))
            blocks.append(self.scope.graph.add(block, expr))
            self.origins[block] = self.node
            self.contents.append(Content(block.name, self._numbers[self.node.outputs], tensor, cut))
        role, _, place = tensor.partition(" ")
        if role in ("operand", "result"):
            name = (self.node.inputs if role == "operand" else self.node.outputs)[int(place)]
            self.bind(name, blocks, cuts)
        return blocks

    def result(
        self, part: str, equation: str, exprs: list[Expr], layout: Layout, shape: Shape, **how: Any
    ) -> None:
        """Add the blocks of the node's first result. It is cut as if it had this shape."""
        style = self.style(self.node.outputs[0])
        self.add(part, equation, exprs, "result 0", layout.cuts(shape), style=style, **how)

    def copy(
        self, part: str, equation: str, ids: Array, layout: Layout, tensor: str, **how: Any
    ) -> list[Block]:
        """Add blocks that only repeat the cells of these ids."""
        copies = [self.cells.matrix(piece) for piece in layout.pieces(ids)]
        return self.add(part, equation, copies, tensor, layout.cuts(ids.shape), **how)

    def bind(self, name: str, blocks: Sequence[Block], cuts: Sequence[Cut]) -> None:
        """From now on, a tensor is read from these blocks."""
        ids = np.zeros(prod(self.shape(name)), np.int32)
        for block, cut in zip(blocks, cuts, strict=True):
            ids[cut.places()] = self.cells.ids_of(block)
        self.tensors[name] = ids.reshape(self.shape(name))

    def matrices(
        self, place: int, layout: Layout, shape: Shape | None = None, shown_as: str = ""
    ) -> list[Expr]:
        """An operand as slices of blocks, which is how MMULT and SUM take it.

        If it is none, it is first copied to blocks of its own. With `shown_as`, the name of a
        part, that is done for anything but whole blocks. `shape` reshapes it first.
        """
        ids = self.operand(place)
        ids = ids if shape is None else ids.reshape(shape)
        pieces = layout.pieces(ids)
        found = [x for x in map(self.cells.rectangle, pieces) if x]
        is_whole = all(prod(x.shape) == prod(blocks_in(x)[0].shape) for x in found)
        if len(found) == len(pieces) and (is_whole or not shown_as):
            return found
        copies = [self.cells.matrix(piece) for piece in pieces]
        part = shown_as or ("concat" if _joins_heads(copies[0]) else "arranged")
        blocks = self.add(
            part,
            _COPIES[part],
            copies,
            f"operand {place}",
            layout.cuts(ids.shape),
            style=self.style(self.node.inputs[place]),
            cols=renumbered(copies[0].cols),
            rows=renumbered(copies[0].rows),
            source=blocks_in(copies[0])[0].any_head,
        )
        return list(blocks)

    def style(self, name: str) -> Style:
        if self.network.tensors[name].kind != "float":
            return "integer"
        return "masked" if name in self.masked else "number"

    def count(self, what: str, more: int) -> None:
        self.check_room(what, more)
        self._counts[what] += more

    def check_room(self, what: str, more: int) -> None:
        if (total := self._counts[what] + more) > _LIMITS[what]:
            raise self.node.too_large(total, what, _LIMITS[what])

    def _check_sides(self, shape: tuple[int, int]) -> None:
        for side, limit in ((max(shape), _LONGEST_SIDE), (min(shape), _SHORTEST_SIDE)):
            if side > limit:
                raise self.node.too_large(side, "rows or columns in one block", limit)

    def _address(self, part: str) -> Address:
        """A module's second block of one kind has a 2 after its name."""
        prefix = block_prefix(self.node.module)
        self._parts[prefix, part] += 1
        number = self._parts[prefix, part]
        return Address(
            f"{part}{number}" if number > 1 else part, prefix, run=self.scope.address.run
        )

    def table(self, numbers: Array, purpose: str = "") -> Block:
        """A block of fixed numbers. Equal tables are one block, which every run shares."""
        key = numbers.shape, numbers.tobytes()
        if key in self._tables:
            return self._tables[key]
        part = purpose or "fixed"
        style: Style = "number" if (numbers % 1).any() else "integer"
        if (numbers <= MASKING).any():
            part = purpose or "mask"
            style = "masked"
        self._check_sides((len(numbers), numbers.shape[1]))
        axes = Axis("row", len(numbers)), Axis("column", numbers.shape[1])
        scope = Scope(self.scope.graph, self.stage(), self._address(part)._replace(run=""))
        self._tables[key] = scope.constant("", numbers, *axes, role="table", kind=part, style=style)
        return self._tables[key]


def _joins_heads(expr: Expr) -> bool:
    sources = blocks_in(expr)
    return len(sources) > 1 and all(block.caption.kind == "z" for block in sources)


def renumbered(axis: Axis) -> Axis:
    """A part of an axis that is now a whole one. Labels and ids keep their places."""
    return axis if axis.labels or axis.name == "id" else replace(axis, offset=0)


def _formulas(expr: Expr) -> int:
    """About how many formulas an expression takes."""
    if isinstance(expr, Lookup | Pick):
        return prod(expr.shape)
    if isinstance(expr, RangeCall):
        return expr.rows.size
    if isinstance(expr, Rearranged):
        return expr.formulas
    return max(1, sum(map(_formulas, expr.operands)))
