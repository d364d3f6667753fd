"""Judging the blocks of one returned file, each on its own."""

import numpy as np

from xlsxformer.engines import Unsupported
from xlsxformer.errors import XlsxformerError
from xlsxformer.reference.record import UnusableError
from xlsxformer.spec.keys import EXERCISE_TOLERANCE
from xlsxformer.verify import failures
from xlsxformer.verify.agreement import first
from xlsxformer.verify.expectation import as_numbers
from xlsxformer.verify.marking.marks import Mark, Verdict
from xlsxformer.verify.marking.sources import Sources
from xlsxformer.verify.marking.trials import make_trials
from xlsxformer.workbook.read import Book


class Marker:
    def __init__(self, book: Book) -> None:
        self.book = book
        try:
            self.trials = make_trials(book)
        except UnusableError as error:
            raise XlsxformerError(
                f"{book.path}: {failures.unusable(book, error).message}"
            ) from None

    def marks(self) -> tuple[Mark, ...]:
        return tuple(
            self._damage(name) or self._gaps(name) or self._by_trial(name)
            for name in self.book.spec.exercise
        )

    def _damage(self, name: str) -> Mark | None:
        if name not in self.book.areas:
            return Mark(name, "damaged", failures.missing(self.book, name).message)
        shape = self.trials[0].shape(name)
        if self.book.areas[name].shape != shape:
            problem = "should be {}×{}".format(*shape)
            return Mark(name, "damaged", failures.misshapen(self.book, name, problem).message)
        return None

    def _gaps(self, name: str) -> Mark | None:
        """Cells that are empty, or that compute nothing."""
        book, area = self.book, self.book.areas[name]
        constant = ~book.has_formula(name)
        empty = constant & (book.stored(name).astype(object) == "")
        if empty.all():
            return Mark(name, "blank")
        if cell := first(constant & ~empty):
            return self._mark(name, "typed", "a value is typed where a formula belongs", cell)
        if cell := first(empty):
            reason = f"{empty.sum()} of its {empty.size} cells are empty"
            return self._mark(name, "blank", reason, cell)
        sources = Sources(book, name)
        for formula in book.formulas_in(area):
            if (part := formula.area.overlap(area)) and sources.are_all_typed(formula):
                cell = part.row - area.row, part.col - area.col
                return self._mark(name, "typed", "the formula reads no other block", cell)
        return None

    def _by_trial(self, name: str) -> Mark:
        mark = Mark(name, "right")
        for trial in self.trials:
            expected, actual = trial.expected(name), trial.actual(name)
            lacking = np.vectorize(lambda cell: isinstance(cell, Unsupported))(actual)
            slack = EXERCISE_TOLERANCE * (1 + np.abs(expected))
            if cell := first(~lacking & ~(np.abs(as_numbers(actual) - expected) <= slack)):
                reason = f"it gives {_shown(actual[cell])} where {expected[cell]:.7g} is right"
                if trial is not self.trials[0]:
                    reason = "it is right as set, but not for other weights or another text"
                return self._mark(name, "wrong", reason, cell)
            if cell := first(lacking):
                mark = self._mark(name, "unsupported", str(actual[cell]), cell)
        return mark

    def _mark(self, name: str, verdict: Verdict, reason: str, cell: tuple[int, int]) -> Mark:
        address = self.book.areas[name].address(*cell)
        return Mark(name, verdict, reason, address, self.book.formula_at(name, *cell))


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.7g}"
    return repr(value) if type(value) is str else str(value)
