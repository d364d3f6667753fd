"""Blocks, the named and visible matrices of a workbook, and the graph that holds them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Literal

from xlsxformer.address import Address
from xlsxformer.graph.expr import Array, Axis, Expr, MatMul, Slice, Transpose, below
from xlsxformer.graph.formula import Fragment, GraphError, Place, Split, Window
from xlsxformer.graph.functions import ARRAY_IF
from xlsxformer.graph.reductions import row_sum
from xlsxformer.spec.weights import are_many

# Only results hold formulas. Users type in inputs; tables are fixed, such as a vocabulary.
Role = Literal["input", "weight", "table", "result"]
Style = Literal["number", "integer", "text", "probability", "heat", "masked", "gradient"]


@dataclass(frozen=True)
class Stage:
    """One sheet's worth of blocks. Its texts are under `stage.<kind>` in the catalogue."""

    kind: str
    # "enc", "dec", "gen", "grad" or "after"; or, around the stacks, "front", "tokens", "out"
    # and "explore".
    stack: str
    layer: int | None = None
    sublayer: str | None = None  # "attn", "cross" or "ffn"
    mirrors: "Stage | None" = None  # for a stage of gradients, the forward stage that it reverses
    in_brief: bool = False  # it repeats earlier sheets, and its large weights share one sheet
    beside: str = ""  # the compact layout puts it to the right of the stage before, if of this kind


FRONT = Stage("front", "front")
TICKS = Stage("ticks", "explore")  # an exercise's hidden sheet


@dataclass(frozen=True)
class Caption:
    """What is written beside a block. Its title and sentence are under `block.<kind>`."""

    kind: str
    equation: str = ""
    style: Style = "number"
    values: Mapping[str, object] = field(default_factory=dict)  # for the texts' placeholders
    # Blocks that differ only in `head` are shown side by side: a head's number, or the key of
    # a text that names the variant.
    head: int | str | None = None
    view: bool = False  # it is there to be looked at, and need not feed another block
    named_after: "Block | None" = None  # the block that this is the gradient or the update of


@dataclass(frozen=True)
class Between:
    """An input takes a number in this range."""

    low: float
    high: float | None = None
    whole: bool = False


@dataclass(frozen=True)
class OneOf:
    """An input takes one of these, or one of the entries of the block of this name."""

    choices: tuple[str | int, ...] | str


@dataclass(frozen=True)
class Tile:
    """A formula, and the rows and columns of its block that it fills."""

    rows: range
    cols: range
    formula: str  # without the leading "="
    array: bool


class Block(Expr):
    """A matrix with a defined name. To the expressions that use it, it is a leaf."""

    def __init__(
        self,
        address: Address,
        rows: Axis,
        cols: Axis,
        stage: Stage,
        caption: Caption,
        role: Role = "result",
        load: Callable[[], Array] | None = None,
        accepts: Between | OneOf | None = None,
    ) -> None:
        super().__init__(rows, cols)
        self.address = address
        self.name = address.name
        self.stage = stage
        self.caption = caption
        self.role = role
        self.accepts = accepts
        self._load = load
        # A result's expression. A band is a run of its rows: mostly there is only one, but
        # there are several where rows are computed from the rows above.
        self.bands: list[Expr] = []
        # In an exercise: whether the student writes its formulas, and a cell that is 0 until
        # the blank blocks that it needs are filled.
        self.blank = False
        self.waits_for: Expr | None = None
        self.rows_wait_for: Expr | None = None  # a column of such cells, if later rows need more
        self.mistake: Expr | None = None  # written in its cells, while the layout goes by `expr`
        self.typical: Array | None = None  # chooses its digits, where its cells start as zeros
        self.follows: Block | None = None  # an input's cell repeats this, until it is typed over
        # It repeats that block's first row as a column. Where a sheet holds that row as a column
        # already, its name may lead there, and it needs no cells of its own.
        self.first_row_of: Block | None = None

    def __repr__(self) -> str:
        return f"<{self.name} {self.rows.size}×{self.cols.size}>"

    @property
    def any_head(self) -> str:
        """Its name with the head's number left open, as in `enc_1_attn_h*_scores`."""
        return self.address._replace(head=self.address.head and "*").name  # type: ignore[arg-type]

    @property
    def expr(self) -> Expr:
        return below(self.bands)

    @property
    def placeholder(self) -> float | str:
        """What its cells show while `waits_for` is 0."""
        return "" if self.caption.style == "text" else 0

    def value(self, *operands: Array) -> Array:
        if self._load is None:
            raise GraphError(f"{self.name} is used before it is computed")
        return self._load()

    def formula(self, window: Window) -> Fragment:
        place = window.places[self.name]
        if (len(window.rows), len(window.cols)) == self.shape:
            cells = self.name
        else:
            cells = place.address(window.rows, window.cols, window.sheet)
        if window.flipped == place.flipped or window.is_cell:
            return Fragment(cells)
        return Fragment(f"TRANSPOSE({cells})", array=True)

    def successor(
        self, address: Address, stage: Stage, kind: str, equation: str, style: Style = "number"
    ) -> "Block":
        """A new block of the same shape whose title names this one, such as a weight's update."""
        caption = Caption(kind, equation, style, {"of": self.name}, named_after=self)
        return Block(address, self.rows, self.cols, stage, caption)

    def tiles(self, places: Mapping[str, Place]) -> Iterator[Tile]:
        """The formulas of a result: as few as its primitives allow."""
        place = places[self.name]
        rows, cols = map(range, self.shape)
        expr = self.mistake or self.expr
        if ready := self.rows_wait_for or self.waits_for:
            expr = ARRAY_IF(ready, expr, self.placeholder)
        return _tiles(expr, Window(rows, cols, place.flipped, place.sheet, places))


def _tiles(expr: Expr, window: Window) -> Iterator[Tile]:
    try:
        formula = expr.formula(window)
    except Split as split:
        for piece in window.pieces(split):
            yield from _tiles(expr, piece)
    else:
        yield Tile(window.rows, window.cols, formula.text, formula.array or not window.is_cell)


def multiplications(expr: Expr) -> int:
    """How often two numbers are multiplied in the matrix products of an expression."""
    own = prod(expr.shape) * expr.operands[0].cols.size if isinstance(expr, MatMul) else 0
    return own + sum(map(multiplications, expr.operands))


def blocks_in(expr: Expr) -> list[Block]:
    """The blocks that an expression reads, in the order in which it names them."""
    seen = set()
    found = []
    waiting = [expr]
    while waiting:
        x = waiting.pop()
        if x not in seen:
            seen.add(x)
            if isinstance(x, Block):
                found.append(x)
            waiting += x.operands[::-1]
    return found


def viewed(expr: Expr) -> Block | None:
    """The block that the expression shows a part or the transpose of, if it does no more."""
    while isinstance(expr, Slice | Transpose):
        expr = expr.operands[0]
    return expr if isinstance(expr, Block) else None


@dataclass(frozen=True)
class GradientRule:
    """The gradient of several steps in one, as a textbook gives a softmax's or a norm's."""

    name: str
    x: Expr  # what the steps start from
    steps: tuple[Expr, ...]  # all but the last, which is the rule's key in `Graph.rules`
    flow: Callable[[Expr], Expr]  # from the last step's gradient to that of `x`


def softmax_rule(scores: Expr, steps: Sequence[Expr], probs: Expr) -> GradientRule:
    """The rule for a softmax of each row, which leads from `scores` through `steps` to `probs`."""
    return GradientRule("softmax", scores, tuple(steps), lambda g: probs * (g - row_sum(g * probs)))


class Graph:
    """Blocks in reading order. A block's bands may read only what was added before them."""

    def __init__(self) -> None:
        self.blocks: dict[str, Block] = {}
        self.order: list[tuple[Block, Expr]] = []  # every band, in an order that computes them
        self.rules: dict[Expr, GradientRule] = {}
        self._stages: dict[Stage, list[Block]] = {FRONT: []}

    def __getitem__(self, name: str) -> Block:
        return self.blocks[name]

    def __contains__(self, name: str) -> bool:
        return name in self.blocks

    @property
    def stages(self) -> dict[Stage, list[Block]]:
        """Each stage's blocks, in reading order: the sheets to explore with come last."""
        ordered = sorted(self._stages.items(), key=lambda item: item[0].stack == "explore")
        return {stage: blocks for stage, blocks in ordered if blocks or stage == FRONT}

    def reserve(self, stage: Stage) -> list[Block]:
        """Give a stage its place in the reading order, even before it has a block."""
        return self._stages.setdefault(stage, [])

    def add(self, block: Block, expr: Expr | None = None) -> Block:
        """Add a block, with the expression of its first rows if it is a result."""
        if block.name in self.blocks:
            raise GraphError(f"two blocks are named {block.name}")
        self.blocks[block.name] = block
        self.reserve(block.stage).append(block)
        if expr is not None:
            self.extend(block, expr)
        return block

    def extend(self, block: Block, band: Expr) -> Expr:
        """Give the block's next rows their expression, and return those rows."""
        start = sum([earlier.rows.size for earlier in block.bands])
        stop = start + band.rows.size
        if band.cols.size != block.cols.size or stop > block.rows.size:
            raise GraphError(f"{band.shape} does not fit below row {start} of {block!r}")
        block.bands.append(band)
        self.order.append((block, band))
        return block[start:stop]


def is_large(graph: Graph) -> bool:
    """Whether there are so many weights that the workbook's speed comes before small comforts."""
    return are_many(sum(prod(x.shape) for x in graph.blocks.values() if x.role == "weight"))
