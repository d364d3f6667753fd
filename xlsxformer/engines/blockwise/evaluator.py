"""Calculate formulas in the order of the cells that they read."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from xlsxformer.engines.blockwise.program import Compiler, Context, Program, Step
from xlsxformer.engines.blockwise.syntax import Lacking, parse, shape_of
from xlsxformer.engines.blockwise.values import (
    BLANK,
    ERRORS,
    Reference,
    compact,
    fitted,
    from_sheet,
    to_sheet,
)
from xlsxformer.engines.results import Blocks, Circular, Unsupported
from xlsxformer.errors import XlsxformerError
from xlsxformer.workbook.read import Area, CellError, Values, Workbook, limits
from xlsxformer.workbook.read.book import progress_bar
from xlsxformer.workbook.read.formula import Formula


class _Task(NamedTuple):
    """A formula, ready to run."""

    run: Step
    operands: list[Any]
    reads: list[Area]


class Evaluator:
    """A workbook's formulas, parsed once for any number of runs.

    `functions` replaces or adds functions by name, as in `{"LEN": count_utf16_units}`. Each takes
    single values (float, str or bool), and is applied to arrays element by element.
    """

    def __init__(self, book: Workbook, functions: Mapping[str, Callable[..., Any]] = {}) -> None:
        book.load()
        self.book = book
        self._compiler = Compiler(functions, book.range_limit)
        self._programs: dict[tuple[str, bool], Program] = {}
        self._operands: dict[tuple[str, str], Any] = {}
        self._tasks: dict[Area, _Task] = {}
        self._formulas: dict[Area, list[Formula]] = {}
        self._constants: dict[Area, Values] = {}

    def run(self, given: Mapping[str, object] = {}, progress: bool = False) -> Blocks:
        """The blocks, with the `given` values in place of what those blocks hold.

        A block is calculated when it is asked for, from only the formulas that it needs.
        With `progress`, all are calculated at once, under a progress bar.
        """
        book = self.book
        run = _Run(self, [(book.area(name), value) for name, value in given.items()])
        if progress:
            needed = {f.area: f for a in book.areas.values() for f in book.formulas_in(a)}
            with progress_bar("Calculating", len(needed), " formulas", True) as bar:
                for formula in needed.values():
                    run.settle([formula])
                    bar.update(min(len(run.results), len(needed)) - bar.n)
        return Blocks(book, lambda name: run.block(book.bounded(book.areas[name])))

    def formulas_in(self, area: Area) -> list[Formula]:
        if area not in self._formulas:
            self._formulas[area] = self.book.formulas_in(area)
        return self._formulas[area]

    def constants(self, area: Area) -> Values:
        if area not in self._constants:
            self._constants[area] = from_sheet(self.book.cells(area.sheet).read(area, BLANK))
        return self._constants[area]

    def task(self, formula: Formula) -> _Task:
        if formula.area not in self._tasks:
            shape, found = shape_of(formula.text)
            if (key := (shape, formula.array)) not in self._programs:
                self._programs[key] = self._compiler.compile(parse(shape), formula.array)
            program = self._programs[key]
            operands = [self._operand(match, formula.area.sheet) for match in found]
            reads = [operands[i] for i in program.reads if type(operands[i]) is Area]
            self._tasks[formula.area] = _Task(program.run, operands, list(dict.fromkeys(reads)))
        return self._tasks[formula.area]

    def _operand(self, match: re.Match[str], sheet: str) -> Any:
        if (key := (sheet, match[0])) not in self._operands:
            kind = match.lastgroup or ""
            self._operands[key] = self._resolve(kind, match[kind], sheet)
        return self._operands[key]

    def _resolve(self, kind: str, text: str, sheet: str) -> Any:
        """An operand's area, or its constant value."""
        if kind == "number":
            return float(text)
        if kind == "text":
            return text[1:-1].replace('""', '"')
        if kind == "truth":
            return text.upper() == "TRUE"
        if kind == "error":
            return ERRORS.get(text, ERRORS["#VALUE!"])
        if kind == "name":
            return self._named(text, sheet)
        area = self.book.find(text, sheet)
        if area and kind == "spill":
            area = next((f.area for f in self.formulas_in(area) if f.area.at(0, 0) == area), None)
        return self.book.bounded(area) if area else ERRORS["#REF!"]

    def _named(self, text: str, sheet: str) -> Any:
        scope, _, name = text.rpartition("!")
        home = self.book.find(f"{scope}!A1", sheet)
        definition = self.book.definition(name, home.sheet if home else sheet)
        if definition is None:
            return ERRORS["#NAME?"]
        shape, found = shape_of(definition)
        kind = found[0].lastgroup if shape == '"0"' else None
        # A name without dollar signs means other cells in each place where it is used.
        if kind is None or kind == "name" or (kind == "cells" and "$" not in definition):
            raise Lacking(f"names that stand for formulas, like {name}")
        return self._operand(found[0], sheet)


class _Stopped(Exception):
    """A formula reads a cell that could not be calculated. The argument says why not."""


class _Run:
    """The results for one set of given values. No error handler in a formula can hide a failure."""

    def __init__(self, evaluator: Evaluator, given: Iterable[tuple[Area, object]]) -> None:
        self._evaluator = evaluator
        self._given: dict[str, list[tuple[Area, object]]] = defaultdict(list)
        for area, value in given:
            self._given[area.sheet].append((area, value))
        self.results: dict[Area, Values] = {}  # by the cells of the formula
        self._failures: dict[Area, CellError] = {}
        self._waiting: set[Area] = set()
        self._references: dict[Area, Reference] = {}
        self._room = limits.RANGES_HELD * evaluator.book.range_limit  # in cells

    def block(self, area: Area) -> Values:
        formulas = self._formulas_in(area)
        if not formulas and not self._given_in(area):
            return self._evaluator.book.read(area)
        self.settle(formulas)
        return to_sheet(self._assemble(area, formulas))

    def settle(self, formulas: list[Formula]) -> None:
        """Calculate formulas, depth first. A chain can be far longer than Python's stack."""
        stack = [(formula, False) for formula in reversed(formulas)]
        with np.errstate(all="ignore"):
            while stack:
                formula, ready = stack.pop()
                cells = formula.area
                if cells in self.results:
                    continue
                try:
                    if ready:
                        self._calculate(formula)
                    elif cells in self._waiting:
                        raise _Stopped(Circular("#REF!", cells.address()))
                    else:
                        self._waiting.add(cells)
                        stack.append((formula, True))
                        stack += [(needed, False) for needed in self._needs(formula)]
                except Lacking as lack:
                    self._fail(cells, Unsupported("#NAME?", str(lack), cells.address()))
                except RecursionError:
                    self._fail(cells, Unsupported("#NAME?", "such deep nesting", cells.address()))
                except MemoryError:
                    raise self._too_large(cells) from None
                except _Stopped as stop:
                    self._fail(cells, stop.args[0])

    def _needs(self, formula: Formula) -> list[Formula]:
        unread = (a for a in self._evaluator.task(formula).reads if a not in self._references)
        return [f for a in unread for f in self._formulas_in(a) if f.area not in self.results]

    def _calculate(self, formula: Formula) -> None:
        task = self._evaluator.task(formula)
        self._hold(formula.area)
        value = task.run(Context(formula.area, task.operands, self._refer))
        self.results[formula.area] = fitted(value, formula.area.shape)

    def _hold(self, area: Area) -> None:
        self._room -= area.size
        if self._room < 0:
            raise self._too_large(area)

    def _too_large(self, area: Area) -> XlsxformerError:
        return XlsxformerError(
            f"{self._evaluator.book.path}: calculating {area} takes more cells than the limit "
            "for a file of this size. Use smaller ranges."
        )

    def _fail(self, cells: Area, failure: CellError) -> None:
        self._failures[cells] = failure
        self.results[cells] = np.broadcast_to(np.array(failure, object), cells.shape)

    def _refer(self, area: Area) -> Reference:
        if area not in self._references:
            formulas = self._formulas_in(self._evaluator.book.bounded(area))
            if unsettled := [f for f in formulas if f.area not in self.results]:
                self.settle(
                    unsettled
                )  # in a range that was itself calculated, as by INDEX():INDEX()
            for formula in formulas if self._failures else ():
                if formula.area in self._failures:
                    raise _Stopped(self._failures[formula.area])
            self._references[area] = Reference(area, self._assemble(area, formulas))
        return self._references[area]

    def _given_in(self, area: Area) -> list[tuple[Area, object]]:
        return [entry for entry in self._given.get(area.sheet, ()) if entry[0].overlap(area)]

    def _formulas_in(self, area: Area) -> list[Formula]:
        """The formulas whose results show in an area, and are not hidden by given values."""
        formulas = self._evaluator.formulas_in(area)
        for cover, _ in self._given_in(area):
            formulas = [
                f for f in formulas if (p := f.area.overlap(area)) and p.overlap(cover) != p
            ]
        return formulas

    def _assemble(self, area: Area, formulas: list[Formula]) -> Values:
        """An area's values: its constants, under its formulas' results, under what was given."""
        layers = [(formula.area, self.results[formula.area]) for formula in formulas]
        covered = sum(part.size for cells, _ in layers if (part := cells.overlap(area)))
        layers += [(cells, _as_given(value, cells)) for cells, value in self._given_in(area)]
        if layers and layers[-1][0].overlap(area) == area:
            return compact(layers[-1][1][area.within(layers[-1][0])])
        self._hold(area)
        if covered < area.size:
            if not layers:
                return self._evaluator.constants(area)
            layers.insert(0, (area, self._evaluator.constants(area)))
        numeric = all(values.dtype == float for _, values in layers)
        assembled = np.zeros(area.shape, float if numeric else object)
        for cells, values in layers:
            if part := cells.overlap(area):
                assembled[part.within(area)] = values[part.within(cells)]
        return compact(assembled)


def _as_given(value: object, area: Area) -> Values:
    numeric = isinstance(value, np.ndarray) and value.dtype.kind in "fiu"
    values = np.asarray(value, float if numeric else object)
    values = values.reshape(area.shape) if values.ndim == 1 else np.broadcast_to(values, area.shape)
    return from_sheet(compact(values))
