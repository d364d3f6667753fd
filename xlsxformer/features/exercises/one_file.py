"""One handout for a whole class: a student types their id, and formulas fetch their numbers.

The students' handouts differ only in constants: weights, and what the ticks compare with. For each
such block `x`, the hidden sheet has `class_x` with everybody's cells one below the other, and
`own_x` with those of the typed id, which `x` repeats. The table is sorted by a code of each id.
"""

from math import prod
from typing import NamedTuple

import numpy as np

from xlsxformer.errors import XlsxformerError
from xlsxformer.features.exercises.editions import Edition, personal_blocks
from xlsxformer.features.exercises.handout import Student
from xlsxformer.features.exercises.student_ids import LONGEST_ID, PRIME, SPACES, code_of
from xlsxformer.features.exercises.ticks import dependents, starting_values
from xlsxformer.graph.blocks import FRONT, TICKS, Block
from xlsxformer.graph.evaluate import needed, run, value_of
from xlsxformer.graph.expr import Array, Axis, Expr, Function
from xlsxformer.graph.functions import IF, MOD, indicator
from xlsxformer.graph.lookups import Index, Lookup, Match
from xlsxformer.graph.reductions import Total
from xlsxformer.graph.text import CODE_POINT, MID, REPT, RIGHT, SUBSTITUTE, TYPED, character, each
from xlsxformer.graph.text import filled as is_filled
from xlsxformer.model.scope import ModelScope
from xlsxformer.texts import text

MOST_FOR_A_STUDENT = 2_000  # numbers
MOST_FOR_A_CLASS = 500_000
_LOWER = Function("LOWER({0})", each(str.lower))
_INSTEAD = "Leave out --one-file, and give each student a file of their own."


class Share(NamedTuple):
    """What one student adds to the handout for the whole class, by the names of blocks."""

    cells: dict[str, Array]
    answers: dict[str, Array]  # only to check those by


def share_of(handout: Edition, key: Edition) -> Share:
    cells = {block.name: block.value() for block in _looked_up(handout)}
    return Share(cells, {name: key.values[name] for name in handout.source.spec.exercise})


class ClassHandout:
    """Collects the students' handouts, and makes one of them."""

    def __init__(self, model: Edition, students: list[Student], assignment: str) -> None:
        """`model` is any student's handout, and `assignment` is the public code in it."""
        random = np.random.default_rng(list(assignment.encode()))
        self._factors = random.integers(1, PRIME, LONGEST_ID)
        self._codes = {student: self._code(student) for student in students}
        owners: dict[int, Student] = {}
        for student, code in self._codes.items():
            if owners.setdefault(code, student) != student:
                raise XlsxformerError(
                    f"--one-file cannot tell the ids of {owners[code]} and {student} apart, since "
                    "it ignores spaces, letter case and leading zeros. Change one of them."
                )
        _check_model(model, len(students))
        self._model = model
        self._cells: dict[int, dict[str, Array]] = {}  # by code, and by the name of a block

    def _code(self, student: Student) -> int:
        if not student.id:
            raise XlsxformerError(
                f"--one-file: each student types their id, and the roster has none for {student}. "
                "Give everybody one, in a column headed ID."
            )
        is_plain = max(student.id) <= "\uffff" and len(student.id.lower()) == len(student.id)
        if len(student.id) > LONGEST_ID or not is_plain:
            raise XlsxformerError(
                f"--one-file: the id of {student} is over {LONGEST_ID} characters long, or has one "
                "that spreadsheets read differently. Use ids of plain letters and digits."
            )
        return code_of(student.id, self._factors)

    def add(self, student: Student, share: Share | None) -> None:
        """Refuses a student whose numbers do not give their key's answers in the shared file."""
        assert share
        blanks = self._model.source.spec.exercise
        solved = run(needed(self._model.graph, blanks), share.cells)
        is_alike = blanks == tuple(share.answers)
        if not (is_alike and all(np.allclose(solved[x], share.answers[x]) for x in blanks)):
            raise XlsxformerError(
                f"--one-file: this model's handouts differ in more than their numbers. {_INSTEAD}"
            )
        self._cells[self._codes[student]] = share.cells

    def edition(self) -> Edition:
        """The handout before an id is typed. It takes over the graph of the model's handout."""
        source, graph, values = self._model
        scope = ModelScope(graph, TICKS, source=source)
        blocks = _looked_up(self._model)
        for block in graph.blocks.values():
            block.typical = value_of(block, values)
        model_order = graph.order
        graph.order = []
        codes = sorted(self._cells)
        row, found = _find_student(scope, self._factors, codes)
        for block in blocks:
            tables = [self._cells[code][block.name] for code in codes]
            _fetch(scope, block, np.concatenate(tables), row, found)
        graph.order += model_order
        for block in dependents(graph, blocks):
            if block.stage.kind not in ("ticks", "exercises", "front"):
                block.waits_for = block.waits_for or found
        known = {x.name: np.zeros(x.shape) for x in graph.blocks.values() if x.waits_for}
        return Edition(source, graph, starting_values(graph, known))


def _looked_up(handout: Edition) -> list[Block]:
    """The blocks of constants that are a student's own."""
    hidden = handout.graph.stages.get(TICKS, [])
    of_ticks = [x for x in hidden if x.address.stack in ("remainder", "width", "offset")]
    return personal_blocks(handout.graph, handout.source) + of_ticks


def _check_model(handout: Edition, students: int) -> None:
    if any(block.rows_wait_for for block in handout.graph.blocks.values()):
        raise XlsxformerError(f"--one-file does not serve blocks of generation. {_INSTEAD}")
    size = sum(prod(block.shape) for block in _looked_up(handout))
    most = min(MOST_FOR_A_STUDENT, MOST_FOR_A_CLASS // students)
    if size > most:
        raise XlsxformerError(
            f"--one-file: each student has {size:,} numbers of their own, and the limit for "
            f"this class is {most:,}. Use a smaller model, or leave out --one-file."
        )


def _find_student(scope: ModelScope, factors: Array, codes: list[int]) -> tuple[Expr, Expr]:
    """Add `in_student` and its status. Returns the student's place among the codes, from 0, and
    1 or 0 for whether the id is there. `student_ids` works out the same code in Python."""
    typed = TYPED(scope.inputs().constant("student", "", style="text", kind="in_student"))
    for space in SPACES:
        typed = SUBSTITUTE(typed, character(space), "")
    here = scope.section("student")
    plain = here.block("plain", "", _LOWER(typed), style="text")
    padded = here.block(
        "padded", "", RIGHT(REPT("0", LONGEST_ID) & plain, LONGEST_ID), style="text"
    )
    letters = Axis("one", LONGEST_ID)
    positions = here.constant("positions", np.arange(1, LONGEST_ID + 1), letters)
    points = here.block("points", "", CODE_POINT(MID(padded, positions, 1)))
    digits = points - ord("0") - (ord("０") - ord("0")) * (points >= ord("！"))
    terms = here.block("terms", "", MOD(digits * here.constant("factors", factors, letters), PRIME))
    code = here.block("code", "", MOD(Total(terms), PRIME))
    listed = here.constant("codes", codes, Axis("one", len(codes)))
    place = here.block("place", "", Match(listed, code, -1))
    found = here.block("found", "", indicator(place >= 0) * is_filled(plain))
    language = scope.spec.lang
    problem = IF(
        is_filled(plain), text(language, "handout.unknown_id"), text(language, "handout.no_id")
    )
    scope.section("out", FRONT).block("status", "", IF(found, "OK", problem), style="text")
    return here.block("row", "", place * found), found


def _fetch(scope: ModelScope, block: Block, cells: Array, row: Expr, found: Expr) -> None:
    """Let a block of constants repeat the student's rows of a table of these `cells`."""
    rows = Axis("one", block.rows.size)
    axes = Axis("one", len(cells)), Axis("one", block.cols.size)
    table = scope.section("class").constant(block.name, cells, *axes)
    own = Lookup(table, row * rows.size + Index(rows)) * found
    scope.section("own").block(block.name, "", own)
    block.follows = scope.graph[f"own_{block.name}"]
    block._load = np.zeros(block.shape).copy
