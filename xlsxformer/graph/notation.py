"""An expression as mathematics writes it. It is read off the same tree as the formula."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from xlsxformer.graph import expr as e
from xlsxformer.graph.blocks import Block, viewed
from xlsxformer.graph.expr import Array, Axis, Concat, Expr
from xlsxformer.graph.formula import COMPARISON, Fragment, Window
from xlsxformer.graph.lookups import Index, Lookup
from xlsxformer.graph.reductions import RangeCall, Total, row_sum

# What a piece of text is, as far as parentheses go.
SUM, ELEMENTWISE, MATRIX_PRODUCT, DERIVATIVE, ATOM = range(5)
_MOST_PARTS = 4  # of a longer sum or row of matrices, only the ends are written
_LONGEST = 120  # characters; the same holds for a row of longer text
_NAMES = {"SQRT": "√", "NORMSDIST": "Φ", "AVERAGE": "mean", "SUM": "Σⱼ", "VARP": "variance"}


class Named(Expr):
    """An expression that equations write as one symbol, or as a function such as "f({0})"."""

    def __init__(self, symbol: str, x: e.Operand, *arguments: Expr) -> None:
        x = e.as_expr(x)
        super().__init__(x.rows, x.cols, x, *arguments)
        self.symbol = symbol

    def value(self, *operands: Array) -> Array:
        return operands[0]

    def formula(self, window: Window) -> Fragment:
        return self.operands[0].formula(window)

    def gradient(self, grad: Expr, operand: int) -> Expr | None:
        return None if operand else grad  # the arguments are only there to be written


class Inlined(Expr):
    """A step that gets no cells, and stands inside the formula of the block that reads it."""

    def __init__(self, equation: str, x: Expr, rows: Axis, cols: Axis) -> None:
        super().__init__(rows, cols, x)
        self.equation = equation  # which its block would have had

    def value(self, *operands: Array) -> Array:
        return operands[0]

    def formula(self, window: Window) -> Fragment:
        return self.operands[0].formula(window)


def inline(equation: str, expr: Expr, rows: Axis | None, cols: Axis | None) -> Expr:
    """What stands for a block. A mere part or transpose of another block needs no equation."""
    if viewed(expr) or "=" not in equation:
        return expr
    return Inlined(equation, expr, rows or expr.rows, cols or expr.cols)


def with_inlined(equation: str, expr: Expr) -> str:
    """A block's equation, after those of the steps that are inlined in it."""
    return ",    ".join(filter(None, dict.fromkeys([*_equations(expr), equation])))


def _equations(expr: Expr) -> Iterator[str]:
    for operand in expr.operands:
        yield from _equations(operand)
    if isinstance(expr, Inlined):
        yield expr.equation


class Text(NamedTuple):
    """A part of an equation."""

    text: str
    kind: int = ATOM

    def within(self, *bare: int) -> str:
        """In parentheses, unless it is an atom or of one of these kinds."""
        return self.text if self.kind in (ATOM, *bare) else f"({self.text})"


def written(expr: Expr, name: Callable[[Block], Text]) -> Text:
    """The expression in mathematical notation. `name` gives each block its symbol."""

    def of(x: Expr) -> Text:
        return written(x, name)

    match expr:
        case Block():
            return name(expr)
        case Named():
            return Text(expr.symbol.format(*(of(x).text for x in expr.operands[1:])))
        case e.Literal(constant=float() | int() as number):
            return Text(f"{number:g}".replace("-", "−"), ATOM if number >= 0 else SUM)
        case e.Broadcast(operands=(x,)):
            return of(x)
        case e.Elementwise():
            return _elementwise(expr, of)
        case e.MatMul(operands=(left, right)):
            factors = of(left).within(MATRIX_PRODUCT, DERIVATIVE), of(right).within(DERIVATIVE)
            return Text(" · ".join(factors), MATRIX_PRODUCT)
        case e.Transpose(operands=(RangeCall(operands=(x,)) as sums,)) if sums.function is row_sum:
            return Text(f"Σᵢ({of(x.T).text})")
        case e.Transpose(operands=(x,)):
            return Text(f"{of(x).within()}ᵀ".removesuffix("ᵀᵀ"))
        case e.Slice(operands=(x,)):
            return Text(of(x).within() + _indices(expr.spans, x.shape))
        case e.Pad(operands=(x,)):
            return Text(f"({of(x).text} → {_indices(expr.spans, expr.shape)})")
        case Concat():
            return Text(f"[{joined(' ; ' if expr.down else ' | ', expr.operands, of)}]")
        case RangeCall(operands=(x,)):
            function = "Σ" if expr.function is Total else _function(expr.function.template)
            return Text(f"{function}({of(x).text})")
        case Lookup(operands=(table, ids)):
            return Text(f"{of(table).within()}[{of(ids).text}]")
    return Text(f"{type(expr).__name__.lower()}({joined(', ', expr.operands, of)})")


def joined(sign: str, parts: Sequence[Expr], of: Callable[[Expr], Text]) -> str:
    """The parts with a sign between them, or only the first and last of too many."""
    if len(parts) <= _MOST_PARTS:
        whole = sign.join(of(part).text for part in parts)
        if len(whole) <= _LONGEST or len(parts) <= 2:
            return whole
    return sign.join([of(parts[0]).text, "…", of(parts[-1]).text])


def added(terms: Sequence[str]) -> str:
    return " + ".join(terms).replace(" + −", " − ")


def _elementwise(expr: e.Elementwise, of: Callable[[Expr], Text]) -> Text:
    function = expr.function
    first, *rest = expr.operands
    if function is e.EQUAL and (ids := _one_hot(first, rest[0]) or _one_hot(rest[0], first)):
        is_down = ids.cols.size == 1 and ids.rows.size == expr.rows.size
        return Text(f"onehot({of(ids if is_down else ids.T).text}){'' if is_down else 'ᵀ'}")
    if function is e.ADD:
        terms = _terms(expr)
        if len(terms) > _MOST_PARTS:
            return Text(joined(" + ", terms, of), SUM)
        return Text(added([of(x).text for x in terms]), SUM)
    a = of(first)
    b = of(rest[0]) if rest else Text("")
    if function.binds == COMPARISON:
        sign = function.template.format(" ", " ").replace("<=", "≤").replace(">=", "≥")
        return Text(f"[{a.text}{sign}{b.text}]")
    match function:
        case e.SUBTRACT:
            return Text(f"{a.text} − {b.within(ELEMENTWISE, MATRIX_PRODUCT, DERIVATIVE)}", SUM)
        case e.NEGATE:
            return Text(f"−{a.within(ELEMENTWISE, MATRIX_PRODUCT, DERIVATIVE)}", SUM)
        case e.MULTIPLY if "1" in (a.text, b.text):
            return b if a.text == "1" else a
        case e.MULTIPLY if a == b:
            return Text(f"{a.within()}²")
        case e.MULTIPLY:
            if rest[0].shape == (1, 1) and first.shape != (1, 1):  # a number goes first
                a, b = b, a
            sign = "·" if (1, 1) in (first.shape, rest[0].shape) else "⊙"
            product = f"{a.within(ELEMENTWISE, DERIVATIVE)} {sign} {b.within(DERIVATIVE)}"
            return Text(product, ELEMENTWISE)
        case e.DIVIDE:
            return Text(f"{a.within(ELEMENTWISE, DERIVATIVE)} / {b.within()}", ELEMENTWISE)
    name = _function(function.template)
    if name == "√" and a.text.isdigit():
        return Text(name + a.text)
    return Text(f"{name}({joined(', ', expr.operands, of)})")


def _terms(expr: Expr) -> list[Expr]:
    is_sum = isinstance(expr, e.Elementwise) and expr.function is e.ADD
    return [term for x in expr.operands for term in _terms(x)] if is_sum else [expr]


def _one_hot(counting: Expr, ids: Expr) -> Expr | None:
    """The ids, if they are compared with 0, 1, 2, ..."""
    return ids if isinstance(counting, Index) or isinstance(counting.T, Index) else None


def _function(template: str) -> str:
    name = re.split(r"\W", template)[0]
    return _NAMES.get(name, name.lower())


def _indices(spans: tuple[range, range], shape: tuple[int, int]) -> str:
    """As in "[:, 5…8]". They count from 1."""

    def along(span: range, size: int) -> str:
        ends = dict.fromkeys([span.start + 1, span.stop])
        return ":" if len(span) == size else "…".join(map(str, ends))

    return f"[{', '.join(along(*both) for both in zip(spans, shape, strict=True) if both[1] > 1)}]"
