"""Judging a block of formulas: whether they compute anything, whether rightly, and if not, why.

Two engines run them, and both have gaps and faults. So a formula is right if either gets the right
numbers from it in every trial, but wrong only on the word of an engine that has earned belief.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from xlsxformer.engines import Circular, Unsupported, iron
from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.engines.iron import functions_in
from xlsxformer.features.exercises.marks import Finding
from xlsxformer.features.exercises.teaching import fitting_slips
from xlsxformer.features.exercises.trials import Trial
from xlsxformer.reference.record import Array
from xlsxformer.spec.keys import EXERCISE_TOLERANCE
from xlsxformer.texts import Language, text
from xlsxformer.verify.judging import first
from xlsxformer.xlsx.read import Area, Book, CellError, as_numbers
from xlsxformer.xlsx.read.formula import OPERAND, Formula

Engine = Callable[[Mapping[str, object]], Array]  # from given blocks to the block in question

# The functions that the tests hold each engine to.
_PLAIN = frozenset(
    """abs average column columns cos devsq exp if index int ln max min mmult mod power product
    round row rows sin sqrt stdev stdevp sum sumproduct sumsq tanh transpose var varp""".split()  # noqa: SIM905
)
_MODERN = _PLAIN | frozenset(
    """add array_constrain arrayformula averageif bycol byrow choose choosecols chooserows count
    divide drop hstack indirect lambda let makearray map minus multiply offset pow reduce scan
    sequence subtotal sumif take tocol torow var.p var.s vstack wraprows""".split()  # noqa: SIM905
)
_WRAPPER = "__xludf.dummyfunction"  # one that is still there hides a formula that we refuse
# IronCalc gives other error values also for what it cannot do.
_SURE_ERRORS = (CellError("#DIV/0!"), CellError("#CIRC!"))
# These count positions, or reach cells, without a reference.
_OTHER_SOURCE = re.compile(
    r"\b(ROWS?|COLUMNS?|SEQUENCE|MAKEARRAY|INDIRECT|OFFSET|DUMMYFUNCTION)\(", re.IGNORECASE
)
_PRODUCT = re.compile(r"MMULT\(([^(),]+),([^(),]+)\)", re.IGNORECASE)
_ROUNDING = ("ROUND", "ROUNDDOWN", "ROUNDUP", "TRUNC")


class _Miss(NamedTuple):
    """Where an engine first disagrees with the reference."""

    trial: int
    cell: tuple[int, int]
    value: object
    expected: float


def judge_formulas(
    book: Book, evaluator: Evaluator, trials: list[Trial], model: Mapping[str, Area], name: str
) -> Finding:
    """The first trial has the exercise as it was set. `model` has the model's blocks."""
    flaw = _find_gaps(book, name, model) or _find_circle(book, name, trials[0])
    return flaw or _try_formulas(book, evaluator, trials, name)


def _find_gaps(book: Book, name: str, model: Mapping[str, Area]) -> Finding | None:
    """Cells of a block that are empty, or that compute nothing."""
    area = book.areas[name]
    language = book.spec.lang
    constant = ~book.has_formula(name)
    empty = constant & (book.stored(name).astype(object) == "")
    if empty.all():
        return Finding("blank")
    if cell := first(constant & ~empty):
        return Finding("typed", text(language, "reason.typed"), cell)
    if cell := first(empty):
        reason = text(language, "reason.empty", count=empty.sum(), size=empty.size)
        return Finding("blank", reason, cell)
    # Other weights expose typed numbers in most blocks, but sinusoids depend on no weight.
    others: dict[str, list[Area]] = defaultdict(list)  # by sheet
    for other, cells in model.items():
        if other != name:
            others[cells.sheet].append(cells)
    sound: set[Area] = set()
    for formula in book.formulas_in(area):
        if part := formula.area.overlap(area):
            if not _has_a_source(book, formula, others, sound):
                cell = part.row - area.row, part.col - area.col
                return Finding("typed", text(language, "reason.reads_nothing"), cell)
            sound.add(formula.area)
    return None


def _has_a_source(
    book: Book, formula: Formula, blocks: Mapping[str, list[Area]], sound: set[Area]
) -> bool:
    """Whether it reads one of the `blocks` or counts positions, however indirectly.

    `sound` has the cells whose formulas are already known to do so.
    """
    for link, reads in _upstream(book, formula):
        if link.area in sound or _OTHER_SOURCE.search(link.source):
            return True
        if any(area is None or any(map(area.overlap, blocks[area.sheet])) for area in reads):
            return True
    return False


def _find_circle(book: Book, name: str, trial: Trial) -> Finding | None:
    """In a block that is made step by step: a formula for several steps that feeds itself.

    Trials cannot show that, since they replace the blocks by which one step leads to the next.
    """
    if sum(note.name == name for note in trial.record.notes) < 2:
        return None
    area = book.areas[name]
    for formula in book.formulas_in(area):
        part = formula.area.overlap(area)
        if part and part.height > 1 and _feeds_itself(book, formula):
            cell = part.row - area.row, part.col - area.col
            return Finding("wrong", text(book.spec.lang, "reason.several_steps"), cell)
    return None


def _feeds_itself(book: Book, formula: Formula) -> bool:
    reads = (area for _, areas in _upstream(book, formula) for area in areas if area)
    return any(area.overlap(formula.area) for area in reads)


def _try_formulas(book: Book, evaluator: Evaluator, trials: list[Trial], name: str) -> Finding:
    """Run a block's formulas in each trial."""

    def plain(given: Mapping[str, object]) -> Array:
        return evaluator.run(given)[name]

    def modern(given: Mapping[str, object]) -> Array:
        return iron.calculate(book, name, given).values

    def wrong(miss: _Miss, engine: Engine) -> Finding:
        answers = [as_numbers(engine(trial.before(name))) for trial in trials]
        slip = _slip(book, trials, name, answers)
        return Finding("wrong", _reason(miss, book.spec.lang), miss.cell, slip)

    one = _miss(plain, trials, name)
    other = _miss(modern, trials, name) if one else None
    if not (one and other):
        return Finding("right")

    if isinstance(one.value, Circular):  # to it, INDEX reads all of a range, itself included
        own = functions_in(book.formula_at(name, *one.cell) or "")
        if own <= _PLAIN - {"index"}:
            return wrong(one, plain)

    def believed(engine: Engine, tested: bool) -> bool:
        confirmed = _repeats_saved(book, trials[0], name, engine)
        return tested if confirmed is None else confirmed

    survey = iron.calculate(book, name, trials[0].before(name))
    is_number = isinstance(other.value, float)
    alike = one[:2] == other[:2] and is_number and _alike(one.value, other.value)
    stuck = isinstance(one.value, Unsupported | Circular) or _WRAPPER in survey.functions
    if not stuck and (
        (alike and not survey.lacking) or believed(plain, survey.functions <= _PLAIN)
    ):
        return wrong(one, plain)
    sure = survey.functions <= _MODERN and (is_number or other.value in _SURE_ERRORS)
    if not survey.lacking and believed(modern, sure):
        is_circular = isinstance(one.value, Circular) and not is_number
        return wrong(one, plain) if is_circular else wrong(other, modern)
    doubtful = survey.lacking or sorted(survey.functions - _MODERN)
    cause = ", ".join(doubtful).upper() or text(book.spec.lang, "reason.this_formula")
    return Finding("unsupported", text(book.spec.lang, "reason.unsure", cause=cause), other.cell)


def _miss(engine: Engine, trials: Sequence[Trial], name: str) -> _Miss | None:
    for number, trial in enumerate(trials):
        expected = trial.expected(name)
        actual = engine(trial.before(name))
        numbers = as_numbers(actual)
        off = ~(np.abs(numbers - expected) <= _tolerance(expected))
        if cell := first(off & ~np.isnan(numbers)) or first(off):
            return _Miss(number, cell, actual.item(cell), expected.item(cell))
    return None


def _repeats_saved(book: Book, trial: Trial, name: str, engine: Engine) -> bool | None:
    """Whether an engine gets what the student's own application got, from the same cells.

    None if the file cannot tell: it has no values, or the block had only zeros or gaps to go by.
    """
    saved = book.stored(name)
    given = {earlier: book.stored(earlier) for earlier in trial.before(name)}
    gaps = any(given[x].dtype == object for x in book.spec.exercise if x in given)
    errors = any(isinstance(cell, CellError) for cells in given.values() for cell in cells.flat)
    if gaps or errors or "" in saved.ravel().tolist() or np.all(saved == 0):
        return None
    return all(map(_alike, engine(given).ravel().tolist(), saved.ravel().tolist()))


def _alike(value: object, other: object) -> bool:
    if isinstance(value, float) and isinstance(other, float):
        return abs(value - other) <= EXERCISE_TOLERANCE * (1 + abs(other))
    return value == other


def _reason(miss: _Miss, language: Language) -> str:
    if miss.trial:
        return text(language, "reason.only_as_set")
    if isinstance(miss.value, Circular):
        return text(language, "reason.circular")
    shown = miss.value
    if type(shown) is str:
        shown = repr(shown)
    elif type(shown) is float:
        shown = f"{shown:.7g}"
    return text(language, "reason.gives", value=shown, right=f"{miss.expected:.7g}")


def _slip(book: Book, trials: list[Trial], name: str, answers: list[Array]) -> str:
    """The slip that gives these `answers`, one in each trial, or nothing."""
    fitting = []
    if name in trials[0].record.addresses:  # no slips are known for a gradient
        fitting = [
            fitting_slips(book.spec, trial.record, name, answer, _tolerance(answer))
            for trial, answer in zip(trials, answers, strict=True)
        ]
    # Other numbers tell slips apart that the student's own do not.
    for slip in (slip for slips in fitting for slip in slips):
        pairs = zip(trials, answers, fitting, strict=True)
        if all(slip in slips or _is_right(x, name, answer) for x, answer, slips in pairs):
            return slip
    if np.isnan(answers[0]).all() and _lacks_a_transpose(book, name):
        return "no_transpose"
    return "rounded" if _is_right_without_rounding(book, trials[0], name) else ""


def _tolerance(values: Array) -> Array:
    return np.asarray(EXERCISE_TOLERANCE * (1 + np.abs(values)))


def _is_right(trial: Trial, name: str, answer: Array) -> bool:
    expected = trial.expected(name)
    return bool(np.all(np.abs(answer - expected) <= _tolerance(expected)))


def _lacks_a_transpose(book: Book, name: str) -> bool:
    """Whether its formula multiplies two matrices that fit only once one is transposed."""
    sheet = book.areas[name].sheet
    for factors in _PRODUCT.findall(book.formula_at(name, 0, 0) or ""):
        left, right = (book.areas.get(x.strip().lower()) or book.find(x, sheet) for x in factors)
        if left and right and left.width != right.height:
            return left.width == right.width or left.height == right.height
    return False


def _is_right_without_rounding(book: Book, trial: Trial, name: str) -> bool:
    formulas = book.cells(book.areas[name].sheet).formulas
    if not any(function in x.source.upper() for x in formulas for function in _ROUNDING):
        return False
    evaluator = Evaluator(book, dict.fromkeys(_ROUNDING, lambda number, digits=0: number))
    return _is_right(trial, name, as_numbers(evaluator.run(trial.before(name))[name]))


def _upstream(book: Book, formula: Formula) -> Iterator[tuple[Formula, set[Area | None]]]:
    """A formula and all that it depends on, each with the cells that it is the first to read."""
    waiting = [formula]
    seen: set[Area | None] = set()
    while waiting:
        link = waiting.pop()
        reads = set(_reads(book, link)) - seen
        yield link, reads
        seen |= reads
        waiting += [found for area in reads if area for found in book.formulas_in(area)]


def _reads(book: Book, formula: Formula) -> Iterator[Area | None]:
    """The cells that a formula names. None for what is not plainly cells: the trials judge that."""
    sheet = formula.area.sheet
    for operand in OPERAND.finditer(formula.text):
        match kind := operand.lastgroup:
            case "cells" | "spill" | "error":
                yield book.find(operand[kind], sheet)
            case "name" if "!" in operand[kind]:
                yield None
            case "name" if definition := book.definition(operand[kind], sheet):
                yield book.find(definition, sheet)  # any other name is a variable of LET
    if any(book.definition(name, sheet) for name in functions_in(formula.source)):
        yield None  # a LAMBDA with a name
