"""Every use of the `formulas` package that goes beyond its public interface.

The package offers only whole functions, which check each element in Python, and a parser that
builds a graph for each formula. Either makes a workbook many times slower to calculate. So we take
the parser's tokens, and the parts that its functions are made of. `tests/engines/test_internals.py`
fails when a release moves any of this, and `setup.cfg` allows only the releases that pass.
"""

import builtins
import inspect
import re
import sys
from collections.abc import Callable
from functools import lru_cache
from importlib.util import find_spec, module_from_spec
from pkgutil import resolve_name
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from formulas import Parser, get_functions
from formulas.errors import BaseError
from formulas.functions import wrap_ufunc
from formulas.tokens.function import Function
from formulas.tokens.operand import Empty
from formulas.tokens.operator import Operator

from xlsxformer.xlsx.read import Values

_PLAIN_RESULT = inspect.signature(wrap_ufunc).parameters["return_func"].default
_STATISTICS = "formulas.functions.stat"


class Lacking(Exception):
    """The formula uses something that this engine does not have. Its argument names that."""


class Call(NamedTuple):
    name: str  # of a function or an operator
    arguments: tuple["Tree", ...]


# A number is a place in the formula's list of operands. None is an argument left out.
Tree = Call | int | None


@lru_cache(4096)
def parse(shape: str) -> Tree:
    """The tree of a formula whose operands were replaced by their numbers: `="0"*"1"`."""
    if special := re.search(r"\b(LET|LAMBDA|INDIRECT)\(", shape, re.IGNORECASE):
        raise Lacking(special[1].upper())
    try:
        tree: Tree = _Parser().ast(shape)[1].pop()
    except (BaseError, IndexError, ValueError):
        raise Lacking("the syntax") from None
    return tree


class _Builder(list[Tree]):
    """Takes the parser's tokens in postfix order, in place of the package's dispatcher."""

    def __init__(self, match: object) -> None:
        super().__init__()

    def append(self, token: Any) -> None:
        if not isinstance(token, Operator | Function):
            super().append(None if isinstance(token, Empty) else int(token.name))
            return
        name = re.sub(r"^(_XL\w+\.)+", "", token.name.upper())  # _xlfn., _xlfngnumeric.
        arguments = tuple(reversed([self.pop() for _ in range(token.get_n_args)]))
        if name == "U+" and "-" in token.source[: token.end_match]:
            # The parser cancels the signs of `--x`, which is there to make numbers of truths.
            name = "U-"
            arguments = (Call("U-", arguments),)
        super().append(Call(name, arguments))

    def finish(self) -> None:
        pass


class _Parser(Parser):  # type: ignore[misc]
    ast_builder = _Builder


class Parts:
    """One of the package's functions, taken apart.

    Most are a kernel, which does the arithmetic, inside the package's `wrap_ufunc`, which converts
    the arguments and turns exceptions into error values.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.kernel = inspect.unwrap(function)
        self._wrapper: dict[str, Any] = {}  # the variables of `wrap_ufunc`, if it is there
        layer: Any = function
        while inspect.isfunction(layer) and not self._wrapper:
            if "safe_eval" in layer.__code__.co_freevars:
                cells = (cell.cell_contents for cell in layer.__closure__ or ())
                self._wrapper = dict(zip(layer.__code__.co_freevars, cells, strict=True))
            layer = getattr(layer, "__wrapped__", None)

    @property
    def is_elementwise(self) -> bool:
        """Whether each argument is one value, so that arrays are taken element by element."""
        if not self._wrapper or "excluded" in self._wrapper["kw"]:
            return False
        return self._wrapper["return_func"] is _PLAIN_RESULT

    def on_values(self, *arguments: Any) -> Any:
        """The result of an elementwise function for single values, without making arrays."""
        return self._wrapper["safe_eval"](*self._wrapper["args_parser"](*arguments))

    def match_table(self, table: Values) -> tuple[Any, ...]:
        """For MATCH: what it works out about a table at every look-up."""
        return tuple(self._wrapper["args_parser"](0.0, table)[3:7])

    def match(self, key: Any, prepared_table: tuple[Any, ...], *match_type: Any) -> Any:
        """For MATCH: one look-up in the result of `match_table`."""
        wanted = [part.item() for part in self._wrapper["args_parser"](key, np.zeros(1))[:3]]
        return self._wrapper["safe_eval"](*wanted, *prepared_table, *match_type)


class Sealed:
    """Numbers that NumPy can read, but that the package's slow search for errors cannot walk."""

    def __init__(self, numbers: Values) -> None:
        self._numbers = numbers

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Values:
        return self._numbers


def function_table() -> Any:
    """The package's functions by name, with SciPy left to be imported by the first that uses it.

    MAX and AVERAGE share a module with the distributions, and SciPy's take a third of a small run.
    """
    if _STATISTICS not in sys.modules and (spec := find_spec(_STATISTICS)) and spec.loader:
        module = module_from_spec(spec)
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import_but_scipy}
        spec.loader.exec_module(module)
        sys.modules[_STATISTICS] = module
    return get_functions()


def _import_but_scipy(
    name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> Any:
    if name.startswith("scipy") and fromlist:
        return SimpleNamespace(**{part: _Deferred(f"{name}.{part}") for part in fromlist})
    return __import__(name, globals, locals, fromlist, level)


class _Deferred:
    """A module or a function, by its dotted name, that is imported when it is first used."""

    def __init__(self, name: str) -> None:
        self._load = lru_cache(lambda: resolve_name(name))

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._load(), attribute)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._load()(*arguments, **options)
