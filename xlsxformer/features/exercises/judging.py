"""Marking one returned file: reading it as the student saved it, and judging each block."""

import re
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.errors import XlsxformerError
from xlsxformer.features.exercises.by_hand import NumberJudge
from xlsxformer.features.exercises.formulas import judge_formulas
from xlsxformer.features.exercises.handout import Handout, Student, fingerprint, handout_of
from xlsxformer.features.exercises.marks import Finding, Mark, Numbers, Submission
from xlsxformer.features.exercises.student_ids import LONGEST_ID
from xlsxformer.features.exercises.trials import Trial, inputs_as_set, other_trials
from xlsxformer.reference.record import UnusableError
from xlsxformer.texts import text
from xlsxformer.verify import failures
from xlsxformer.verify.expectation import Inventory
from xlsxformer.verify.visibility import Visibility
from xlsxformer.xlsx.read import Area, Book, as_numbers, cell_text
from xlsxformer.xlsx.read.cells import Cells
from xlsxformer.xlsx.read.formula import Formula, objection

_TEXT = r'"((?:[^"]|"")*+)"'
_WRAPPER = re.compile(
    rf"=?IFERROR\(__xludf\.DUMMYFUNCTION\((?P<texts>{_TEXT}(?:&{_TEXT})*)\),({_TEXT}|[^(),]*)\)",
    re.IGNORECASE,
)
_SPILLED = '"COMPUTED_VALUE"'


def mark_file(path: Path) -> Submission | None:
    """None for a workbook that is no exercise."""
    try:
        book = _ReturnedBook(path)
        if not book.spec.exercise:
            return None
        handout = handout_of(book)
        if handout and handout.one_file:
            handout = _with_typed_id(book, handout)
        try:
            marks, numbers = _mark_blocks(book, handout)
        except UnusableError as error:
            raise XlsxformerError(f"{path}: {failures.unusable(book, error).message}") from None
        return Submission(path, book.spec.seed, marks, None, handout, book.spec.lang, numbers)
    except XlsxformerError as error:
        return Submission(path, error=str(error))


def _with_typed_id(book: Book, handout: Handout) -> Handout:
    """A handout for the whole class, with the id and the numbers that this copy has."""
    for name in ("in_student", "student_found", *handout.personal):
        book.area(name)  # raises an error if its cells were deleted
    values = Evaluator(book).run()
    typed = cell_text(values["in_student"].item(0)).strip()
    if values["student_found"].item(0) != 1:
        problem = f"the ID {typed[:LONGEST_ID]!r} is none of the class" if typed else "it has no ID"
        raise XlsxformerError(
            f"{book.path}: {problem}, and so it has nobody's numbers. Type the student's ID into "
            f"{book.area('in_student')}, and mark it again."
        )
    numbers = fingerprint(as_numbers(values[name]) for name in handout.personal)
    student = Student(name=typed, id=typed)
    return handout.model_copy(update={"student": student, "weights": numbers})


def _mark_blocks(
    book: Book, handout: Handout | None
) -> tuple[tuple[Mark, ...], dict[str, Numbers]]:
    evaluator = Evaluator(book)
    as_set = Trial(book, evaluator, inputs_as_set(book, handout))
    names = [*Inventory(book, as_set.record).blocks, *book.spec.exercise]
    model = {name: book.areas[name] for name in names if name in book.areas}
    ticks = [name for name, area in book.areas.items() if book.formulas_in(area)]
    visibility = Visibility(book, [*model, *ticks])

    judge: Callable[[str], Finding]
    numbers = {}
    if handout and handout.kind == "numbers":
        by_hand = NumberJudge(book, evaluator, as_set, handout)
        judge = by_hand.judge
        numbers = by_hand.numbers()
    else:
        trials = [as_set, *other_trials(book, evaluator, as_set)]
        judge = partial(judge_formulas, book, evaluator, trials, model)

    def damage(name: str) -> str:
        if name not in book.areas:
            return failures.missing(book, name).message
        if book.areas[name].shape != as_set.shape(name):
            problem = "should be {}×{}".format(*as_set.shape(name))
            return failures.misshapen(book, name, problem).message
        failure = visibility.failure(name)
        return failure.message if failure else ""

    language = book.spec.lang
    titles = dict(zip(book.spec.exercise, handout.titles if handout else (), strict=False))

    def mark(name: str) -> Mark:
        title = titles.get(name, name)
        if detail := damage(name):
            reason = text(language, "reason.damaged", detail=detail)
            return Mark(name, "damaged", reason, title=title)
        verdict, reason, cell, slip = judge(name)
        if not cell:
            return Mark(name, verdict, title=title)
        address = book.areas[name].address(*cell)
        formula = book.formula_at(name, *cell)
        diagnosis = slip and text(language, f"slip.{slip}.about")
        return Mark(name, verdict, reason, address, formula, title, slip, diagnosis)

    return tuple(map(mark, book.spec.exercise)), numbers


class _ReturnedBook(Book):
    """A workbook with the formulas that Google Sheets hid on export restored.

    Google writes a formula that it doubts Excel has as a text in
    `IFERROR(__xludf.DUMMYFUNCTION("..."),value)`, and each cell that it spills into as a
    placeholder of the same form.
    """

    def __init__(self, path: str | Path) -> None:
        self._restored: set[str] = set()
        super().__init__(path)

    def cells(self, sheet: str, advance: Callable[[int], object] = int) -> Cells:
        cells = super().cells(sheet, advance)
        if sheet not in self._restored:
            self._restored.add(sheet)
            cells.formulas = _restored(cells.formulas)
        return cells


def _restored(formulas: list[Formula]) -> list[Formula]:
    hidden = {formula.area: source for formula in formulas if (source := _hidden_in(formula))}
    spilled = {area for area, source in hidden.items() if source == _SPILLED}
    restored = []
    claimed = set[Area]()
    for formula in formulas:
        area = formula.area
        source = hidden.get(formula.area)
        if source and source != _SPILLED:
            area = _spill(area, spilled - claimed) if area.size == 1 else area
            claimed |= {cell for cell in spilled if cell.overlap(area)}
            restored.append(Formula(area, source, array=True))
        elif area not in claimed:
            restored.append(formula)
    return restored


def _hidden_in(formula: Formula) -> str | None:
    """The wrapped formula, if it is one that the reader would have accepted in a cell."""
    wrapper = _WRAPPER.fullmatch(formula.source)
    if not wrapper:
        return None
    source = "".join(re.findall(_TEXT, wrapper["texts"])).replace('""', '"').removeprefix("=")
    return None if objection(source, in_cell=True) else source


def _spill(first: Area, spilled: set[Area]) -> Area:
    height = next(r for r in count(1) if first.at(r, 0) not in spilled)
    width = next(c for c in count(1) if first.at(0, c) not in spilled)
    return first._replace(height=height, width=width)
