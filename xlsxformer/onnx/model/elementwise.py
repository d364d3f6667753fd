"""Blocks for operators that work on single elements. A short chain of them is one block."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from xlsxformer.graph.blocks import Block, blocks_in
from xlsxformer.graph.expr import Axis, Expr, Literal, broadcast
from xlsxformer.graph.notation import Named, Text, written
from xlsxformer.onnx import operators
from xlsxformer.onnx.model.builder import Builder, renumbered
from xlsxformer.onnx.model.cells import ZERO, Layout, unrepeated
from xlsxformer.onnx.model.formulas import REPEATING, formula
from xlsxformer.onnx.model.products import is_attention
from xlsxformer.onnx.model.windows import show_channels
from xlsxformer.onnx.spec import NEARLY_INFINITE, Array, Node, Shape

_LONGEST_CHAIN = 8  # nodes
_MOST_BLOCKS = 256  # a tensor that would take more is one block
_KEEPING_MASKS = ("Add", "Sub", "Mul", "Div", "Where", "Min", "Sum")
_SYMBOLS = {"result": "XZUVPR", "weight": "WABD", "table": "CFGH"}
_USUAL_SYMBOLS = {
    **dict.fromkeys(["mask", "masking", "truths"], "M"),
    "pattern": "α",
    "scores": "S",
    "w_bias": "b",
    "w_gain": "γ",
}
_OF_BATCH_NORM = ("", "γ", "β", "μ", "σ²")
# The name of a block that has one of these operators in its chain, where the first that fits wins.
_PARTS = {
    **dict.fromkeys(["Gelu", "Erf"], "gelu"),
    **dict.fromkeys(["Relu", "LeakyRelu"], "relu"),
    "BatchNormalization": "batchnorm",
    "Sigmoid": "sigmoid",
    "Tanh": "tanh",
    **dict.fromkeys(sorted(operators.COMPARISONS | {"And", "Or", "Not", "Xor"}), "test"),
}


@dataclass(eq=False)
class Leaf:
    """A tensor that a chain reads."""

    name: str
    ids: Array
    symbol: str = ""


@dataclass(eq=False)
class Chain:
    """A node, with the nodes before it that get no block of their own."""

    node: Node
    operands: list["Chain | Leaf | None"]

    def nodes(self) -> list[Node]:
        return [*(n for x in self.operands if isinstance(x, Chain) for n in x.nodes()), self.node]

    def leaves(self) -> Iterator[Leaf]:
        for operand in self.operands:
            if isinstance(operand, Chain):
                yield from operand.leaves()
            elif operand:
                yield operand


class Chains:
    """Adds elementwise nodes. Each waits, if the next node can take it into its formula."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._waiting: dict[str, Chain] = {}  # by the name of the result

    def add(self, builder: Builder) -> None:
        node = builder.node
        result = node.outputs[0]
        chain = Chain(node, [self._operand(node, place) for place in range(len(node.inputs))])
        is_float = builder.network.tensors[result].kind == "float"
        if is_float and node.op in _KEEPING_MASKS and builder.masked.intersection(node.inputs):
            builder.masked.add(result)
        if self._goes_on(chain):
            self._waiting[result] = chain
        else:
            self._add_blocks(chain)

    def _operand(self, node: Node, place: int) -> Chain | Leaf | None:
        name = node.inputs[place]
        if not name or name in self._waiting:
            return self._waiting.pop(name, None)
        ids = self._builder.read(name)
        if node.op == "BatchNormalization" and place:  # one number for each channel
            rank = len(self._builder.shape(node.inputs[0]))
            return Leaf(name, ids.reshape(-1, *[1] * (rank - 2)), _OF_BATCH_NORM[place])
        return Leaf(name, ids)

    def _goes_on(self, chain: Chain) -> bool:
        """Whether the next node takes this one into its own formula."""
        builder = self._builder
        node = chain.node
        reader = builder.sole_reader(node.outputs[0])
        if not reader or reader.op not in operators.ELEMENTWISE - REPEATING:
            return False
        is_whole = builder.network.tensors[reader.outputs[0]].kind == "int"
        if reader.op == "BatchNormalization" or (is_whole and reader.op in ("Cast", "Div")):
            return False
        own = builder.shape(node.outputs[0])
        fits = own == builder.shape(reader.outputs[0]) or prod(own[-1:]) == 1
        return fits and reader.module == node.module and len(chain.nodes()) < _LONGEST_CHAIN

    def _add_blocks(self, chain: Chain) -> None:
        builder = self._builder
        shape = builder.shape(chain.node.outputs[0])
        leaves = list(chain.leaves())
        lead = max(leaves, key=self._rank)
        layout = self._layout(np.broadcast_to(lead.ids, shape))
        pieces = {leaf: layout.pieces(np.broadcast_to(leaf.ids, shape)) for leaf in leaves}
        exprs = []
        for number, ids in enumerate(pieces[lead]):
            matrices = {leaf: self._matrix(leaf, pieces[leaf][number]) for leaf in leaves}
            if not number:
                equation, key = self._equation(chain, matrices)
                rows, cols = _axes([matrices[lead], *matrices.values()], ids.shape)
            exprs.append(broadcast(self._formula(chain, matrices.__getitem__), rows, cols))
        part = self._part(chain, leaves)
        op = ", ".join(dict.fromkeys(node.part_of or node.op for node in chain.nodes()))
        builder.result(part, equation, exprs, layout, shape, rows=rows, cols=cols, key=key, op=op)
        if len(shape) == 4 and layout.across == (1,):
            show_channels(builder)

    def _rank(self, leaf: Leaf) -> tuple[bool, int, bool, bool]:
        """The result is cut as the operand that ranks highest is."""
        builder = self._builder
        ids = leaf.ids
        varying = [
            n for axis, n in enumerate(ids.shape) if np.any(ids.take(0, axis) != ids.take(-1, axis))
        ]
        block = builder.cells.block_at(int(ids.flat[-1]))
        is_float = builder.network.tensors[leaf.name].kind == "float"
        is_computed = bool(block and block.role == "result")
        return not builder.is_fixed(leaf.name), prod(varying), is_float, is_computed

    def _layout(self, ids: Array) -> Layout:
        layout = self._builder.cells.layout(ids)
        if prod(ids.shape[axis] for axis in layout.apart) > _MOST_BLOCKS:
            return Layout((), layout.apart + layout.down, layout.across)
        return layout

    def _matrix(self, leaf: Leaf, ids: Array) -> Expr:
        cells = self._builder.cells
        if self._builder.is_fixed(leaf.name) and unrepeated(ids).size == 1:
            return Literal(cells.numbers(ids[0, 0]).item())
        if self._builder.is_fixed(leaf.name) and self._builder.style(leaf.name) == "integer":
            is_truth = self._builder.network.tensors[leaf.name].kind == "bool"
            return self._builder.table(cells.numbers(unrepeated(ids)), "truths" if is_truth else "")
        return cells.least_matrix(ids)

    def _formula(self, chain: Chain, matrix_of: Callable[[Leaf], Expr]) -> Expr:
        def operand(x: Chain | Leaf | None) -> Expr | None:
            if isinstance(x, Chain):
                return self._formula(x, matrix_of)
            return matrix_of(x) if x else None

        tensors = self._builder.network.tensors
        node = chain.node
        kinds = tensors[node.inputs[0]].kind, tensors[node.outputs[0]].kind
        return formula(node, [operand(x) for x in chain.operands], *kinds)

    def _equation(self, chain: Chain, matrices: dict[Leaf, Expr]) -> tuple[str, str]:
        """The equation, and which block each of its symbols stands for."""
        symbols: dict[str, str] = {}  # by the tensor's name
        key = {}

        def named(leaf: Leaf) -> Expr:
            matrix = matrices[leaf]
            if isinstance(matrix, Literal):
                number = float(matrix.constant)
                if abs(number) > NEARLY_INFINITE:
                    return Named("(−∞)" if number < 0 else "∞", matrix)
                return matrix
            blocks = blocks_in(matrix)
            if leaf.name not in symbols:
                symbols[leaf.name] = leaf.symbol or _symbol(blocks[0], {*symbols.values()})
            key[symbols[leaf.name]] = " | ".join(dict.fromkeys(x.any_head for x in blocks))
            return Named(symbols[leaf.name], matrix)

        text = written(self._formula(chain, named), lambda block: Text(block.name)).text
        return f"Y = {text}", ", ".join(f"{symbol}: {name}" for symbol, name in key.items())

    def _part(self, chain: Chain, leaves: list[Leaf]) -> str:
        """What the step is for, as far as its operators and its surroundings tell."""
        builder = self._builder
        ops = {node.op for node in chain.nodes()}
        result = chain.node.outputs[0]
        read = [builder.cells.block_at(int(leaf.ids.max())) for leaf in leaves]
        kinds = {block.caption.kind for block in read if block}
        if result in builder.masked:
            return "masked" if kinds & {"scores", "scaled", "masked"} else "masking"
        if "pattern" in kinds and ops <= {"Where", "Less"}:
            return "guarded"
        is_number = [leaf.ids.size == 1 and leaf.ids.max() <= ZERO for leaf in leaves]
        if ops <= {"Mul", "Div"} and is_number.count(False) == 1:
            reader = builder.sole_reader(result)
            if reader and reader.op == "MatMul" and is_attention(builder, reader):
                return "qscaled" if reader.inputs[0] == result else "kscaled"
            return "scaled"
        if {"Sqrt", "Div"} <= ops or {"Sqrt", "Reciprocal"} <= ops:
            return "divided"
        for op, part in _PARTS.items():
            is_test = part == "test"
            if op in ops and (not is_test or builder.style(result) == "integer"):
                return part
        if len(ops) == 1:
            return {"Add": "add", "Sub": "sub", "Mul": "mul"}.get(chain.node.op, "step")
        return "step"


def _symbol(block: Block, taken: set[str]) -> str:
    letters = _USUAL_SYMBOLS.get(block.caption.kind, "")
    letters += _SYMBOLS.get(block.role, _SYMBOLS["result"])
    return next((x for x in letters if x not in taken), f"X_{len(taken) + 1}")


def _axes(matrices: list[Expr], shape: Shape) -> tuple[Axis, Axis]:
    """Those of the first operand that has them in full."""
    rows = next((x.rows for x in matrices if x.rows.size == shape[0]), Axis("row", shape[0]))
    cols = next((x.cols for x in matrices if x.cols.size == shape[1]), Axis("column", shape[1]))
    return renumbered(rows), renumbered(cols)
