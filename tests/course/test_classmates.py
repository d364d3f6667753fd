"""Numbers that are right for a classmate: copies are found, and honest slips accuse nobody."""

import json
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from tests.course.make_students import STUDENTS
from tests.course.work import solve, solving
from xlsxformer import mark_class
from xlsxformer.course import classmates
from xlsxformer.course.classmates import AnswerIndex, right_answers
from xlsxformer.features.exercises.handout import Handout, Student
from xlsxformer.features.exercises.marks import Mark, Numbers, Submission

CLASS = np.array([json.loads(line) for line in STUDENTS.read_text().splitlines()], float)
HANDOUT = Handout(student=Student(name="Test"), kind="numbers")
MASK = np.tri(3)


def steps(q, k, v):
    """For each block, how it follows from the earlier ones: the right way, then classic slips."""

    def masked(b):
        return np.where(MASK, b["scaled"], -np.inf)

    return {
        "q": [lambda b: q, lambda b: k, lambda b: v, lambda b: -q],
        "scores": [lambda b: b["q"] @ k.T, lambda b: k @ b["q"].T, lambda b: b["q"] @ v.T],
        "scaled": [lambda b, by=by: b["scores"] / by for by in (2, 1, 4, 3**0.5)],
        "exp": [
            lambda b: np.exp(masked(b) - masked(b).max(1, keepdims=True)),
            lambda b: np.exp(masked(b) - masked(b).max(0)),
            lambda b: np.exp(masked(b)),
            lambda b: np.exp(b["scaled"] - b["scaled"].max(1, keepdims=True)),
        ],
        "sum": [lambda b: b["exp"].sum(1)[:, None], lambda b: b["exp"].sum(0)[:, None]],
        "pattern": [lambda b: b["exp"] / b["sum"], lambda b: b["exp"] / b["sum"].T],
        "z": [lambda b: b["pattern"] @ v, lambda b: b["pattern"] @ k, lambda b: b["pattern"].T @ v],
    }


def work(matrices, random, rate):
    """What a student types who makes a classic slip, or one of the pen, in `rate` of the blocks."""
    typed = {}
    for block, (right, *slips) in steps(*matrices).items():
        luck = random.random() / rate if rate else 1
        numbers = (random.choice(slips) if luck < 0.5 else right)(typed).round(2)
        if 0.5 <= luck < 1:
            for cell in random.integers(numbers.size, size=random.integers(1, 4)):
                numbers.flat[cell] += random.choice([-2, -1, 1, 2, -2 * numbers.flat[cell]])
        typed[block] = numbers
    return typed


@cache
def true_numbers(student):
    true = {}
    for block, (right, *_) in steps(*CLASS[student]).items():
        true[block] = right(true)
    return true


def marked(student, typed):
    """As marking does it: a number is right if it is true, or follows from the earlier ones."""
    true = true_numbers(student)
    marks = []
    for block, (right, *_) in steps(*CLASS[student]).items():
        off = np.fmin(np.abs(typed[block] - true[block]), np.abs(typed[block] - right(typed)))
        marks.append(Mark(block, "right" if off.max() <= HANDOUT.slack else "wrong"))
    numbers = {block: Numbers(typed[block], true[block]) for block in true}
    return Submission(Path(), marks=tuple(marks), handout=HANDOUT, numbers=numbers)


def marked_class(answers):
    return {Student(name=str(n)): marked(n, typed) for n, typed in enumerate(answers)}


def named(files):
    """By each student's number, the numbers of the classmates who are named in their row."""
    index = AnswerIndex({student: right_answers(file) for student, file in files.items()})
    found = [index.matches(student, file) for student, file in files.items()]
    return {
        n: [int(x.classmate.name) for x in matches] for n, matches in enumerate(found) if matches
    }


@pytest.fixture(scope="module")
def honest_classes():
    random = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        return [
            marked_class([work(matrices, random, rate) for matrices in CLASS])
            for rate in np.linspace(0.1, 0.8, 20)
        ]


def test_an_honest_class_accuses_nobody(honest_classes):
    assert not any(map(named, honest_classes))


def test_one_block_would_be_no_evidence(honest_classes, monkeypatch):
    monkeypatch.setattr(classmates, "FEWEST_BLOCKS", 1)
    monkeypatch.setattr(classmates, "FEWEST_CELLS", 1)
    assert any(map(named, honest_classes))


def test_every_copy_of_a_right_answer_is_found():
    random = np.random.default_rng(0)
    answers = [work(matrices, random, 0) for matrices in CLASS[::2]]
    twice = [typed for typed in answers for _ in range(2)]
    assert named(marked_class(twice)) == {n + 1: [n] for n in range(0, len(CLASS), 2)}


@pytest.mark.usefixtures("in_process", "remembered_sheets")
@pytest.mark.parametrize("is_returned", [True, False])
def test_the_evidence_is_in_the_students_row(assigned, teachers_folder, tmp_path, is_returned):
    copier, source = assigned[:2]
    with solving(copier.handout, source.key, tmp_path / "a.xlsx"):
        pass
    if is_returned:
        solve(source, tmp_path / "b.xlsx")
    shutil.copy(assigned[2].handout, tmp_path / "c.xlsx")
    grades = mark_class(tmp_path, assignment=None if is_returned else teachers_folder)
    (row,) = (row for row in grades.rows if row.classmates)
    assert (row.student, row.classmates) == (copier.student, (source.student,))
    assert f"right for that of {source.student}" in row.notes[0]
    assert grades.block_titles["hidden_z"] in row.notes[0]
    assert 0 < row.marked.score < 5
    assert grades.exit_status == 2
