"""Expressions: anonymous trees of primitives, each a matrix with labelled axes.

A primitive knows four things: its axes, its NumPy value, its formula and its gradient. This
module has the arithmetic of Python's operators, and the primitives that change a matrix's shape.
"""

from __future__ import annotations

import copy
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from xlsxformer.graph.formula import (
    ATOM,
    COMPARISON,
    JOIN,
    PRODUCT,
    SUM,
    Fragment,
    GraphError,
    Split,
    Window,
    literal,
)


@dataclass(frozen=True)
class Axis:
    """What the rows or the columns of a matrix stand for."""

    name: str  # `axis.<name>` in the catalogue, such as "token" or "feature"
    size: int
    # The name of the one-row or one-column block that labels the entries, or the labels
    # themselves. Without any, the entries are numbered from `first`.
    labels: str | tuple[str, ...] | None = None
    real: str | None = None  # the name of a block that is 0 for padding and 1 elsewhere
    first: int = 1
    offset: int = 0  # where a part of an axis starts in its labels and numbers

    def part(self, span: range) -> Axis:
        offset = self.offset + span.start
        return Axis(self.name, len(span), self.labels, self.real, self.first, offset)


ONE = Axis("one", 1)


# The last two axes are rows and columns; any before them are a batch. Text has dtype `object`.
Array: TypeAlias = NDArray[Any]
Operand: TypeAlias = "Expr | float | str"


class Expr:  # not an ABC, which would slow down every isinstance
    """A matrix that is computed from its operands. Each primitive is a subclass."""

    def __init__(self, rows: Axis, cols: Axis, *operands: Expr) -> None:
        self.rows = rows
        self.cols = cols
        self.operands = operands
        self.shape = rows.size, cols.size

    @abstractmethod
    def value(self, *operands: Array) -> Array:
        """The NumPy value, from those of the operands."""

    @abstractmethod
    def formula(self, window: Window) -> Fragment:
        """One formula for the cells in the window. Raises `Split` if it takes several."""

    def gradient(self, grad: Expr, operand: int) -> Expr | None:
        """∂loss/∂operand from `grad`, which is ∂loss/∂self. None where nothing flows back.

        For an operand that was broadcast, it is that of each copy: the caller adds them up.
        """
        raise GraphError(f"{type(self).__name__} has no gradient rule")

    def with_operands(self, operands: Sequence[Expr]) -> Self:
        """The same primitive on other operands, which must have the same shapes."""
        changed = copy.copy(self)
        changed.operands = tuple(operands)
        return changed

    @property
    def T(self) -> Expr:
        return self.operands[0] if isinstance(self, Transpose) else Transpose(self)

    def __getitem__(self, key: int | slice | tuple[int | slice, int | slice]) -> Expr:
        """Rows, or rows and columns. An integer keeps its axis: `x[2]` is a matrix of one row."""
        rows, cols = key if isinstance(key, tuple) else (key, slice(None))
        part = Slice(self, _span(rows, self.rows.size), _span(cols, self.cols.size))
        return self if part.shape == self.shape else part

    def __matmul__(self, other: Expr) -> Expr:
        return MatMul(self, other)

    def __add__(self, other: Operand) -> Expr:
        return ADD(self, other)

    def __radd__(self, other: Operand) -> Expr:
        return ADD(other, self)

    def __sub__(self, other: Operand) -> Expr:
        return SUBTRACT(self, other)

    def __rsub__(self, other: Operand) -> Expr:
        return SUBTRACT(other, self)

    def __mul__(self, other: Operand) -> Expr:
        return MULTIPLY(self, other)

    def __rmul__(self, other: Operand) -> Expr:
        return MULTIPLY(other, self)

    def __truediv__(self, other: Operand) -> Expr:
        return DIVIDE(self, other)

    def __rtruediv__(self, other: Operand) -> Expr:
        return DIVIDE(other, self)

    def __neg__(self) -> Expr:
        return NEGATE(self)

    def __and__(self, other: Operand) -> Expr:
        return JOIN_TEXT(self, other)

    def __rand__(self, other: Operand) -> Expr:
        return JOIN_TEXT(other, self)

    # A comparison is TRUE or FALSE in a sheet: multiply it by 1, or use it in IF.
    def __lt__(self, other: Operand) -> Expr:
        return LESS(self, other)

    def __le__(self, other: Operand) -> Expr:
        return AT_MOST(self, other)

    def __gt__(self, other: Operand) -> Expr:
        return GREATER(self, other)

    def __ge__(self, other: Operand) -> Expr:
        return AT_LEAST(self, other)

    def equals(self, other: Operand) -> Expr:
        """A sheet's `=` ignores letter case, so compare texts with it only against ""."""
        return EQUAL(self, other)


def _span(key: int | slice, size: int) -> range:
    span = range(size)[key]
    return range(span, span + 1) if isinstance(span, int) else span


class Literal(Expr):
    """A number or a text, written into the formula."""

    def __init__(self, constant: float | str) -> None:
        super().__init__(ONE, ONE)
        self.constant = constant
        self._formula = literal(constant)
        self._value = np.array([[constant]], object if isinstance(constant, str) else float)

    def value(self, *operands: Array) -> Array:
        return self._value

    def formula(self, window: Window) -> Fragment:
        return self._formula


def as_expr(operand: Operand) -> Expr:
    return operand if isinstance(operand, Expr) else Literal(operand)


@dataclass(frozen=True)
class Function:
    """An operator or a sheet function that works on each element, with broadcasting."""

    template: str  # "EXP({0})", or "{0}+{1}" for an operator
    value: Callable[..., Array]
    # One rule for each operand: (grad, *operands) -> its gradient.
    gradients: tuple[Callable[..., Expr] | None, ...] = ()
    binds: int = ATOM  # an operator's precedence
    per_cell: bool = False  # true where some engine mishandles an array
    per_row: bool = False  # true where each row needs a formula of its own

    def __call__(self, *operands: Operand) -> Expr:
        given = [as_expr(operand) for operand in operands]
        whole = Elementwise(self, *given)
        # An operator repeats a row or a column anyway, so a Broadcast moves to the outside.
        bare = [x.operands[0] if isinstance(x, Broadcast) else x for x in given]
        if bare == given:
            return whole
        return broadcast(Elementwise(self, *bare), whole.rows, whole.cols)


def _common_axis(axes: Sequence[Axis]) -> Axis:
    """The axis that these broadcast to. Of equally long ones, the first that has a meaning."""
    longest = axes[0]
    for axis in axes[1:]:
        if longest.size == 1 and (axis.size > 1 or longest == ONE):
            longest = axis
        elif axis.size not in (1, longest.size):
            raise GraphError(f"axes of sizes {[axis.size for axis in axes]} do not broadcast")
    return longest


class Elementwise(Expr):
    """A `Function` applied to its operands."""

    def __init__(self, function: Function, *operands: Expr) -> None:
        rows = _common_axis([x.rows for x in operands])
        cols = _common_axis([x.cols for x in operands])
        super().__init__(rows, cols, *operands)
        self.function = function

    def value(self, *operands: Array) -> Array:
        return self.function.value(*operands)

    def formula(self, window: Window) -> Fragment:
        function = self.function
        if function.per_cell:
            window.need_one_cell()
        if function.per_row:
            window.need_one_row()
        parts = [x.formula(window.broadcast_from(x.shape)) for x in self.operands]
        texts = [part.text for part in parts]
        if function.binds != ATOM:  # operators group to the left
            texts = [part.inside(function.binds + 1) for part in parts]
            texts[:-1] = [part.inside(function.binds) for part in parts[:-1]]
        array = not window.is_cell or any(part.array for part in parts)
        return Fragment(function.template.format(*texts), function.binds, array)

    def gradient(self, grad: Expr, operand: int) -> Expr | None:
        if not self.function.gradients:
            raise GraphError(f"{self.function.template} has no gradient rule")
        rule = self.function.gradients[operand]
        return rule(grad, *self.operands) if rule else None


def _comparison(symbol: str, compare: Callable[[Array, Array], Array]) -> Function:
    return Function(
        f"{{0}}{symbol}{{1}}", lambda a, b: compare(a, b) * 1.0, (None, None), COMPARISON
    )


def as_text(value: object) -> str:
    """A cell's value as `&` writes it."""
    return value if isinstance(value, str) else f"{value:.15G}"


ADD = Function("{0}+{1}", np.add, (lambda g, a, b: g, lambda g, a, b: g), SUM)
SUBTRACT = Function("{0}-{1}", np.subtract, (lambda g, a, b: g, lambda g, a, b: -g), SUM)
NEGATE = Function("-{0}", np.negative, (lambda g, a: -g,), SUM)
MULTIPLY = Function("{0}*{1}", np.multiply, (lambda g, a, b: g * b, lambda g, a, b: g * a), PRODUCT)
DIVIDE = Function(
    "{0}/{1}", np.divide, (lambda g, a, b: g / b, lambda g, a, b: -(g * a / (b * b))), PRODUCT
)
JOIN_TEXT = Function("{0}&{1}", np.frompyfunc(lambda a, b: as_text(a) + as_text(b), 2, 1), (), JOIN)
LESS = _comparison("<", np.less)
AT_MOST = _comparison("<=", np.less_equal)
GREATER = _comparison(">", np.greater)
AT_LEAST = _comparison(">=", np.greater_equal)
EQUAL = _comparison("=", lambda a, b: a == b)


class MatMul(Expr):
    """The matrix product."""

    def __init__(self, left: Expr, right: Expr) -> None:
        if left.cols.size != right.rows.size:
            raise GraphError(f"cannot multiply {left.shape} by {right.shape}")
        super().__init__(left.rows, right.cols, left, right)

    def value(self, *operands: Array) -> Array:
        return np.asarray(operands[0] @ operands[1])

    def formula(self, window: Window) -> Fragment:
        left, right = self.operands
        inner = range(left.cols.size)
        factors = [(left, window.over(cols=inner)), (right, window.over(rows=inner))]
        if window.flipped:  # (A·B)ᵀ = Bᵀ·Aᵀ
            factors.reverse()
        written = []
        for (factor, part), outer_is_down in zip(factors, (True, False), strict=True):
            try:
                written.append(factor.formula(part))
            except Split as split:
                if split.down != outer_is_down:
                    raise GraphError("a factor takes several formulas: make it a block") from None
                raise
        first, second = written
        if len(inner) == 1:  # a column times a row, which needs no MMULT of single cells
            return Fragment(f"{first.inside(PRODUCT)}*{second.inside(ATOM)}", PRODUCT, array=True)
        return Fragment(f"MMULT({first.text},{second.text})", array=True)

    def gradient(self, grad: Expr, operand: int) -> Expr:
        left, right = self.operands
        return grad @ right.T if operand == 0 else left.T @ grad


class Transpose(Expr):
    """Written by flipping the window, so that TRANSPOSE lands on the blocks that need it."""

    def __init__(self, x: Expr) -> None:
        super().__init__(x.cols, x.rows, x)

    def value(self, *operands: Array) -> Array:
        return operands[0].swapaxes(-1, -2)

    def formula(self, window: Window) -> Fragment:
        return self.operands[0].formula(window.transposed())

    def gradient(self, grad: Expr, operand: int) -> Expr:
        return grad.T


class Slice(Expr):
    """A rectangular part of a matrix."""

    def __init__(self, x: Expr, rows: range, cols: range) -> None:
        super().__init__(x.rows.part(rows), x.cols.part(cols), x)
        self.spans = rows, cols

    def value(self, *operands: Array) -> Array:
        rows, cols = self.spans
        return operands[0][..., rows.start : rows.stop, cols.start : cols.stop]

    def formula(self, window: Window) -> Fragment:
        rows, cols = self.spans
        return self.operands[0].formula(window.moved(rows.start, cols.start))

    def gradient(self, grad: Expr, operand: int) -> Expr:
        return Pad(grad, self.operands[0], self.spans)


class Pad(Expr):
    """The gradient of a slice: `x` in its place, and zeros around it.

    `add_all` fits such terms together, so that the zeros are seldom written.
    """

    def __init__(self, x: Expr, whole: Expr, spans: tuple[range, range]) -> None:
        super().__init__(whole.rows, whole.cols, x)
        self.spans = spans

    def value(self, *operands: Array) -> Array:
        rows, cols = self.spans
        x = operands[0]
        whole = np.zeros(x.shape[:-2] + self.shape, x.dtype)
        whole[..., rows.start : rows.stop, cols.start : cols.stop] = x
        return whole

    def formula(self, window: Window) -> Fragment:
        rows, cols = self.spans
        window.split_at(rows=(rows.start, rows.stop), cols=(cols.start, cols.stop))
        if window.rows.start in rows and window.cols.start in cols:
            return self.operands[0].formula(window.moved(-rows.start, -cols.start))
        return literal(0)


class Broadcast(Expr):
    """A number, a row or a column, repeated to fill a matrix."""

    def value(self, *operands: Array) -> Array:
        return np.broadcast_to(operands[0], operands[0].shape[:-2] + self.shape)

    def formula(self, window: Window) -> Fragment:
        x = self.operands[0]
        if x.rows.size == 1:
            window.need_one_row()
        if x.cols.size == 1:
            window.transposed().need_one_row()
        return x.formula(window.broadcast_from(x.shape))

    def gradient(self, grad: Expr, operand: int) -> Expr:
        return grad


def broadcast(x: Expr, rows: Axis, cols: Axis) -> Expr:
    return x if x.shape == (rows.size, cols.size) else Broadcast(rows, cols, x)


class Concat(Expr):
    """Matrices side by side, or (`down`) one below the other."""

    def __init__(self, parts: Sequence[Expr], down: bool) -> None:
        along = [x.rows if down else x.cols for x in parts]
        across = [x.cols if down else x.rows for x in parts]
        if len({axis.size for axis in across}) != 1:
            raise GraphError(f"cannot join {[x.shape for x in parts]}")
        self.down = down
        self.edges = [0, *accumulate(axis.size for axis in along)]
        joined = Axis(along[0].name, self.edges[-1])
        rows, cols = (joined, across[0]) if down else (across[0], joined)
        super().__init__(rows, cols, *parts)

    def value(self, *operands: Array) -> Array:
        batch = np.broadcast_shapes(*(x.shape[:-2] for x in operands))
        parts = [np.broadcast_to(x, batch + x.shape[-2:]) for x in operands]
        return np.concatenate(parts, axis=-2 if self.down else -1)

    def formula(self, window: Window) -> Fragment:
        if self.down:
            window.split_at(rows=self.edges)
            part = bisect_right(self.edges, window.rows.start) - 1
            return self.operands[part].formula(window.moved(-self.edges[part], 0))
        window.split_at(cols=self.edges)
        part = bisect_right(self.edges, window.cols.start) - 1
        return self.operands[part].formula(window.moved(0, -self.edges[part]))

    def gradient(self, grad: Expr, operand: int) -> Expr:
        span = slice(*self.edges[operand : operand + 2])
        return grad[span] if self.down else grad[:, span]


def beside(parts: Sequence[Expr]) -> Expr:
    return Concat(parts, down=False) if len(parts) > 1 else parts[0]


def below(parts: Sequence[Expr]) -> Expr:
    return Concat(parts, down=True) if len(parts) > 1 else parts[0]


def add_all(terms: Sequence[Expr]) -> Expr:
    """The sum of the terms. Padded terms that fill a matrix are joined instead of added."""
    pads = [term for term in terms if isinstance(term, Pad)]
    pads.sort(key=lambda pad: (pad.spans[0].start, pad.spans[1].start))
    for axis, join in enumerate((below, beside)):
        covered = [index for pad in pads for index in pad.spans[axis]]
        spans_across = all(len(p.spans[1 - axis]) == p.shape[1 - axis] for p in pads)
        if pads and spans_across and covered == list(range(pads[0].shape[axis])):
            others = [term for term in terms if not isinstance(term, Pad)]
            terms = [*others, join([pad.operands[0] for pad in pads])]
            break
    return sum(terms[1:], terms[0])
