import json
import re
import shutil
import zipfile

import numpy as np
import pytest

from tests.course.conftest import NAMES
from tests.course.work import contents
from tests.exercises.students import student
from tests.support import edited, run_cli
from xlsxformer import XlsxformerError, assign_exercises, verify_workbook
from xlsxformer.course import assigning
from xlsxformer.course.assignment import Assignment
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets")
NUMBERS = {"source": "mlp", "kind": "numbers"}  # the options of the test class


@pytest.fixture
def folder(teachers_folder, tmp_path):
    return shutil.copytree(teachers_folder, tmp_path / "class")


def test_each_student_gets_numbers_of_their_own(assigned):
    answers = [open_book(each.key).stored("hidden_z") for each in assigned]
    assert len({z.tobytes() for z in answers}) == len(NAMES)


def test_a_key_is_an_ordinary_workbook(assigned):
    assert verify_workbook(assigned[0].key, trials=0).ok


def test_a_name_stays_text_in_its_cell_and_is_safe_in_its_file(assigned):
    for name, each in zip(NAMES, assigned, strict=True):
        book = open_book(each.handout)
        assert book.stored("exercise_student").item() == name
        assert not book.has_formula("exercise_student").any()
        assert re.fullmatch(r"\w[\w-]*-mlp-numbers-[0-9a-f]{8}\.xlsx", each.handout.name)
    assert len(list(assigned[0].handout.parent.iterdir())) == len(NAMES)


def test_the_same_command_elsewhere_gives_other_numbers(solo, tmp_path):
    files = [assign_exercises(solo, "linear", output=tmp_path / x, exam=True)[0] for x in "ab"]
    assert not np.array_equal(*(open_book(each.key).stored("w_out") for each in files))
    assert files[0].handout.name != files[1].handout.name


def test_no_file_or_file_name_gives_the_secret_or_a_seed_away(solo, tmp_path):
    (files,) = assign_exercises(solo, "linear", output=tmp_path)
    secret = json.loads((tmp_path / "assignment.json").read_text("utf-8"))["secret"]
    assert len(bytes.fromhex(secret)) == 32
    for path in (files.handout, files.key):
        with zipfile.ZipFile(path) as package:
            content = path.name.encode() + b"".join(map(package.read, package.namelist()))
        assert not any(secret[i : i + 16].encode() in content for i in range(0, 64, 8))
    code = int(files.handout.stem[-8:], 16)
    assert open_book(files.handout).spec.seed not in (code, code % 2**31, 1 + code % (2**31 - 1))


def test_a_title_shows_in_the_handout_and_in_a_file_name_that_fits(tmp_path):
    title = "=Week 3/4: " + "注意力" * 29
    (tmp_path / "roster.csv").write_text(f"Name,ID\n{'𠀀' * 100},{'7' * 60}\n", "utf-8")
    (files,) = assign_exercises(tmp_path / "roster.csv", "linear", output=tmp_path, title=title)
    assert open_book(files.handout).stored("exercise_assignment").item() == title
    assert "-Week-3-4-注意力" in files.handout.name
    with pytest.raises(XlsxformerError, match="title: use up to 100"):
        assign_exercises(tmp_path / "roster.csv", output=tmp_path / "b", title=title * 2)


def test_the_same_command_writes_the_same_files(folder, roster, assigned):
    before = contents(folder)
    (folder / "handouts" / assigned[1].handout.name).unlink()
    (folder / "keys" / assigned[2].key.name).unlink()
    assign_exercises(roster, **NUMBERS, output=folder)
    assert contents(folder) == before


def test_a_late_student_changes_nobody_elses_files(folder, tmp_path):
    before = {path: x for path, x in contents(folder).items() if path.suffix == ".xlsx"}
    (tmp_path / "late.csv").write_text("Name\nNew Student\n李明\n", "utf-8")
    run = run_cli("assign", tmp_path / "late.csv", "mlp", "--kind", "numbers", "-o", folder)
    assert run.exit_code == 0, run.output
    assert before.items() <= contents(folder).items()
    assert len(contents(folder)) == len(before) + 3
    record = json.loads((folder / "assignment.json").read_text("utf-8"))
    assert [each["student"]["name"] for each in record["issued"]] == [*NAMES, "New Student"]


@pytest.mark.parametrize(
    ("difference", "options"),
    [
        ("kind", {"kind": "bugs"}),
        ("exam", {"exam": True}),
        ("decimals", {"decimals": 3}),
        ("title", {"title": "Week 2"}),
        ("lang", {"lang": "zh"}),
        ("seed", {"settings": {"seed": 2}}),
        ("exercise", {"settings": {"exercise": ["out_*"]}}),
        ("weights", {"source": "linear"}),
    ],
)
def test_another_assignment_is_refused(folder, roster, difference, options):
    before = contents(folder)
    with pytest.raises(XlsxformerError, match=f"differs in .*{difference}.*--force"):
        assign_exercises(roster, output=folder, **NUMBERS | options)
    assert contents(folder) == before


def test_force_replaces_an_assignment_and_its_secret(folder, solo, assigned):
    (files,) = assign_exercises(solo, "linear", output=folder, force=True)
    assert set(folder.glob("*/*")) == {files.handout, files.key}
    assert open_book(files.key).spec.seed != open_book(assigned[1].key).spec.seed


def test_an_edited_handout_is_replaced_only_by_force(folder, roster, assigned):
    before = contents(folder)
    own = folder / "handouts" / assigned[2].handout.name
    with edited(own, own) as edit:
        edit.type("w_out", 77)
    assign_exercises(roster, **NUMBERS, output=folder)
    (folder / "keys" / assigned[2].key.name).unlink()
    with pytest.raises(XlsxformerError, match="has been edited"):
        assign_exercises(roster, **NUMBERS, output=folder)
    assert open_book(own).stored("w_out")[0, 0] == 77
    assign_exercises(roster, **NUMBERS, output=folder, force=True)
    assert contents(folder) == before


@pytest.mark.parametrize("damage", [lambda x: x.write_text("{"), lambda x: x.unlink()])
def test_a_lost_secret_is_not_drawn_again_unasked(folder, roster, damage):
    damage(folder / "assignment.json")
    before = contents(folder)
    with pytest.raises(XlsxformerError, match="Restore it"):
        assign_exercises(roster, **NUMBERS, output=folder)
    assert contents(folder) == before


def test_a_teachers_own_workbook_gives_each_student_other_numbers(built, tmp_path):
    (tmp_path / "roster.csv").write_text("Name\nTest One\nTest Two\n")
    own = built("linear", settings={"seed": 5})
    files = assign_exercises(tmp_path / "roster.csv", own, output=tmp_path)
    assert not np.array_equal(*(open_book(each.handout).stored("w_out") for each in files))


def test_a_failure_leaves_no_file(roster, tmp_path):
    with pytest.raises(XlsxformerError, match="no mistake"):
        assign_exercises(roster, "linear", output=tmp_path, kind="bugs")
    assert not list(tmp_path.iterdir())


def test_from_assign_to_mark_with_no_option(solo, tmp_path, in_process):
    assert run_cli("assign", solo, "-o", tmp_path / "class").exit_code == 0
    handout, key = sorted(tmp_path.glob("class/*/*.xlsx"))
    book = open_book(handout)
    title = book.stored("exercise_assignment").item()
    (tmp_path / "back").mkdir()
    with student(handout, tmp_path / "back" / "work.xlsx", book.spec.exercise, key):
        pass
    run = run_cli("mark", tmp_path / "back")
    count = len(book.spec.exercise)
    assert run.exit_code == 0, run.output
    assert re.search(f"李明 +{title} +{count}/{count}", run.output)


def test_a_late_student_draws_again_until_the_numbers_are_nobody_elses(tmp_path, monkeypatch):
    monkeypatch.setattr(Assignment, "seed", lambda self, student, draw: 1 + draw)

    def assign(*names):
        (tmp_path / "roster.csv").write_text("\n".join(["Name", *names]), "utf-8")
        return assign_exercises(tmp_path / "roster.csv", "mlp", output=tmp_path / "class")

    before = [each.handout.read_bytes() for each in assign("Test One", "Test Two")]
    files = assign("Test Late", "Test One", "Test Two")
    files[2].handout.unlink()
    assign("Test Two")
    assert [each.handout.read_bytes() for each in files[1:]] == before
    assert [open_book(each.handout).spec.seed for each in files] == [3, 1, 2]


def test_other_processes_write_the_same_files(assigned, roster, folder, monkeypatch):
    monkeypatch.setattr(assigning, "_STUDENTS_FOR_A_WORKER", 1)
    monkeypatch.setattr(assigning, "cpu_count", lambda: 2)
    before = contents(folder)
    for each in assigned[:2]:
        (folder / "handouts" / each.handout.name).unlink()
    assign_exercises(roster, **NUMBERS, output=folder)
    assert contents(folder) == before
