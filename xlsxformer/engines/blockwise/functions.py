"""The functions of the `formulas` package, called by the shortest way that gives their result.

The package wraps each function's arithmetic, its kernel, in layers that check every element in
Python. A float64 array cannot hold an error, a text or a blank, so it goes straight to the kernel.
Anything unusual takes the whole way.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import numpy as np
from formulas.errors import BaseError
from formulas.functions import Array, wrap_ufunc
from formulas.functions.operators import OPERATORS

from xlsxformer.engines.blockwise.internals import Parts, Sealed, function_table
from xlsxformer.engines.blockwise.values import BLANK, ERRORS, Value, compact, tidy
from xlsxformer.xlsx.read import Values, limits

_ARITHMETIC = {"+", "-", "*", "/", "^", "U-", "POWER", "MOD", "INT", "ABS", "SQRT", "EXP", "LN"}
_ARITHMETIC |= {"TANH", "SIN", "COS"}
_COMPARISONS = {"=", "<>", "<", "<=", ">", ">="}
_TABLES_KEPT = 16


class Builtin:
    """A function or operator. `largest` is the most cells that its result may have."""

    def __init__(self, name: str, function: Callable[..., Any], largest: int) -> None:
        self.name = name
        self._whole = function
        self._largest = largest
        self._parts = Parts(function)
        self.elementwise = self._parts.is_elementwise
        self._kernel = self._parts.kernel
        self._numeric = self.elementwise and name in _ARITHMETIC | _COMPARISONS
        self._on_one = lru_cache(4096, typed=True)(self._checked)  # padding repeats itself

    def __call__(self, *arguments: Value) -> Value:
        shapes = [argument.shape for argument in arguments if isinstance(argument, np.ndarray)]
        if len(shapes) > 1 and self._size(shapes) > self._largest:
            raise MemoryError
        if self._numeric and (result := self._on_numbers(arguments)) is not None:
            return result
        if self.elementwise and not shapes:
            return self._on_one(*arguments)
        try:
            if self.elementwise:
                return self._on_each(arguments, np.broadcast_shapes(*shapes))
            return tidy(self._whole(*map(self._boxed, arguments)))
        except (BaseError, ArithmeticError, ValueError, TypeError) as error:
            return _error_value(error)

    def _checked(self, *arguments: Value) -> Value:
        try:
            return tidy(self._parts.on_values(*arguments))
        except Exception as error:  # kernels raise whatever they meet, and the package catches all
            return _error_value(error)

    def _on_each(self, arguments: tuple[Value, ...], shape: tuple[int, ...]) -> Values:
        """An element that fails spoils only itself. In the package, some spoil the whole array."""
        size = math.prod(shape)
        elements = (
            np.broadcast_to(a, shape).ravel().tolist() if isinstance(a, np.ndarray) else [a] * size
            for a in arguments
        )
        return compact(np.fromiter(map(self._on_one, *elements), object, size).reshape(shape))

    def _size(self, shapes: list[tuple[int, ...]]) -> int:
        """How many cells the result has. A column and a row make a table."""
        return math.prod(map(max, zip(*shapes, strict=True))) if self.elementwise else 1

    def _boxed(self, argument: Value) -> Any:
        return argument.astype(object).view(Array) if isinstance(argument, np.ndarray) else argument

    def _on_numbers(self, arguments: tuple[Value, ...]) -> Value | None:
        """The kernel's result, if all arguments are numbers and it has no error value to give."""
        if all(type(argument) is float for argument in arguments):
            with suppress(ArithmeticError, ValueError, TypeError):
                result = self._kernel(*arguments)
                if type(result) is bool or (type(result) is float and result - result == 0):
                    return result
            return None
        # Arithmetic takes a truth as 0 or 1, but a comparison ranks it above every number.
        kinds = "f" if self.name in _COMPARISONS else "fb"
        if not all(
            a.dtype.kind in kinds if isinstance(a, np.ndarray) else type(a) is float
            for a in arguments
        ):
            return None
        numbers = [np.asarray(argument, float) for argument in arguments]
        with suppress(ArithmeticError, ValueError, TypeError):
            try:
                result = self._kernel(*numbers)
            except (ValueError, TypeError):  # it has an `if`, and must see one element at a time
                result = np.frompyfunc(self._kernel, len(numbers), 1)(*numbers).astype(float)
            if isinstance(result, np.ndarray) and np.isfinite(result).all():
                return result
        return None


class _OnMatrices(Builtin):
    """A function that reads its ranges through NumPy alone."""

    def _boxed(self, argument: Value) -> Any:
        if isinstance(argument, np.ndarray) and argument.dtype == float:
            return Sealed(argument)
        return super()._boxed(argument)


class _Product(_OnMatrices):
    """MMULT. Left to itself the package would multiply truths, and let overflow through."""

    def __call__(self, *arguments: Value) -> Value:
        matrices = [a if isinstance(a, np.ndarray) else np.array([[a]], object) for a in arguments]
        if any(matrix.dtype == bool for matrix in matrices):
            return ERRORS["#VALUE!"]
        result = super().__call__(*matrices)
        overflows = not isinstance(result, str) and not np.isfinite(result).all()
        return ERRORS["#NUM!"] if overflows else result

    def _size(self, shapes: list[tuple[int, ...]]) -> int:
        return shapes[0][0] * shapes[1][1]


class _Match(Builtin):
    """MATCH, with each table prepared by the package once and not at every look-up."""

    def __init__(self, name: str, function: Callable[..., Any], largest: int) -> None:
        super().__init__(name, function, largest)
        self._tables: dict[int, tuple[Values, tuple[Any, ...]]] = {}

    def __call__(self, *arguments: Value) -> Value:
        arrays = [isinstance(argument, np.ndarray) for argument in arguments]
        if arrays not in ([False, True], [False, True, False]):
            return super().__call__(*arguments)
        key, table, *match_type = arguments
        entry = self._tables.pop(id(table), None) or (table, self._parts.match_table(table))
        self._tables[id(table)] = entry  # holding the table keeps its id its own
        if len(self._tables) > _TABLES_KEPT:
            del self._tables[next(iter(self._tables))]  # the one that was used longest ago
        return tidy(self._parts.match(key, entry[1], *match_type))


class _Repeat(Builtin):
    """REPT. The package would make a text of any length."""

    def __call__(self, *arguments: Value) -> Value:
        texts, counts = (np.ravel(np.array(a, object)) for a in (*arguments, 0.0, 0.0)[:2])
        longest = max(len(text) if isinstance(text, str) else 1 for text in texts)
        with suppress(ValueError):
            if longest * max(float(c) for c in counts if c is not BLANK) > limits.TEXT_LENGTH:
                return ERRORS["#VALUE!"]
        return super().__call__(*arguments)


class _Join(Builtin):
    """`&`. The package would write a number with 17 digits, and applications write 15."""

    def _checked(self, *arguments: Value) -> Value:
        return super()._checked(*(f"{a + 0.0:.15G}" if type(a) is float else a for a in arguments))


_KINDS: dict[str, type[Builtin]] = {"MMULT": _Product, "MATCH": _Match, "REPT": _Repeat, "&": _Join}
_KINDS |= dict.fromkeys(["TRANSPOSE", "SUM", "SUMSQ"], _OnMatrices)
# One small number can make these fill the memory.
_UNBOUNDED = {"SEQUENCE", "RANDARRAY", "MUNIT", "EXPAND", "MAKEARRAY", "WRAPROWS", "WRAPCOLS"}
_ON_RANGE_OBJECTS = {",", " ", "AREAS", "ISREF"}


def find_function(name: str, kernel: Callable[..., Any] | None, largest: int) -> Builtin | None:
    """The package's function or operator, unless it has none or that needs a whole ExcelModel.

    A `kernel` takes its place, made to take arrays and to pass errors on as the package's do.
    """
    if kernel:
        return Builtin("", wrap_ufunc(partial(kernel), input_parser=lambda *a: a), largest)
    table = OPERATORS if name in OPERATORS else function_table()
    entry = next((table[key] for key in (name, f"_XLFN.{name}") if key in table), None)
    if isinstance(entry, dict):
        entry = None if "extra_inputs" in entry else entry["function"]
    if not callable(entry) or name in _UNBOUNDED | _ON_RANGE_OBJECTS:
        return None
    return _KINDS.get(name, Builtin)(name, entry, largest)


def _error_value(error: Exception) -> Value:
    return getattr(error, "err", ERRORS["#VALUE!"])


def load_functions() -> None:
    """Import now what the first formula would. That takes longer than marking a small file."""
    function_table()
