"""An ONNX model as an exercise, and as a handout."""

import pytest

from tests.exercises.students import student
from tests.exported.making import MODELS
from xlsxformer import assign_exercises, build_workbook, mark_exercises
from xlsxformer.xlsx.read import open_book


def verdicts(path):
    (submission,) = mark_exercises([path]).submissions
    assert not submission.error
    return [mark.verdict for mark in submission.marks]


def test_an_exercise_is_marked(tmp_path, in_process):
    built = build_workbook(MODELS / "perceptron.onnx", tmp_path / "e.xlsx", exercise=True)
    first, second, *rest = open_book(built.path).spec.exercise
    with student(built.path, tmp_path / "mine.xlsx", solved=[first]) as edit:
        edit.array_formula(second, f"={first}")
    assert verdicts(tmp_path / "mine.xlsx") == ["right", "wrong", *["blank"] * len(rest)]


@pytest.mark.parametrize("kind", ["formulas", "numbers"])
def test_a_handout_is_marked(kind, tmp_path, in_process):
    (tmp_path / "roster.csv").write_text("Name,ID\nTest One,s01\n")
    source = MODELS / "perceptron.onnx"
    (files,) = assign_exercises(tmp_path / "roster.csv", source, output=tmp_path / "c", kind=kind)
    blanks = open_book(files.handout).spec.exercise
    solved = blanks if kind == "formulas" else ()
    with student(files.handout, tmp_path / "mine.xlsx", solved, files.key) as edit:
        for name in blanks if kind == "numbers" else ():
            edit.fill(name, open_book(files.key).stored(name).round(2))
    assert set(verdicts(tmp_path / "mine.xlsx")) == {"right"}
