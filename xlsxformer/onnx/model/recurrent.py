"""RNN, GRU and LSTM. Their blocks grow by a row for each step, which reads the row above."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from xlsxformer.graph.blocks import Block
from xlsxformer.graph.expr import Axis, Expr
from xlsxformer.graph.functions import TANH
from xlsxformer.onnx.contents import Cut
from xlsxformer.onnx.model.builder import Builder
from xlsxformer.onnx.model.cells import Layout
from xlsxformer.onnx.model.formulas import sigmoid
from xlsxformer.onnx.spec import Array


@dataclass
class Direction:
    """One pass over the sequence. Its blocks have their rows in the order of its own steps."""

    builder: Builder
    number: int
    times: range  # in that order
    batch: int
    size: int  # of the state
    r: Expr  # the weights on the state
    bias: Expr | None  # of that product
    blocks: dict[str, Block] = field(default_factory=dict)
    cuts: dict[str, Cut] = field(default_factory=dict)

    def step(self, part: str, equation: str, expr: Expr) -> Expr:
        """Add this step's rows to a block, and return them."""
        builder = self.builder
        if part in self.blocks:
            builder.count("formulas", 1)
            return builder.scope.graph.extend(self.blocks[part], expr)
        self.cuts[part] = self._cut(part, expr.cols.size)
        tensor = "result 0" if part == "state" else part
        rows = step_axis(self.times, self.batch)
        cols = Axis("feature", expr.cols.size)
        (block,) = builder.add(
            f"{part}back" if self.times.step < 0 else part,
            equation,
            [expr],
            tensor,
            [self.cuts[part]],
            kind=part,
            rows=rows,
            cols=cols,
        )
        self.blocks[part] = block
        return block[: self.batch]

    def _cut(self, part: str, width: int) -> Cut:
        """Every step inside is [time, direction, batch, width], as the result is by default."""
        node = self.builder.node
        shape = len(self.times), len(self.builder.operand(1)), self.batch, width
        places: Array = np.arange(np.prod(shape))
        if part == "state" and node.attributes.get("layout"):
            places = places.reshape(self.batch, *shape[:2], width).transpose(1, 2, 0, 3)
        else:
            places = places.reshape(shape)
        return Cut.of(places[:: self.times.step, self.number], 2)

    def columns(self, x: Expr, gate: int) -> Expr:
        """Those of one gate. The gates lie side by side, in ONNX's order."""
        return x[:, gate * self.size : (gate + 1) * self.size]

    def from_state(self, h: Expr, gate: int) -> Expr:
        """H·R + b, for one gate."""
        product = h @ self.columns(self.r, gate)
        return product + self.columns(self.bias, gate) if self.bias else product

    def gate(self, part: str, symbol: str, number: int, x: Expr, h: Expr) -> Expr:
        equation = f"{symbol}ₜ = σ(A_{symbol} + hₜ₋₁·R_{symbol} + b_{symbol})"
        total = self.columns(x, number) + self.from_state(h, number)
        return self.step(part, equation, sigmoid(total))


def step_axis(times: range, batch: int) -> Axis:
    """A row is "t3" for the third step, or "t3 · 2" for that of the batch's second sequence."""
    cases = [f" · {case + 1}" for case in range(batch)] if batch > 1 else [""]
    labels = (f"t{time + 1}{case}" for time in times for case in cases)
    return Axis("step", len(times) * batch, tuple(labels))


def _plain(run: Direction, x: Expr, h: Expr) -> tuple[Expr, ...]:
    return (run.step("state", "hₜ = tanh(Aₜ + hₜ₋₁·R + b)", TANH(x + run.from_state(h, 0))),)


def _gru(run: Direction, x: Expr, h: Expr) -> tuple[Expr, ...]:
    update = run.gate("update", "z", 0, x, h)
    reset = run.gate("reset", "r", 1, x, h)
    if run.builder.node.attributes["linear_before_reset"]:
        equation = "nₜ = tanh(A_n + rₜ ⊙ (hₜ₋₁·R_n + b_n))"
        remembered = reset * run.from_state(h, 2)
    else:
        equation = "nₜ = tanh(A_n + (rₜ ⊙ hₜ₋₁)·R_n + b_n)"
        remembered = run.from_state(reset * h, 2)
    candidate = run.step("candidate", equation, TANH(run.columns(x, 2) + remembered))
    mixed = (1 - update) * candidate + update * h
    return (run.step("state", "hₜ = (1 − zₜ) ⊙ nₜ + zₜ ⊙ hₜ₋₁", mixed),)


def _lstm(run: Direction, x: Expr, h: Expr, c: Expr) -> tuple[Expr, ...]:
    admit = run.gate("admit", "i", 0, x, h)
    emit = run.gate("emit", "o", 1, x, h)
    forget = run.gate("forget", "f", 2, x, h)
    total = run.columns(x, 3) + run.from_state(h, 3)
    candidate = run.step("candidate", "gₜ = tanh(A_g + hₜ₋₁·R_g + b_g)", TANH(total))
    c = run.step("cell", "cₜ = fₜ ⊙ cₜ₋₁ + iₜ ⊙ gₜ", forget * c + admit * candidate)
    return run.step("state", "hₜ = oₜ ⊙ tanh(cₜ)", emit * TANH(c)), c


def recurrence(builder: Builder) -> None:
    node = builder.node
    by_batch = node.attributes.get("layout", 0)
    shape = builder.shape(node.inputs[0])
    steps = shape[by_batch]
    batch = shape[1 - by_batch]
    directions, width, size = builder.shape(node.inputs[2])
    (x,) = builder.matrices(0, Layout((), (by_batch, 1 - by_batch), (2,)))
    by_direction = Layout((0,), (2,), (1,))
    ws = builder.matrices(1, by_direction)
    rs = builder.matrices(2, by_direction)
    carried = ["state", "cell"] if node.op == "LSTM" else ["state"]
    starts = [_start(builder, 5 + place, directions, batch, size) for place in range(len(carried))]

    runs = []
    for number in range(directions):
        is_back = number == 1 or node.attributes["direction"] == "reverse"
        biases: list[Expr | None] = [None, None]
        if node.operand(3):
            halves = builder.operand(3)[number].reshape(2, 1, -1)  # for the input and the state
            biases = [builder.cells.matrix(half) for half in halves]
        product = x @ ws[number]
        cut = Layout((1,), (0, 2), (3,)).cuts((steps, directions, batch, width))[number]
        (drive,) = builder.add(
            "inputsback" if is_back else "inputs",
            "A = X·W + b" if biases[0] else "A = X·W",
            [product + biases[0] if biases[0] else product],
            "inputs",
            [cut],
            kind="inputs",
            rows=step_axis(range(steps), batch),
        )
        times = range(steps)[:: -1 if is_back else 1]
        run = Direction(builder, number, times, batch, size, rs[number], biases[1])
        state = tuple(start[number] for start in starts)
        for time in times:
            rows = drive[time * batch : (time + 1) * batch]
            state = _STEPS[node.op](run, rows, *state)
        runs.append(run)

    states = [run.blocks["state"] for run in runs]
    builder.bind(node.outputs[0], states, [run.cuts["state"] for run in runs])
    for name, part in zip(node.outputs[1:], carried, strict=False):
        last = np.stack([builder.cells.ids_of(run.blocks[part])[-batch:] for run in runs])
        builder.tensors[name] = last.swapaxes(0, 1) if by_batch else last


def _start(builder: Builder, place: int, directions: int, batch: int, size: int) -> list[Expr]:
    """The state before the first step, for each direction."""
    if not builder.node.operand(place):
        return [builder.table(np.zeros((batch, size)))] * directions
    by_batch = builder.node.attributes.get("layout", 0)
    return builder.matrices(place, Layout((by_batch,), (1 - by_batch,), (2,)))


_STEPS: dict[str, Callable[..., tuple[Expr, ...]]] = {"RNN": _plain, "GRU": _gru, "LSTM": _lstm}
