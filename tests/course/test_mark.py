import csv
import json
import shutil
import unicodedata

import numpy as np
import openpyxl
import pytest

from tests.course.conftest import NAMES
from tests.course.work import solve, solving
from tests.support import edited, resave_in_libreoffice, resave_in_openpyxl, run_cli
from xlsxformer import XlsxformerError, assign_exercises, mark_class
from xlsxformer.features.exercises.handout import Handout
from xlsxformer.xlsx.format import SPEC_NAME, check_code
from xlsxformer.xlsx.read import Workbook, open_book

PROBS, ERRORS = "out_probs", "out_errors"

pytestmark = pytest.mark.usefixtures("in_process", "remembered_sheets")


@pytest.fixture(scope="module")
def returned(assigned, tmp_path_factory):
    """All right; a slip and a blank; two files; nothing; a changed name; and two strays."""
    folder = tmp_path_factory.mktemp("returned")
    final = solve(assigned[0], folder / "upload" / "final.xlsx")
    resave_in_openpyxl(final, final)
    with solving(assigned[1].handout, assigned[1].key, folder / "b.xlsx") as edit:
        edit.type(PROBS, 7)
        edit.type(ERRORS, None)
    shutil.copy(assigned[2].handout, folder / "c1.xlsx")
    solve(assigned[2], folder / "c2.xlsx")
    with edited(assigned[4].handout, folder / "e.xlsx") as edit:
        edit.type("exercise_student", "Somebody Else")
    shutil.copy(assigned[0].key, folder / "key.xlsx")
    (folder / "broken.xlsx").write_text("not a workbook")
    return folder


@pytest.fixture
def back(tmp_path):
    (tmp_path / "back").mkdir()
    return tmp_path / "back"


def scores(grades):
    return [(str(row.student), row.marked.score) for row in grades.rows if row.marked]


def test_the_gradebook_has_each_student_and_each_problem(returned, teachers_folder, tmp_path):
    output = tmp_path / "grades.xlsx"
    run = run_cli("mark", returned, "-o", output, "--assignment", teachers_folder)
    assert run.exit_code == 2, run.output
    titles = mark_class(returned / "b.xlsx").block_titles
    gradebook = openpyxl.load_workbook(output)
    grades, reasons, hardest, _, problems = (list(sheet.values) for sheet in gradebook)
    assert [row[:5] for row in grades[1:]] == [
        (NAMES[0], None, 5, 5, "mlp numbers"),
        (NAMES[1], None, 3, 5, "mlp numbers"),
        (NAMES[2], None, 5, 5, "mlp numbers"),
        ("A/B", None, None, None, None),
        ("A/B", "#2", 0, 5, "mlp numbers"),
    ]
    assert grades[2][grades[0].index(titles[PROBS])] == 0
    assert len(reasons) - 1 == 2 + 5
    assert all(row[2] for row in reasons)
    assert hardest[1:3] == [(titles[PROBS], 2, 4), (titles[ERRORS], 2, 4)]
    notes = dict(problems[1:])
    assert list(notes) == ["=2+2", "A/B", *(str(returned / x) for x in ("broken.xlsx", "key.xlsx"))]
    assert "c1.xlsx (0/5)" in notes["=2+2"] and "c2.xlsx (5/5)" in notes["=2+2"]
    assert notes["A/B"].startswith("Missing")
    assert all(note in run.output for note in notes.values())
    assert not any(cell.data_type == "f" for sheet in gradebook for row in sheet for cell in row)


def test_no_text_of_a_csv_gradebook_is_a_formula(returned, tmp_path):
    titles = mark_class(returned, tmp_path / "grades.csv").block_titles
    rows = list(csv.DictReader((tmp_path / "grades.csv").read_text("utf-8-sig").splitlines(True)))
    marks = {row["Student"]: row["Marks"] for row in rows if row["Student"]}
    assert marks == {"'=2+2": "5", "A/B": "0", NAMES[0]: "5", NAMES[1]: "3"}
    assert f"{titles[ERRORS]}: it is empty" in rows[1]["Reasons"]
    assert "broken.xlsx" in rows[4]["Notes"]
    assert f"{titles[ERRORS]} (2/4)" in rows[-1]["Notes"]


@pytest.mark.parametrize("name", ["grades.csv", "grades.xlsx"])
def test_a_gradebook_is_no_returned_file_and_is_kept_once_edited(assigned, back, name):
    path = back / name
    solve(assigned[0], back / "a.xlsx")
    mark_class(back, path)
    mark_class(back, path)
    assert mark_class(back).exit_status == 0
    if name.endswith("csv"):
        path.write_bytes(path.read_bytes().replace(b",5,", b",4,"))
    else:
        resave_in_openpyxl(path, path)
    before = path.read_bytes()
    with pytest.raises(XlsxformerError, match="has been edited"):
        mark_class(back, path)
    assert path.read_bytes() == before
    mark_class(back, path, force=True)
    assert path.read_bytes() != before


def test_a_handout_is_not_taken_for_an_old_gradebook(returned):
    with pytest.raises(XlsxformerError, match="exists, and has been edited"):
        mark_class(returned, returned / "c1.xlsx")


def test_a_roster_may_have_changed_since(assigned, back, tmp_path):
    solve(assigned[0], back / "a.xlsx")
    solve(assigned[1], back / "b.xlsx")
    (tmp_path / "roster.csv").write_text("Name,ID\n李明,71\nNew Student,72\n", "utf-8")
    grades = mark_class(back, roster=tmp_path / "roster.csv")
    assert scores(grades) == [("李明 (71)", 5), (NAMES[0], 5)]
    assert list(map(str, grades.missing)) == ["New Student (72)"]
    assert grades.rows[2].notes == ("Not on the roster.",)


def test_a_file_that_cannot_be_marked_still_says_whose_it_is(assigned, roster, back):
    with edited(assigned[1].handout, back / "x.xlsx") as edit:
        edit.define("w_out", "#REF!")
    grades = mark_class(back, roster=roster)
    assert assigned[1].student not in grades.missing
    assert "x.xlsx" in grades.rows[1].notes[0]


def test_a_changed_owner_is_noticed(assigned, back):
    record = open_book(assigned[1].handout).stored("exercise_handout").item()
    with edited(assigned[1].handout, back / "x.xlsx") as edit:
        edit.type("exercise_handout", record.replace("李明", "王芳"))
    assert "whose handout" in mark_class(back).unread[0].error


def test_a_file_of_another_assignment_is_named(assigned, teachers_folder, solo, back, tmp_path):
    (practice,) = assign_exercises(solo, "linear", output=tmp_path / "p", title="mlp numbers")
    shutil.copy(practice.handout, back / "practice.xlsx")
    shutil.copy(assigned[1].handout, back)
    level = mark_class(back)
    assert level.exit_status == 2
    assert len({row.title for row in level.rows}) == 2  # though both are "mlp numbers"
    assert all("another assignment" in row.notes[0] for row in level.rows)

    solve(assigned[0], back / "a.xlsx")
    grades = mark_class(back)
    assert grades.exit_status == 2
    (named,) = (row for row in grades.rows if row.notes)
    assert named.submission.path.name == "practice.xlsx"
    assert "another assignment" in named.notes[0]

    grades = mark_class(back, assignment=teachers_folder)
    assert grades.exit_status == 2
    assert scores(grades) == [(NAMES[0], 5), (NAMES[1], 0)]
    assert "practice.xlsx: it is of another assignment" in grades.rows[1].notes[0]


def forge_handout(edit, **changes):
    handout = Handout.from_cell(edit.book.stored("exercise_handout").item())
    edit.type("exercise_handout", handout.model_copy(update=changes).to_cell())


def forge_spec(edit, key, value):
    row = list(edit.book.stored(SPEC_NAME)[:, 0]).index(key)
    edit.type(SPEC_NAME, json.dumps(value), row, 1)
    edit.type(SPEC_NAME, check_code(key, json.dumps(value)), row, 2)


@pytest.mark.parametrize(
    "forge",
    [
        lambda edit: forge_handout(edit, decimals=0),
        lambda edit: forge_handout(edit, kind="formulas"),
        lambda edit: forge_spec(edit, "exercise", [ERRORS]),
        lambda edit: edit.type("w_out", edit.book.stored("w_out")[0, 0] + 1e-5),
    ],
    ids=["decimals", "kind", "blocks", "weights"],
)
def test_the_record_counts_and_not_what_a_file_says(assigned, teachers_folder, back, forge):
    with solving(assigned[0].handout, assigned[0].key, back / "a.xlsx") as edit:
        forge(edit)
    grades = mark_class(back, assignment=teachers_folder)
    assert (scores(grades), grades.exit_status) == ([], 2)
    assert "not those that this student was given" in grades.rows[0].notes[0]


def test_weights_may_be_played_with_where_formulas_are_asked_for(solo, back, tmp_path):
    (files,) = assign_exercises(solo, "linear", output=tmp_path / "class")
    with edited(files.handout, back / "a.xlsx") as edit:
        edit.type("w_out", 3)
    assert mark_class(back, assignment=tmp_path / "class").exit_status == 0


@pytest.mark.libreoffice
def test_the_record_knows_a_file_that_was_saved_elsewhere(solo, back, tmp_path):
    (files,) = assign_exercises(solo, "linear", output=tmp_path / "class", kind="numbers")
    assert np.any(Workbook(files.handout).stored("w_out") % 1)
    resave_in_libreoffice(solve(files, tmp_path / "a.xlsx"), back / "a.xlsx")
    grades = mark_class(back, assignment=tmp_path / "class")
    assert grades.exit_status == 0
    assert grades.rows[0].marked.score == grades.rows[0].marked.out_of


def test_a_folder_without_an_assignment_is_refused(returned):
    with pytest.raises(XlsxformerError, match="holds no assignment"):
        mark_class(returned, assignment=returned)


def test_drafts_and_keys_are_nobodys_work(assigned, back):
    draft = back / ".xlsxformer-0123abcd.part"
    solve(assigned[0], draft / assigned[0].key.name)
    shutil.copy(assigned[1].handout, back)
    shutil.copy(assigned[2].key, back / "key.xlsx")
    (back / ".DS_Store").touch()
    grades = mark_class(back)
    assert (scores(grades), grades.exit_status) == ([(NAMES[1], 0)], 0)
    assert grades.skipped == (draft, back / "key.xlsx")


def test_a_key_in_place_of_the_work_is_left_to_the_teacher(assigned, teachers_folder, back):
    shutil.copy(assigned[0].key, back)
    shutil.copy(assigned[1].handout, back)
    grades = mark_class(back, assignment=teachers_folder)
    assert (scores(grades), grades.exit_status) == ([(NAMES[1], 0)], 2)
    assert "not an exercise" in grades.rows[0].notes[0]


@pytest.mark.parametrize(
    ("path", "owner"),
    [
        ("Test One_731_assignsubmission_file/scan.pdf", "s01"),
        ("Two, Test/deeper/work.zip", "s02"),
        ("Attention_s02_attempt_2026-01-05_work.ods", "s02"),
        ("test one more/notes", "s03"),
        ("Test Twin s05/work.pdf", "s05"),
        (unicodedata.normalize("NFD", "Tëst Six.pdf"), "s06"),
        ("王芳作业.pdf", "7"),
        ("Test Twin/work.pdf", None),
        ("scan 7.pdf", None),
    ],
)
def test_any_other_file_is_listed_under_the_student_in_its_path(back, tmp_path, path, owner):
    roster = tmp_path / "roster.csv"
    rows = ["Name,ID", "Test One,s01", "Test Two,s02", "Test One More,s03", "Test Twin,s04"]
    roster.write_text("\n".join([*rows, "Test Twin,s05", "Tëst Six,s06", "王芳,7"]), "utf-8")
    (back / path).parent.mkdir(parents=True, exist_ok=True)
    (back / path).write_bytes(b"%PDF-1.4")
    grades = mark_class(back, roster=roster)
    assert [row.student.id for row in grades.rows if row.submission] == ([owner] if owner else [])
    assert str(back / path) in str(grades)
    assert grades.exit_status == 2


def test_a_file_beside_a_handout_is_that_students(assigned, back):
    solve(assigned[1], back / "upload 17" / "a.xlsx")
    (back / "upload 17" / "scan.pdf").touch()
    (row,) = mark_class(back).rows
    assert row.marked.score == 5
    assert "scan.pdf" in row.notes[0]
