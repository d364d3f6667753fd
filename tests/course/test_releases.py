"""Folders that a release wrote can be marked and can take a late student. See `make_stored.py`."""

import shutil

import pytest

from tests.course.make_stored import ROSTER, STORED
from tests.course.work import contents, solve, solving
from xlsxformer import XlsxformerError, assign_exercises, mark_class

OLD = STORED / "0.2.0"

pytestmark = pytest.mark.usefixtures("in_process", "remembered_sheets")


@pytest.fixture
def homework(tmp_path):
    return shutil.copytree(OLD / "homework", tmp_path / "homework")


@pytest.fixture
def late(tmp_path):
    (tmp_path / "late.csv").write_text(ROSTER + "Test Two,s02\n")
    return tmp_path / "late.csv"


def test_a_late_student_joins_and_both_are_marked(homework, late, tmp_path):
    before = contents(homework)
    assigned = assign_exercises(late, output=homework, kind="numbers")
    after = contents(homework)
    assert before.items() <= after.items()
    assert len(after) == len(before) + 3
    assert assign_exercises(late, output=homework, kind="numbers") == assigned
    assert contents(homework) == after
    for files in assigned:
        solve(files, tmp_path / "back" / files.handout.name)
    for assignment in (None, homework):
        grades = mark_class(tmp_path / "back", assignment=assignment)
        assert [(x.marked.score, x.title) for x in grades.rows] == [(7, "byhand numbers")] * 2
        assert grades.exit_status == 0


def test_an_exam_takes_a_late_student_too(late, tmp_path):
    exam = shutil.copytree(OLD / "exam", tmp_path / "exam")
    shutil.rmtree(exam / "keys")  # they need not have stayed there
    assign_exercises(late, output=exam, exam=True)
    grades = mark_class(exam / "handouts")
    assert (len(grades.rows), grades.exit_status) == (2, 0)


@pytest.mark.parametrize(
    "settings", [{"seed": 2}, {"exercise": ["dec_1_attn_q"]}, {"text": "the dog"}], ids=str
)
def test_another_assignment_is_refused(homework, late, settings):
    with pytest.raises(XlsxformerError, match=f"differs in {next(iter(settings))}"):
        assign_exercises(late, output=homework, kind="numbers", settings=settings)


def test_homework_among_the_exams_is_named(tmp_path):
    for name in ("homework", "exam"):
        shutil.copytree(OLD / name / "handouts", tmp_path, dirs_exist_ok=True)
    grades = mark_class(tmp_path)
    assert sorted(row.title for row in grades.rows) == ["byhand formulas exam", "byhand numbers"]
    assert grades.exit_status == 2
    (row,) = mark_class(tmp_path, assignment=OLD / "exam").rows
    assert row.title == "byhand formulas exam"
    assert "another assignment (byhand numbers)" in row.notes[0]


def test_the_teachers_handouts_show_a_text_that_was_typed_over(homework, tmp_path):
    with solving(*sorted(homework.glob("*/*.xlsx")), tmp_path / "back" / "a.xlsx") as edit:
        edit.type("exercise_text", "the dog")
    (row,) = mark_class(tmp_path / "back", assignment=homework).rows
    assert not row.marked
    assert "not those that this student was given" in row.notes[0]


def test_a_folder_that_cannot_be_told_is_refused(homework, late):
    shutil.copytree(OLD / "exam", homework, dirs_exist_ok=True)
    with pytest.raises(XlsxformerError, match="files of 2 assignments"):
        assign_exercises(late, output=homework, kind="numbers")
    shutil.rmtree(homework / "handouts")
    with pytest.raises(XlsxformerError, match="Put that handout back"):
        assign_exercises(late, output=homework, kind="numbers")
