"""Typed numbers that are wrong for a student's handout and right for a classmate's.

Small whole numbers often agree by chance, and one slip can turn a block and all that follows
from it into a classmate's. So the evidence must be in several blocks that each lost its mark.
"""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from xlsxformer.course.assignment import Assignment
from xlsxformer.course.grades import Grades
from xlsxformer.errors import XlsxformerError
from xlsxformer.features.exercises.handout import Student
from xlsxformer.features.exercises.marks import Submission
from xlsxformer.reference.record import Array
from xlsxformer.xlsx.read import Workbook

FEWEST_BLOCKS = 2
FEWEST_CELLS = 8

Answers = Mapping[str, Array]  # by block


class Match(NamedTuple):
    """Blocks that lost their mark, and in which every number is right for a classmate."""

    classmate: Student
    blocks: list[str]
    cells: int  # how many of their numbers are not the student's own


def note_classmates(grades: Grades, assignment: Assignment | None) -> None:
    """Note the numbers that are right for a classmate. A key stands in for a missing file."""
    if not any(row.marked and row.marked.numbers for row in grades.rows):
        return
    stems = {x.student.key: x.stem for x in assignment.issued} if assignment else {}
    answers: dict[Student, list[Answers]] = {}
    for row in grades.rows:
        if row.marked and row.title == grades.title:
            answers.setdefault(row.student, []).extend(right_answers(row.marked))
        elif assignment and row.student.key in stems:
            with suppress(XlsxformerError, ValueError):  # the teacher need not have kept the key
                key = Workbook(assignment.key_file(stems[row.student.key]))
                answers[row.student] = [{x: key.stored(x).astype(float) for x in grades.blocks}]
    index = AnswerIndex(answers)
    for row in grades.rows:
        if row.marked and row.marked.numbers and row.title == grades.title:
            for classmate, blocks, cells in index.matches(row.student, row.marked):
                titles = grades.join(grades.block_titles[block] for block in blocks)
                note = grades.say("classmate", classmate=classmate, cells=cells, blocks=titles)
                row.notes += (note,)
                row.classmates += (classmate,)


def right_answers(submission: Submission) -> list[Answers]:
    """The true numbers, and those typed that earned a mark, which rounding may have moved."""
    right = {mark.block for mark in submission.marks if mark.verdict == "right"}
    numbers = submission.numbers.items()
    true = {block: each.true for block, each in numbers}
    return [true, {block: each.typed for block, each in numbers if block in right}]


class AnswerIndex:
    """What is right for each student of one assignment, stacked so that it is quick to search."""

    def __init__(self, answers: Mapping[Student, list[Answers]]) -> None:
        self._owners: dict[tuple[str, tuple[int, ...]], list[Student]] = defaultdict(list)
        stacks = defaultdict(list)
        for student, versions in answers.items():
            for version in versions:
                for block, numbers in version.items():
                    self._owners[block, numbers.shape].append(student)
                    stacks[block, numbers.shape].append(numbers)
        self._stacks = {key: np.array(stack, float) for key, stack in stacks.items()}

    def matches(self, student: Student, submission: Submission) -> list[Match]:
        """The classmates for whom there is the most evidence, if there is enough."""
        assert submission.handout
        slack = submission.handout.slack
        blocks: dict[Student, list[str]] = defaultdict(list)
        foreign = {}
        for mark in submission.marks:
            if mark.verdict != "wrong" or mark.block not in submission.numbers:
                continue
            typed, true = submission.numbers[mark.block]
            foreign[mark.block] = int(np.sum(np.abs(typed - true) > slack))
            key = mark.block, typed.shape
            fits = np.all(np.abs(self._stacks[key] - typed) <= slack, axis=(1, 2))
            for owner in dict.fromkeys(self._owners[key][i] for i in np.flatnonzero(fits)):
                blocks[owner].append(mark.block)
        found = [
            Match(owner, names, sum(foreign[name] for name in names))
            for owner, names in blocks.items()
            if owner != student and len(names) >= FEWEST_BLOCKS
        ]
        most = max((match.cells for match in found), default=0)
        return [match for match in found if match.cells == most >= FEWEST_CELLS]
