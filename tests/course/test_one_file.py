"""One handout for the whole class, into which each student types their id."""

import json
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from tests.conformance.excel_rules import breaches
from tests.conformance.workbooks import of_an_exercise
from tests.exercises.students import student
from tests.support import edited, run_cli, type_in_libreoffice
from xlsxformer import XlsxformerError, assign_exercises, mark_class
from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("in_process", "remembered_sheets")
ROSTER = "Name,ID\nTest One,Qx-4711\nTest Two,0090210\nTest Three,jörg@example.org\n"


def assign(folder, source="mlp", roster=ROSTER, **options):
    (folder / "roster.csv").write_text(roster, "utf-8")
    output = folder / "class"
    return assign_exercises(folder / "roster.csv", source, output=output, one_file=True, **options)


@pytest.fixture(scope="module")
def byhand(tmp_path_factory):
    roster = "Name,ID\nTest One,0090210\nTest Two,jörg@example.org\n"
    return assign(tmp_path_factory.mktemp("byhand"), "byhand", roster, kind="numbers")


@pytest.fixture(scope="module")
def mlp(tmp_path_factory):
    return assign(tmp_path_factory.mktemp("mlp"), kind="numbers")


def weights(values, book):
    return [values[name].tolist() for name in book.spec.weight_shapes()]


def weights_in_key(files):
    key = open_book(files.key)
    return weights({name: key.stored(name) for name in key.spec.weight_shapes()}, key)


def solve(files, path, typed=None, then=lambda edit: None):
    key = open_book(files.key)
    path.parent.mkdir(exist_ok=True)
    with edited(files.handout, path) as edit:
        edit.type("in_student", files.student.id if typed is None else typed)
        for name in open_book(files.handout).spec.exercise:
            edit.fill(name, key.stored(name).round(2))
        then(edit)
    return path


@pytest.mark.parametrize(
    ("who", "typed"),
    [
        (0, " qX - 4711\N{NO-BREAK SPACE}"),
        (0, "Ｑｘ－４７１１"),
        (1, 90210.0),
        (2, "JÖRG@example.org"),
    ],
)
def test_an_id_brings_up_that_students_numbers_however_it_is_typed(mlp, tmp_path, who, typed):
    book = open_book(solve(mlp[who], tmp_path / "back" / "work.xlsx", typed))
    values = Evaluator(book).run()
    assert values["out_status"].item() == "OK"
    assert weights(values, book) == weights_in_key(mlp[who])
    assert values["out_exercise"].item() == "Blocks that are right: 5 of 5"
    row = mark_class(tmp_path / "back", assignment=mlp[0].key.parents[1]).rows[who]
    assert (row.student, row.marked.score) == (mlp[who].student, 5)


@pytest.mark.parametrize(("typed", "status"), [("", "Type your ID"), ("Qx-4712", "Nobody in")])
def test_without_a_known_id_there_is_a_status_and_no_numbers(mlp, tmp_path, typed, status):
    book = open_book(solve(mlp[0], tmp_path / "back" / "work.xlsx", typed))
    values = Evaluator(book).run()
    assert values["out_status"].item().startswith(status)
    assert not values["w_hidden"].any()
    grades = mark_class(tmp_path / "back", assignment=mlp[0].key.parents[1])
    assert len(grades.missing) == 3
    assert "Type the student's ID into" in grades.unread[0].error


def test_each_student_gets_a_transformer_of_their_own(byhand):
    assert not np.array_equal(*(open_book(each.key).stored("dec_1_attn_q") for each in byhand))


def test_the_file_names_nobody_and_holds_no_answer(byhand):
    folder = byhand[0].key.parents[1]
    assert list((folder / "handouts").iterdir()) == [byhand[0].handout]
    with zipfile.ZipFile(byhand[0].handout) as package:
        content = b"".join(map(package.read, package.namelist())).decode().lower()
    secret = json.loads((folder / "assignment.json").read_text("utf-8"))["secret"]
    seeds = [str(open_book(files.key).spec.seed) for files in byhand]
    for word in ("test one", "test two", ">90210<", "0090210", "jörg", secret[:16]):
        assert word not in content
    assert not [seed for seed in seeds if f">{seed}<" in content]
    book = open_book(byhand[0].handout)
    answer = open_book(byhand[0].key).stored("dec_1_attn_q")
    for table in (book.stored(name) for name in book.areas if name.startswith("class_")):
        assert not any(np.array_equal(rows, answer) for rows in np.split(table, 2))
    assert of_an_exercise(breaches(book.path)) == []
    values = Evaluator(book).run()
    for name in filter(lambda x: book.has_formula(x).any(), book.areas):
        assert values[name].ravel().tolist() == pytest.approx(book.stored(name).ravel().tolist())


@pytest.mark.libreoffice
def test_the_first_edit_in_libreoffice_brings_up_the_numbers(byhand, tmp_path):
    typed = type_in_libreoffice(
        byhand[1].handout, tmp_path / "typed.xlsx", " JÖRG@example.org", "in_student"
    )
    book = open_book(typed)
    assert book.stored("out_status").item() == "OK"
    for name in ("w_dec_embed", "dec_1_attn_k"):
        assert np.array_equal(book.stored(name), open_book(byhand[1].key).stored(name))
    solve(replace(byhand[1], handout=typed), tmp_path / "back" / "work.xlsx")
    assert (
        mark_class(tmp_path / "back", assignment=byhand[0].key.parents[1]).rows[1].marked.score == 7
    )


def test_formulas_are_marked_and_a_late_student_changes_nobody_else(tmp_path):
    first = assign(tmp_path)[0]
    (tmp_path / "back").mkdir()
    blocks = open_book(first.handout).spec.exercise
    with student(first.handout, tmp_path / "back" / "a.xlsx", blocks, first.key) as edit:
        edit.type("in_student", "qx-4711")
    key = first.key.read_bytes()
    late = assign(tmp_path, roster="Name,ID\nTest Four,late7\n")[0]
    assert (late.handout, first.key.read_bytes()) == (first.handout, key)
    with student(late.handout, tmp_path / "back" / "b.xlsx", blocks[:2], late.key) as edit:
        edit.type("in_student", "late7")
    rows = mark_class(tmp_path / "back", assignment=tmp_path / "class").rows
    assert [row.marked and row.marked.score for row in rows] == [len(blocks), None, None, 2]
    book = open_book(late.handout)
    assert weights(Evaluator(book).run({"in_student": "qx-4711"}), book) == weights_in_key(first)


def test_it_earns_nothing_with_other_numbers_or_without_the_record(mlp, tmp_path):
    def easier(edit):
        edit.fill("w_out", [[1.5], [1.5]])

    solve(mlp[0], tmp_path / "back" / "work.xlsx", then=easier)
    grades = mark_class(tmp_path / "back", assignment=mlp[0].key.parents[1])
    assert (grades.rows[0].marked, grades.exit_status) == (None, 2)
    assert "--assignment" in mark_class(tmp_path / "back").unread[0].error


def test_feedback_holds_no_classmates_numbers(mlp, tmp_path):
    solve(mlp[1], tmp_path / "back" / "work.xlsx")
    mark_class(tmp_path / "back", assignment=mlp[0].key.parents[1], feedback=tmp_path / "out")
    (path,) = (tmp_path / "out").iterdir()
    book = open_book(path)
    assert weights(Evaluator(book).run(), book) == weights_in_key(mlp[1])
    for name in filter(lambda x: x.startswith(("class_", "student_codes")), book.areas):
        assert np.mean(book.stored(name) != "") == pytest.approx(1 / 3), name
    assert of_an_exercise(breaches(path)) == []


@pytest.mark.parametrize(
    ("roster", "words", "cause"),
    [
        (ROSTER, ["--kind", "bugs"], "planted mistake"),
        ("Name\nTest One\n", [], "the roster has none for Test One"),
        ("Name,ID\nTest One,042\nTest Two,42\n", [], "cannot tell the ids"),
        (f"Name,ID\nTest One,{'7' * 65}\n", [], "over 64 characters"),
        (
            ROSTER,
            ["--set", "layout=sheets", "--set", "d_ff=300"],
            "the limit for this class is 2,000",
        ),
    ],
)
def test_what_one_file_cannot_serve_is_refused(tmp_path, roster, words, cause):
    (tmp_path / "roster.csv").write_text(roster, "utf-8")
    result = run_cli("assign", tmp_path / "roster.csv", "--one-file", "-o", tmp_path / "x", *words)
    assert result.exit_code and cause in result.output
    assert not (tmp_path / "x").exists()


def test_a_folder_keeps_to_one_way_of_handing_out(mlp, tmp_path):
    folder = shutil.copytree(mlp[0].key.parents[2], tmp_path / "copy")
    options = {"output": folder / "class", "kind": "numbers"}
    with pytest.raises(XlsxformerError, match="differs in one_file"):
        assign_exercises(folder / "roster.csv", "mlp", **options)
    assigned = assign_exercises(folder / "roster.csv", "mlp", **options, force=True)
    assert set((folder / "class" / "handouts").iterdir()) == {each.handout for each in assigned}
